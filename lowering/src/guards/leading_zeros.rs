//! LLVM selects `x == 0 ? -1 : ctlz(x)` as one instruction, which counts in 32 bits also when `x` has
//! fewer. It does not if it cannot see that the same `x` is compared and counted.

use super::hiding::hide_operand;
use crate::foreign::ir::Function;

pub fn hide_short_operands(function: Function) {
    for value in function.values() {
        if value.intrinsic() == Some("llvm.ctlz") && value.int_width() < Some(32) {
            hide_operand(function, value, 0);
        }
    }
}
