//! The SLP vectorizer narrows an integer whose upper bits repeat its sign, and then converts the
//! narrow one as unsigned. A negative number thus loses its upper bits.

use crate::foreign::ir::Function;
use inkwell::values::InstructionOpcode::*;

pub fn hide_signs(function: Function) {
    for conversion in function.values().into_iter().filter(|it| it.is(UIToFP)) {
        let source = conversion.operand(0);
        let width = source.int_width().expect("an integer is converted");
        if width <= 8 || source.known_bits().unsigned_width < width {
            continue;
        }
        // At the function's start, the fence keeps no loop from being vectorized. LLVM sees the class
        // of a float through it, so the float must be one of many.
        let b = function.before(conversion);
        let bits = b.int(32, 1.5f32.to_bits().into());
        let (start, plain) = (function.after(bits), b.cast(BitCast, bits, b.f32_type()));
        let fenced = start.call("llvm.arithmetic.fence", &[plain.ty()], &[plain]);
        let zero = start.binary(Xor, start.cast(BitCast, fenced, bits.ty()), bits);
        // An extension of one word would tell that the upper bits are alike.
        let words = start.vector(&[zero, zero]);
        let zero = start.resize(ZExt, start.cast(BitCast, words, start.int_type(64)), width);
        let zeros = b.map_lanes(&[source], |_| zero);
        conversion.set_operand(0, b.binary(Xor, source, zeros));
    }
}
