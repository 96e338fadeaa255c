//! LLVM selects `(x << n) + y`, for `n` from 1 to 4, as a scalar instruction even when `x` or `y`
//! differs from lane to lane. A later pass moves it to the vector unit. But where four of them are
//! connected, that pass finds it cheaper to read the first lane alone.
//!
//! So such groups are broken up, by hiding the counts of some shifts.

use super::hiding::hidden;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;
use rustc_hash::FxHashSet;

/// One fewer than LLVM needs, in case it makes a shift of something else.
const RISKY_SHIFTS: usize = 3;

pub fn break_groups(function: Function) {
    for shift in function.values() {
        if let Some(index) = small_scale(shift)
            && starts_group(shift)
        {
            let b = function.before(shift);
            let scale = shift.operand(index);
            match scale
                .int()
                .filter(|it| shift.is(Mul) && it.is_power_of_two())
            {
                Some(factor) => {
                    let count = hidden(&b, scale.int_like(factor.ilog2().into()));
                    shift.replace_with(b.binary(Shl, shift.operand(1 - index), count));
                }
                None => shift.set_operand(index, hidden(&b, scale)),
            }
        }
    }
}

/// Which operand is the constant, if this shifts left by 1 to 4 or multiplies to that effect.
fn small_scale(value: Value) -> Option<usize> {
    let width = value
        .int_width()
        .filter(|width| (32..=64).contains(width))?;
    let is_small = |index: &usize| {
        let mut lanes = value.operand(*index).ints().unwrap_or_default().into_iter();
        lanes.any(|lane| match value.is(Shl) {
            true => (1..=4).contains(&lane),
            false => {
                let signed = (lane << (64 - width)).cast_signed() >> (64 - width);
                matches!(signed.unsigned_abs(), 2 | 4 | 8 | 16)
            }
        })
    };
    match value.opcode()? {
        Shl => Some(1).filter(is_small),
        Mul => (0..2).find(is_small),
        _ => None,
    }
}

/// Whether enough small shifts meet in the 32-bit sums that depend on this one.
fn starts_group(shift: Value) -> bool {
    let (mut shifts, mut seen) = (FxHashSet::default(), FxHashSet::default());
    let (mut pending, mut is_narrow) = (vec![shift], false);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        is_narrow |= value.int_width() == Some(32);
        let near = value.operands().chain([value]);
        shifts.extend(near.filter(|it| small_scale(*it).is_some()));
        if is_narrow && shifts.len() >= RISKY_SHIFTS {
            return true;
        }
        pending.extend(value.users().filter(|user| continues_sum(*user)));
    }
    false
}

fn continues_sum(user: Value) -> bool {
    let is_move = matches!(
        user.opcode(),
        Some(Trunc | Freeze | ExtractElement | InsertElement | ShuffleVector)
    );
    is_move
        || matches!(user.opcode(), Some(Add | Sub | GetElementPtr))
        || small_scale(user).is_some()
}
