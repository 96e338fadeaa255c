//! Runs Loom programs on the CPU, on an emulator of AMD GPUs, or on a GPU.
//!
//! - A [`Device`] holds [`Buffer`]s and starts kernels. `loom-devices` has all that needs no compiler.
//! - A [`Session`] compiles a [`Program`] for a device. Its kernels and command programs give
//!   [`Launch`]es, which are validated once and can be issued many times.
//! - A [`Twin`] repeats a [`Call`] on a second device, and compares the results.
//! - [`check`] and [`benchmark`] run the `check` ops of source files.
//! - [`model`] estimates the time of launches on an AMD GPU that is not there.
//! - [`tune`] finds the fastest configuration that passes its checks.
//! - Kernels are not memory-safe, so a tool runs all that in a [`Worker`] process.
//!
//! This crate serves the tools and the Python extension, and its interface may change in any release.

pub mod benchmark;
mod build;
mod call;
pub mod check;
mod command;
mod data;
mod device;
mod error;
pub mod inputs;
mod launch;
pub mod model;
mod record;
mod sanitizer;
mod session;
mod transient;
pub mod tune;
mod twin;

pub use build::{Modeling, Program};
pub use call::{Call, Work};
pub use command::LoadedProgram;
pub use data::{Parameters, Tensor, npy};
pub use device::{
    Architecture, DeviceChoice, emulator_home, open_device, open_in_process, processor_to_imitate,
    target::cxx_machine,
};
pub use error::{Error, Result};
pub use launch::{Launch, LoadedKernel};
pub use loom_devices::{
    Argument, Buffer, Death, Device, DeviceKind, Next, Number, Scalar, Span as Location, Worker,
};
pub use sanitizer::{MemoryBudget, SanitizerRuntimeOptions, explain_reports};
pub use session::{Session, Subject};
pub use twin::{Disagreement, Repetition, Twin};
