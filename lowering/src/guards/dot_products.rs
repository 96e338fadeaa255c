//! LLVM makes `v_dot4` of sums of products. It takes other ops for sums, wider factors for bytes, and
//! a 64-bit sum for a 32-bit one.
//!
//! It tries only on a processor that has both the signed and the unsigned instruction. So a function
//! is told that the processor lacks a kind which the function does not call.

use super::hiding::hide_operand;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

pub fn keep_from_matching_bytes(function: Function) {
    let values = function.values();
    let calls = |prefix| {
        let mut names = values.iter().filter_map(|value| value.intrinsic());
        names.any(|name| name.starts_with(prefix))
    };
    if !calls("llvm.amdgcn.udot") {
        function.disable_feature("dot7-insts");
    } else if !calls("llvm.amdgcn.sdot") && !calls("llvm.amdgcn.sudot") {
        function.disable_feature("dot1-insts");
        function.disable_feature("dot8-insts");
    } else {
        for product in values.into_iter().filter(|value| may_match(*value)) {
            hide_operand(function, product, 0);
        }
    }
}

/// LLVM finds no bytes in a constant, nor in the result of a dot product.
fn may_match(value: Value) -> bool {
    let has_bytes = |factor: Value| {
        !factor.is_constant() && !factor.intrinsic().is_some_and(|name| name.contains("dot"))
    };
    value.is(Mul) && value.operands().all(has_bytes)
}
