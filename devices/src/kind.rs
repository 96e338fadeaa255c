//! The sorts of device, by the names that `--device` takes.

use crate::{Error, Result, error::refuse};
use std::{fmt, str::FromStr};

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
    /// Whether a fault leaves the device unusable for the rest of the process.
    pub fn is_lost_by_a_fault(self) -> bool {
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
