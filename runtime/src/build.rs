//! Compiles the roots of a program for one target.

use crate::{
    DeviceKind, Number, Result, SanitizerRuntimeOptions, device::target::code_target, error::refuse,
};
use loom_compiler::{
    Artifact, Compiler, CompilerOptions, DebugOptions, Diagnostic, DiskCache, Format, Module,
    PreparedProgram, RootKind, SanitizerOptions, SanitizerReporting, Source, Specialization,
};
use loom_devices::worker::as_actor;
use loom_lowering::Target;
use std::collections::BTreeMap;

pub(crate) const COMPILER: &str = "the compiler";

/// How much the timing model is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modeling {
    Times,
    /// Also the cycles of each source line.
    Lines,
}

/// All that decides the code of a root.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub sources: Vec<Source>,
    /// The spelling of each configuration value.
    pub config: BTreeMap<String, String>,
    /// The GPU to compile for, such as `amdgpu:gfx1151`. By default it is the device's own. On the
    /// `cpu` device it decides the wave size, the matrix layouts and the choice of templates.
    pub target: Option<String>,
    /// Whether kernels that are pinned to another target are compiled all the same.
    pub retarget: bool,
    pub sanitizer: SanitizerOptions,
    pub debug: DebugOptions,
    pub sanitizer_runtime: SanitizerRuntimeOptions,
    /// Where artifacts outlive the process.
    pub cache: Option<DiskCache>,
    /// For the timing model: each kernel is also compiled for the GPU.
    pub modeled: Option<Modeling>,
    /// Hears the warnings of each compile.
    pub warn: Option<fn(&Diagnostic)>,
}

impl Program {
    pub fn is_sanitized(&self) -> bool {
        self.debug.sanitizers(self.sanitizer).is_enabled()
    }

    /// The compiler of code that runs on `kind` with the meaning that it has on `gpu`.
    pub(crate) fn compiler(&self, kind: DeviceKind, gpu: &Target) -> Result<Compiler> {
        let mut options = CompilerOptions::for_target(&code_target(kind, gpu)?);
        (options.sanitizer, options.disk_cache) = (self.sanitizer, self.cache.clone());
        // A trap would take the reports with it.
        let would_trap = self.sanitizer.reporting == SanitizerReporting::Default;
        if would_trap && self.is_sanitized() && kind.is_lost_by_a_fault() {
            options.sanitizer.reporting = SanitizerReporting::ReportOnly;
        }
        Ok(Compiler::shared(options)?)
    }
}

/// A [`Program`] with a compiler.
#[derive(Clone)]
pub(crate) struct Build {
    pub module: Module,
    config: BTreeMap<String, String>,
    retarget: bool,
    format: Format,
    debug: DebugOptions,
    warn: Option<fn(&Diagnostic)>,
}

impl Build {
    pub fn new(compiler: &Compiler, program: &Program, format: Format) -> Result<Self> {
        Ok(Self {
            module: compiler.sources(program.sources.clone())?,
            config: program.config.clone(),
            retarget: program.retarget,
            format,
            debug: program.debug.clone(),
            warn: program.warn,
        })
    }

    pub fn with_source(&self, amended: Source) -> Result<Self> {
        let sources = self.module.sources().iter().map(|source| {
            let is_replaced = source.identifier() == amended.identifier();
            if is_replaced { &amended } else { source }.clone()
        });
        Ok(Self {
            module: self.module.compiler().sources(sources.collect())?,
            ..self.clone()
        })
    }

    /// The same, with line tables and with no warning.
    pub fn with_lines(&self) -> Self {
        let mut build = self.clone();
        (build.debug.line_tables, build.warn) = (true, None);
        build
    }

    pub fn tell(&self, diagnostics: &[Diagnostic]) {
        if let Some(warn) = self.warn {
            diagnostics.iter().for_each(warn);
        }
    }

    pub fn request(&self, symbol: &str) -> Specialization {
        Specialization::new(symbol)
            .with_configuration(&self.config)
            .with_retargeting(self.retarget)
            .with_format(self.format)
            .with_debugging(self.debug.clone())
    }

    /// A kernel or a function.
    pub fn compile(&self, symbol: &str) -> Result<Artifact> {
        let artifact = as_actor(COMPILER, || self.module.compile(&self.request(symbol)))?;
        self.tell(artifact.diagnostics());
        Ok(artifact)
    }

    /// A command program with these specialization values, as a `.loomcmd`, with the code of its entries
    /// and all that the compiler knows of it.
    pub fn command_program(
        &self,
        symbol: &str,
        values: &[Number],
    ) -> Result<(Vec<u8>, Vec<Artifact>, PreparedProgram)> {
        let bits = Vec::from_iter(values.iter().map(|it| it.bits()));
        as_actor(COMPILER, || {
            let prepared = self.module.prepare(&self.request(symbol), &bits)?;
            let entries = prepared.program().entries.iter().enumerate();
            let artifacts =
                (entries.zip(prepared.compile_kernels())).map(|((index, symbol), artifact)| {
                    match prepared.kernel_source(index) {
                        Some(_) => Ok(artifact?),
                        None => self.entry(symbol),
                    }
                });
            let schedule = serde_json::to_vec(prepared.program()).expect("a program is plain data");
            let artifacts: Vec<_> = artifacts.collect::<Result<_>>()?;
            self.tell(prepared.diagnostics());
            artifacts.iter().for_each(|it| self.tell(it.diagnostics()));
            Ok((schedule, artifacts, prepared))
        })
    }

    /// The kernel of the same name as a declared entry. The source that defines it becomes the only
    /// direct one, since otherwise the name would mean the declaration.
    fn entry(&self, symbol: &str) -> Result<Artifact> {
        let (compiler, sources) = (self.module.compiler(), self.module.sources());
        for (index, source) in sources.iter().enumerate() {
            let roots = compiler.sources(vec![source.clone()])?.roots()?;
            if !(roots.iter()).any(|it| it.kind == RootKind::Kernel && it.symbol == symbol) {
                continue;
            }
            let as_library = |it: &Source| Source::library(it.identifier(), it.contents());
            let mut sources: Vec<_> = sources.iter().map(as_library).collect();
            sources[index] = Source::loom(source.identifier(), source.contents());
            return Ok(compiler.sources(sources)?.compile(&self.request(symbol))?);
        }
        refuse!("no source defines a kernel for the entry `@{symbol}`")
    }
}
