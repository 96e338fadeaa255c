//! The compiler and its options. A compiler makes modules, which run their work on its workers.

mod module;

pub use module::{Module, PreparedProgram};

use crate::{
    Artifact, DeviceProfile, DiskCache, Error, ProcessorMode, Result, SanitizerOptions, Source,
    Specialization, Target, cache::Cache, digest, lock, pool::Pool, target::Machine,
};
use rustc_hash::FxHashSet;
use std::{
    fmt,
    num::NonZeroUsize,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// The choices that a [`Compiler`] is made with. Start from [`for_target`](Self::for_target) or
/// the default, and assign the fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CompilerOptions {
    /// What the code is for. The default is `gfx1151`.
    pub target: Target,
    /// The most compiles that run at once. The default is the number of cores, up to 4.
    pub workers: NonZeroUsize,
    /// Whether a workgroup stays within one compute unit.
    pub processor_mode: ProcessorMode,
    /// The checks that the code makes as it runs. By default there are none.
    pub sanitizer: SanitizerOptions,
    /// The memory that cached artifacts may take: 256 MiB by default, and 0 for none.
    pub memory_cache_bytes: usize,
    /// Where artifacts outlive the process. By default nothing is written to disk.
    pub disk_cache: Option<DiskCache>,
}

impl CompilerOptions {
    /// The defaults for a target.
    pub fn for_target(target: &Target) -> Self {
        const MAX_WORKERS: NonZeroUsize = NonZeroUsize::new(4).unwrap();
        // Asking reads files of the control group, which takes longer than a cache hit.
        static CORES: OnceLock<NonZeroUsize> = OnceLock::new();
        let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self {
            target: target.clone(),
            workers: MAX_WORKERS.min(*CORES.get_or_init(cores)),
            processor_mode: ProcessorMode::Default,
            sanitizer: SanitizerOptions::default(),
            memory_cache_bytes: 256 << 20,
            disk_cache: None,
        }
    }
}

impl Default for CompilerOptions {
    fn default() -> Self {
        Self::for_target(&Target::default())
    }
}

/// A compiler for one target, with its workers and its cache.
///
/// Making one is cheap: no thread and no MLIR context exists before the first cache miss.
///
/// ```
/// use loom_compiler::{Compiler, CompilerOptions, Specialization};
///
/// let compiler = Compiler::with_options(CompilerOptions::default())?;
/// let module = compiler.module(include_str!("../../../docs/examples/embedding/scale.loom"));
/// let requests = [64, 65, 128].map(|tile| Specialization::new("scale").with_config("scale.tile", tile));
/// let results = compiler.compile_all(&requests.each_ref().map(|request| (&module, request)));
///
/// // 65 breaks the `where` clause of `@scale.tile`, which does not harm the others.
/// assert!(results[0].is_ok() && results[2].is_ok());
/// assert_eq!(results[1].as_ref().unwrap_err().diagnostics()[0].source, "kernel.loom");
/// # Ok::<(), loom_compiler::Error>(())
/// ```
#[derive(Clone)]
pub struct Compiler(Arc<Shared>);

struct Shared {
    options: CompilerOptions,
    machine: Arc<Machine>,
    pool: Pool,
    cache: Cache,
}

impl Compiler {
    /// The [`shared`](Self::shared) compiler with the default options for a target.
    pub fn for_target(target: &Target) -> Result<Self> {
        Self::shared(CompilerOptions::for_target(target))
    }

    /// The same for the target that a device runs.
    pub fn for_device(device: &(impl DeviceProfile + ?Sized)) -> Result<Self> {
        Self::for_target(&device.target())
    }

    /// The process's one compiler for these options. It lives until the process ends.
    pub fn shared(options: CompilerOptions) -> Result<Self> {
        static INSTANCES: Mutex<Vec<Compiler>> = Mutex::new(Vec::new());
        let mut instances = lock(&INSTANCES);
        if let Some(instance) = instances.iter().find(|it| it.0.options == options) {
            return Ok(instance.clone());
        }
        let instance = Self::with_options(options)?;
        instances.push(instance.clone());
        Ok(instance)
    }

    /// A compiler of its own. It fails if the target lacks the processor mode.
    pub fn with_options(options: CompilerOptions) -> Result<Self> {
        let machine = Machine::new(&options.target, options.processor_mode, options.sanitizer)?;
        Ok(Self(Arc::new(Shared {
            machine: Arc::new(machine),
            pool: Pool::new(options.workers.get()),
            cache: Cache::new(options.memory_cache_bytes, options.disk_cache.clone()),
            options,
        })))
    }

    /// A module of one source, which diagnostics call `kernel.loom`.
    pub fn module(&self, source: impl AsRef<[u8]>) -> Module {
        Module::new(self, vec![Source::loom("kernel.loom", source)])
    }

    /// A module of one C or C++ unit: see [`Source::cxx`].
    pub fn import_cxx(&self, unit: crate::CxxSource) -> Result<Module> {
        self.sources(vec![Source::cxx(unit)?])
    }

    /// A module of several sources. It fails if there is none, or if an identifier is empty,
    /// repeated or holds a NUL. Nothing is parsed before the first cache miss.
    pub fn sources(&self, sources: Vec<Source>) -> Result<Module> {
        let invalid = |message: String| Err(Error::Invalid(message));
        if sources.is_empty() {
            return invalid("a module needs at least one source".into());
        }
        let mut seen = FxHashSet::default();
        for name in sources.iter().map(Source::identifier) {
            if name.is_empty() || name.contains('\0') {
                return invalid(format!("{name:?} cannot identify a source"));
            }
            if !seen.insert(name) {
                return invalid(format!("the source '{name}' is given twice"));
            }
        }
        Ok(Module::new(self, sources))
    }

    /// Compiles each module's request, up to [`CompilerOptions::workers`] at once. The results are
    /// in the order of the requests, and a failure cancels nothing.
    pub fn compile_all(&self, requests: &[(&Module, &Specialization)]) -> Vec<Result<Artifact>> {
        let results: Vec<_> = requests.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some((module, request)) = requests.get(index) else {
                    break;
                };
                results[index].get_or_init(|| module.compile(request));
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.0.options.workers.get().min(requests.len()) {
                // If no thread can be had, this one does the work.
                _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let results = results.into_iter().map(OnceLock::into_inner);
        (results.map(|result| result.expect("every request was taken"))).collect()
    }

    /// The options that it was made with.
    pub fn options(&self) -> &CompilerOptions {
        &self.0.options
    }

    /// What the code is for.
    pub fn target(&self) -> &Target {
        &self.0.options.target
    }

    /// A digest that changes whenever this crate's code or the loaded LLVM does.
    pub fn identity(&self) -> &str {
        digest::compiler_identity()
    }

    /// Frees the idle workers and the artifacts cached in memory. Running compiles, and modules
    /// and artifacts that are still held, are not affected.
    pub fn trim(&self) {
        self.0.pool.trim();
        self.0.cache.clear_memory();
    }
}

/// Compilers are equal if they are the same instance.
impl PartialEq for Compiler {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Compiler {}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Compiler").field(self.options()).finish()
    }
}
