//! A root on its device. Nothing here needs the GIL.

use crate::{
    failure::Misuse,
    placing::place,
    signature::{Formal, Given, Signature, check_sizes},
};
use anyhow::{Result, bail, ensure};
use loom_devices::Schedule;
use loom_runtime::{
    Argument, Buffer, Device, DeviceChoice, DeviceKind, Error, Launch, LoadedKernel, LoadedProgram,
    Number, Parameters, Program, Scalar, Session, Subject, explain_reports,
    model::{self, Model},
};
use loom_tools::{Failure, Message};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    num::NonZeroUsize,
    rc::Rc,
    slice,
    sync::{Arc, mpsc},
};

pub struct Request {
    pub program: Program,
    pub root: Option<String>,
    pub device: DeviceChoice,
    pub threads: Option<NonZeroUsize>,
    pub parameters: Option<Parameters>,
    pub checks_sizes: bool,
}

/// A command program for some specialization values.
struct Specialized {
    program: Rc<LoadedProgram>,
    /// For each binding, the parameters that fill it.
    filled: Vec<Option<Buffer>>,
    signature: Arc<Signature>,
}

/// The key, the offset and the length of each parameter in a binding, and its size.
type Layout = (Vec<(String, usize, usize)>, usize);

#[derive(Default)]
struct Command {
    parameters: Option<Parameters>,
    specialized: HashMap<Vec<u64>, Specialized>,
    /// What all specializations with the same layout share.
    filled: HashMap<Layout, Buffer>,
    /// It is large enough for all of them.
    transient: Option<Buffer>,
}

pub struct Runner {
    pub symbol: String,
    /// The types of the workload, or of the specialization values.
    pub value_types: Vec<Scalar>,
    pub is_kernel: bool,
    /// Once it is compiled.
    kernel: Option<Rc<LoadedKernel>>,
    command: Command,
    session: Session,
    model: Option<Model>,
    /// Whether the device works in the host's arrays themselves.
    reaches_host: bool,
    checks_sizes: bool,
    /// The floats that each launch argument has held, of which a warning has been given if one is due.
    held: Vec<(usize, Scalar)>,
    /// That of the last call.
    stream: usize,
    /// The thread to which the emulator's process is tied.
    _thread: Option<mpsc::Sender<()>>,
}

fn bits(values: &[Number]) -> Vec<u64> {
    values.iter().map(|it| it.bits()).collect()
}

fn layout(schedule: &Schedule, binding: usize) -> Layout {
    let own = (schedule.parameters.iter()).filter(|it| it.binding == binding);
    let places = own.map(|it| (it.key.clone(), it.offset, it.length));
    (places.collect(), schedule.bindings[binding].minimum_bytes)
}

impl Runner {
    /// Opens the device and finds the root. Nothing is compiled yet.
    pub fn open(request: Request, thread: Option<mpsc::Sender<()>>) -> Result<Self> {
        let choice = request.device;
        let device = loom_runtime::open_in_process(choice, request.threads)?;
        // A sanitizer tells arrays apart by their allocations.
        let is_plain = !choice.is_model && !request.program.is_sanitized();
        // The sanitizer knows which bytes a kernel really reaches.
        let checks_sizes = request.checks_sizes && !request.program.sanitizer.checks.access;
        let session = Session::new(device, request.program)?;
        let (symbol, subject) = session.find(request.root.as_deref())?;
        let (value_types, is_kernel) = match subject {
            Subject::Kernel { workload } => (workload, true),
            Subject::CommandProgram { specialization } => (specialization, false),
        };
        ensure!(
            !is_kernel || request.parameters.is_none(),
            "`parameters` is for command programs, and `@{symbol}` is a kernel"
        );
        Ok(Self {
            is_kernel,
            kernel: None,
            command: Command {
                parameters: request.parameters,
                ..Command::default()
            },
            model: choice.is_model.then(Model::start).transpose()?,
            reaches_host: choice.kind == DeviceKind::Cpu && is_plain,
            checks_sizes,
            held: Vec::new(),
            stream: 0,
            _thread: thread,
            symbol,
            value_types,
            session,
        })
    }

    fn device(&self) -> &dyn Device {
        self.session.device()
    }

    /// Whether calls share memory of its own: a program's transient buffer, or a kernel's channels.
    fn keeps_memory(&self) -> bool {
        let interface = self.kernel.as_ref().map(|it| it.interface());
        interface.is_none_or(|it| it.arguments.len() > it.parameters().len())
    }

    /// What a call takes. It compiles a kernel, or a command program for these values.
    pub fn signature(&mut self, values: &[Number]) -> Result<Arc<Signature>> {
        if self.is_kernel {
            let kernel = self.session.kernel(&self.symbol)?;
            self.kernel = Some(kernel.clone());
            // A call's stream need not wait for the load.
            self.device().synchronize()?;
            return Ok(Arc::new(Signature {
                formals: self.describe(kernel.parameters())?,
                prints: kernel.interface().prints.is_some(),
            }));
        }
        if !self.command.specialized.contains_key(&bits(values)) {
            let specialized = self.specialize(values)?;
            self.command.specialized.insert(bits(values), specialized);
        }
        Ok(self.command.specialized[&bits(values)].signature.clone())
    }

    fn describe<'a>(
        &self,
        parameters: impl ExactSizeIterator<Item = (&'a str, Option<Scalar>)>,
    ) -> Result<Vec<Formal>> {
        let demands = self.session.demands(&self.symbol, parameters.len())?;
        let formal = |(position, (name, ty)): (usize, (&str, _))| Formal {
            name: name.into(),
            ty,
            position,
            demands: demands[position].clone(),
        };
        Ok(parameters.enumerate().map(formal).collect())
    }

    fn specialize(&mut self, values: &[Number]) -> Result<Specialized> {
        // The last call's stream may be gone.
        self.device().use_stream(0)?;
        let program = self.session.command_program(&self.symbol, values)?;
        let (schedule, command, symbol) = (program.program(), &mut self.command, &self.symbol);
        let mut filled = vec![None; schedule.bindings.len()];
        if let Some(parameters) = &command.parameters {
            let is_fixed = |binding: &usize| schedule.bindings[*binding].fixed;
            for binding in (0..filled.len()).filter(is_fixed) {
                let layout = layout(schedule, binding);
                let buffer = match command.filled.get(&layout) {
                    Some(buffer) => buffer.clone(),
                    None => {
                        (self.session).load_parameters((symbol, &program), binding, parameters)?
                    }
                };
                buffer.send_to_gpu()?;
                filled[binding] = Some(buffer.clone());
                command.filled.insert(layout, buffer);
            }
            ensure!(
                filled.iter().any(Option::is_some),
                "`@{symbol}` uses no parameter"
            );
        }
        if self.value_types.is_empty() {
            // Nothing will read them again.
            command.parameters = None;
        }
        let device = self.session.device();
        if (command.transient.as_ref()).is_none_or(|it| it.len() < schedule.transient_bytes) {
            let transient = schedule.transient(device)?;
            transient.send_to_gpu()?;
            command.transient = Some(transient);
        }
        // A call's stream need not wait for the copies.
        device.synchronize()?;
        let mut formals = self.describe(schedule.bindings.iter().map(|it| (&*it.name, None)))?;
        formals.retain(|it| filled[it.position].is_none());
        Ok(Specialized {
            signature: Arc::new(Signature {
                formals,
                prints: program.prints(),
            }),
            program,
            filled,
        })
    }

    /// Runs the root. If it `is_timed`, that gives the fields of a `LaunchTime` for each launch.
    pub fn call(
        &mut self,
        values: &[Number],
        (formals, given): (&[Formal], &[Given]),
        stream: usize,
        is_timed: bool,
    ) -> Result<Vec<Value>> {
        self.doubt(formals, given)?;
        if self.checks_sizes {
            check_sizes(&self.symbol, formals, given)?;
        }
        self.device().use_stream(stream)?;
        if std::mem::replace(&mut self.stream, stream) != stream && self.keeps_memory() {
            // The last call may still be using that.
            self.device().synchronize()?;
        }
        let (arguments, copies) = place((self.device(), self.reaches_host), formals, given)?;
        let (one, all);
        let launches = match &self.kernel {
            Some(kernel) => {
                one = kernel.launch(values, arguments)?;
                slice::from_ref(&one)
            }
            None => {
                all = self.command_launches(values, formals, arguments)?;
                &all
            }
        };
        let times = match (is_timed, &self.model) {
            (false, _) => (launches.iter().try_for_each(|it| self.issue(it))).map(|()| Vec::new()),
            (true, None) => self.measure(launches),
            (true, Some(model)) => self.estimate(model, launches),
        };
        let times = times.map_err(|error| self.located(error))?;
        copies.write_back()?;
        Ok(times)
    }

    /// Warns of floats that the root views only as other floats.
    fn doubt(&mut self, formals: &[Formal], given: &[Given]) -> Result<()> {
        for (formal, given) in formals.iter().zip(given) {
            if let Given::Tensor(tensor) = given
                && let Some(float) = tensor.element.float
                && !self.held.contains(&(formal.position, float))
            {
                self.held.push((formal.position, float));
                let argument = (self.symbol.as_str(), formal.position);
                (self.session).doubt(argument, (&formal.to_string(), float), None)?;
            }
        }
        Ok(())
    }

    fn command_launches(
        &self,
        values: &[Number],
        formals: &[Formal],
        arguments: Vec<Argument>,
    ) -> Result<Vec<Launch>> {
        let specialized = &self.command.specialized[&bits(values)];
        let mut bindings = specialized.filled.clone();
        for (formal, argument) in formals.iter().zip(arguments) {
            let Argument::Buffer(buffer) = argument else {
                bail!(Misuse::Type(format!(
                    "{formal} of a command program cannot be None"
                )));
            };
            bindings[formal.position] = Some(buffer);
        }
        let bindings = Vec::from_iter(bindings.into_iter().flatten());
        let transient = self.command.transient.as_ref().expect("it is specialized");
        let transient = transient.slice(0, Some(specialized.program.program().transient_bytes))?;
        Ok(specialized.program.launches_in(&transient, &bindings)?)
    }

    /// A sanitizer's report is an error.
    fn issue(&self, launch: &Launch) -> Result<()> {
        let mut errors = Vec::new();
        let outcome =
            launch.issue_and_collect(|it| errors.extend(explain_reports(&it.reports, it.dropped)));
        ensure!(errors.is_empty(), self.quoting(&errors));
        Ok(outcome?)
    }

    fn measure(&self, launches: &[Launch]) -> Result<Vec<Value>> {
        let mut times = Vec::new();
        for launch in launches {
            if let Some(counts) = launch.counts()? {
                let time = loom_devices::time(self.device(), || self.issue(launch))?;
                times.push(json!([launch.symbol(), counts, time.as_secs_f64(), null]));
            }
        }
        Ok(times)
    }

    fn estimate(&self, model: &Model, launches: &[Launch]) -> Result<Vec<Value>> {
        let estimates = model::estimate(model, launches, || ())?;
        // The model has needed the results of the others.
        launches.last().map_or(Ok(()), |it| self.issue(it))?;
        let row = |it: &model::LaunchEstimate| {
            json!([
                it.entry,
                it.workgroup_count,
                it.estimate.time.estimated_ns / 1e9,
                it
            ])
        };
        Ok(estimates.iter().map(row).collect())
    }

    fn quoting(&self, errors: &[loom_dialects::Diagnostic]) -> Failure {
        let quoted = self.session.quoted(&self.symbol, errors);
        Failure::Diagnostics(quoted.iter().map(Message::from).collect())
    }

    /// A fault with its source line, if the device knows that.
    fn located(&self, error: anyhow::Error) -> anyhow::Error {
        let Some(Error::Fault {
            message,
            location: Some(location),
        }) = error.downcast_ref()
        else {
            return error;
        };
        let fault = loom_dialects::Diagnostic::error(Some(location.clone()), message);
        self.quoting(&[fault]).into()
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // Any thread may be the one that frees a GPU's memory. If this fails, so does that.
        _ = self.device().use_stream(0);
    }
}
