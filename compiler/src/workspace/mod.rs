//! What one worker keeps between compiles: an MLIR context, parsed sources and a back end.

mod compile;
mod link;
mod prepare;
mod progress;
mod report;
mod roots;

pub(crate) use prepare::Preparation;

use crate::{
    Diagnostic, Error, Result, Source, SourceRole, Specialization, digest::Digest, target::Machine,
};
use loom_dialects::{Context, Diagnostics, Module, Op};
use loom_frontend::Sources;
use loom_lowering::Backend;
use loom_passes::{Input, InputRole, LinkOptions, Linked, Linker};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A context never frees a type, an attribute or a location. So it is replaced after this many
/// jobs, or once it has read this much source that its latest job had no use for.
const MAX_JOBS: usize = 256;
const MAX_STALE_BYTES: usize = 8 << 20;

/// All that a worker needs to know of a call.
pub(crate) struct Job {
    pub machine: Arc<Machine>,
    pub sources: Arc<[Source]>,
    /// Identifies `sources`.
    pub module: Digest,
    pub request: Specialization,
}

pub(crate) struct Workspace<'c> {
    context: &'c Context,
    /// The index of the latest job's sources, which points into `parsed`.
    linker: Option<(Digest, Linker)>,
    parsed: FxHashMap<Digest, Module<'c>>,
    backend: Option<Backend>,
    jobs: usize,
    read_bytes: usize,
    live_bytes: usize,
}

impl<'c> Workspace<'c> {
    pub fn new(context: &'c Context) -> Self {
        Self {
            context,
            linker: None,
            parsed: FxHashMap::default(),
            backend: None,
            jobs: 0,
            read_bytes: 0,
            live_bytes: 0,
        }
    }

    pub fn is_worn(&self) -> bool {
        self.jobs >= MAX_JOBS || self.read_bytes > self.live_bytes + MAX_STALE_BYTES
    }

    /// Makes this job the last, because a panic may have left anything half done.
    pub fn retire(&mut self) {
        self.jobs = MAX_JOBS;
    }

    /// Makes the next job parse again. The same text adds nothing to the context.
    pub fn forget_sources(&mut self) {
        self.linker = None;
        self.parsed.clear();
        self.read_bytes -= self.live_bytes.min(self.read_bytes);
    }

    /// Starts a job: parses the sources that are new, and reports the errors in all of them.
    fn parse(&mut self, job: &Job) -> Result<()> {
        self.jobs += 1;
        self.live_bytes = job.sources.iter().map(|it| it.contents.len()).sum();
        let mut errors = Diagnostics::default();
        let target = job.machine.lowered;
        let machine = loom_cxx::Machine {
            processor: target.processor,
            subgroup_size: target.subgroup_size,
            cu_mode: target.cu_mode,
            is_cpu: target.cpu.is_some(),
        };
        for source in job.sources.iter() {
            if self.parsed.contains_key(&source.digest) {
                continue;
            }
            self.read_bytes += source.contents.len();
            match loom_cxx::load(self.context, &source.identifier, &source.contents, machine) {
                Ok(module) => _ = self.parsed.insert(source.digest, module),
                Err(found) => errors.0.extend(found.0),
            }
        }
        (errors.into_result()).map_err(|errors| job.failure("parse", errors))
    }

    /// The parsed form of each of the job's sources.
    fn modules<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = (&'a Source, Op)> {
        (job.sources.iter()).map(|source| (source, Op::of_module(&self.parsed[&source.digest])))
    }

    /// The link of a compile, with the prints of its watches.
    fn link(&mut self, job: &Job, roots: Vec<String>) -> Result<Linked<'c>> {
        let options = LinkOptions {
            roots,
            config: job.request.configuration().clone(),
            ..LinkOptions::default()
        };
        let (context, failed) = (self.context, |errors| job.failure("link", errors));
        let linked = self.linker(job).link(context, &options).map_err(failed)?;
        for watcher in job.request.debug.watchers()? {
            (watcher.check(self.modules(job).map(|it| it.1)))
                .and_then(|()| watcher.insert(Op::of_module(&linked.module)))
                .map_err(|error| failed(error.into()))?;
        }
        Ok(linked)
    }

    fn linker(&mut self, job: &Job) -> &Linker {
        let linker = match self.linker.take() {
            Some((module, linker)) if module == job.module => linker,
            _ => Linker::new(&self.inputs(job)),
        };
        &self.linker.insert((job.module, linker)).1
    }

    fn inputs(&self, job: &Job) -> Vec<Input> {
        let input = |(source, module): (&Source, Op)| Input {
            module,
            name: source.identifier().into(),
            role: match source.role() {
                SourceRole::Direct => InputRole::Direct,
                SourceRole::Library | SourceRole::TransitiveLibrary => InputRole::Library,
                SourceRole::RootLibrary => InputRole::RootLibrary,
            },
        };
        self.modules(job).map(input).collect()
    }
}

impl Job {
    pub fn sanitizers(&self) -> loom_passes::Sanitizers {
        self.request.debug.sanitizers(self.machine.sanitizer)
    }

    /// The public form of what a stage raised.
    pub fn diagnostics(
        &self,
        stage: &str,
        raised: &[loom_dialects::Diagnostic],
    ) -> Vec<Diagnostic> {
        if raised.is_empty() {
            return Vec::new();
        }
        let mut texts = Sources::default();
        for source in self.sources.iter().flat_map(Source::texts) {
            loom_cxx::add_texts(&mut texts, source.identifier(), source.contents());
        }
        let target = self.machine.target.to_string();
        let roots = (self.request.symbols().iter()).map(|symbol| ("root", symbol.as_str()));
        let request: Vec<_> = roots.chain([("target", target.as_str())]).collect();
        (raised.iter())
            .map(|it| Diagnostic::new(it, stage, texts.render_one(it), &request))
            .collect()
    }

    fn failure(&self, stage: &str, errors: impl Into<Diagnostics>) -> Error {
        let diagnostics = self.diagnostics(stage, &errors.into().0);
        Error::Compile {
            diagnostics,
            report: None,
        }
    }
}
