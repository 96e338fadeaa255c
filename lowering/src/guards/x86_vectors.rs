//! Faults of the x86 code generator, on vectors of integers.

use crate::foreign::ir::{Function, Value, vector_of};
use inkwell::values::InstructionOpcode::*;

fn vectors(function: Function) -> impl Iterator<Item = Value> {
    let is_x86 = function.triple().starts_with("x86");
    (function.values().into_iter()).filter(move |it| is_x86 && it.lanes().is_some())
}

/// LLVM takes 16 bits out of a product of signed 16-bit factors with `pmulhw` and a shift that fills
/// with zeros. That is right only if the product has 32 bits, which always hold it.
pub fn narrow_short_products(function: Function) {
    for product in vectors(function).filter(|it| it.is(Mul) && it.int_width() > Some(32)) {
        if (product.operands()).all(|it| it.known_bits().signed_width <= 16) {
            let b = function.before(product);
            let [left, right] = [0, 1].map(|index| b.resize(SExt, product.operand(index), 32));
            product.replace_with(b.cast(SExt, b.binary(Mul, left, right), product.ty()));
        }
    }
}

/// The SLP vectorizer computes two ops on all lanes and shuffles them together, so the lanes that it
/// drops may be poison. LLVM may take such a lane for zero, and make the shuffle an `or`.
pub fn freeze_dropped_lanes(function: Function) {
    for merge in vectors(function).filter(|it| it.is(ShuffleVector) || it.is(InsertElement)) {
        if merge.is(ShuffleVector) && merge.operands().take(2).any(is_undefined) {
            continue;
        }
        for (index, source) in merge.operands().enumerate() {
            let may_be_poison =
                matches!(source.opcode(), Some(Add | Sub | Mul | Shl | LShr | AShr));
            if may_be_poison && source.lanes().is_some() {
                merge.set_operand(index, function.before(merge).freeze(source));
            }
        }
    }
}

fn is_undefined(value: Value) -> bool {
    value.0.into_vector_value().is_undef()
}

/// `(x & C) | (y & ~C)` becomes `vpternlog`. When that takes in a select's mask, and `C` from memory,
/// its operands are reordered with the wrong truth table.
pub fn keep_masks_from_bit_blends(function: Function) {
    for select in vectors(function).filter(|it| it.is(Select) && it.operand(0).lanes().is_some()) {
        for index in [1, 2] {
            let arm = select.operand(index);
            if let Some(lanes) = arm.lanes()
                && let Some(bits @ (32 | 64)) = arm.int_width().or(arm.float_width())
                && may_be_bit_blend(arm)
            {
                let b = function.before(select);
                let floats = vector_of(b.f32_type(), lanes * bits / 32);
                let fenced = [b.cast(BitCast, arm, floats)];
                let hidden = b.call("llvm.arithmetic.fence", &[floats], &fenced);
                select.set_operand(index, b.cast(BitCast, hidden, arm.ty()));
            }
        }
    }
}

/// The code generator makes a blend of an `or`, which an `add` or a `xor` may turn into. It also
/// expands rotations, and shuffles of lanes that are narrower than the select's, to one.
fn may_be_bit_blend(mut value: Value) -> bool {
    let lanes = value.lanes();
    while value.is(BitCast) || value.is(Freeze) {
        value = value.operand(0);
    }
    match value.opcode() {
        _ if value.lanes() != lanes => !value.is_constant(),
        Some(Or | Xor | Add) => value.operands().any(is_masked),
        _ => matches!(value.intrinsic(), Some("llvm.fshl" | "llvm.fshr")),
    }
}

fn is_masked(value: Value) -> bool {
    value.is(And) || value.is(BitCast) || value.is(Freeze)
}
