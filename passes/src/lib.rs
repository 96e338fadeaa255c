//! Loom's linker, its facts, and the transforms that do not depend on the target's family.
//!
//! [`Linker`] copies what the roots reach into one module, [`specialize`] makes that module ready
//! to lower, and [`Facts`] says what is known of its values.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

pub mod allocations;
mod banks;
mod check;
mod config;
mod contract;
mod dce;
mod decisions;
mod edit;
mod effects;
mod equivalence;
mod facts;
mod grid_reads;
mod guests;
mod host_parts;
mod link;
mod mark;
mod pipeline;
mod profile;
mod registry;
mod rewrite;
pub mod roots;
mod sanitize;
mod select;
mod session;
mod specialize;
mod structurize;
mod symbols;
mod target;
pub mod trace;
mod watch;

pub use config::{BOUND_TWICE, Config};
pub use contract::specialize_for_lowering;
pub use decisions::{Candidate, Decision, Decisions, Explanation};
pub use facts::{Entry, Facts, Fragment, Interval, Memory, Range, Uniformity};
pub use grid_reads::GridReads;
pub use guests::guests;
pub use host_parts::{HostPart, outline_host_parts};
pub use link::{
    Dependency, Input, InputRole, LinkOptions, Linked, Linker, PlanRow, Reason, Symbol,
    declaration_of,
};
use loom_decisions::{Decided, Projection, Stage};
pub use profile::{FragmentQuery, FragmentSizes, Profile};
pub use registry::{PASSES, register_passes};
pub use roots::RootKind;
pub use sanitize::{
    SanitizerChecks, SanitizerOptions, SanitizerReporting, Sanitizers, checks_lost_in_text,
    is_inserted_check, sanitize, sanitizer_of,
};
pub use specialize::{specialize, specialize_observed};
pub use trace::Moment;
pub use watch::Watcher;
