//! Lowers specialized Loom programs through MLIR's standard dialects to machine code.
//!
//! - `walk` turns a kernel into the code of one invocation, for every target. It leaves ops that only
//!   compute values to `values`.
//! - `machine` is what the walk needs of a target, and each target family has a folder that
//!   provides it.
//! - `target` is the table of those families.
//! - [`sanitizer`] is what instrumented code and its host agree on.
//! - `guards` keeps LLVM from the transformations that it gets wrong.
//! - `evidence` gathers what a compile report needs.
//! - [`Backend`] lowers a module and has its family make bytes of it. `stages` offers both steps as passes.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

mod abi;
mod amdgpu;
mod backend;
pub mod cpu;
mod emit;
mod encoding;
mod evidence;
mod foreign;
mod guards;
mod llvm_route;
mod machine;
mod math;
mod matrix;
mod native;
pub mod nvptx;
pub mod sanitizer;
mod stages;
mod target;
mod values;
mod walk;

pub use abi::{Argument, KernelInfo, Resources};
pub use backend::{Backend, Compiled, Format, Stage};
pub use evidence::place_of;
pub use stages::{PASSES, register_passes};
pub use target::{Family, Processor, Target, TargetError};
