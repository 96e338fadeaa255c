//! Device memory.

use crate::{Error, Result};
use std::fmt;

/// Some or all of the bytes of an allocation. Clones and slices share them, and the last frees them.
#[derive(Clone)]
pub struct Buffer(pub(crate) loom_devices::Buffer);

impl Buffer {
    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `length` bytes from `offset`.
    pub fn slice(&self, offset: usize, length: usize) -> Result<Self> {
        Ok(Self(self.0.slice(offset, Some(length))?))
    }

    /// Replaces all its bytes, after the launches so far.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.check_length(bytes)?;
        Ok(self.0.write(bytes)?)
    }

    /// Copies out all its bytes, after the launches so far.
    pub fn read(&self, bytes: &mut [u8]) -> Result<()> {
        self.check_length(bytes)?;
        Ok(self.0.read(bytes)?)
    }

    fn check_length(&self, bytes: &[u8]) -> Result<()> {
        match (self.len(), bytes.len()) {
            (own, given) if own == given => Ok(()),
            (own, given) => Err(Error::input(format!(
                "the buffer has {own} bytes, not {given}"
            ))),
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a buffer of {} bytes", self.len())
    }
}
