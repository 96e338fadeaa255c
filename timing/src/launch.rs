//! What the model is asked about, and what it asks of the emulator.

use loom_processors::{amd::Gpu, timing::Timing};
use loom_report::{evidence::Instruction, model::residency::Usage};
use serde::Serialize;

/// Why a launch has no estimate.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the timing model lacks {0}; it has {names}", names = modeled())]
    Processor(String),
    #[error("a workgroup needs more registers or workgroup memory than the processor has")]
    TooLarge,
    #[error("the emulator's trace is damaged")]
    Trace,
}

fn modeled() -> String {
    loom_processors::names(|it| Gpu::find(it.name).is_some_and(|gpu| gpu.timing.is_some()))
}

pub struct Kernel {
    pub gpu: &'static Gpu,
    /// All the code of its code object. An offset is an address in that.
    pub instructions: Vec<Instruction>,
    /// The launch gives its `workitems`.
    pub usage: Usage,
}

impl Kernel {
    /// The figures of a processor, if the model has it.
    pub fn timing_of(processor: &str) -> Result<&'static Timing, Error> {
        (Gpu::find(processor).and_then(|gpu| gpu.timing))
            .ok_or_else(|| Error::Processor(processor.into()))
    }
}

/// The bytes that an argument gives to a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// No other allocation has this number.
    pub allocation: u64,
    pub offset: u64,
    pub length: u64,
}

pub struct Launch {
    /// No count is 0.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// For each argument.
    pub buffers: Vec<Option<Buffer>>,
}

impl Launch {
    pub(crate) fn workgroups(&self) -> u64 {
        (self.grid.iter()).fold(1, |total: u64, it| total.saturating_mul((*it).into()))
    }

    /// The workgroup at a position in the order of dispatch.
    pub(crate) fn workgroup_at(&self, position: u64) -> [u32; 3] {
        let [x, y, _] = self.grid.map(u64::from);
        [position % x, position / x % y, position / x / y].map(|it| it as u32)
    }
}

/// The start of some waves of a workgroup.
#[derive(Serialize)]
pub struct Probe {
    pub waves: Vec<usize>,
    pub instructions: usize,
}

#[derive(Serialize)]
pub struct Request {
    pub groups: Vec<[u32; 3]>,
    /// Without one, the workgroups run whole.
    pub probe: Option<Probe>,
    /// They count as hung after this many instructions.
    pub limit: u64,
}

/// Runs workgroups of the launch, and changes none of its buffers.
pub trait Tracer {
    type Error: From<Error>;

    /// The bytes that `emulator/hsaco_emu/trace.py` describes.
    fn trace(&mut self, request: &Request) -> Result<Vec<u8>, Self::Error>;
}
