//! LLVM makes a 24-bit multiplication of a 64-bit one whose factors fit, and drops the masks that made
//! them fit. If a sum follows it then selects `v_mad_u64_u32`, which reads 32 bits of each factor.

use super::hiding::hidden;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

pub fn keep_masks(function: Function) {
    for product in function.values() {
        let Some(width @ 33..) = product.int_width().filter(|_| product.is(Mul)) else {
            continue;
        };
        let factors = [0, 1].map(|index| product.operand(index));
        let [left, right] = factors.map(|factor| factor.known_bits().unsigned_width);
        if left.max(right) > 24 {
            continue;
        }
        let b = function.before(product);
        let words = factors.map(|factor| b.resize(ZExt, factor, 32));
        if left + right <= 32 {
            product.replace_with(b.resize(ZExt, b.binary(Mul, words[0], words[1]), width));
        } else {
            // A constant is hidden in the scalar unit.
            let index = factors
                .into_iter()
                .position(Value::is_constant)
                .unwrap_or(1);
            product.set_operand(index, b.resize(ZExt, hidden(&b, words[index]), width));
        }
    }
}
