//! Faults of LLVM's AMDGPU back end in `and`, `or` and `xor`.

use super::hiding::{hidden_by, hide_operand};
use crate::foreign::ir::{Builder, Function, Value, vector_of};
use inkwell::values::InstructionOpcode::*;

/// After it has selected instructions, LLVM folds `v_or_b32 x, -1` to `x`. That instruction is left
/// only where a wider `or` was split that late. So each is split here, and then folded in time.
pub fn split_wide_ors(function: Function) {
    hide_full_terms(function);
    for or in function.values().into_iter().filter(|value| value.is(Or)) {
        let Some(width @ 8..) = or.int_width() else {
            continue;
        };
        let bits = width * or.lanes().unwrap_or(1);
        if bits <= 32 || !or.operands().any(may_have_full_word) {
            continue;
        }
        let b = function.before(or);
        let parts = match bits % 32 {
            0 if width < 32 => vector_of(b.int_type(32), bits / 32),
            _ => or.ty(),
        };
        let operands = [0, 1].map(|index| b.cast(BitCast, or.operand(index), parts));
        let result = b.map_lanes(&operands, |pair| or_by_words(&b, pair[0], pair[1]));
        or.replace_with(b.cast(BitCast, result, or.ty()));
    }
}

/// LLVM makes an `or` of a sum or an exclusive or whose operands have no bit in common.
fn hide_full_terms(function: Function) {
    for value in function.values() {
        let bits = value.int_width().unwrap_or(0) * value.lanes().unwrap_or(1);
        if bits > 32
            && matches!(value.opcode(), Some(Add | Xor))
            && let Some(index) = value.operands().position(has_full_word)
        {
            hide_operand(function, value, index);
        }
    }
}

/// LLVM splits an op on a 64-bit constant in time, and -1 has bits in common with all but zero.
fn has_full_word(value: Value) -> bool {
    let Some(width @ 8..=64) = value.int_width() else {
        return false;
    };
    let full = u32::MAX >> (32 - width.min(32));
    let is_full = |ones: u64| ones as u32 == full || (ones >> 32) as u32 == full;
    match value.ints() {
        Some(lanes) => width < 64 && value.int().is_none() && lanes.into_iter().any(is_full),
        None => is_full(value.known_bits().ones),
    }
}

fn may_have_full_word(value: Value) -> bool {
    let zeros = value.known_bits().zeros;
    zeros as u32 == 0 || (value.int_width() > Some(32) && zeros >> 32 == 0)
}

fn or_by_words<'a>(b: &Builder<'a>, left: Value<'a>, right: Value<'a>) -> Value<'a> {
    if left.int_width() != Some(64) {
        return folded_or(b, left, right);
    }
    let words = [0, 32].map(|place| {
        let word = |whole| b.resize(ZExt, b.binary(LShr, whole, left.int_like(place)), 32);
        folded_or(b, word(left), word(right))
    });
    b.cast(BitCast, b.vector(&words), left.ty())
}

/// LLVM selects one block at a time, and so would miss a constant that another block computes.
fn folded_or<'a>(b: &Builder<'a>, left: Value<'a>, right: Value<'a>) -> Value<'a> {
    let ones = left.known_bits().ones | right.known_bits().ones;
    match Some(ones.count_ones()) == left.int_width() {
        true => left.int_like(-1),
        false => b.binary(Or, left, right),
    }
}

/// How deep a tree of three inputs can be without repeating itself.
const MOST_STEPS: u32 = 5;

/// On gfx950 and gfx1250 LLVM selects a tree of logic as `v_bitop3`. It computes a wrong truth table
/// when the tree reads one of its own ops twice.
pub fn hide_shared_terms(function: Function) {
    for root in function.values().into_iter().filter(|it| is_logic(*it)) {
        hide_repeats(function, root, &mut Vec::new(), MOST_STEPS);
    }
}

fn is_logic(value: Value) -> bool {
    matches!(value.opcode(), Some(And | Or | Xor)) && value.int_width() > Some(1)
}

fn hide_repeats<'a>(function: Function<'a>, op: Value<'a>, seen: &mut Vec<Value<'a>>, steps: u32) {
    for (index, operand) in op.operands().enumerate() {
        let mut term = operand;
        while matches!(term.opcode(), Some(BitCast | Trunc | ZExt | Freeze)) {
            term = term.operand(0);
        }
        if !is_logic(term) || steps == 0 {
            continue;
        }
        if seen.contains(&term) {
            // An exclusive or would become a part of the tree.
            op.set_operand(index, hidden_by(&function.before(op), Add, operand));
        } else {
            seen.push(term);
            hide_repeats(function, term, seen, steps - 1);
        }
    }
}
