//! Where kernels run.

use crate::{Buffer, DeviceKind, Error, Interface, Number, Pages, Result};
use loom_processors::vulkan::Facts;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// Something that runs kernels, in the order of their launches.
pub trait Device {
    fn kind(&self) -> DeviceKind;

    /// What it is, for people: a product's name, for one.
    fn description(&self) -> String;

    /// The processor of a GPU, such as `gfx1151`. Other devices imitate any.
    fn processor(&self) -> Option<&str> {
        None
    }

    /// The processors whose code its hardware runs, the best first.
    fn processors(&self) -> Vec<&str>;

    /// That of the code that it loads, as `loom-compile --format` names it.
    fn format(&self) -> &'static str;

    /// How many devices of its kind can be chosen, itself among them.
    fn count(&self) -> usize {
        1
    }

    fn limits(&self) -> Limits {
        Limits::OF_EVERY_TARGET
    }

    /// Zeroed memory, aligned to 256 bytes.
    fn allocate(&self, length: usize) -> Result<Buffer>;

    /// The buffer of memory that this process has on a GPU, at these [borrowed](Pages::borrowed)
    /// addresses. Other devices have none.
    fn borrow_memory(&self, _addresses: Pages) -> Option<Buffer> {
        None
    }

    /// Makes a GPU the calling thread's current one, and has later work go to a stream of its
    /// driver. 0 is the default stream.
    fn use_stream(&self, _stream: usize) -> Result<()> {
        Ok(())
    }

    /// Makes a kernel of the code ready to launch.
    fn load(&self, code: &[u8], kernel: &Interface) -> Result<Box<dyn Entry>>;

    /// Waits for all launches, and reports a fault that one of them met after it was queued.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Starts the device's own clock after the launches so far, if it has one.
    fn start_clock(&self) -> Result<()> {
        Ok(())
    }

    /// Waits for all launches, and reads that clock.
    fn stop_clock(&self) -> Result<Option<Duration>> {
        self.synchronize().map(|()| None)
    }
}

/// How well code for the processor `wanted` suits a device with these [processors](Device::processors): the
/// less the better. `None` if it does not run there.
pub fn rank(processors: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    let facts = |name: &str| Facts::parse(name)?.ok();
    match facts(processors.first()?.as_ref()).zip(facts(wanted)) {
        Some((own, wanted)) => wanted
            .missing_in(own)
            .is_empty()
            .then(|| own.missing_in(wanted).len()),
        None => processors.iter().position(|it| it.as_ref() == wanted),
    }
}

/// How long the launches of `work` take: on a GPU by its events, and otherwise by the host's clock.
pub fn time<E: From<Error>>(
    device: &dyn Device,
    work: impl FnOnce() -> Result<(), E>,
) -> Result<Duration, E> {
    device.start_clock()?;
    let start = Instant::now();
    let (issued, own) = (work(), device.stop_clock());
    issued?;
    Ok(own?.unwrap_or_else(|| start.elapsed()))
}

/// A kernel on a [`Device`].
pub trait Entry {
    /// Starts `counts` workgroups, none of which is 0, of `size` invocations. There is an argument
    /// of the right kind for each launch parameter: [`crate::Kernel`] checks all that.
    fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[Argument]) -> Result<()>;

    /// The address in the code at which the last launch faulted, if the device knows it.
    fn fault_address(&self) -> Option<u64> {
        None
    }
}

/// The most that a launch may have. A GPU's driver says it, since a target stands for many GPUs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub workgroup_count: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub workgroup_storage_bytes: u64,
}

impl Limits {
    pub(crate) const OF_EVERY_TARGET: Self = Self {
        workgroup_count: [i32::MAX as u32, 65535, 65535],
        workgroup_size: [1024; 3],
        workgroup_storage_bytes: u64::MAX,
    };
}

/// What a launch passes for one parameter.
#[derive(Clone)]
pub enum Argument {
    Scalar(Number),
    Buffer(Buffer),
    /// A null buffer.
    Null,
}

/// The kernel's argument segment, with each buffer's address as `address` gives it.
pub(crate) fn pack(
    kernel: &Interface,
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
