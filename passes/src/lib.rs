//! Loom's linker, its facts, and the transforms that do not depend on the target's family.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

mod entry;
mod facts;
mod profile;

pub use entry::Entry;
pub use facts::{Facts, Fragment, Memory, Range, Role, Space, Uniformity};
pub use profile::Profile;
