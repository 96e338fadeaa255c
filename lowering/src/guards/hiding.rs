//! Hides a value from the AMDGPU or the WebAssembly back end, so that no pattern which needs to know it is matched.
//!
//! The value is combined with a zero that LLVM cannot see. That costs one instruction, and keeps a
//! uniform value uniform. `llvm.arithmetic.fence` would be free, but it ends in an illegal copy when
//! the vector unit computes a uniform operand.

use crate::foreign::ir::{Builder, Function, Value};
use inkwell::values::InstructionOpcode::{self, *};

/// The same integers or floats, with nothing known of their origin or their bits.
pub fn hidden<'a>(b: &Builder<'a>, value: Value<'a>) -> Value<'a> {
    hidden_by(b, Xor, value)
}

/// `opcode` must leave its first operand as it is when the second is zero.
pub fn hidden_by<'a>(b: &Builder<'a>, opcode: InstructionOpcode, value: Value<'a>) -> Value<'a> {
    let width = (value.int_width().or(value.float_width())).expect("only numbers are hidden");
    let bits = b.cast(BitCast, value, value.ty_with(b.int_type(width)));
    // An extension of one word would tell that the upper bits are alike.
    let words = vec![b.function.opaque_zero(); width.div_ceil(32) as usize];
    let zero = match words[..] {
        [word] => word,
        _ => b.cast(
            BitCast,
            b.vector(&words),
            b.int_type(32 * words.len() as u32),
        ),
    };
    let zero = b.resize(ZExt, zero, width);
    let zeros = b.map_lanes(&[bits], |_| zero);
    b.cast(BitCast, b.binary(opcode, bits, zeros), value.ty())
}

/// Hides an operand from this one of its users.
pub fn hide_operand<'a>(function: Function<'a>, user: Value<'a>, index: usize) {
    user.set_operand(index, hidden(&function.before(user), user.operand(index)));
}
