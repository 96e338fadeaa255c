//! The float ops that Loom defines exactly, for a machine that lacks them or only comes near.
//!
//! Each works on scalars and vectors alike, with no branch. Most compute in integers, and so keep
//! subnormals even where the machine flushes them.

mod fused;
mod halves;
mod parts;
mod quotient;

pub use fused::fma;
pub use halves::{narrow_half, widen_half};
pub use quotient::{divide, sqrt};

use crate::{
    emit::{Emitter, Function, machine::Machine},
    lowered::ops_where,
};
use loom_dialects::{
    Builder, Op, Scalar, Value,
    words::FloatPredicate::{Oeq, Ogt, Olt, Uno},
};

/// Replaces each op of a function for which `expand` gives a value, and then those that this brings.
pub fn rewrite(
    machine: &dyn Machine,
    function: Op,
    expand: impl Fn(&Emitter, Op) -> Option<Value>,
) {
    let Some(entry) = function.region(0).entry() else {
        return;
    };
    let shared = Function::new(machine, entry);
    let mut pending = ops_where(function, |op| op.result_count() == 1);
    while let Some(op) = pending.pop() {
        let before = op.previous();
        let Some(value) = expand(&shared.emitter(Builder::before(op)), op) else {
            continue;
        };
        let made = std::iter::successors(op.previous(), |it| it.previous());
        let made = made.take_while(|it| Some(*it) != before);
        pending.extend(made.flat_map(|it| ops_where(it, |it| it.result_count() == 1)));
        op.replace_with(&[value]);
    }
}

/// The integer type that is as wide as a value's elements.
pub fn integer_for(e: &Emitter, value: Value) -> Scalar {
    Scalar::integer(e.element(value).bits()).expect("every width has an integer type")
}

pub fn copysign(e: &Emitter, size: Value, sign: Value) -> Value {
    let [size_bits, sign_bits] = [size, sign].map(|it| e.reinterpret(it, integer_for(e, it)));
    let top = e.int_like(size_bits, 1 << (e.element(size).bits() - 1));
    let differing = e.andi(e.xori(size_bits, sign_bits), top);
    e.bitcast(e.xori(size_bits, differing), size.mlir_type())
}

/// `minnumf` or `maxnumf`.
pub fn extreme_number(e: &Emitter, is_greater: bool, [a, b]: [Value; 2]) -> Value {
    let wins = e.cmpf(if is_greater { Ogt } else { Olt }, b, a);
    e.select(e.ori(wins, e.cmpf(Uno, a, a)), b, a)
}

/// `minimumf` or `maximumf`.
pub fn extreme(e: &Emitter, is_greater: bool, [a, b]: [Value; 2]) -> Value {
    let wins = e.cmpf(if is_greater { Ogt } else { Olt }, b, a);
    let chosen = e.select(e.ori(wins, e.cmpf(Uno, b, b)), b, a);
    // Equal numbers differ at most in the sign of zero.
    let [x, y] = [a, b].map(|it| e.reinterpret(it, integer_for(e, it)));
    let joined = if is_greater {
        e.andi(x, y)
    } else {
        e.ori(x, y)
    };
    e.select(e.cmpf(Oeq, a, b), e.bitcast(joined, a.mlir_type()), chosen)
}
