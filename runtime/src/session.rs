//! Compiles what is about to run, once.

use crate::{
    Buffer, Device, DeviceKind, Error, LoadedKernel, LoadedProgram, Modeling, Number, Parameters,
    Program, Result, SanitizerRuntimeOptions, Scalar,
    build::{Build, COMPILER},
    device::{
        target::{choose_target, with_choices},
        traceable,
    },
    error::refuse,
};
use loom_compiler::{Artifact, Demands, FloatViews, RootKind, ScalarType, Source};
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
    /// See [`Program::modeled`].
    modeled: Option<Build>,
    sanitizer_runtime: SanitizerRuntimeOptions,
    kernels: Memo<String, LoadedKernel>,
    programs: Memo<(String, Vec<u64>), LoadedProgram>,
    functions: Memo<String, Function>,
    float_views: Memo<(String, usize), Option<FloatViews>>,
}

impl Session {
    pub fn new(device: Rc<dyn Device>, program: Program) -> Result<Self> {
        let target = choose_target(&*device, program.target.as_deref())?;
        let target = with_choices(target, &program.config)?;
        let compiler = program.compiler(device.kind(), &target)?;
        let modeled = program.modeled.map(|modeling| {
            loom_timing::Kernel::timing_of(target.processor.name)?;
            let compiler = program.compiler(DeviceKind::Emulator, &target)?;
            let build = Build::new(&compiler, &program, compiler.target().format())?;
            Ok::<_, Error>(match modeling {
                Modeling::Times => build,
                Modeling::Lines => build.with_lines(),
            })
        });
        Ok(Self {
            device,
            target,
            modeled: modeled.transpose()?,
            build: Build::new(&compiler, &program, compiler.target().format())?,
            sanitizer_runtime: program.sanitizer_runtime,
            kernels: Memo::new(),
            programs: Memo::new(),
            functions: Memo::new(),
            float_views: Memo::new(),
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

    fn load_root(&self, build: &Build, symbol: &str) -> Result<LoadedKernel> {
        let mut kernel = self.load(build.compile(symbol)?)?;
        let (build, symbol) = (build.with_lines(), symbol.to_owned());
        kernel.with_lines = Some(Box::new(move || build.compile(&symbol).ok()));
        Ok(kernel)
    }

    pub fn kernel(&self, symbol: &str) -> Result<Rc<LoadedKernel>> {
        self.kernels.get(symbol.into(), || {
            let mut kernel = self.load_root(&self.build, symbol)?;
            kernel.modeled = (self.modeled.as_ref().map(|it| it.compile(symbol))).transpose()?;
            Ok(kernel)
        })
    }

    /// A kernel that only `amended` has, which takes the place of the source with its identifier.
    pub(crate) fn added_kernel(
        &self,
        symbol: &str,
        amended: impl FnOnce() -> Source,
    ) -> Result<Rc<LoadedKernel>> {
        (self.kernels).get(symbol.into(), || {
            self.load_root(&self.build.with_source(amended())?, symbol)
        })
    }

    /// Prepares a command program with these specialization values, and loads its kernels.
    pub fn command_program(&self, symbol: &str, values: &[Number]) -> Result<Rc<LoadedProgram>> {
        let bits: Vec<_> = values.iter().map(|it| it.bits()).collect();
        self.programs.get((symbol.into(), bits), || {
            let (schedule, artifacts, prepared) = self.build.command_program(symbol, values)?;
            let modeled = self
                .modeled
                .as_ref()
                .map(|it| it.command_program(symbol, values));
            let mut modeled = modeled.transpose()?.into_iter().flat_map(|it| it.1);
            let again = Rc::new((self.build.with_lines(), symbol.to_owned(), values.to_vec()));
            let kernels = artifacts.into_iter().enumerate().map(|(entry, artifact)| {
                let (mut kernel, again) = (self.load(artifact)?, again.clone());
                kernel.with_lines = Some(Box::new(move || {
                    let (build, symbol, values) = &*again;
                    build
                        .command_program(symbol, values)
                        .ok()?
                        .1
                        .into_iter()
                        .nth(entry)
                }));
                kernel.modeled = modeled
                    .next()
                    .filter(|it| it.symbol() == kernel.artifact().symbol());
                Ok(Rc::new(kernel))
            });
            Ok(LoadedProgram {
                device: self.device.clone(),
                schedule: Schedule::read(&schedule)?,
                views: prepared.parameter_views().into(),
                intermediates: prepared.intermediates().into(),
                kernels: kernels.collect::<Result<_>>()?,
            })
        })
    }

    /// A buffer for a fixed binding of a root, with each of its parameters in place. It warns of floats
    /// that the kernels view only as other floats.
    pub fn load_parameters(
        &self,
        (symbol, program): (&str, &LoadedProgram),
        binding: usize,
        files: &Parameters,
    ) -> Result<Buffer> {
        let (buffer, doubts) = program.load_parameters(symbol, binding, files)?;
        self.warn(symbol, &doubts);
        Ok(buffer)
    }

    /// Warns if a root views its launch argument at `position` only as other floats than it holds.
    /// `held` has what to call the argument, and `launch` is the op of a check that passes it.
    pub fn doubt(
        &self,
        (symbol, position): (&str, usize),
        held: (&str, Scalar),
        launch: Option<Op>,
    ) -> Result<()> {
        let views = self.float_views.get((symbol.into(), position), || {
            Ok(as_actor(COMPILER, || {
                self.build.module.float_views(symbol, position)
            })?)
        })?;
        let doubt = (*views).as_ref().and_then(|it| it.doubt(symbol, held));
        let doubt = doubt.map(|doubt| match launch {
            Some(op) => doubt.with_note(op.loc().span(), "run from here"),
            None => doubt,
        });
        self.warn(symbol, doubt.as_slice());
        Ok(())
    }

    /// What a root asks of each of its `count` launch arguments.
    pub fn demands(&self, symbol: &str, count: usize) -> Result<Vec<Demands>> {
        let request = self.build.request(symbol);
        Ok(self.build.module.demands(&request, count)?)
    }

    /// What there is to say of a root, with the lines of its places.
    pub fn quoted(&self, symbol: &str, raised: &[Diagnostic]) -> Vec<loom_compiler::Diagnostic> {
        self.build.module.quoted(symbol, raised)
    }

    fn warn(&self, symbol: &str, doubts: &[Diagnostic]) {
        self.build.tell(&self.quoted(symbol, doubts));
    }

    /// The device must be `cpu`.
    pub(crate) fn function(&self, symbol: &str) -> Result<Rc<Function>> {
        self.functions.get(symbol.into(), || {
            let artifact = self.build.compile(symbol)?;
            Ok(Function::load(
                traceable::load,
                artifact.bytes(),
                artifact.symbol(),
            )?)
        })
    }
}
