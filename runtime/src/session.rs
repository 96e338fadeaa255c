//! Compiles what is about to run, once.

use crate::{
    Device, DeviceKind, Error, LoadedKernel, LoadedProgram, Number, Result,
    SanitizerRuntimeOptions, Scalar,
    device::{
        cpu::Function,
        target::{choose_target, code_target},
    },
    error::refuse,
    number::scalar_of,
    worker::acting,
};
use loom_compiler::{
    Artifact, Compiler, CompilerOptions, Module, RootKind, SanitizerOptions, SanitizerReporting,
    Source, Specialization,
};
use loom_dialects::Text;
use loom_lowering::Target;
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    hash::Hash,
    rc::Rc,
};

pub(crate) const COMPILER: &str = "the compiler";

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
    pub sanitizer_runtime: SanitizerRuntimeOptions,
}

impl Program {
    /// The compiler of code that runs on `kind` with the meaning that it has on `gpu`.
    pub(crate) fn compiler(&self, kind: DeviceKind, gpu: &Target) -> Result<Compiler> {
        let mut options = CompilerOptions::for_target(&code_target(kind, gpu)?);
        options.sanitizer = self.sanitizer;
        // A trap would take the reports with it.
        let would_trap = self.sanitizer.reporting == SanitizerReporting::Default;
        if would_trap && self.sanitizer.is_enabled() && kind.is_lost_by_a_fault() {
            options.sanitizer.reporting = SanitizerReporting::ReportOnly;
        }
        Ok(Compiler::shared(options)?)
    }
}

/// What can be run, with the types of the values that it takes before its arguments.
pub enum Subject {
    Kernel { workload: Vec<Scalar> },
    CommandProgram { specialization: Vec<Scalar> },
}

/// Keeps what was loaded, and also what the compiler refused, which every sample asks for again.
struct Memo<K, V>(RefCell<HashMap<K, loom_compiler::Result<Rc<V>>>>);

impl<K: Hash + Eq, V> Memo<K, V> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Rc<V>> {
        if let Some(value) = self.0.borrow().get(&key) {
            return Ok(value.clone()?);
        }
        let value = match make() {
            Err(Error::Compiler(refusal)) => Err(refusal),
            other => Ok(Rc::new(other?)),
        };
        self.0.borrow_mut().insert(key, value.clone());
        Ok(value?)
    }
}

/// A [`Program`] on a [`Device`]. It keeps what it has loaded.
pub struct Session {
    device: Rc<dyn Device>,
    pub(crate) target: Target,
    module: Module,
    config: BTreeMap<String, String>,
    retarget: bool,
    sanitizer_runtime: SanitizerRuntimeOptions,
    kernels: Memo<String, LoadedKernel>,
    programs: Memo<(String, Vec<u64>), LoadedProgram>,
    functions: Memo<String, Function>,
}

impl Session {
    pub fn new(device: Rc<dyn Device>, program: Program) -> Result<Self> {
        let target = choose_target(&*device, program.target.as_deref())?;
        let compiler = program.compiler(device.kind(), &target)?;
        Ok(Self {
            device,
            target,
            module: compiler.sources(program.sources)?,
            config: program.config,
            retarget: program.retarget,
            sanitizer_runtime: program.sanitizer_runtime,
            kernels: Memo::new(),
            programs: Memo::new(),
            functions: Memo::new(),
        })
    }

    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    fn request(&self, symbol: &str) -> Specialization {
        Specialization::new(symbol)
            .with_configuration(&self.config)
            .with_retargeting(self.retarget)
    }

    /// The kernel or command program with this name, or the only one that needs no name.
    pub fn find(&self, symbol: Option<&str>) -> Result<(String, Subject)> {
        let mut roots = acting(COMPILER, || Ok(self.module.roots()?))?;
        roots.retain(|root| matches!(root.kind, RootKind::Kernel | RootKind::CommandProgram));
        let names: Vec<_> = roots.iter().map(|it| format!("@{}", it.symbol)).collect();
        let wanted = symbol.map(|name| name.trim_start_matches('@'));
        roots.retain(|root| wanted.map_or(root.is_default, |name| root.symbol == name));
        let root = match (roots.as_slice(), wanted) {
            ([root], _) | ([root, ..], Some(_)) => root,
            _ if names.is_empty() => refuse!("the sources define no kernel or command program"),
            (_, Some(name)) => refuse!("there is no `@{name}` to run among {}", names.join(", ")),
            (_, None) => refuse!("name the root to run: one of {}", names.join(", ")),
        };
        let types = root.parameters.iter().map(|ty| ty.map(scalar_of));
        let Some(types) = types.collect() else {
            refuse!(
                "`@{}` has a workload parameter that is no scalar",
                root.symbol
            );
        };
        let subject = match root.kind {
            RootKind::Kernel => Subject::Kernel { workload: types },
            _ => Subject::CommandProgram {
                specialization: types,
            },
        };
        Ok((root.symbol.clone(), subject))
    }

    /// Compiles the kernels that are not loaded yet side by side, into the compiler's cache.
    /// [`Session::kernel`] reports those that fail.
    pub(crate) fn precompile(&self, symbols: &[Text]) {
        let loaded = self.kernels.0.borrow();
        let missing = symbols
            .iter()
            .filter(|it| !loaded.contains_key(it.as_str()));
        let requests: Vec<_> = missing.map(|symbol| self.request(symbol)).collect();
        if requests.len() > 1 {
            let batch: Vec<_> = requests.iter().map(|it| (&self.module, it)).collect();
            let _ = acting(COMPILER, || Ok(self.module.compiler().compile_all(&batch)));
        }
    }

    fn load(&self, artifact: Artifact) -> Result<LoadedKernel> {
        match artifact
            .kernels()
            .iter()
            .any(|it| it.instrumentation.is_some())
        {
            true => LoadedKernel::load_sanitized(&self.device, artifact, &self.sanitizer_runtime),
            false => LoadedKernel::load(self.device(), artifact),
        }
    }

    pub fn kernel(&self, symbol: &str) -> Result<Rc<LoadedKernel>> {
        self.kernels.get(symbol.into(), || {
            let artifact = acting(COMPILER, || {
                Ok(self.module.compile(&self.request(symbol))?)
            })?;
            self.load(artifact)
        })
    }

    /// Prepares a command program with these specialization values, and loads its kernels.
    pub fn command_program(&self, symbol: &str, values: &[Number]) -> Result<Rc<LoadedProgram>> {
        let bits: Vec<_> = values.iter().map(|it| it.bits()).collect();
        self.programs.get((symbol.into(), bits.clone()), || {
            acting(COMPILER, || {
                let prepared = self.module.prepare(&self.request(symbol), &bits)?;
                let (load, find) = (|it| self.load(it), |entry: &str| self.entry(entry));
                LoadedProgram::load(self.device.clone(), &prepared, load, find)
            })
        })
    }

    /// The kernel of the same name as a declared entry. The source that defines it becomes the only
    /// direct one, since otherwise the name would mean the declaration.
    fn entry(&self, symbol: &str) -> Result<Rc<LoadedKernel>> {
        let (compiler, sources) = (self.module.compiler(), self.module.sources());
        for (index, source) in sources.iter().enumerate() {
            let roots = compiler.sources(vec![source.clone()])?.roots()?;
            if !(roots.iter()).any(|it| it.kind == RootKind::Kernel && it.symbol == symbol) {
                continue;
            }
            let as_library = |it: &Source| Source::library(it.identifier(), it.contents());
            let mut sources: Vec<_> = sources.iter().map(as_library).collect();
            sources[index] = Source::loom(source.identifier(), source.contents());
            let artifact = compiler.sources(sources)?.compile(&self.request(symbol))?;
            return self.load(artifact).map(Rc::new);
        }
        refuse!("no source defines a kernel for the entry `@{symbol}`")
    }

    /// The device must be `cpu`.
    pub(crate) fn function(&self, symbol: &str) -> Result<Rc<Function>> {
        self.functions.get(symbol.into(), || {
            acting(COMPILER, || {
                Function::load(&self.module.compile(&self.request(symbol))?)
            })
        })
    }
}
