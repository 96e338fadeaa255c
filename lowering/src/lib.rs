//! Lowers specialized Loom programs through MLIR's standard dialects to machine code.
//!
//! Each module uses only those above it in this list.
//!
//! - `foreign` wraps what melior and inkwell lack, and `guards` keeps LLVM from the transformations
//!   that it gets wrong.
//! - `lines` gives a lowered module its line tables.
//! - `emit` writes standard ops. Its `Machine` is what the code of one invocation needs of a target.
//! - `math`, `values` and `encoding` lower the ops that only compute values.
//! - `lowered` reads what `emit` wrote, and `soft` expands the float ops that a machine gets wrong or lacks.
//! - `walk` turns a kernel into the code of one invocation, for every target.
//! - `amdgpu`, `nvptx`, `spirv` and [`cpu`] each provide a `Machine`, and a [`Family`] with its generator.
//!   `wasm` is a family that has the CPU's machine.
//! - `targets` is the table of those families.
//! - [`Backend`] lowers a module and has its family make bytes of it. `stages` offers both steps as passes.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

mod abi;
mod amdgpu;
mod arrangement;
mod assembly;
mod backend;
mod c_abi;
mod check_part;
mod choices;
pub mod cpu;
mod emit;
mod encoding;
mod family;
mod foreign;
mod fragment_sizes;
mod generator;
mod guards;
mod lines;
mod llvm_route;
mod lowered;
mod math;
pub mod matrix;
mod native;
pub mod nvptx;
mod object_names;
mod soft;
mod spirv;
mod stages;
mod targets;
mod values;
mod walk;
mod wasm;

pub use abi::{Argument, KernelInfo, Resources};
pub use backend::{Backend, Compiled};
pub use choices::{CHOICE_PREFIX, Choice, ChoiceError};
pub use family::{Family, Target};
pub use foreign::{LineFormat, initialize_llvm};
pub use generator::{Format, Stage};
pub use lines::{Frame, attach_lines, request_lines};
pub use stages::{PASSES, register_passes};
pub use targets::TargetError;
