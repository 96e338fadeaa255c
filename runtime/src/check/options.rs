//! Where and how checks run.

use crate::{Architecture, DeviceChoice, DeviceKind, Parameters};
use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf, time::Duration};

/// A second device, on which each launch is repeated.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub device: DeviceChoice,
    /// See [`crate::Twin::new`].
    pub tolerance: Option<f64>,
}

/// Where the samples that pass are saved for `loom-replay`.
#[derive(Clone, Debug)]
pub struct Recording {
    pub folder: PathBuf,
    /// Those whose code is saved. By default they are the GPU of the run, and a CPU that imitates it.
    pub targets: Vec<String>,
}

/// Where and how checks run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub device: DeviceKind,
    /// See [`crate::DeviceChoice::index`].
    pub index: usize,
    /// What the GPU of that device must be.
    pub architecture: Option<Architecture>,
    /// See [`crate::Program::cache`].
    pub cache: Option<loom_compiler::DiskCache>,
    /// The device is `model`. See [`crate::Program::modeled`].
    pub modeled: Option<crate::Modeling>,
    pub comparison: Option<Comparison>,
    pub recording: Option<Recording>,
    /// See [`crate::Program::target`]. By default a file's target records may choose it.
    pub target: Option<String>,
    pub retarget: bool,
    pub config: BTreeMap<String, String>,
    pub sanitizer: loom_compiler::SanitizerOptions,
    pub debug: loom_compiler::DebugOptions,
    pub sanitizer_runtime: crate::SanitizerRuntimeOptions,
    /// See [`crate::Program::warn`].
    pub warn: Option<fn(&loom_compiler::Diagnostic)>,
    /// The most threads that the `cpu` device uses.
    pub threads: Option<NonZeroUsize>,
    /// For all the samples of one test together, with its compiling.
    pub time_limit: Option<Duration>,
    /// The root of the entropy of scenarios.
    pub seed: u64,
    /// What command programs get for their fixed bindings, in the place of the tensors of a check.
    pub parameters: Parameters,
    /// The folder under which `check.file.write.npy` writes.
    pub output_root: Option<PathBuf>,
}
