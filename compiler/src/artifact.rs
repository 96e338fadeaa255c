//! The product of a compile.

use crate::{
    Argument, CompileReport, Diagnostic, Format, Kernel, LaunchProgram, ProcessorMode, Result,
    Target,
};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc, time::Duration};

/// Compiled code and all that is needed to launch it. It outlives its module and its compiler.
#[derive(Clone)]
pub struct Artifact {
    contents: Arc<Contents>,
    origin: Origin,
    timings: Arc<[StageTime]>,
}

/// What the cache keeps.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Contents {
    #[serde(skip)]
    pub bytes: Vec<u8>,
    pub format: Format,
    pub target: Target,
    pub processor_mode: ProcessorMode,
    pub symbols: Vec<String>,
    pub kernels: Vec<Kernel>,
    pub launch_programs: String,
    pub listing: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub report: Option<CompileReport>,
}

/// Where an [`Artifact`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// This call compiled it.
    Compiled,
    /// The compiler had it, or another thread was compiling it.
    MemoryCache,
    /// It was read from a [`DiskCache`](crate::DiskCache).
    DiskCache,
}

/// The cost of one stage of a compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageTime {
    /// The stage's name.
    pub stage: &'static str,
    /// The CPU time of the compiling thread.
    pub cpu_time: Duration,
}

impl Artifact {
    /// The code.
    pub fn bytes(&self) -> &[u8] {
        &self.contents.bytes
    }

    /// What [`bytes`](Self::bytes) holds.
    pub fn format(&self) -> Format {
        self.contents.format
    }

    /// The first root, without `@`.
    pub fn symbol(&self) -> &str {
        self.contents.symbols.first().map_or("", String::as_str)
    }

    /// The target that the code is for.
    pub fn target(&self) -> &Target {
        &self.contents.target
    }

    /// The mode that the code is for.
    pub fn processor_mode(&self) -> ProcessorMode {
        self.contents.processor_mode
    }

    /// The entry points.
    pub fn kernels(&self) -> &[Kernel] {
        &self.contents.kernels
    }

    /// The entry point with this export name or, failing that, this symbol.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        let exported = self.kernels().iter().find(|kernel| kernel.name == name);
        exported.or_else(|| self.kernels().iter().find(|kernel| kernel.symbol == name))
    }

    /// The launch program of a [`kernel`](Self::kernel). It is [`Unsupported`] if the artifact has
    /// no kernels, or if this one's grid depends on more than scalars.
    ///
    /// [`Unsupported`]: crate::Error::Unsupported
    pub fn launch_program(&self, name: &str) -> Result<LaunchProgram> {
        LaunchProgram::load(self.launch_bytes(), name)
    }

    /// The launch programs of all kernels, for [`LaunchProgram::load`].
    pub fn launch_bytes(&self) -> &[u8] {
        self.contents.launch_programs.as_bytes()
    }

    /// The assembly text, if the request asked for it.
    pub fn listing(&self) -> Option<&str> {
        self.contents.listing.as_deref()
    }

    /// The report, if the request asked for one.
    pub fn report(&self) -> Option<&CompileReport> {
        self.contents.report.as_ref()
    }

    /// The notes and warnings of the compile.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.contents.diagnostics
    }

    /// Whether it was compiled or found.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The stages of the compile, in order. Empty if the artifact came from a cache.
    pub fn timings(&self) -> &[StageTime] {
        &self.timings
    }

    pub(crate) fn new(contents: Contents) -> Self {
        Self {
            contents: Arc::new(contents),
            origin: Origin::Compiled,
            timings: Arc::default(),
        }
    }

    pub(crate) fn contents(&self) -> &Contents {
        &self.contents
    }

    pub(crate) fn with_timings(self, timings: Vec<StageTime>) -> Self {
        let timings = timings.into();
        Self { timings, ..self }
    }

    pub(crate) fn with_warning(mut self, warning: Diagnostic) -> Self {
        Arc::make_mut(&mut self.contents).diagnostics.push(warning);
        self
    }

    pub(crate) fn found_in(self, origin: Origin) -> Self {
        Self {
            origin,
            ..self.with_timings(Vec::new())
        }
    }

    /// About how much memory it holds.
    pub(crate) fn footprint(&self) -> usize {
        let diagnostics = self.diagnostics().iter();
        let arguments: usize = self.kernels().iter().map(|it| it.arguments.len() + 2).sum();
        let instrumented = self.kernels().iter().flat_map(|it| &it.instrumentation);
        let sites: usize = instrumented.map(|it| it.sites().len()).sum();
        size_of::<Contents>()
            + 2 * sites * size_of::<crate::SanitizerSite>()
            + self.bytes().len()
            + self.launch_bytes().len()
            + self.report().map_or(0, loom_report::footprint)
            + self.listing().map_or(0, str::len)
            + 2 * arguments * size_of::<Argument>()
            + 2 * diagnostics.map(|it| it.formatted_text.len()).sum::<usize>()
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Artifact")
            .field("symbols", &self.contents.symbols)
            .field("target", self.target())
            .field("format", &self.format())
            .field("byte_length", &self.bytes().len())
            .finish_non_exhaustive()
    }
}
