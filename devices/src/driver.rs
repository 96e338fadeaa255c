//! What HIP, CUDA, Vulkan and a WebAssembly engine have in common.

use crate::Result;
use loom_core::Trap;
use serde::{Deserialize, Serialize};
use std::{rc::Rc, time::Duration};

/// A vendor's library with one GPU selected. All work goes to one stream, which keeps order.
pub(crate) trait Driver {
    fn identify(&self) -> Result<Identity>;
    /// See [`crate::Device::use_stream`].
    fn use_stream(&self, stream: usize) -> Result<()>;
    /// `length` is not 0.
    fn allocate(&self, length: usize) -> Result<u64>;
    fn free(&self, address: u64);
    /// A copy waits for the launches before it.
    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()>;
    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()>;
    /// Gives the kernel a number.
    fn load(&self, code: &[u8], kernel: Load) -> Result<usize>;
    fn unload(&self, kernel: usize);
    fn launch(&self, start: Start) -> Result<()>;
    fn synchronize(&self) -> Result<()>;
    fn start_clock(&self) -> Result<()>;
    /// Waits for all launches.
    fn stop_clock(&self) -> Result<Duration>;
}

/// Makes a copy, which is on the default stream, in order with the launches on `stream`.
pub(crate) fn in_order(
    driver: &impl Driver,
    stream: usize,
    copy: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if stream == 0 {
        return copy();
    }
    driver.synchronize()?;
    copy()?;
    driver.synchronize()
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub description: String,
    /// The target that suits it best, or else the driver's name for it.
    pub processor: String,
    pub max_workgroup_count: [u32; 3],
    pub max_workgroup_size: [u32; 3],
    pub max_workgroup_storage_bytes: u64,
    /// How many of its kind can be chosen.
    pub devices: usize,
}

/// A kernel to load.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Load {
    pub name: String,
    /// What messages call it.
    pub actor: String,
    /// The bytes of workgroup memory that each launch must give it.
    pub dynamic_storage: u32,
    pub traps: Vec<Trap>,
}

/// A launch to queue.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub kernel: usize,
    pub counts: [u32; 3],
    pub size: [u32; 3],
    pub segment: Vec<u8>,
    /// Where each argument starts in the segment.
    pub offsets: Vec<u32>,
    /// Those of them that are addresses.
    pub buffers: Vec<u32>,
}

/// An allocation on a GPU.
pub(crate) struct Memory {
    pub driver: Rc<dyn Driver>,
    pub address: u64,
    pub is_borrowed: bool,
}

impl Drop for Memory {
    fn drop(&mut self) {
        if !self.is_borrowed {
            self.driver.free(self.address);
        }
    }
}
