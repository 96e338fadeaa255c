//! LLVM divides through one float reciprocal when it knows that both operands fit 24 bits, and in 32
//! bits when 64-bit operands fit those. The first is exact only up to 22 bits, and is also taken for
//! negative numbers that are read as unsigned. Both leave no room for the quotient of the least
//! number and -1.
//!
//! Each shortcut needs to know the dividend. So that is hidden, unless the shortcut is right.

use super::hiding::hidden;
use crate::foreign::ir::{Builder, Function, Value};
use inkwell::values::InstructionOpcode::{self, *};

/// The reciprocal is exact for magnitudes of this many bits.
const EXACT_BITS: u32 = 22;

pub fn keep_from_narrowing(function: Function) {
    for value in function.values() {
        if let Some(opcode @ (UDiv | URem | SDiv | SRem)) = value.opcode()
            && !needs_no_division(value.operand(1))
        {
            let b = function.before(value);
            value.replace_with(divide(&b, opcode, value.operand(0), value.operand(1)));
        }
    }
}

/// Whether LLVM shifts or multiplies instead.
fn needs_no_division(divisor: Value) -> bool {
    let is_power = |lanes: Vec<u64>| lanes.iter().all(|lane| lane.is_power_of_two());
    (divisor.is_constant() && divisor.int_width() <= Some(32))
        || divisor.ints().is_some_and(is_power)
}

fn divide<'a>(
    b: &Builder<'a>,
    opcode: InstructionOpcode,
    dividend: Value<'a>,
    divisor: Value<'a>,
) -> Value<'a> {
    let width = dividend.int_width().expect("the operands are integers");
    let [above, below] = [dividend, divisor].map(Value::known_bits);
    let magnitude_bits = above.unsigned_width.max(below.unsigned_width);
    let opcode = match opcode {
        SDiv if magnitude_bits < width => UDiv,
        SRem if magnitude_bits < width => URem,
        _ => opcode,
    };
    let is_signed = matches!(opcode, SDiv | SRem);
    let may_outgrow = is_signed && below.unsigned_width == width;
    // Of the operands and the quotient.
    let bits = match is_signed {
        true => above.signed_width.max(below.signed_width) + u32::from(may_outgrow),
        false => magnitude_bits,
    };

    if width > 32 && bits <= 32 {
        let [dividend, divisor] = [dividend, divisor].map(|wide| b.resize(ZExt, wide, 32));
        let narrow = divide(b, opcode, dividend, divisor);
        return b.resize(if is_signed { SExt } else { ZExt }, narrow, width);
    }
    let dividend = if needs_no_division(divisor) {
        dividend
    } else if bits > EXACT_BITS {
        hidden(b, dividend)
    } else if may_outgrow && opcode == SDiv && bits <= width {
        // LLVM cuts the quotient to the width that it sees in the operands.
        let spare = dividend.int_like((width - bits).into());
        b.binary(AShr, b.binary(Shl, hidden(b, dividend), spare), spare)
    } else {
        dividend
    };
    if is_signed && width < 32 {
        // LLVM widens these too, but not when the divisor is a shifted power of two. It then joins
        // a quotient and its remainder into one short division, for which it has no instruction.
        let [dividend, divisor] = [dividend, divisor].map(|short| b.resize(SExt, short, 32));
        return b.resize(ZExt, b.binary(opcode, dividend, divisor), width);
    }
    b.binary(opcode, dividend, divisor)
}
