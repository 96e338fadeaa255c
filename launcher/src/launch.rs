//! Work that is ready to issue.
#![allow(unsafe_code)]

use crate::Result;
use loom_devices::Argument;
use std::fmt;

/// A kernel or a command program with its arguments, all validated. It keeps its buffers alive.
#[derive(Clone)]
pub struct Launch(Vec<loom_devices::Launch>);

impl Launch {
    /// Copies to the device now what it lacks, so that no issue has to.
    pub(crate) fn new(dispatches: Vec<loom_devices::Launch>) -> Result<Self> {
        for argument in dispatches.iter().flat_map(|it| it.arguments()) {
            if let Argument::Buffer(buffer) = argument {
                buffer.send_to_gpu()?;
            }
        }
        Ok(Self(dispatches))
    }

    /// Starts it after all earlier launches of its device. On a GPU it does not wait, unless a buffer
    /// holds the size of a grid or a kernel prints. The text goes to standard output.
    ///
    /// # Safety
    /// Loom is not memory-safe. Each buffer must have all the bytes that the code accesses, and the
    /// alignment that it assumes.
    pub unsafe fn issue(&self) -> Result<()> {
        Ok(self.0.iter().try_for_each(|it| it.issue())?)
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a launch of {} kernels", self.0.len())
    }
}
