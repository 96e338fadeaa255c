//! The ops that stand for collectives and coordinates until the whole kernel is known.

use super::primitive::{Primitive, Shape};
use crate::{
    emit::{Emitter, machine::Reduction},
    lowered::Effect,
    matrix::{MatrixInstruction, Operand},
};
use loom_dialects::{Op, Type, Value};
use std::{cell::RefCell, rc::Rc};

const INDEX: &str = "marker";

/// What the code of a matrix product depends on.
#[derive(Debug)]
pub struct Multiplication {
    pub instruction: MatrixInstruction,
    /// See [`Product::alternate`](crate::matrix::Product::alternate).
    pub alternate: [bool; 2],
    pub saturate: bool,
}

/// The last operand of each is an `i1` that says whether the invocation takes part.
#[derive(Clone, Debug)]
pub enum Marker {
    /// The position in the workgroup, with x fastest.
    Flat,
    Workitem(usize),
    /// Says of its first operand that it is the tile at a pointer and a pitch.
    Tile {
        role: Operand,
        shape: [i64; 2],
        bits: u32,
        is_row_major: bool,
    },
    /// It says whether buffers are ordered too.
    WorkgroupBarrier(bool),
    SubgroupBarrier(bool),
    /// Whether any invocation of the workgroup takes part.
    Vote,
    /// Takes a word and the lane to read it from.
    Shuffle,
    /// Reads a word from the lane whose number differs by these bits.
    Exchange(u32),
    Ballot,
    /// Takes a scalar.
    Reduce(Reduction),
    /// Takes two factors and the sums.
    Product(Rc<Multiplication>),
    /// Makes a cooperative matrix of a fragment, and the reverse.
    ToMatrix(Rc<Multiplication>, Shape),
    FromMatrix(Rc<Multiplication>, Shape),
}

impl Marker {
    /// Whether each lane offers a word or two to the others.
    pub fn passes_words(&self) -> bool {
        matches!(
            self,
            Self::Shuffle | Self::Exchange(_) | Self::Ballot | Self::Reduce(_)
        )
    }

    /// Whether the lanes of a subgroup work together in it.
    pub fn joins_lanes(&self) -> bool {
        use Marker::*;
        !matches!(
            self,
            Flat | Workitem(_) | Tile { .. } | WorkgroupBarrier(_) | Vote
        )
    }
}

/// The markers of a kernel. Each op holds its index in this table.
#[derive(Default)]
pub struct Markers(RefCell<Vec<Marker>>);

impl Markers {
    pub fn emit(&self, e: &Emitter, marker: Marker, operands: &[Value], results: &[Type]) -> Op {
        let mut table = self.0.borrow_mut();
        let op = e.call_intrinsic(INDEX, &[operands, &[e.bool(true)]].concat(), results);
        op.set_named_attr(INDEX, Some(e.ctx().int(table.len() as i64)));
        table.push(marker);
        op
    }

    pub fn value(&self, e: &Emitter, marker: Marker, operands: &[Value], result: Type) -> Value {
        self.emit(e, marker, operands, &[result]).result(0)
    }

    pub fn of(&self, op: Op) -> Option<Marker> {
        let index = op.named_attr(INDEX)?.int()?;
        self.0.borrow().get(index as usize).cloned()
    }

    /// Each one in `outer`, in order.
    pub fn all_in(&self, outer: Op) -> Vec<(Op, Marker)> {
        let mut found = Vec::new();
        outer.walk(&mut |op| found.extend(self.of(op).map(|it| (op, it))));
        found
    }

    /// Whether an invocation may run `op` even though its own path does not lead there.
    pub fn is_pure(&self, op: Op) -> bool {
        match (self.of(op), Primitive::of(op)) {
            (Some(marker), _) => matches!(marker, Marker::Flat | Marker::Workitem(_)),
            (_, Some(primitive)) => primitive.is_pure(),
            _ => {
                op.mlir_name() == "llvm.alloca"
                    || op.region_count() == 0 && Effect::of(op) == Effect::Pure
            }
        }
    }
}

/// The operand of a marker that says whether the invocation takes part.
pub fn mask_of(marker: Op) -> Value {
    marker.operand(marker.operand_count() - 1)
}

pub fn set_mask(marker: Op, mask: Value) {
    marker.set_operand(marker.operand_count() - 1, mask);
}
