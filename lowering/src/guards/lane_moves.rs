//! LLVM folds a DPP move into the instruction that reads it, and may then swap that instruction's
//! operands. The first operand is the one that comes from another lane, so the wrong value moves.

use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

fn uncast(value: Value) -> Value {
    match value.is(BitCast) {
        true => uncast(value.operand(0)),
        false => value,
    }
}

/// Whether `user` joins `moved` with its own `source`, as a step of a reduction does. Its operands
/// are then one register, and swapping them changes nothing.
fn is_reduction_step<'a>(user: Value<'a>, [moved, source]: [Value<'a>; 2]) -> bool {
    if user.is(BitCast) {
        return (user.users()).all(|it| is_reduction_step(it, [moved, source]));
    }
    let is_extremum = |name: &str| name.contains("min") || name.contains("max");
    let commutes = matches!(
        user.opcode(),
        Some(Add | Mul | And | Or | Xor | FAdd | FMul)
    ) || user.intrinsic().is_some_and(is_extremum);
    let operands = Vec::from_iter(user.operands().map(uncast));
    commutes && (operands == [moved, source] || operands == [source, moved])
}

pub fn keep_from_folding(function: Function) {
    for moved in function.values() {
        if moved.intrinsic() != Some("llvm.amdgcn.update.dpp") {
            continue;
        }
        let source = uncast(moved.operand(1));
        if source.is_constant() || !(moved.users()).all(|it| is_reduction_step(it, [moved, source]))
        {
            moved.wrap(|it| function.after(it).opaque_in_lanes(it));
        }
    }
}
