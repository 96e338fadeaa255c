//! Which lanes take part in a collective.
//!
//! In Loom they are the lanes that took the same way through the branches and loops around it. The
//! lanes of a warp may drift apart at any time, so `activemask` does not tell that: each collective
//! must name its members, and then waits for them. So a variable follows the structure of the code.
//! Where all control is uniform, LLVM folds it to a constant.

use crate::emit::{AccessOptions, Emitter};
use loom_dialects::{Block, Builder, Op, Scalar, Value, words::IntPredicate::Slt};
use rustc_hash::FxHashSet;
use std::cell::{OnceCell, RefCell};

#[derive(Default)]
pub struct Members {
    variable: OnceCell<Value>,
    uniform: RefCell<FxHashSet<Op>>,
    /// The branches and loops that hold a collective, and that lanes may take differently.
    dividing: RefCell<FxHashSet<Op>>,
}

/// The `members` whose `condition` holds.
pub fn vote(e: &Emitter, members: Value, condition: Value) -> Value {
    e.intrinsic(
        "llvm.nvvm.vote.ballot.sync",
        &[members, condition],
        e.ty(Scalar::I32),
    )
}

impl Members {
    pub fn note_uniform(&self, control: Op) {
        self.uniform.borrow_mut().insert(control);
    }

    fn dividing_around(&self, e: &Emitter) -> impl Iterator<Item = Op> {
        let outer = std::iter::successors(e.builder().block().parent_op(), |op| op.parent());
        let controls = outer.take_while(|op| op.mlir_name() != "llvm.func");
        controls.filter(|op| !self.uniform.borrow().contains(op))
    }

    /// Whether all lanes of the warp get here together, or else none.
    pub fn are_all(&self, e: &Emitter) -> bool {
        self.dividing_around(e).next().is_none()
    }

    /// An `i32` with a bit for each member. `existing` gives those that the warp starts with.
    pub fn here(&self, e: &Emitter, existing: impl FnOnce(&Emitter) -> Value) -> Value {
        self.variable.get_or_init(|| {
            let (variable, e) = (e.alloca(4, 4, 0), &e.prologue());
            e.store(existing(e), variable, &AccessOptions::aligned(4));
            variable
        });
        self.dividing.borrow_mut().extend(self.dividing_around(e));
        self.read(e)
    }

    fn variable(&self) -> Value {
        *self.variable.get().expect("a collective has made it")
    }

    fn read(&self, e: &Emitter) -> Value {
        e.load(
            self.variable(),
            e.ty(Scalar::I32),
            &AccessOptions::aligned(4),
        )
    }

    fn write(&self, e: &Emitter, members: Value) {
        e.store(members, self.variable(), &AccessOptions::aligned(4));
    }

    fn keep_only(&self, e: &Emitter, condition: Value) {
        self.write(e, vote(e, self.read(e), condition));
    }

    /// Makes the variable true throughout a kernel that is complete.
    pub fn follow_control(&self, e: &Emitter, kernel: Op) {
        let mut controls = Vec::new();
        kernel.walk(&mut |op| controls.extend(self.dividing.borrow().get(&op).copied()));
        for control in controls {
            self.follow(&e.at(Builder::before(control)), control);
        }
    }

    fn follow(&self, e: &Emitter, control: Op) {
        let end_of = |block: Block| block.last().expect("the block has a terminator");
        let (outer, first) = (self.read(e), control.region(0).entry());
        let first = first.expect("the first region has a block");
        let at_end = e.at(Builder::before(end_of(first)));
        match control.mlir_name() {
            "scf.if" => {
                let taken = vote(e, outer, control.operand(0));
                for (region, members) in control.regions().zip([taken, e.xori(outer, taken)]) {
                    if let Some(block) = region.entry() {
                        self.write(&e.at(Builder::at_start(block, e.loc())), members);
                    }
                }
            }
            "scf.for" => {
                let [lower, upper, step] = [0, 1, 2].map(|index| control.operand(index));
                self.keep_only(e, e.cmpi(Slt, lower, upper));
                let next = at_end.addi(first.argument(0), step);
                self.keep_only(&at_end, at_end.cmpi(Slt, next, upper));
            }
            "scf.while" => self.keep_only(&at_end, end_of(first).operand(0)),
            other => unreachable!("the walk makes no `{other}`"),
        }
        let next = control.next().expect("a terminator follows");
        self.write(&e.at(Builder::before(next)), outer);
    }
}
