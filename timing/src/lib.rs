//! Estimates how long an AMD GPU takes for a launch. It measures nothing.
//!
//! 1. `sample` has the emulator trace a few workgroups whole, and the first accesses of many.
//! 2. `reuse` works out from those which cache serves each buffer.
//! 3. `replay` plays copies of the whole ones on one processor, cycle by cycle, with its share of
//!    `memory`.
//! 4. `estimate` does that with the processor's figures and at both ends of their uncertainty.
//!
//! This crate serves the tools, and its interface may change in any release.

mod code;
mod estimate;
mod launch;
mod memory;
mod records;
mod replay;
mod reuse;
mod sample;
mod workgroup;

pub use estimate::{Bound, Estimate, Span, Utilization};
pub use launch::{Buffer, Error, Kernel, Launch, Probe, Request, Tracer};
pub use replay::Cycles;
pub use reuse::History;
pub use sample::Sampled;
