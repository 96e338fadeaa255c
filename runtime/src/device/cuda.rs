//! An NVIDIA GPU, through the CUDA driver. Everything goes to the default stream, which keeps order.

use super::{Argument, Buffer, Device, DeviceKind, Entry, pack};
use crate::{
    Error, Result,
    ffi::{
        cuda::{Cuda, Function, Memory},
        pages::Pages,
    },
};
use loom_compiler::{Artifact, Kernel};
use loom_lowering::nvptx;
use loom_processors::nvidia;
use std::rc::Rc;

pub(super) struct Gpu {
    cuda: Rc<Cuda>,
    description: String,
    processor: &'static str,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let cuda = Cuda::open()?;
        let (name, [major, minor]) = cuda.identify()?;
        let description = format!("{name} (compute capability {major}.{minor})");
        let processor = nvidia::for_capability(major, minor).ok_or_else(|| {
            Error::Device(format!("{description} is older than every NVIDIA target"))
        })?;
        Ok(Self {
            cuda,
            description,
            processor: processor.name,
        })
    }
}

impl Device for Gpu {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cuda
    }

    fn description(&self) -> String {
        self.description.clone()
    }

    fn processor(&self) -> Option<&str> {
        Some(self.processor)
    }

    fn allocate(&self, length: usize) -> Result<Buffer> {
        let memory = Memory::new(&self.cuda, length)?;
        Buffer::new(length, Pages::private, Some(Box::new(memory)))
    }

    fn load(&self, artifact: &Artifact, kernel: &Kernel) -> Result<Box<dyn Entry>> {
        let storage = nvptx::dynamic_workgroup_bytes(kernel.workgroup_storage_bytes) as u32;
        Ok(Box::new(Loaded {
            function: Function::load(&self.cuda, artifact.bytes(), &kernel.name, storage)?,
            kernel: kernel.clone(),
        }))
    }

    fn synchronize(&self) -> Result<()> {
        self.cuda.synchronize()
    }
}

struct Loaded {
    function: Function,
    kernel: Kernel,
}

impl Entry for Loaded {
    fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[Argument]) -> Result<()> {
        let segment = pack(&self.kernel, arguments, Buffer::gpu_address)?;
        let slots = self.kernel.arguments.iter();
        let parameters = slots.map(|slot| &segment[slot.offset as usize..][..slot.size as usize]);
        self.function
            .launch(counts, size, &parameters.collect::<Vec<_>>())
    }
}
