//! LLVM makes `v_perm` of an `or` whose bytes it can trace to two words. It traces a byte that an
//! arithmetic shift has filled with the sign to a zero, or to some other byte.
//!
//! LLVM also makes such shifts of sign extensions, and such an `or` of a sum, a funnel shift or a
//! vector of bytes. So a value that may hold a whole byte of sign is hidden from all of those.

use super::hiding::hide_operand;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

/// LLVM looks six steps back, and has merged some of ours by then.
const MOST_STEPS: u32 = 12;

pub fn hide_from_permutes(function: Function) {
    for user in function.values() {
        if user.int_width().is_none() {
            continue;
        }
        for (index, operand) in user.operands().enumerate() {
            if permutes_fill(user, index, operand) {
                hide_operand(function, user, index);
            }
        }
    }
}

fn permutes_fill(user: Value, index: usize, operand: Value) -> bool {
    let fill = || sign_fill(operand, MOST_STEPS);
    let bits = match (user.opcode(), user.intrinsic()) {
        (Some(Or), _) | (_, Some("llvm.fshl" | "llvm.fshr" | "llvm.bswap")) => fill(),
        // These are an `or` if no bit is set in both operands.
        (Some(Add | Xor), _) => match fill() {
            0 => 0,
            _ if operand.known_bits().zeros == 0 => 0,
            fill => fill & user.operand(1 - index).known_bits().zeros,
        },
        (Some(Trunc), _) if user.int_width() == Some(8) => fill() & 0xff,
        (Some(BitCast), _) if user.int_width() == Some(8) => fill(),
        _ => 0,
    };
    bits.to_le_bytes().contains(&0xff)
}

fn low_bits(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

/// The bits of a lane that may be copies of a sign, and have since only been moved or masked.
fn sign_fill(value: Value, steps: u32) -> u64 {
    let (Some(width @ 8..=64), Some(opcode), 1..) = (value.int_width(), value.opcode(), steps)
    else {
        return 0;
    };
    let (width, all) = (u64::from(width), low_bits(width.into()));
    let of = |index| sign_fill(value.operand(index), steps - 1);
    let anywhere = |fill: u64| if fill == 0 { 0 } else { all };
    let each_count = |fill: &dyn Fn(u64) -> u64| {
        let counts = value.operand(1).ints().unwrap_or_default().into_iter();
        (counts.filter(|count| *count < width)).fold(0, |bits, count| bits | fill(count))
    };
    let by_constant = || value.operands().any(Value::is_constant);
    let fill = match opcode {
        // A shift that leaves only the sign is no move of whole bytes.
        AShr => each_count(&|count| match count + 1 == width {
            true => 0,
            false => of(0) >> count | !low_bits(width - count),
        }),
        SExt => match value.operand(0).int_width() {
            Some(narrow @ 8..) => of(0) | !low_bits(narrow.into()),
            _ => 0,
        },
        SDiv if by_constant() => all,
        LShr => each_count(&|count| of(0) >> count),
        Shl => each_count(&|count| of(0) << count),
        ZExt | Trunc | Freeze | ExtractElement => of(0),
        And | InsertElement | ShuffleVector => of(0) | of(1),
        Mul | UDiv | URem if by_constant() => anywhere(of(0) | of(1)),
        BitCast => anywhere(of(0)),
        _ => 0,
    };
    match fill {
        0 => 0,
        _ => fill & all & !value.known_bits().zeros,
    }
}
