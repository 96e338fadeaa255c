//! NVPTX counts the bits of an `i64` with a node whose result has 32 bits. LLVM's combiner then takes
//! 32 for the count of a zero's leading bits, and drops a select that gives 32 for a zero.

use crate::foreign::ir::Function;
use inkwell::{IntPredicate::EQ, values::InstructionOpcode::*};

pub fn count_leading_zeros_by_halves(function: Function) {
    for count in function.values() {
        if count.intrinsic() != Some("llvm.ctlz") || count.int_width() != Some(64) {
            continue;
        }
        let (b, whole) = (function.before(count), count.operand(0));
        let [low, high] =
            [whole, b.binary(LShr, whole, whole.int_like(32))].map(|it| b.resize(ZExt, it, 32));
        let defined_for_zero = count.operand(1).int_like(0);
        let [in_low, in_high] =
            [low, high].map(|it| b.call("llvm.ctlz", &[it.ty()], &[it, defined_for_zero]));
        let is_short = b.icmp(EQ, high, high.int_like(0));
        let zeros = b.select(is_short, b.binary(Add, in_low, low.int_like(32)), in_high);
        count.replace_with(b.resize(ZExt, zeros, 64));
    }
}
