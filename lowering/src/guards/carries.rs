//! LLVM adds a condition to a number as a carry. The scalar unit takes the carry to be set if any bit
//! of the condition's lane mask is. But an exclusive or of two masks can set the bits of lanes that
//! are not active, so such a condition is hidden from the sum.

use super::hiding::hide_operand;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

const MOST_STEPS: u32 = 8;

pub fn hide_mixed_conditions(function: Function) {
    for sum in function.values() {
        if !matches!(sum.opcode(), Some(Add | Sub)) || sum.int_width() == Some(1) {
            continue;
        }
        for (index, term) in sum.operands().enumerate() {
            if is_condition(term) && mixes_conditions(term, MOST_STEPS) {
                hide_operand(function, sum, index);
            }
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
        Some(
            ZExt | SExt | Trunc | And | Or | Mul | Freeze | ExtractElement | InsertElement
            | ShuffleVector,
        ) => in_operands(),
        _ => false,
    }
}
