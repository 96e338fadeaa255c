//! LLVM adds a condition to a number as a carry. The scalar unit takes the carry to be set if any bit
//! of the condition's lane mask is. But an exclusive or of two masks can set the bits of lanes that
//! are not active, so such a condition is hidden from the sum.

use super::hiding::{hidden, hide_operand};
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

const MOST_STEPS: u32 = 8;

pub fn hide_mixed_conditions(function: Function) {
    let is_mixed = |value: Value| is_condition(value) && mixes_conditions(value, MOST_STEPS);
    for user in function.values() {
        let Some(width @ 2..) = user.int_width() else {
            continue;
        };
        match user.opcode() {
            Some(Add | Sub) => {
                for (index, term) in user.operands().enumerate() {
                    if is_mixed(term) {
                        hide_operand(function, user, index);
                    }
                }
            }
            // LLVM computes `c ? -1 : 0` as `!c - 1`.
            Some(SExt) if user.operand(0).int_width() == Some(1) && is_mixed(user.operand(0)) => {
                let b = function.before(user);
                let bit = hidden(&b, b.resize(ZExt, user.operand(0), width));
                user.replace_with(b.binary(Sub, user.int_like(0), bit));
            }
            Some(Select)
                if user.operands().skip(1).all(Value::is_constant) && is_mixed(user.operand(0)) =>
            {
                hide_operand(function, user, 1);
            }
            _ => {}
        }
    }
}

/// Whether it is 0 or 1, or else 0 or -1.
fn is_condition(value: Value) -> bool {
    let known = value.int_width().map(|_| value.known_bits());
    !value.is_constant()
        && known.is_some_and(|known| known.unsigned_width.min(known.signed_width) <= 1)
}

/// Whether LLVM may compute it with an exclusive or of two conditions.
fn mixes_conditions(value: Value, steps: u32) -> bool {
    let in_operands = || (value.operands()).any(|operand| mixes_conditions(operand, steps - 1));
    match value.opcode() {
        _ if steps == 0 => false,
        Some(Xor | Add | Sub | ICmp | Select) => {
            value.operands().all(is_condition) || in_operands()
        }
        // Such as `a & !b | !a & b`.
        Some(And | Or) if !value.operands().any(Value::is_constant) => {
            let is_logic = |operand: Value| matches!(operand.opcode(), Some(And | Or | Xor));
            value.operands().any(is_logic) || in_operands()
        }
        // Such as a minimum or a saturating difference, which are logic on conditions.
        Some(Call) if value.intrinsic().is_some() => {
            value.operands().any(is_condition) || in_operands()
        }
        None | Some(Call | Load | Phi | FCmp) => false,
        Some(_) => in_operands(),
    }
}
