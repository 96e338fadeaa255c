//! LLVM expands the distance of two integers wrongly when it knows which is the greater: see
//! [`super::distances`]. AMDGPU splits a vector into lanes first. So the order of one lane is enough,
//! and a constant whose lanes differ can tell it.

use super::hiding::hide_operand;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

pub fn hide_listed_constants(function: Function) {
    let is_listed = |operand: Value| operand.ints().is_some() && operand.int().is_none();
    let chooses_difference =
        |user: Value| user.is(Select) && user.operands().any(|arm| arm.is(Sub));
    for value in function.values() {
        let may_be_distance = match value.intrinsic() {
            Some("llvm.umax" | "llvm.umin" | "llvm.smax" | "llvm.smin") => {
                value.users().any(|user| user.is(Sub))
            }
            _ => value.is(ICmp) && value.users().any(chooses_difference),
        };
        if may_be_distance && let Some(index) = value.operands().position(is_listed) {
            hide_operand(function, value, index);
        }
    }
}
