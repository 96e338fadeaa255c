//! Where kernels run.

mod buffer;
pub(crate) mod cpu;
mod cuda;
mod emulator;
mod hip;
pub(crate) mod target;

pub use buffer::Buffer;
pub use emulator::emulator_home;

use crate::{Error, Number, Result, Scalar, error::refuse};
use loom_compiler::{Artifact, Kernel};
use std::{fmt, num::NonZeroUsize, rc::Rc, str::FromStr};

/// Something that runs kernels, in the order of their launches.
pub trait Device {
    fn kind(&self) -> DeviceKind;

    /// What it is, for people: a product's name, for one.
    fn description(&self) -> String;

    /// The processor of real hardware, such as `gfx1151`. Other devices imitate any.
    fn processor(&self) -> Option<&str> {
        None
    }

    /// Zeroed memory, aligned to 256 bytes.
    fn allocate(&self, length: usize) -> Result<Buffer>;

    /// Makes a kernel of the artifact ready to launch.
    fn load(&self, artifact: &Artifact, kernel: &Kernel) -> Result<Box<dyn Entry>>;

    /// Waits for all launches, and reports a fault that one of them met after it was queued.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

/// A kernel on a [`Device`].
pub trait Entry {
    /// Starts `counts` workgroups, none of which is 0, of `size` invocations. There is an argument
    /// of the right kind for each launch parameter: [`crate::Session`] checks all that.
    fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[Argument]) -> Result<()>;
}

/// What a launch passes for one parameter.
#[derive(Clone)]
pub enum Argument {
    Scalar(Number),
    Buffer(Buffer),
    /// A null buffer.
    Null,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceKind {
    /// Code for this processor that has a GPU's exact meaning.
    #[default]
    Cpu,
    /// The real AMD machine code, interpreted.
    Emulator,
    /// An AMD GPU, through the HIP runtime.
    Hip,
    /// An NVIDIA GPU, through the CUDA driver.
    Cuda,
}

impl DeviceKind {
    /// `threads` limits the `cpu` device, which otherwise uses every core.
    pub fn open(self, threads: Option<NonZeroUsize>) -> Result<Rc<dyn Device>> {
        Ok(match self {
            Self::Cpu => Rc::new(cpu::Cpu::new(threads)),
            Self::Emulator => Rc::new(emulator::Emulator::start()?),
            Self::Hip => Rc::new(hip::Gpu::open()?),
            Self::Cuda => Rc::new(cuda::Gpu::open()?),
        })
    }

    /// Whether a fault leaves the device unusable for the rest of the process.
    pub(crate) fn is_lost_by_a_fault(self) -> bool {
        matches!(self, Self::Hip | Self::Cuda)
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["cpu", "emulator", "hip", "cuda"][*self as usize])
    }
}

impl FromStr for DeviceKind {
    type Err = Error;

    /// Upstream's name for a GPU, `amdgpu`, means `hip`.
    fn from_str(name: &str) -> Result<Self> {
        match name {
            "cpu" => Ok(Self::Cpu),
            "emulator" => Ok(Self::Emulator),
            "hip" | "amdgpu" => Ok(Self::Hip),
            "cuda" => Ok(Self::Cuda),
            _ => refuse!("the devices are cpu, emulator, hip and cuda"),
        }
    }
}

/// The kernel's argument segment, with each buffer's address as `address` gives it.
fn pack(
    kernel: &Kernel,
    arguments: &[Argument],
    address: impl Fn(&Buffer) -> Result<u64>,
) -> Result<Vec<u8>> {
    let mut segment = vec![0; kernel.argument_bytes as usize];
    for (slot, argument) in kernel.arguments.iter().zip(arguments) {
        let (offset, size) = (slot.offset as usize, slot.size as usize);
        let word = match argument {
            Argument::Scalar(number) => number.bits(),
            Argument::Buffer(buffer) => address(buffer)?,
            Argument::Null => 0,
        };
        segment[offset..offset + size].copy_from_slice(&word.to_le_bytes()[..size]);
    }
    Ok(segment)
}

/// The type of a launch parameter, or `None` for a buffer.
pub(crate) fn parameter_type(slot: &loom_compiler::Argument) -> Option<Scalar> {
    slot.ty.map(crate::number::scalar_of)
}
