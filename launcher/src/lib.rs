//! Launches Loom kernels that were compiled ahead of time. It has no compiler in it, and needs neither
//! LLVM nor MLIR, to build or to run.
//!
//! A [`Device`] makes [`Buffer`]s, and loads [`Kernel`]s and command [`Program`]s. Either of those gives
//! a [`Launch`], which is validated once and can be issued many times.
//!
//! ```no_run
#![doc = include_str!("../../docs/examples/launcher/axpy.rs")]
//! ```
//!
//! A device and all that it makes belong to the thread that opened it. Each keeps the device open.
#![warn(missing_docs)]

mod buffer;
mod device;
mod error;
mod kernel;
mod launch;
mod program;
mod set;
mod value;

pub use buffer::Buffer;
pub use device::{Device, DeviceKind};
pub use error::{Error, ErrorKind, Result};
pub use kernel::Kernel;
pub use launch::Launch;
pub use loom_devices::{Binding, Parameter};
pub use program::Program;
pub use value::Value;
