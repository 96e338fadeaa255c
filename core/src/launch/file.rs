//! The file that goes with an artifact's code.

use super::program::Program;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const KIND: &str = "loom.launch_programs.v1";

/// `I` is the interface of a kernel, as much of it as the reader needs.
#[derive(Serialize, Deserialize)]
pub struct File<I> {
    kind: String,
    pub kernels: Vec<Export<I>>,
    /// The first release did not write it.
    pub code: Option<Code>,
}

#[derive(Serialize, Deserialize)]
pub struct Export<I> {
    pub name: String,
    pub symbol: String,
    pub workgroup_storage_bytes: u64,
    /// Or why there is none.
    pub program: Result<Program, String>,
    /// The first release did not write it.
    pub interface: Option<I>,
}

/// The code that a [`File`] belongs to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Code {
    /// Such as `amdgpu:gfx1151:wave64` or `cpu:aarch64:gfx942`.
    pub target: String,
    /// The one that runs it, such as `gfx1151` or `aarch64`.
    pub processor: String,
    pub format: String,
    pub checksum: u32,
}

impl Code {
    pub fn checksum_of(bytes: &[u8]) -> u32 {
        crc32fast::hash(bytes)
    }
}

impl<I: Serialize> File<I> {
    pub fn new(kernels: Vec<Export<I>>, code: Code) -> Self {
        Self {
            kind: KIND.into(),
            kernels,
            code: Some(code),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a launch program is plain data")
    }
}

impl<I: DeserializeOwned> File<I> {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        // Each slot takes some text to define, which bounds what damaged bytes can make us allocate.
        let is_sound = |export: &Export<I>| export.program.iter().all(|it| it.slots <= bytes.len());
        (serde_json::from_slice::<Self>(bytes).ok())
            .filter(|file| file.kind == KIND && file.kernels.iter().all(is_sound))
            .ok_or_else(|| format!("the bytes are not of the kind '{KIND}'"))
    }
}
