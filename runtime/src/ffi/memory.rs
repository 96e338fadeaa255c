//! What HIP and CUDA have in common.

use crate::Result;

/// An allocation on a GPU. A copy is of all its bytes, and waits for the launches before it.
pub(crate) trait GpuMemory {
    fn address(&self) -> u64;
    fn upload(&self, bytes: &[u8]) -> Result<()>;
    fn download(&self, bytes: &mut [u8]) -> Result<()>;
}
