//! The values of `--device`, upstream's among them.

use crate::{Device, DeviceKind, Error, Result, error::refuse};
use std::str::FromStr;

/// The two lines of AMD's GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    Rdna,
    Cdna,
}

/// A sort of device, and what its hardware must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceChoice {
    pub kind: DeviceKind,
    /// Among the devices of Vulkan.
    pub index: usize,
    pub architecture: Option<Architecture>,
    /// It is `model`: kernels run on the CPU, and their time on a GPU is estimated.
    pub is_model: bool,
}

impl From<DeviceKind> for DeviceChoice {
    fn from(kind: DeviceKind) -> Self {
        Self {
            kind,
            index: 0,
            architecture: None,
            is_model: false,
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    /// `NAME://N` and `NAME:N` are a device of a driver, from 0.
    fn from_str(text: &str) -> Result<Self> {
        let (name, index) = loom_devices::split_index(text)?;
        let (kind, architecture) = match name {
            "task" | "model" => (DeviceKind::Cpu, None),
            "rdna" => (DeviceKind::Hip, Some(Architecture::Rdna)),
            "cdna" => (DeviceKind::Hip, Some(Architecture::Cdna)),
            "xdna" => refuse!(
                "this compiler makes no code for `{name}`; the devices are cpu, emulator, hip, cuda, vulkan and wasm"
            ),
            _ => (name.parse()?, None),
        };
        Ok(Self {
            kind,
            index,
            architecture,
            is_model: name == "model",
        })
    }
}

impl DeviceChoice {
    /// Fails for `model`, in a tool that takes no time.
    pub fn require_real(self) -> Result<()> {
        match self.is_model {
            true => refuse!("`model` only estimates times, for loom-benchmark and loom-tune"),
            false => Ok(()),
        }
    }
}

impl Architecture {
    pub(super) fn require(self, gpu: &dyn Device) -> Result<()> {
        let name = gpu.processor().unwrap_or_default();
        let is_rdna = loom_processors::all().any(|it| it.name == name && it.has_wgp_mode);
        match (self, is_rdna) {
            (Self::Rdna, true) | (Self::Cdna, false) => Ok(()),
            (Self::Rdna, _) => Err(Error::Device(format!("the GPU is a {name}, and not RDNA"))),
            (Self::Cdna, _) => Err(Error::Device(format!("the GPU is a {name}, and not CDNA"))),
        }
    }
}
