//! LLVM turns an atomic `or`, `xor` or `sub` of zero at system scope into an `add`, and then forgets
//! that a byte or a half still needs a loop on its word.

use super::hiding::hide_operand;
use crate::foreign::ir::Function;
use inkwell::values::InstructionOpcode::AtomicRMW;

pub fn hide_constants(function: Function) {
    for update in function.values() {
        if update.is(AtomicRMW)
            && update.int_width().is_some_and(|it| it < 32)
            && update.operand(1).is_constant()
        {
            hide_operand(function, update, 1);
        }
    }
}
