//! Recordings of checks: what `loom-test --record` writes and `loom-replay` runs. Nothing here needs
//! LLVM, to build or to run.
//!
//! - A [`Recording`] is a folder with an index of [`Row`]s, and a [`Store`] of all else.
//! - Each row names a [`Sample`]: the steps of one sample of a check, with the code for one target.
//! - [`Plan`] chooses the rows for a device, and runs them in a worker process.
//!
//! This crate serves the tools, and its interface may change in any release.

mod error;
mod play;
mod recording;
pub mod sample;
mod store;
mod supervise;

pub use error::{Error, Result};
pub use loom_launcher::DeviceKind;
pub use recording::{Recording, Row, Writer};
pub use sample::Sample;
pub use store::{Digest, Store};
pub use supervise::{Plan, Verdict};
