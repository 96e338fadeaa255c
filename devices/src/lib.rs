//! Runs compiled kernels. Nothing here needs LLVM, to build or to run.
//!
//! - A [`Device`] holds [`Buffer`]s and starts kernels. [`Cpu`] and [`Gpu`] are devices.
//! - An [`Artifact`] is code with its launch file, and gives [`Kernel`]s, which validate launches.
//! - A [`Schedule`] is a command program.
//! - Kernels are not memory-safe, so a tool runs them in a [`Worker`] process.
//!
//! This crate serves `loom-launcher` and the tools, and its interface may change in any release.

mod artifact;
mod buffer;
mod command;
pub mod compare;
pub mod cpu;
mod device;
mod driver;
mod error;
mod ffi;
mod gpu;
mod interface;
mod kernel;
mod kind;
pub mod number;
mod printer;
mod probe;
pub mod remote;
mod shader;
mod watch;
pub mod worker;

pub use artifact::Artifact;
pub use buffer::Buffer;
pub use command::{Binding, Dispatch, Parameter, Schedule};
pub use cpu::Cpu;
pub use device::{Argument, Device, Entry, Limits, rank, time};
pub use error::{Error, Result};
pub use ffi::{
    loader::Symbols,
    pages::{ALIGNMENT, MEMORY_BYTES, Pages},
    process::tie_to_this_thread,
    shared::open as open_library,
};
pub use gpu::{Gpu, lack_of_facts};
pub use interface::{Interface, Slot};
pub use kernel::{Grid, Kernel, Launch};
pub use kind::{DeviceKind, split_index};
pub use loom_core::{Scalar, Span};
pub use number::Number;
pub use worker::{Death, Next, Worker};
