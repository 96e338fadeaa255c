//! Sources that are linked together, and what can be asked of them.

mod prepared;

pub use prepared::PreparedProgram;

use super::Compiler;
use crate::{
    Artifact, Demands, Diagnostic, Error, FloatViews, ProcessorMode, Result, Root, Source,
    Specialization, Target, TraceOptions,
    digest::Digest,
    link,
    trace::Tracer,
    workspace::{Job, Workspace},
};
use std::{io::Write, sync::Arc};

/// Sources that link into one program, and the compiler that they were given to.
///
/// A worker parses each source once, for all specializations and all modules that hold it.
#[derive(Clone, Debug)]
pub struct Module {
    compiler: Compiler,
    sources: Arc<[Source]>,
    digest: Digest,
}

impl Module {
    pub(super) fn new(compiler: &Compiler, sources: Vec<Source>) -> Self {
        let parts = (sources.iter()).map(|it| [&it.digest.0[..], &[it.role() as u8]].concat());
        Self {
            compiler: compiler.clone(),
            digest: Digest::of(parts),
            sources: sources.into(),
        }
    }

    /// The compiler that it was made by.
    pub fn compiler(&self) -> &Compiler {
        &self.compiler
    }

    /// The sources, in the order given.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// A digest of every source, in order: its identifier, its role and its contents.
    pub fn identity(&self) -> String {
        self.digest.to_string()
    }

    /// The cache's name for an artifact. It covers the compiler's identity, the target, the
    /// processor mode, the sanitizers, the module's identity and all of the request.
    pub fn key(&self, request: &Specialization) -> String {
        self.cache_key(request).to_string()
    }

    /// The artifact from the cache, or else from a compile. It blocks until there is one.
    pub fn compile(&self, request: &Specialization) -> Result<Artifact> {
        let compile = || self.run(request, |workspace, job| workspace.compile(job, None));
        (self.compiler.0.cache).get_or_compile(self.cache_key(request), compile)
    }

    /// Compiles even if the artifact is cached, and writes the IR between passes. The code is the
    /// same as without a trace, and the cache is left as it is.
    ///
    /// An error or a panic of the writer fails the compile. The writer must not compile with the
    /// same compiler, whose last worker may be waiting for it.
    pub fn compile_traced(
        &self,
        request: &Specialization,
        options: &TraceOptions,
        writer: &mut dyn Write,
    ) -> Result<Artifact> {
        let input = self.sources[0].identifier();
        let (tracer, rows) = Tracer::new(options, input, &request.symbols().join(","));
        let module = self.with_choices(request)?;
        let job = module.job(request);
        let mut written = Ok(());
        let artifact = module.compiler.0.pool.run(
            move |workspace| workspace.compile(&job, Some(tracer)),
            || written = rows.write_to(writer),
        );
        written.and(artifact)
    }

    /// Parses and compiles with no cache, in a warm worker. [`Artifact::timings`] then has what
    /// each stage costs.
    pub fn measure(&self, request: &Specialization) -> Result<Artifact> {
        self.run(request, |workspace, job| {
            workspace.forget_sources();
            workspace.compile(job, None)
        })
    }

    /// Prepares the command program that the request names. `values` are the raw bits (see
    /// [`ScalarType`](crate::ScalarType)) of the parameters that come before its `launch(...)` list.
    pub fn prepare(&self, request: &Specialization, values: &[u64]) -> Result<PreparedProgram> {
        let values = values.to_vec();
        let preparation = self.run(request, move |workspace, job| {
            workspace.prepare(job, &values)
        })?;
        Ok(PreparedProgram::new(
            &self.with_choices(request)?,
            request,
            preparation,
        ))
    }

    /// Parses and verifies the sources, and lists what they define that can be compiled.
    pub fn roots(&self) -> Result<Vec<Root>> {
        self.run(&Specialization::default(), |workspace, job| {
            workspace.roots(job)
        })
    }

    /// Links what the roots reach into one module, and binds the request's configuration. Nothing
    /// is specialized or compiled. See [`link`] for an example.
    ///
    /// The roots are those of the request, of `options` and of each root library. There are no
    /// default ones.
    pub fn link(&self, request: &Specialization, options: &link::Options) -> Result<link::Linked> {
        let options = options.clone();
        self.run(request, move |workspace, job| {
            workspace.link_module(job, &options)
        })
    }

    /// Parses and verifies the sources, and lists all their symbols in order. It resolves nothing.
    pub fn symbols(&self) -> Result<Vec<link::Symbol>> {
        self.run(&Specialization::default(), |workspace, job| {
            workspace.symbols(job)
        })
    }

    /// Says which source defines each name that the direct sources declare, reached or not.
    pub fn dependencies(&self) -> Result<Vec<link::Dependency>> {
        self.run(&Specialization::default(), |workspace, job| {
            workspace.dependencies(job)
        })
    }

    /// How a root views its launch argument at `position`, if only as floats. Nothing is linked.
    #[doc(hidden)]
    pub fn float_views(&self, root: &str, position: usize) -> Result<Option<FloatViews>> {
        self.run(&Specialization::new(root), move |workspace, job| {
            workspace.float_views(job, position)
        })
    }

    /// What the root of a request asks of each of its `count` launch arguments.
    #[doc(hidden)]
    pub fn demands(&self, request: &Specialization, count: usize) -> Result<Vec<Demands>> {
        self.run(request, move |workspace, job| workspace.demands(job, count))
    }

    /// The public form of what a tool has to say of a root's arguments, with the lines of its places.
    #[doc(hidden)]
    pub fn quoted(&self, root: &str, raised: &[loom_dialects::Diagnostic]) -> Vec<Diagnostic> {
        (self.job(&Specialization::new(root))).diagnostics("prepare", raised)
    }

    fn run<T: Send + 'static>(
        &self,
        request: &Specialization,
        work: impl FnOnce(&mut Workspace, &Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let module = self.with_choices(request)?;
        let job = module.job(request);
        (module.compiler.0.pool).run(move |workspace| work(workspace, &job), || ())
    }

    /// The module, for a compiler whose target has the choices that the request's configuration makes.
    fn with_choices(&self, request: &Specialization) -> Result<Self> {
        let own = self.compiler.0.machine.lowered;
        let chosen = (own.with_choices(request.configuration()))
            .map_err(|it| Error::Invalid(it.to_string()))?;
        let mut module = self.clone();
        if chosen != own {
            let mut options = self.compiler.options().clone();
            (options.target, options.processor_mode) = (Target::of(chosen), ProcessorMode::Default);
            module.compiler = Compiler::shared(options)?;
        }
        Ok(module)
    }

    fn job(&self, request: &Specialization) -> Job {
        Job {
            machine: Arc::clone(&self.compiler.0.machine),
            sources: Arc::clone(&self.sources),
            module: self.digest,
            request: request.clone(),
        }
    }

    fn cache_key(&self, request: &Specialization) -> Digest {
        let request = serde_json::to_vec(request).expect("a request is plain data");
        let machine = self.compiler.0.machine.identity;
        Digest::of([&machine.0[..], &self.digest.0, &request])
    }
}
