//! On NVPTX, `sext (shl nsw x, n)` becomes a signed `mul.wide` by 2^n, which for the top bit is a
//! negative number.

use crate::foreign::ir::Function;
use inkwell::values::InstructionOpcode::Shl;

pub fn drop_signed_flag(function: Function) {
    for shift in function.values().into_iter().filter(|it| it.is(Shl)) {
        let top = shift.int_width().map_or(0, |it| u64::from(it - 1));
        // The code generator may find that a count is constant.
        if shift.operand(1).ints().is_none_or(|it| it.contains(&top)) {
            let instruction = shift.instruction().expect("a shift is an instruction");
            (instruction.set_no_signed_wrap_flag(false)).expect("a shift has the flag");
        }
    }
}
