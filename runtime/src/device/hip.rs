//! An AMD GPU, through the HIP runtime. Everything goes to the default stream, which keeps order.

use super::{Argument, Buffer, Device, DeviceKind, Entry, pack, target::choose_target};
use crate::{
    Result,
    ffi::{
        hip::{Function, Hip, Memory},
        pages::Pages,
    },
};
use loom_compiler::{Artifact, Kernel};
use std::rc::Rc;

pub(super) struct Gpu {
    hip: Rc<Hip>,
    name: String,
    architecture: String,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let hip = Hip::open()?;
        let (name, architecture) = hip.identify()?;
        let gpu = Self {
            hip,
            name,
            architecture,
        };
        // The compiler must know the processor.
        choose_target(&gpu, None)?;
        Ok(gpu)
    }
}

impl Device for Gpu {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Hip
    }

    fn description(&self) -> String {
        format!("{} ({})", self.name, self.architecture)
    }

    fn processor(&self) -> Option<&str> {
        self.architecture.split(':').next()
    }

    fn allocate(&self, length: usize) -> Result<Buffer> {
        let memory = Memory::new(&self.hip, length)?;
        Buffer::new(length, Pages::private, Some(Box::new(memory)))
    }

    fn load(&self, artifact: &Artifact, kernel: &Kernel) -> Result<Box<dyn Entry>> {
        Ok(Box::new(Loaded {
            function: Function::load(&self.hip, artifact.bytes(), &kernel.name)?,
            kernel: kernel.clone(),
        }))
    }

    fn synchronize(&self) -> Result<()> {
        self.hip.synchronize()
    }
}

struct Loaded {
    function: Function,
    kernel: Kernel,
}

impl Entry for Loaded {
    fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[Argument]) -> Result<()> {
        let mut segment = pack(&self.kernel, arguments, Buffer::gpu_address)?;
        self.function.launch(counts, size, &mut segment)
    }
}
