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
    /// Any device that has Vulkan 1.3.
    Vulkan,
    /// WebAssembly, in Node or in a browser.
    Wasm,
}

/// Parts a name such as `vulkan:1` or `vulkan://1` from its index, which is 0 if it has none.
pub fn split_index(text: &str) -> Result<(&str, usize)> {
    let (name, place) = text.split_once(':').unwrap_or((text, ""));
    match (name, place.trim_start_matches('/')) {
        (_, "" | "0") => Ok((name, 0)),
        ("vulkan", place) => match place.parse() {
            Ok(index) => Ok((name, index)),
            Err(_) => refuse!("a Vulkan device is named by its number, as in `vulkan:1`"),
        },
        _ => refuse!(
            "only the first device of this driver can be named; HIP_VISIBLE_DEVICES or \
             CUDA_VISIBLE_DEVICES makes another GPU the first"
        ),
    }
}

impl DeviceKind {
    /// Whether a fault leaves the device unusable for the rest of the process.
    pub fn is_lost_by_a_fault(self) -> bool {
        matches!(self, Self::Hip | Self::Cuda | Self::Vulkan)
    }

    /// That of the code which the tools load on it.
    pub fn format(self) -> &'static str {
        match self {
            Self::Cpu => "host-object",
            Self::Emulator | Self::Hip => "amdgpu-hsaco",
            Self::Cuda => "nvptx-ptx",
            Self::Vulkan => "spirv-binary",
            Self::Wasm => "wasm-binary",
        }
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["cpu", "emulator", "hip", "cuda", "vulkan", "wasm"][*self as usize])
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
            "vulkan" => Ok(Self::Vulkan),
            "wasm" => Ok(Self::Wasm),
            _ => refuse!("the devices are cpu, emulator, hip, cuda, vulkan and wasm"),
        }
    }
}
