//! The state of a wave as it runs one body.
//!
//! A register that another block reads is a variable in private memory, which LLVM turns back into
//! values. As on a GPU, an inactive lane keeps what its vector register held.

use super::{
    super::Walk,
    forms,
    registers::{Register, declared_words, is_declared, words},
};
use crate::emit::{AccessOptions, Emitter, machine::Coordinate};
use loom_dialects::{
    Block, Diagnostic, Field, Kind, Op, Scalar, Term, Type, Value, words::IntPredicate::Ne,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Holds a number, or an `i1` as a word.
#[derive(Clone, Copy)]
pub struct Variable {
    place: Value,
    ty: Type,
}

impl Variable {
    pub fn new(e: &Emitter, ty: Type, words: usize) -> Self {
        let place = e
            .machine()
            .private_memory(&e.prologue(), 4 * words as u64, 4);
        Self { place, ty }
    }

    pub fn get(self, e: &Emitter) -> Value {
        let load = |ty| e.load(self.place, ty, &AccessOptions::aligned(4));
        match self.ty == e.ty(Scalar::I1) {
            true => e.cmpi(Ne, load(e.ty(Scalar::I32)), e.i32(0)),
            false => load(self.ty),
        }
    }

    pub fn set(self, e: &Emitter, value: Value) {
        let stored = match self.ty == e.ty(Scalar::I1) {
            true => e.extui(value, Scalar::I32),
            false => value,
        };
        e.store(stored, self.place, &AccessOptions::aligned(4));
    }
}

/// The accesses since the lanes last kept in step.
#[derive(Clone, Copy, Default)]
pub struct Pending {
    pub reads: bool,
    pub writes: bool,
}

pub struct Wave<'w, 'a> {
    pub walk: &'w mut Walk<'a>,
    pub function: Op,
    pub invocation: Option<Op>,
    /// This lane's bit of the mask of active lanes. `None` if the body never changes it.
    exec: Option<Variable>,
    pub pending: Pending,
    pub has_accessed_memory: bool,
    /// The private memory of a kernel's `storage`.
    pub scratch: Option<Value>,
    pub coordinates: FxHashMap<Coordinate, Value>,
    /// What the entry block defines, and what the current block has defined or read.
    lasting: FxHashMap<Value, Register>,
    local: FxHashMap<Value, Register>,
    /// With a register of the kind that each holds.
    variables: FxHashMap<Value, (Variable, Register)>,
    /// The values that a block other than their own reads, whole or in part.
    crossing: FxHashSet<Value>,
}

impl<'w, 'a> Wave<'w, 'a> {
    pub fn new(walk: &'w mut Walk<'a>, e: &Emitter, function: Op, invocation: Option<Op>) -> Self {
        let (mut crossing, mut changes_mask) = (FxHashSet::default(), false);
        for block in function.body().region().blocks() {
            for op in block.ops() {
                let distant = op.operands().filter(|it| home(*it) != Some(block));
                crossing.extend(distant.map(whole_register));
                changes_mask |= op.is(Kind::LowInstruction) && forms::name_of(op).contains("exec");
            }
        }
        let exec = changes_mask.then(|| Variable::new(e, e.ty(Scalar::I1), 1));
        exec.inspect(|it| it.set(e, e.bool(true)));
        Self {
            walk,
            function,
            invocation,
            exec,
            pending: Pending::default(),
            has_accessed_memory: false,
            scratch: None,
            coordinates: FxHashMap::default(),
            lasting: FxHashMap::default(),
            local: FxHashMap::default(),
            variables: FxHashMap::default(),
            crossing,
        }
    }

    pub fn at<'e>(&self, e: &Emitter<'e>, line: Op) -> Emitter<'e> {
        e.with_loc((self.invocation).map_or(line.loc(), |op| line.loc().inlined_at(op.loc())))
    }

    pub fn refusal(&self, e: &Emitter, name: &str) -> Diagnostic {
        let processor = self.walk.kernel.processor.name;
        e.loc().error(format!(
            "`{name}` is not supported with these operands on this device ({processor})"
        ))
    }

    /// Whether this lane is active.
    pub fn exec(&self, e: &Emitter) -> Value {
        self.exec.map_or_else(|| e.bool(true), |it| it.get(e))
    }

    pub fn set_exec(&self, e: &Emitter, is_active: Value) {
        let exec = self.exec.expect("the name of the instruction says so");
        exec.set(e, is_active);
    }

    /// `active` in the active lanes, and `otherwise` in the rest.
    pub fn masked(&self, e: &Emitter, active: Value, otherwise: Value) -> Value {
        self.exec
            .map_or(active, |it| e.select(it.get(e), active, otherwise))
    }

    /// An `i32`.
    pub fn lane(&mut self, e: &Emitter) -> Value {
        let lane = self.walk.coordinate(e, Coordinate::Lane);
        self.walk.integers.low_word(&e.prologue(), &lane)
    }

    /// This lane's bit of a mask.
    pub fn flag(&mut self, e: &Emitter, mask: Register) -> Option<Value> {
        if let Register::Flag(flag) = mask {
            return Some(flag);
        }
        let mask = e.resize(mask.integer(e)?, Scalar::I64, false);
        let lane = e.extui(self.lane(e), Scalar::I64);
        Some(e.trunci(e.shrui(mask, lane), Scalar::I1))
    }

    /// Forgets what held only in the block before.
    pub fn start_block(&mut self) {
        self.local.clear();
        self.pending = Pending {
            reads: true,
            writes: true,
        };
    }

    pub fn read(&mut self, e: &Emitter, value: Value) -> Register {
        if let Some(register) = self.local.get(&value).or(self.lasting.get(&value)) {
            return *register;
        }
        if let Some((source, start)) = part_of(value) {
            let register = match (self.read(e, source), start.zip(declared_words(value))) {
                (whole, None) => whole,
                (whole, Some((start, count))) => {
                    let whole = whole.words(e).expect("its own block has sliced it");
                    Register::Words(e.slice(whole, start, count))
                }
            };
            self.local.insert(value, register);
            return register;
        }
        let (variable, kind) = self.variables[&value];
        let register = match kind {
            Register::Flag(_) => Register::Flag(variable.get(e)),
            Register::Condition(_) => Register::Condition(variable.get(e)),
            _ => Register::Words(variable.get(e)),
        };
        self.local.insert(value, register);
        register
    }

    pub fn define(&mut self, e: &Emitter, value: Value, register: Register) {
        let is_fixed = matches!(register, Register::Segment(_) | Register::Storage(_));
        if is_fixed || home(value) == Some(self.function.body()) {
            self.lasting.insert(value, register);
            return;
        }
        if self.crossing.contains(&value) {
            let is_tied = mnemonic_of(value).is_some_and(|it| forms::tied_operand(&it).is_some());
            self.assign(e, value, register, is_per_lane(value) && !is_tied);
        }
        self.local.insert(value, register);
    }

    /// Writes the variable of `value`, which always gets the same kind of register.
    pub fn assign(&mut self, e: &Emitter, value: Value, register: Register, is_per_lane: bool) {
        let (Register::Words(new) | Register::Flag(new) | Register::Condition(new)) = register
        else {
            unreachable!("only numbers vary")
        };
        let fresh = || (Variable::new(e, new.mlir_type(), words(e, new)), register);
        let variable = self.variables.entry(value).or_insert_with(fresh).0;
        let keeps = is_per_lane && matches!(register, Register::Words(_));
        variable.set(
            e,
            if keeps {
                self.masked(e, new, variable.get(e))
            } else {
                new
            },
        );
    }

    /// Whether a value is known to be a vector register. A mask is a scalar one.
    pub fn is_vector(&mut self, e: &Emitter, value: Value) -> bool {
        match declared_words(value) {
            Some(_) => is_declared(value, "amdgpu.vgpr"),
            None => is_per_lane(value) && matches!(self.read(e, value), Register::Words(_)),
        }
    }

    /// Whether [`Wave::assign`] has given the value a variable.
    pub fn is_assigned(&self, value: Value) -> bool {
        self.variables.contains_key(&value)
    }
}

fn home(value: Value) -> Option<Block> {
    value.defining_op().map_or(value.block(), Op::parent_block)
}

fn mnemonic_of(result: Value) -> Option<String> {
    let line = result.defining_op();
    line.filter(|it| it.is(Kind::LowInstruction))
        .map(forms::name_of)
}

/// What an `assume` or a `slice` names again, and the first word of the slice. Neither writes a lane.
fn part_of(value: Value) -> Option<(Value, Option<usize>)> {
    let line = value.defining_op()?;
    if line.is(Kind::LowAssume) {
        return Some((line.values(Field::Values)[value.position()], None));
    }
    match (
        mnemonic_of(value)?.as_str(),
        &line.terms(Field::Arguments)[..],
    ) {
        ("slice", &[Term::Value(source), Term::Literal(start)]) => {
            Some((source, Some(usize::try_from(start).ok()?)))
        }
        _ => None,
    }
}

fn whole_register(mut value: Value) -> Value {
    // Code that nothing reaches may go round in a circle.
    let mut seen = FxHashSet::default();
    while let Some((source, _)) = part_of(value).filter(|_| seen.insert(value)) {
        value = source;
    }
    value
}

/// Whether the result of an instruction is a vector register, which only active lanes write.
fn is_per_lane(result: Value) -> bool {
    mnemonic_of(result).is_some_and(|name| match name.as_str() {
        "copy" | "move" | "slice" | "concat" => is_declared(result, "amdgpu.vgpr"),
        _ if name.starts_with("live_in") || name.starts_with("resource") => {
            name.contains("workitem")
        }
        _ => !name.starts_with("s_") && !name.starts_with("v_read"),
    })
}
