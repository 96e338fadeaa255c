//! The ops that stand for collectives in the code of one invocation, and what is known of the others.

use crate::{
    c_abi::{stride, symbols::LANES},
    emit::Emitter,
    foreign,
    lowered::{Effect, defined_by, integer_constant},
};
use loom_dialects::{Flags, Lanewise, Op, Scalar, Type, Value};

/// How many invocations share a value, or run an op as one. A larger level is shared by fewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Workgroup,
    Wave,
    Lane,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    Barrier(Level),
    /// A barrier for the lanes of the wave that are active.
    Step,
    /// Takes a word and the lane to read it from.
    Shuffle,
    /// Reads a word from the lane whose number differs by these bits.
    Exchange(u32),
    Ballot,
    /// Combines a scalar over the active lanes of the whole wave.
    Reduce(Lanewise),
    /// The same within each aligned group of this many lanes.
    ReduceGroups(Lanewise, u32),
    /// Calls functions on the wave's fragments.
    Product(Routines),
}

/// The functions of a matrix product.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routines {
    /// Each turns the fragments of a factor into a matrix of `f32`.
    pub unpack: [String; 2],
    /// The elements of such a matrix.
    pub elements: usize,
    pub multiply: String,
}

impl Marker {
    /// The invocations that must all have arrived.
    pub fn scope(&self) -> Level {
        match self {
            Self::Barrier(scope) => *scope,
            _ => Level::Wave,
        }
    }
}

/// The markers of a kernel. Each is a call to no function, which holds its index in this table.
#[derive(Default)]
pub struct Markers(Vec<Marker>);

const INDEX: &str = "loom.marker";

impl Markers {
    pub fn emit(
        &mut self,
        e: &Emitter,
        marker: Marker,
        operands: &[Value],
        results: &[Type],
    ) -> Op {
        let op = e.call(INDEX, operands, results);
        op.set_named_attr(INDEX, Some(e.ctx().int(self.0.len() as i64)));
        self.0.push(marker);
        op
    }

    pub fn of(&self, op: Op) -> Option<&Marker> {
        self.0.get(op.named_attr(INDEX)?.int()? as usize)
    }
}

/// Whether `op` holds a loop that may wait for the store of another invocation.
pub fn polls(op: Op) -> bool {
    let mut found = false;
    op.walk(&mut |access| {
        let mut around = std::iter::successors(access.parent(), |it| it.parent());
        found |= access.mlir_name() == "llvm.load"
            && Effect::of(access) == Effect::Writes
            && around.any(|it| it.mlir_name() == "scf.while");
    });
    found
}

/// Cases of [`predicate`].
pub const EQUAL: i64 = 0;
pub const SIGNED_LESS: i64 = 2;
pub const UNSIGNED_LESS: i64 = 6;

/// Of an `arith.cmpi`.
pub fn predicate(comparison: Op) -> Option<i64> {
    comparison.named_attr("predicate")?.int()
}

/// LLVM takes apart a vector that is no more than a word.
pub fn is_wide(value: Value) -> bool {
    foreign::split_vector(value.mlir_type()).0.is_some() && stride(value.mlir_type()) > 4
}

pub fn is_lanes_marker(op: Op) -> bool {
    op.named_attr("callee")
        .and_then(|it| it.symbol())
        .as_deref()
        == Some(LANES)
}

/// Whether an `i64` is plainly below 2^62.
fn is_small(value: Value) -> bool {
    let scaled = |name, limit| {
        let op = defined_by(value, name)?;
        let factor = integer_constant(op.operand(1))?;
        defined_by(op.operand(0), "arith.extui").filter(|_| (0..limit).contains(&factor))
    };
    let extended = defined_by(value, "arith.extui")
        .or(scaled("arith.shli", 30))
        .or(scaled("arith.muli", 1 << 30));
    extended.is_some() && value.mlir_type().scalar() == Some(Scalar::I64)
}

/// Whether an `arith` op is known not to wrap in the way that `flag` excludes.
pub fn never_wraps(op: Op, flag: Flags) -> bool {
    let has = |flags| op.named_attr("overflowFlags") == Some(foreign::overflow(op.ctx(), flags));
    has(flag)
        || has(Flags::NSW | Flags::NUW)
        || op.mlir_name() == "arith.addi" && op.operands().all(is_small)
}
