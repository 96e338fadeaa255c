//! In a function that is called, the address of a private array is a sum with the stack pointer. LLVM
//! computes it just before its use, and so overwrites the condition bit that a scalar select reads.

use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

/// Whether the address is only ever loaded from and stored to, at offsets.
fn is_only_accessed(address: Value) -> bool {
    (address.users())
        .all(|user| user.is(Load) || (user.is(GetElementPtr) && is_only_accessed(user)))
}

pub fn compute_addresses_early(function: Function) {
    if function.is_amdgpu_kernel() {
        return;
    }
    for array in function.values() {
        if array.is(Alloca) && !is_only_accessed(array) {
            array.wrap(|address| function.after(address).opaque_in_wave(address));
        }
    }
}
