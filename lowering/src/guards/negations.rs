//! On CDNA, LLVM negates a pair of floats by a packed addition, which makes a signalling NaN quiet.
//! A negation may change only the sign, so each lane is negated alone.

use crate::foreign::ir::Function;
use inkwell::values::InstructionOpcode::FNeg;

pub fn split_into_lanes(function: Function) {
    for value in function.values() {
        if value.is(FNeg) && value.float_width() == Some(32) && value.lanes().is_some() {
            let b = function.before(value);
            value.replace_with(b.map_lanes(&[value.operand(0)], |lane| b.negate(lane[0])));
        }
    }
}
