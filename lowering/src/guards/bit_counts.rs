//! NVPTX counts the bits of an `i64` with a node whose result has only 32 bits, which LLVM's combiner
//! does not expect. It takes 32 for the leading zeros of a zero, and compares registers of two widths.

use crate::foreign::ir::Function;
use inkwell::{IntPredicate::EQ, values::InstructionOpcode::*};

pub fn count_by_halves(function: Function) {
    for count in (function.values().into_iter()).filter(|it| it.int_width() == Some(64)) {
        let Some(name @ ("llvm.ctlz" | "llvm.cttz" | "llvm.ctpop")) = count.intrinsic() else {
            continue;
        };
        let (b, whole) = (function.before(count), count.operand(0));
        let upper = b.binary(LShr, whole, whole.int_like(32));
        let mut halves = [whole, upper].map(|it| b.resize(ZExt, it, 32));
        if name == "llvm.ctlz" {
            halves.reverse();
        }
        // A count of zeros has a flag, which would make it poison for a zero.
        let flag = count.operands().nth(1).map(|it| it.int_like(0));
        let [first, second] = halves.map(|half| {
            let arguments: Vec<_> = [half].into_iter().chain(flag).collect();
            b.call(name, &[half.ty()], &arguments)
        });
        let mut total = b.binary(Add, first, second);
        if flag.is_some() {
            let goes_on = b.icmp(EQ, halves[0], halves[0].int_like(0));
            total = b.select(goes_on, total, first);
        }
        count.replace_with(b.resize(ZExt, total, 64));
    }
}
