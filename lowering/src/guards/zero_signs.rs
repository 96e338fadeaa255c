//! Faults of LLVM's AMDGPU back end in the sign of a zero.

use super::hiding::{hidden, hide_operand};
use crate::foreign::ir::{Builder, Function, Value};
use inkwell::values::{FastMathFlags, InstructionOpcode::*};
use rustc_hash::FxHashSet;

/// LLVM pairs a half with a zero by clearing the upper bits, also when that zero is -0.
pub fn keep_in_pairs(function: Function) {
    hide_known_signs(function);
    hide_known_lanes(function);
    for value in function.values() {
        if value.float_width() != Some(16) || !(value.is(InsertElement) || value.is(ShuffleVector))
        {
            continue;
        }
        for index in (0..2).filter(|index| value.operand(*index).is_constant()) {
            let mut has_negative_zero = false;
            // This adds no instruction for a constant, whose other lanes may be poison.
            (function.before(value)).map_lanes(&[value.operand(index)], |lane| {
                let bits = lane[0].floats().map(|numbers| numbers[0].to_bits());
                has_negative_zero |= bits == Some(f64::to_bits(-0.0));
                lane[0]
            });
            if has_negative_zero {
                hide_operand(function, value, index);
            }
        }
    }
}

/// Integer arithmetic on a constant lane may give the bits of such a -0.
fn hide_known_lanes(function: Function) {
    let mut partly_known = FxHashSet::default();
    for value in function
        .values()
        .into_iter()
        .filter(|it| it.lanes().is_some())
    {
        let follows = value.operands().any(|it| partly_known.contains(&it));
        if value.int_width().is_some() {
            let joins = value.is(InsertElement) || value.is(ShuffleVector);
            let mut is_known = follows;
            for part in value
                .operands()
                .take(2)
                .filter(|it| joins && it.is_constant())
            {
                (function.before(value)).map_lanes(&[part], |lane| {
                    is_known |= lane[0].ints().is_some();
                    lane[0]
                });
            }
            partly_known.extend(is_known.then_some(value));
        } else if follows
            && value.is(BitCast)
            && value.float_width() == value.operand(0).int_width()
            && value.float_width() == Some(16)
        {
            hide_operand(function, value, 0);
        }
    }
}

/// A half that is known to be negative becomes such a -0 where only its sign is read. A hidden value
/// passes that demand on, so what is hidden is the operand that makes the sign known.
fn hide_known_signs(function: Function) {
    let is_copysign = |value: Value| value.intrinsic() == Some("llvm.copysign");
    let read_as_bits = function.values().into_iter().filter_map(|value| {
        let index = usize::from(is_copysign(value));
        (value.is(BitCast) || is_copysign(value)).then(|| value.operand(index))
    });
    let mut pending = Vec::from_iter(read_as_bits.filter(|it| it.lanes().is_some()));
    let (mut seen, mut telling) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if value.float_width() != Some(16) || !seen.insert(value) {
            continue;
        }
        let may_be_negative = |integer: Value| match (integer.lanes(), integer.int_width()) {
            (None, Some(width @ ..=64)) if value.lanes().is_none() => {
                integer.known_bits().ones >> (width - 1) == 1
            }
            _ => !integer.is(Load),
        };
        match value.opcode() {
            Some(FNeg) => telling.push((value, 0)),
            Some(BitCast | SIToFP) if may_be_negative(value.operand(0)) => telling.push((value, 0)),
            Some(Select) if value.operand(1).is_constant() && value.operand(2).is_constant() => {
                telling.push((value, 1));
            }
            _ if is_copysign(value) => telling.push((value, 1)),
            _ => {}
        }
        if is_transparent(value) {
            pending.extend(value.operands());
        }
    }
    for (value, index) in telling {
        hide_operand(function, value, index);
    }
}

/// LLVM turns `0 - x` into a negation of its user's operand, but 0 - 0 is +0. It also turns other
/// sums with a zero, such as `-x + 0`, into that difference.
pub fn keep_in_differences(function: Function) {
    for value in function.values() {
        let scales = |factor| value.operand(factor).is_constant();
        let terms: &[usize] = match (value.opcode(), value.intrinsic()) {
            (Some(FAdd | FSub), _) => &[0, 1],
            (_, Some("llvm.fma")) if scales(0) || scales(1) => &[2],
            _ => continue,
        };
        for &term in terms {
            // Adding -0 changes nothing, and neither does subtracting +0.
            let harmful = if value.is(FSub) && term == 1 {
                -0.0
            } else {
                0.0
            };
            let is_harmful = |lane: &f64| lane.to_bits() == f64::to_bits(harmful);
            let lanes = value.operand(term).floats().unwrap_or_default();
            if lanes.iter().any(is_harmful) && !ignores_zero_signs(value) {
                hide_operand(function, value, term);
            }
        }
    }
}

/// LLVM selects `fptrunc (fmul a, b)` to half as `v_fma_mixlo_f16 a, b, 0`, and -0 + 0 is +0. With
/// -0 as the addend the instruction is right, and it is still the only one.
pub fn keep_in_narrowed_products(function: Function) {
    let narrowings =
        (function.values().into_iter()).filter(|it| it.is(FPTrunc) && it.float_width() == Some(16));
    let mut pending: Vec<_> = narrowings.map(|it| it.operand(0)).collect();
    let (mut seen, mut products) = (FxHashSet::default(), Vec::new());
    while let Some(source) = pending.pop() {
        if !seen.insert(source) {
            continue;
        }
        if is_transparent(source) {
            pending.extend(source.operands());
        } else if may_be_product(source) && !ignores_zero_signs(source) {
            products.push(source);
        }
    }
    for product in products {
        product.replace_with(keeping_sign(&function.before(product), product));
    }
}

/// Whether instruction selection may see through this, and so find a product under a narrowing.
fn is_transparent(value: Value) -> bool {
    match value.opcode() {
        Some(Phi) => {
            let mut others = value.operands().filter(|it| *it != value);
            let first = others.next();
            others.all(|it| Some(it) == first)
        }
        Some(ExtractElement | InsertElement | ShuffleVector | Select | Freeze | BitCast | FNeg) => {
            true
        }
        // These may only change the sign.
        Some(And | Or | Xor) => value.operands().any(Value::is_constant),
        _ => value.intrinsic() == Some("llvm.copysign"),
    }
}

/// A quotient by a power of two is selected as a product.
fn may_be_product(value: Value) -> bool {
    value.is(FMul) || (value.is(FDiv) && value.operand(1).is_constant())
}

fn ignores_zero_signs(value: Value) -> bool {
    let flags = (value.instruction()).and_then(|it| it.get_fast_math_flags().ok());
    flags.is_some_and(|it| it.contains(FastMathFlags::NoSignedZeros))
}

/// Whether a constant and its inverse are both normal powers of two in its type.
fn has_exact_inverse(divisor: Value) -> bool {
    let smallest = match divisor.float_width() {
        Some(64) => f64::MIN_POSITIVE,
        Some(32) => f32::MIN_POSITIVE.into(),
        _ => half::f16::MIN_POSITIVE.into(),
    };
    let is_exact = |number: &f64| {
        let fraction = number.to_bits() << 12;
        fraction == 0 && (smallest..=smallest.recip()).contains(&number.abs())
    };
    (divisor.floats()).is_some_and(|lanes| lanes.iter().all(is_exact))
}

fn keeping_sign<'a>(b: &Builder<'a>, product: Value<'a>) -> Value<'a> {
    let (ty, first, mut second) = (product.ty(), product.operand(0), product.operand(1));
    if product.is(FDiv) {
        if !has_exact_inverse(second) {
            return hidden(b, b.copy(product));
        }
        second = b.binary(FDiv, product.float_like(1.0), second);
    }
    b.call(
        "llvm.fma",
        &[ty],
        &[first, second, product.float_like(-0.0)],
    )
}
