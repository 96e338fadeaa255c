//! An AMD GPU through the HIP runtime, or an NVIDIA GPU through the CUDA driver.

use crate::{
    Argument, Buffer, Device, DeviceKind, Entry, Interface, Limits, Pages, Result,
    device::pack,
    driver::{Driver, Identity, Memory, Start},
    ffi::open_driver,
    remote::Remote,
};
use loom_core::ptx::dynamic_workgroup_bytes;
use std::{path::Path, rc::Rc, time::Duration};

/// Code may access all 16 aligned bytes around an element.
const GRANULE: usize = 16;

/// The first GPU that the driver lists.
pub struct Gpu {
    kind: DeviceKind,
    driver: Rc<dyn Driver>,
    identity: Identity,
}

impl Gpu {
    /// Loads the driver into this process.
    pub fn open(kind: DeviceKind) -> Result<Self> {
        Self::new(kind, open_driver(kind)?)
    }

    /// Leaves the driver to a process of `server`, a program that calls [`crate::remote::serve`].
    pub fn open_through(kind: DeviceKind, server: &Path) -> Result<Self> {
        Self::new(kind, Rc::new(Remote::start(kind, server)?))
    }

    fn new(kind: DeviceKind, driver: Rc<dyn Driver>) -> Result<Self> {
        Ok(Self {
            kind,
            identity: driver.identify()?,
            driver,
        })
    }
}

impl Device for Gpu {
    fn kind(&self) -> DeviceKind {
        self.kind
    }

    fn description(&self) -> String {
        self.identity.description.clone()
    }

    fn processor(&self) -> Option<&str> {
        Some(&self.identity.processor)
    }

    fn processors(&self) -> Vec<&str> {
        let own = self.identity.processor.as_str();
        let row = loom_processors::all().find(|it| it.name == own);
        let others = row.iter().flat_map(|it| it.satisfies).copied();
        [own]
            .into_iter()
            .chain(others.filter(|it| *it != own))
            .collect()
    }

    fn format(&self) -> &'static str {
        match self.kind {
            DeviceKind::Cuda => "nvptx-ptx",
            _ => "amdgpu-hsaco",
        }
    }

    fn limits(&self) -> Limits {
        let (own, target) = (&self.identity, Limits::OF_EVERY_TARGET);
        let least = |a: [u32; 3], b: [u32; 3]| std::array::from_fn(|axis| a[axis].min(b[axis]));
        Limits {
            workgroup_count: least(own.max_workgroup_count, target.workgroup_count),
            workgroup_size: least(own.max_workgroup_size, target.workgroup_size),
            workgroup_storage_bytes: own.max_workgroup_storage_bytes,
        }
    }

    fn allocate(&self, length: usize) -> Result<Buffer> {
        // An empty buffer is not a null one.
        let size = length.max(1).checked_next_multiple_of(GRANULE);
        let memory = Memory {
            address: self.driver.allocate(size.unwrap_or(length))?,
            driver: self.driver.clone(),
            is_borrowed: false,
        };
        Buffer::on_gpu(length, memory)
    }

    fn borrow_memory(&self, addresses: Pages) -> Option<Buffer> {
        Some(Buffer::borrowed_on_gpu(addresses, self.driver.clone()))
    }

    fn use_stream(&self, stream: usize) -> Result<()> {
        self.driver.use_stream(stream)
    }

    fn load(&self, code: &[u8], kernel: &Interface) -> Result<Box<dyn Entry>> {
        let storage = match self.kind {
            DeviceKind::Cuda => dynamic_workgroup_bytes(kernel.workgroup_storage_bytes) as u32,
            _ => 0,
        };
        Ok(Box::new(Loaded {
            number: self.driver.load(code, &kernel.name, storage)?,
            driver: self.driver.clone(),
            kernel: kernel.clone(),
        }))
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.synchronize()
    }

    fn start_clock(&self) -> Result<()> {
        self.driver.start_clock()
    }

    fn stop_clock(&self) -> Result<Option<Duration>> {
        self.driver.stop_clock().map(Some)
    }
}

struct Loaded {
    driver: Rc<dyn Driver>,
    number: usize,
    kernel: Interface,
}

impl Entry for Loaded {
    fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[Argument]) -> Result<()> {
        self.driver.launch(Start {
            kernel: self.number,
            counts,
            size,
            segment: pack(&self.kernel, arguments, |it| it.gpu_address(&self.driver))?,
            offsets: self.kernel.arguments.iter().map(|it| it.offset).collect(),
        })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.driver.unload(self.number);
    }
}
