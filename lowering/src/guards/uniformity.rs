//! LLVM takes `workitem.id.x & mask` to be the same in a whole wave if the mask's low bits are clear,
//! even when the mask differs from lane to lane.

use super::hiding::hide_operand;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::And;

pub fn hide_masked_ids(function: Function) {
    let is_id = |operand: Value| operand.intrinsic() == Some("llvm.amdgcn.workitem.id.x");
    for value in function.values() {
        if value.is(And)
            && !value.operands().any(Value::is_constant)
            && let Some(index) = value.operands().position(is_id)
        {
            hide_operand(function, value, index);
        }
    }
}
