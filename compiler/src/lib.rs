//! The Loom compiler as a library. It runs in the calling process and opens no GPU.
//!
//! A [`Compiler`] serves one [`Target`]. It makes a [`Module`] of [`Source`]s, and a module and a
//! [`Specialization`] give an [`Artifact`]: the code, a manifest of its interface, and a
//! [`LaunchProgram`] that turns a workload into a grid.
//!
//! ```
//! use loom_compiler::{Compiler, Specialization, Target};
//!
//! let compiler = Compiler::for_target(&Target::new("gfx1151")?)?;
//! let module = compiler.module(include_str!("../../docs/examples/embedding/scale.loom"));
//! let artifact = module.compile(&Specialization::new("scale").with_config("scale.tile", 256))?;
//! assert!(artifact.bytes().starts_with(b"\x7fELF"));
//!
//! let launch = artifact.launch_program("scale")?.evaluate(&[4096])?;
//! assert_eq!(launch.workgroup_count, [16, 1, 1]);
//! # Ok::<(), loom_compiler::Error>(())
//! ```
//!
//! Every handle is cheap to clone and can be used from any thread. Artifacts are cached in memory,
//! and on disk if the options name a [`DiskCache`].
#![warn(missing_docs)]

mod artifact;
mod cache;
mod command;
mod compiler;
mod config;
mod debug;
mod demands;
mod digest;
mod error;
mod iree;
mod kernel;
mod launch;
pub mod link;
mod manifest;
mod pool;
mod root;
mod scalar;
mod source;
mod specialization;
mod target;
mod trace;
mod viewed;
mod workspace;

pub use artifact::{Artifact, Origin, StageTime};
pub use cache::{CacheUsage, DiskCache};
pub use command::{
    Binding, BufferRange, CommandProgram, Dispatch, DispatchArgument, Parameter, Storage,
    Workgroups,
};
#[doc(hidden)]
pub use command::{Intermediate, ParameterView};
pub use compiler::{Compiler, CompilerOptions, Module, PreparedProgram};
pub use debug::{DebugOptions, Watch};
#[doc(hidden)]
pub use demands::{Demands, SizedView};
pub use error::{Diagnostic, DiagnosticParameter, Error, RelatedLocation, Result, Severity};
pub use kernel::{Argument, Kernel};
pub use launch::{LaunchConfig, LaunchProgram};
pub use loom_cxx::{CxxFpModel, CxxSource, CxxStandard};
pub use loom_passes::{RootKind, SanitizerChecks, SanitizerOptions, SanitizerReporting};
pub use loom_report::{
    CompileReport, Delta, EntryChange, EntryReport, Expansion, Guidance, ReportError, Suggestion,
    WaitReason, WaitReasonChange, evidence::ReportMode,
};
pub use loom_sanitizer::{
    BoundBuffer, Instrumentation, SanitizerAccess, SanitizerAddress, SanitizerCheck, SanitizerRace,
    SanitizerReport, SanitizerReports, SanitizerSite, SanitizerSpace,
};
pub use manifest::ManifestMode;
pub use root::Root;
pub use scalar::ScalarType;
pub use source::{Source, SourceRole};
pub use specialization::{Format, Specialization};
pub use target::{DeviceProfile, ProcessorMode, Target};
pub use trace::{TraceFormat, TraceOptions};
#[doc(hidden)]
pub use viewed::FloatViews;

/// Runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/cxx.md")]
struct CxxManual;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Our locks guard only short updates that leave the data whole, so poison says nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
