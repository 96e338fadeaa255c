//! Compiles what is about to run, once.

use crate::{
    Device, Error, LoadedKernel, LoadedProgram, Number, Program, Result, SanitizerRuntimeOptions,
    Scalar,
    build::{Build, COMPILER},
    device::{jit, target::choose_target},
    error::refuse,
    viewed,
};
use loom_compiler::{Artifact, RootKind, ScalarType, Source, link};
use loom_devices::{Schedule, cpu::Function, worker::as_actor};
use loom_dialects::{Diagnostic, Op, Text};
use loom_lowering::Target;
use std::{cell::RefCell, collections::HashMap, hash::Hash, rc::Rc};

fn scalar_of(ty: ScalarType) -> Scalar {
    Scalar::from_name(&ty.to_string()).expect("both list Loom's scalar types")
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
    build: Build,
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
            build: Build::new(&compiler, &program, compiler.target().format())?,
            sanitizer_runtime: program.sanitizer_runtime,
            kernels: Memo::new(),
            programs: Memo::new(),
            functions: Memo::new(),
        })
    }

    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// The kernel or command program with this name, or the only one that needs no name.
    pub fn find(&self, symbol: Option<&str>) -> Result<(String, Subject)> {
        let mut roots = as_actor(COMPILER, || self.build.module.roots())?;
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
        let requests: Vec<_> = missing.map(|symbol| self.build.request(symbol)).collect();
        if requests.len() > 1 {
            let batch: Vec<_> = requests.iter().map(|it| (&self.build.module, it)).collect();
            as_actor(COMPILER, || {
                self.build.module.compiler().compile_all(&batch)
            });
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
        (self.kernels).get(symbol.into(), || self.load(self.build.compile(symbol)?))
    }

    /// A kernel that only `amended` has, which takes the place of the source with its identifier.
    pub(crate) fn added_kernel(
        &self,
        symbol: &str,
        amended: impl FnOnce() -> Source,
    ) -> Result<Rc<LoadedKernel>> {
        (self.kernels).get(symbol.into(), || {
            self.load(self.build.with_source(amended())?.compile(symbol)?)
        })
    }

    /// Prepares a command program with these specialization values, and loads its kernels.
    pub fn command_program(&self, symbol: &str, values: &[Number]) -> Result<Rc<LoadedProgram>> {
        let bits: Vec<_> = values.iter().map(|it| it.bits()).collect();
        self.programs.get((symbol.into(), bits), || {
            let (schedule, artifacts, views) = self.build.command_program(symbol, values)?;
            let kernels = artifacts.into_iter().map(|it| self.load(it).map(Rc::new));
            Ok(LoadedProgram {
                device: self.device.clone(),
                schedule: Schedule::read(&schedule)?,
                views,
                kernels: kernels.collect::<Result<_>>()?,
            })
        })
    }

    /// A warning for each buffer of floats that a root views only as other floats. Each comes with its
    /// position among the launch arguments, and its name.
    pub fn doubts(&self, symbol: &str, buffers: &[(usize, &str, Scalar)]) -> Vec<Diagnostic> {
        let mut options = link::Options::default();
        (options.pruning, options.allow_unresolved) = (link::Pruning::ThisTarget, true);
        options.verify = false;
        let link = || {
            self.build
                .module
                .link(&self.build.request(symbol), &options)
        };
        // What does not link has its errors from the compile.
        let Some(Ok(linked)) = (!buffers.is_empty()).then(|| as_actor(COMPILER, link)) else {
            return Vec::new();
        };
        let (context, source) = (loom_dialects::new_context(), linked.source());
        let module = loom_frontend::load_bytecode(&context, source.identifier(), source.contents());
        let modules = Vec::from_iter(module.iter().map(Op::of_module));
        let doubts = buffers.iter().filter_map(|&(position, name, given)| {
            viewed::doubt(&modules, (symbol, position), (&format!("%{name}"), given))
        });
        doubts.collect()
    }

    /// The device must be `cpu`.
    pub(crate) fn function(&self, symbol: &str) -> Result<Rc<Function>> {
        self.functions.get(symbol.into(), || {
            let artifact = self.build.compile(symbol)?;
            Ok(Function::load(
                jit::load,
                artifact.bytes(),
                artifact.symbol(),
            )?)
        })
    }
}
