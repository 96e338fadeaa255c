//! A fault of the WebAssembly code generator, on masks that are longer than a register.

use crate::foreign::ir::Function;
use inkwell::values::InstructionOpcode::BitCast;

/// LLVM joins the 16-bit parts of a comparison of 32 or 64 lanes with a shift whose operands are swapped.
pub fn sum_weights(function: Function) {
    if !function.triple().starts_with("wasm") {
        return;
    }
    for cast in function.values().into_iter().filter(|it| it.is(BitCast)) {
        let mask = cast.operand(0);
        let (Some(lanes @ (32 | 64)), Some(1)) = (mask.lanes(), mask.int_width()) else {
            continue;
        };
        let b = function.before(cast);
        let weights = b.vector(&Vec::from_iter((0..lanes).map(|it| b.int(lanes, 1 << it))));
        let chosen = b.select(mask, weights, weights.int_like(0));
        let bits = b.call("llvm.vector.reduce.or", &[chosen.ty()], &[chosen]);
        cast.replace_with(b.cast(BitCast, bits, cast.ty()));
    }
}
