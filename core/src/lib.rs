//! What the compiler and the launcher share. Nothing here needs LLVM, to build or to run.
//!
//! This crate serves Loom's own crates, and its interface may change in any release.

pub mod cpu_symbols;
pub mod evaluate;
pub mod format;
pub mod launch;
mod limit;
mod literal;
pub mod ptx;
mod relation;
mod scalar;
mod span;
pub mod spirv;

pub use limit::{Limit, limit};
pub use literal::Literal;
pub use relation::Relation;
pub use scalar::Scalar;
pub use span::{Span, Trap};
