//! On gfx11.0 LLVM expands a trap into blocks of its own. If the trap ends a block that has no
//! successor, LLVM then skips the rest of the function, and leaves pseudo-instructions in it.

use crate::foreign::ir::Function;

pub fn keep_from_ending_blocks(function: Function) {
    // The barrier emits no code.
    function.follow_calls("llvm.trap", "llvm.amdgcn.wave.barrier");
}
