//! A device that has a driver and memory of its own: a GPU through HIP, CUDA or Vulkan, or a WebAssembly
//! engine.

use crate::{
    Argument, Buffer, Device, DeviceKind, Entry, Interface, Limits, Pages, Result,
    device::pack,
    driver::{Driver, Identity, Load, Memory, Start},
    ffi::open_driver,
    remote::Remote,
};
use loom_core::ptx::dynamic_workgroup_bytes;
use loom_processors::vulkan::Facts;
use std::{path::Path, rc::Rc, time::Duration};

/// Code may access all 16 aligned bytes around an element.
const GRANULE: usize = 16;

/// Why code for a Vulkan processor does not run on a Vulkan device. `None` for any other pair.
pub fn lack_of_facts(device: &dyn Device, processor: &str) -> Option<String> {
    let facts = |name: &str| Facts::parse(name)?.ok();
    let missing = facts(processor)?.missing_in(facts(device.processor()?)?);
    let names = Vec::from_iter(missing.iter().map(|it| format!("`+{it}`"))).join(" and ");
    let gpu = device.description();
    (!missing.is_empty()).then(|| format!("the code relies on {names}, which {gpu} lacks"))
}

/// The first one that the driver lists, or with Vulkan any of them.
pub struct Gpu {
    kind: DeviceKind,
    driver: Rc<dyn Driver>,
    identity: Identity,
}

impl Gpu {
    /// Loads the driver into this process. A WebAssembly engine always has a process of its own.
    pub fn open(kind: DeviceKind, index: usize) -> Result<Self> {
        match kind {
            DeviceKind::Wasm => Self::new(kind, Rc::new(Remote::start_engine()?)),
            _ => Self::new(kind, open_driver(kind, index)?),
        }
    }

    /// Leaves the driver to a process of `server`, a program that calls [`crate::remote::serve`].
    pub fn open_through(kind: DeviceKind, index: usize, server: &Path) -> Result<Self> {
        match kind {
            DeviceKind::Wasm => Self::open(kind, index),
            _ => Self::new(kind, Rc::new(Remote::start_driver(kind, index, server)?)),
        }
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
        self.kind.format()
    }

    fn count(&self) -> usize {
        self.identity.devices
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
        let load = Load {
            name: kernel.name.clone(),
            actor: kernel.actor(),
            dynamic_storage: storage,
            traps: kernel.traps.clone(),
        };
        Ok(Box::new(Loaded {
            number: self.driver.load(code, load)?,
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
        let buffers = self.kernel.arguments.iter().filter(|it| it.ty.is_none());
        self.driver.launch(Start {
            buffers: buffers.map(|it| it.offset).collect(),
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
