//! Calls code that the compiler generated for this processor.
//!
//! Loom is not memory-safe, so these calls are only as sound as the program that they run. Guard
//! pages turn nearly every stray access into a trap, and a [`crate::Worker`] contains the rest.

use super::loader::{Fault, Function, Grid, Kernel, Scratch};
use std::ops::Range;

/// `arguments` is laid out as the kernel expects, and its buffers are alive and not borrowed.
pub(crate) fn run(
    kernel: &Kernel,
    arguments: &[u8],
    grid: &Grid,
    workgroups: Range<u64>,
    scratch: &mut Scratch,
) -> Result<(), Fault> {
    unsafe { kernel.run(arguments, grid, workgroups, scratch) }
}

/// The words match the function's signature, and no result is a buffer.
pub(crate) fn call(
    function: &Function,
    arguments: &[u64],
    results: &mut [u64],
) -> Result<(), Fault> {
    unsafe { function.call(arguments, results) }.map(drop)
}
