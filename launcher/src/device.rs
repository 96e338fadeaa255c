//! Where kernels run.

use crate::{Buffer, Error, Result};
use loom_devices::{Cpu, Gpu};
use std::{fmt, rc::Rc, str::FromStr, time::Duration};

/// A sort of [`Device`]. It parses from, and displays as, its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// All the cores of this machine. It loads the format `host-library`.
    Cpu,
    /// The first AMD GPU, through `libamdhip64.so`. It loads `amdgpu-hsaco`.
    Hip,
    /// The first NVIDIA GPU, through `libcuda.so.1`. It loads `nvptx-ptx`.
    Cuda,
    /// Any device that has Vulkan 1.3, through `libvulkan.so.1`. It loads `spirv-binary`.
    Vulkan,
}

/// Something that runs kernels, in the order in which they are issued.
#[derive(Clone)]
pub struct Device(pub(crate) Rc<dyn loom_devices::Device>);

impl Device {
    /// A GPU's driver is loaded now, into this process.
    pub fn open(kind: DeviceKind) -> Result<Self> {
        Self::open_at(kind, 0)
    }

    /// The device at an index below its kind's [count](Device::count). Real GPUs come first.
    pub fn open_at(kind: DeviceKind, index: usize) -> Result<Self> {
        let gpu = |kind| Gpu::open(kind, index).map(Rc::new);
        Ok(Self(match (kind, index) {
            (DeviceKind::Cpu, 0) => Rc::new(Cpu::new(None)),
            (DeviceKind::Hip, 0) => gpu(loom_devices::DeviceKind::Hip)?,
            (DeviceKind::Cuda, 0) => gpu(loom_devices::DeviceKind::Cuda)?,
            (DeviceKind::Vulkan, _) => gpu(loom_devices::DeviceKind::Vulkan)?,
            _ => {
                return Err(Error::input(format!(
                    "only the first `{kind}` device can be opened"
                )));
            }
        }))
    }

    /// How many devices of its kind can be opened. Only Vulkan has more than one.
    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// What it is, for people.
    pub fn description(&self) -> String {
        self.0.description()
    }

    /// The processors whose code it runs, the best first, such as `gfx1151` and `gfx11-generic`. The
    /// CPU's first is `native`, which stands for code that was compiled on a machine like this one.
    /// A Vulkan device has one, with all its facts, and also runs code that relies on only some of them.
    pub fn processors(&self) -> Vec<&str> {
        self.0.processors()
    }

    /// Zeroed memory, aligned to 256 bytes.
    pub fn allocate(&self, length: usize) -> Result<Buffer> {
        Ok(Buffer(self.0.allocate(length)?))
    }

    /// A new buffer with these bytes.
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.allocate(bytes.len())?;
        buffer.write(bytes)?;
        Ok(buffer)
    }

    /// Waits for all launches, and reports a fault that one of them met after it was issued.
    pub fn synchronize(&self) -> Result<()> {
        Ok(self.0.synchronize()?)
    }

    /// Waits for the launches that `work` issues, and says how long they took: on a GPU by its own
    /// events, and on the CPU by the host's clock.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        loom_devices::time(&*self.0, work)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description())
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["cpu", "hip", "cuda", "vulkan"][*self as usize])
    }
}

impl FromStr for DeviceKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::Cpu, Self::Hip, Self::Cuda, Self::Vulkan].into_iter();
        (all.find(|it| it.to_string() == name))
            .ok_or_else(|| Error::input("the devices are cpu, hip, cuda and vulkan".into()))
    }
}
