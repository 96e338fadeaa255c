//! What PTX and the host that launches it agree on.

/// The most workgroup memory that a kernel can declare with its size.
const MOST_STATIC_BYTES: u64 = 48 << 10;

/// The dynamic shared memory that a launch must ask for, if the kernel uses `bytes` in all.
pub fn dynamic_workgroup_bytes(bytes: u64) -> u64 {
    if bytes > MOST_STATIC_BYTES {
        padded(bytes)
    } else {
        0
    }
}

/// LLVM may widen a load to the 16 aligned bytes around it.
pub fn padded(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(16)
}
