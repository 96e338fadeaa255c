//! When LLVM structures a branch, it hoists a free op that only feeds the join out of the `else`
//! block. If there are two ways into that block, as into the default of a switch, the lanes that come
//! by one of them get another arm's value. An op is not hoisted if its operand is in the block too.

use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

pub fn keep_free_ops_in_arms(function: Function) {
    for phi in function.values().into_iter().filter(|it| it.is(Phi)) {
        for (index, end) in phi.incoming_ends().into_iter().enumerate() {
            let input = phi.operand(index);
            let is_in_arm = |value: Value| {
                value.instruction().and_then(|it| it.get_parent()) == end.get_parent()
            };
            // A phi has one input for all the edges from a block, so only a plain jump will do.
            let is_jump = end.get_opcode() == Br && end.get_num_operands() == 1;
            if is_jump
                && may_be_free(input)
                && !(is_in_arm(input) && input.operands().any(is_in_arm))
                && function.has_many_ways_to(end)
            {
                let b = function.at(end);
                phi.set_operand(index, b.freeze(b.freeze(input)));
            }
        }
    }
}

/// LLVM also moves such an op into the arm that reads it, so it need not be there yet.
fn may_be_free(value: Value) -> bool {
    let is_move = matches!(
        value.opcode(),
        Some(
            Trunc
                | ZExt
                | SExt
                | BitCast
                | PtrToInt
                | IntToPtr
                | AddrSpaceCast
                | GetElementPtr
                | ExtractElement
                | InsertElement
                | ShuffleVector
                | ExtractValue
                | FNeg
                | Freeze
        )
    );
    is_move || value.intrinsic() == Some("llvm.fabs")
}
