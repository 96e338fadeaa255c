//! Faults of the WebAssembly code generator, on vectors.

use super::hiding::hide_operand;
use crate::foreign::ir::{Function, Value};
use inkwell::{FloatPredicate::*, values::InstructionOpcode::*};

fn values(function: Function) -> impl Iterator<Item = Value> {
    let is_wasm = function.triple().starts_with("wasm");
    is_wasm.then(|| function.values()).into_iter().flatten()
}

/// LLVM joins the 16-bit parts of a comparison of 32 or 64 lanes with a shift whose operands are swapped.
pub fn sum_weights(function: Function) {
    for cast in values(function).filter(|it| it.is(BitCast)) {
        let mask = cast.operand(0);
        let (Some(lanes @ (32 | 64)), Some(1)) = (mask.lanes(), mask.int_width()) else {
            continue;
        };
        let b = function.before(cast);
        let weights = b.vector(&Vec::from_iter((0..lanes).map(|it| b.int(lanes, 1 << it))));
        let chosen = b.select(mask, weights, weights.int_like(0));
        let bits = b.call("llvm.vector.reduce.or", &[chosen.ty()], &[chosen]);
        cast.replace_with(b.cast(BitCast, bits, cast.ty()));
    }
}

/// Lanes that have their own counts are shifted one by one in 32 bits, and LLVM does not clear the bits
/// above a narrower lane first.
pub fn widen_right_shifts(function: Function) {
    for shift in values(function).filter(|it| it.lanes().is_some()) {
        let (Some(width @ (8 | 16)), name) = (shift.int_width(), shift.intrinsic()) else {
            continue;
        };
        let is_funnel = matches!(name, Some("llvm.fshl" | "llvm.fshr"));
        if !is_funnel && !shift.is(LShr)
            || shift.operand(1 + usize::from(is_funnel)).int().is_some()
        {
            continue;
        }
        let b = function.before(shift);
        let wide = |index| b.resize(ZExt, shift.operand(index), 32);
        let result = if is_funnel {
            let (high, count) = (wide(0), wide(2));
            let bits = high.int_like(width.into());
            let both = b.binary(Or, b.binary(Shl, high, bits), wide(1));
            let count = b.binary(And, count, count.int_like((width - 1).into()));
            match name {
                Some("llvm.fshl") => b.binary(LShr, b.binary(Shl, both, count), bits),
                _ => b.binary(LShr, both, count),
            }
        } else {
            b.binary(LShr, wide(0), wide(1))
        };
        shift.replace_with(b.cast(Trunc, result, shift.ty()));
    }
}

/// `pmin` and `pmax` stand for selects that take the other one of two equal numbers, such as 0 and -0.
pub fn keep_choice_among_equals(function: Function) {
    for select in values(function).filter(|it| it.is(Select) && it.lanes().is_some()) {
        let test = select.operand(0);
        let predicate = test.instruction().and_then(|it| it.get_fcmp_predicate());
        let is_compared = |arm: Value| test.operands().any(|it| it == arm);
        if matches!(predicate, Some(OLE | OGE | ULT | UGT))
            && select.operands().skip(1).all(is_compared)
        {
            hide_operand(function, select, 1);
        }
    }
}
