//! Kernels on a device, and launches of them that are ready to issue.

use crate::{
    Argument, Buffer, Device, Entry, Error, Number, Result, SanitizerRuntimeOptions, Scalar,
    device::{
        parameter_type,
        target::{choose_target, parse_target},
    },
    error::refuse,
    sanitizer::{Dispatch, Feedback},
    worker::acting,
};
use loom_compiler::{
    Artifact, Kernel, LaunchProgram, SanitizerCheck, SanitizerReport, SanitizerReports,
};
use std::{borrow::Cow, cell::RefCell, ops::RangeInclusive, rc::Rc};

const AXES: [&str; 3] = ["x", "y", "z"];

fn spelt(range: &RangeInclusive<u32>) -> String {
    match (range.start(), range.end()) {
        (low, high) if low == high => low.to_string(),
        (low, high) => format!("{low} to {high}"),
    }
}

/// A compiled kernel on a device.
pub struct LoadedKernel {
    artifact: Artifact,
    kernel: Kernel,
    /// Without one the kernel can still be launched on a given grid.
    program: loom_compiler::Result<LaunchProgram>,
    entry: Box<dyn Entry>,
    /// What messages call it.
    actor: String,
    feedback: Option<Rc<Feedback>>,
}

#[derive(Clone)]
pub(crate) enum Grid {
    Direct([u32; 3]),
    /// Three `i32`s, which earlier launches may write.
    Indirect(Buffer),
}

/// A kernel with its grid and its arguments, all validated.
#[derive(Clone)]
pub struct Launch {
    /// For an instrumented kernel. It is dropped first, which waits for the device.
    prepared: Rc<RefCell<Option<Dispatch>>>,
    pub(crate) kernel: Rc<LoadedKernel>,
    pub(crate) workload: Vec<Number>,
    pub(crate) grid: Grid,
    pub(crate) size: [u32; 3],
    pub(crate) arguments: Vec<Argument>,
}

impl LoadedKernel {
    /// Loads the root of the artifact, unless it needs what a sanitizer's runtime provides.
    pub fn load(device: &dyn Device, artifact: Artifact) -> Result<Self> {
        if artifact
            .kernels()
            .iter()
            .any(|it| it.instrumentation.is_some())
        {
            let symbol = artifact.symbol();
            let message = format!("`@{symbol}` is instrumented, and must be loaded as such");
            return Err(Error::Unsupported(message));
        }
        Self::load_code(device, artifact)
    }

    /// Loads an instrumented root, with a feedback channel of its own.
    pub fn load_sanitized(
        device: &Rc<dyn Device>,
        artifact: Artifact,
        options: &SanitizerRuntimeOptions,
    ) -> Result<Self> {
        let kernel = artifact.kernels().first();
        let Some(instrumentation) = kernel.and_then(|it| it.instrumentation.clone()) else {
            let message = format!("`@{}` needs nothing of a sanitizer", artifact.symbol());
            return Err(Error::Unsupported(message));
        };
        let code = (instrumentation, artifact.bytes().len());
        Ok(Self {
            feedback: Some(Rc::new(Feedback::new(device.clone(), code, options)?)),
            ..Self::load_code(&**device, artifact)?
        })
    }

    fn load_code(device: &dyn Device, artifact: Artifact) -> Result<Self> {
        let (kind, target) = (device.kind(), artifact.target());
        if target.is_cpu() != (kind == crate::DeviceKind::Cpu) {
            let message = format!("the `{kind}` device cannot load code for {target}");
            return Err(Error::Unsupported(message));
        }
        choose_target(device, Some(&target.to_string()))?;
        let symbol = artifact.symbol();
        let Some(kernel) = artifact.kernels().first().cloned() else {
            refuse!("`@{symbol}` is not a kernel");
        };
        Ok(Self {
            program: artifact.launch_program(&kernel.name),
            entry: device.load(&artifact, &kernel)?,
            actor: format!("kernel `@{symbol}`"),
            feedback: None,
            kernel,
            artifact,
        })
    }

    /// Waits for the dispatches of an instrumented kernel.
    pub fn wait(&self) -> Result<()> {
        (self.feedback.as_ref()).map_or(Ok(()), |it| acting(&self.actor, || it.wait()))
    }

    /// Takes the reports of all dispatches since the last call. It is [`Error::Busy`] until they have
    /// been [waited](Self::wait) for.
    pub fn sanitizer_reports(&self) -> Result<SanitizerReports> {
        let plain = || Error::Unsupported(format!("{} is not instrumented", self.actor));
        self.feedback.as_ref().ok_or_else(plain)?.drain()
    }

    /// The arguments that the source has.
    fn slots(&self) -> &[loom_compiler::Argument] {
        let added = self.kernel.instrumentation.as_ref();
        let all = &self.kernel.arguments;
        &all[..all.len() - added.map_or(0, |it| it.argument_count())]
    }

    pub fn artifact(&self) -> &Artifact {
        &self.artifact
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The name and the type of each launch parameter. A buffer has no type.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = (&str, Option<Scalar>)> {
        (self.slots().iter()).map(|slot| (slot.name.as_str(), parameter_type(slot)))
    }

    /// A launch whose grid the kernel's launch region computes from `workload`.
    pub fn launch(
        self: &Rc<Self>,
        workload: &[Number],
        arguments: Vec<Argument>,
    ) -> Result<Launch> {
        let bits: Vec<_> = workload.iter().map(|it| it.bits()).collect();
        let config = self.program.clone()?.evaluate(&bits)?;
        if config.workgroup_cluster_size != [1; 3] {
            let message = format!("{} needs clusters, which no device launches", self.actor);
            return Err(Error::Device(message));
        }
        let grid = Grid::Direct(config.workgroup_count);
        let launch = self.dispatch(grid, Some(config.workgroup_size), arguments)?;
        Ok(Launch {
            workload: workload.to_vec(),
            ..launch
        })
    }

    /// A launch of `counts` workgroups, whatever the launch region would give. The workload is
    /// needed only if it decides the size of a workgroup.
    pub fn launch_on_grid(
        self: &Rc<Self>,
        counts: [u32; 3],
        workload: Option<&[Number]>,
        arguments: Vec<Argument>,
    ) -> Result<Launch> {
        let size = workload.map(|it| self.launch(it, arguments.clone()).map(|it| it.size));
        self.dispatch(Grid::Direct(counts), size.transpose()?, arguments)
    }

    pub(crate) fn dispatch(
        self: &Rc<Self>,
        grid: Grid,
        size: Option<[u32; 3]>,
        arguments: Vec<Argument>,
    ) -> Result<Launch> {
        let actor = &self.actor;
        let size = match (size, self.kernel.workgroup_size) {
            (Some(size), Some(compiled)) if size != compiled => {
                refuse!("{actor} is compiled for workgroups of {compiled:?}, not {size:?}")
            }
            (Some(size), _) | (None, Some(size)) => size,
            (None, None) => refuse!("{actor} needs a workload, which gives its workgroup size"),
        };
        for (axis, name) in AXES.into_iter().enumerate() {
            let (size, valid) = (size[axis], &self.kernel.workgroup_sizes[axis]);
            if !valid.contains(&size) {
                refuse!(
                    "{actor} is compiled for a workgroup size of {} in {name}, not {size}",
                    spelt(valid)
                );
            }
        }
        if let Grid::Direct(counts) = grid {
            self.check_grid(counts, size)?;
        }
        self.check_arguments(&arguments)?;
        // A report says more than a refusal.
        let checks_itself = self
            .feedback
            .iter()
            .any(|it| it.instrumentation.checks_arguments());
        if let Some(program) = self.program.as_ref().ok().filter(|_| !checks_itself) {
            let words = arguments.iter().map(|argument| match argument {
                Argument::Scalar(number) => number.bits(),
                _ => 0,
            });
            program.check_arguments(&words.collect::<Vec<_>>())?;
        }
        let launch = Launch {
            prepared: Rc::default(),
            kernel: self.clone(),
            workload: Vec::new(),
            grid,
            size,
            arguments,
        };
        if let Grid::Direct(counts) = launch.grid {
            launch.prepare(counts)?;
        }
        Ok(launch)
    }

    fn check_grid(&self, counts: [u32; 3], size: [u32; 3]) -> Result<()> {
        let limits = parse_target(self.artifact.target().as_str())?.profile();
        for (axis, name) in AXES.into_iter().enumerate() {
            let count = counts[axis];
            let limit = limits.max_grid_size[axis] / size[axis].max(1);
            let limit = limit.min(limits.max_workgroup_count[axis]);
            if count > limit {
                refuse!(
                    "{} can have {limit} workgroups in {name}, not {count}",
                    self.actor
                );
            }
            let valid = &self.kernel.workgroup_counts[axis];
            if !valid.contains(&count) && !counts.contains(&0) {
                refuse!(
                    "{} is compiled for a workgroup count of {} in {name}, not {count}: its code relies on what its launch region can give",
                    self.actor,
                    spelt(valid)
                );
            }
        }
        Ok(())
    }

    fn check_arguments(&self, arguments: &[Argument]) -> Result<()> {
        let (actor, slots) = (&self.actor, self.slots());
        if arguments.len() != slots.len() {
            refuse!(
                "{actor} takes {} arguments, not {}",
                slots.len(),
                arguments.len()
            );
        }
        for (slot, argument) in slots.iter().zip(arguments) {
            let name = &slot.name;
            match (parameter_type(slot), argument) {
                (None, Argument::Buffer(_) | Argument::Null) => {}
                (Some(ty), Argument::Scalar(number)) if number.ty() == ty => {
                    let fits = match slot.unsigned {
                        true => u32::try_from(number.to_i64()).is_ok(),
                        false => i32::try_from(number.to_i64()).is_ok(),
                    };
                    if slot.bounded && !fits {
                        refuse!("{number} is outside the range that {actor} assumes of %{name}");
                    }
                }
                (ty, _) => {
                    let ty = ty.map_or("buffer", Scalar::name);
                    refuse!("{actor} takes %{name} as a value of type {ty}");
                }
            }
        }
        Ok(())
    }
}

impl Launch {
    /// Starts the kernel after all earlier launches of its device. An empty grid runs nothing.
    pub fn issue(&self) -> Result<()> {
        let kernel = &self.kernel;
        let counts = match &self.grid {
            Grid::Direct(counts) => *counts,
            Grid::Indirect(buffer) => {
                let bytes = buffer.bytes()?;
                let (words, _) = bytes.as_chunks();
                let counts = std::array::from_fn(|axis| u32::from_le_bytes(words[axis]));
                kernel.check_grid(counts, self.size)?;
                counts
            }
        };
        if counts.contains(&0) {
            return Ok(());
        }
        self.prepare(counts)?;
        let arguments = match &*self.prepared.borrow() {
            Some(dispatch) => self
                .arguments
                .iter()
                .cloned()
                .chain(dispatch.begin()?)
                .collect(),
            None => Cow::from(&self.arguments),
        };
        acting(&kernel.actor, || {
            kernel.entry.launch(counts, self.size, &arguments)
        })
    }

    /// Gives an instrumented kernel the memory for a grid, unless it has it.
    fn prepare(&self, counts: [u32; 3]) -> Result<()> {
        let Some(feedback) = &self.kernel.feedback else {
            return Ok(());
        };
        let total = (counts.iter()).fold(1, |total: u64, &it| total.saturating_mul(it.into()));
        let mut prepared = self.prepared.borrow_mut();
        prepared.take_if(|it| !it.can_run(total));
        if prepared.is_none() {
            *prepared = Some(Dispatch::prepare(feedback, total, &self.arguments)?);
        }
        Ok(())
    }

    /// [`Launch::issue`]. If the kernel has a feedback channel, it also waits and passes the reports
    /// on. The trap that follows a report is then no error.
    pub fn issue_and_collect(&self, collect: impl FnOnce(SanitizerReports)) -> Result<()> {
        let kernel = &self.kernel;
        let instrumentation = kernel.kernel.instrumentation.as_ref();
        let Some(instrumentation) = instrumentation.filter(|it| it.has_channel()) else {
            return self.issue();
        };
        let outcome = self.issue().and(kernel.wait());
        let mut found = match kernel.sanitizer_reports() {
            Ok(found) => found,
            Err(error) => return outcome.and(Err(error)),
        };
        // Those that fail at the moment of the trap differ from one device and run to another.
        let is_fatal = |it: &SanitizerReport| {
            instrumentation.traps() && it.check != SanitizerCheck::UninitializedRead
        };
        let order = |it: &SanitizerReport| [it.workgroup, it.workitem].map(|[x, y, z]| [z, y, x]);
        let fatal: Vec<_> = found.reports.extract_if(.., |it| is_fatal(it)).collect();
        let first = fatal.into_iter().min_by_key(order);
        let is_explained = first.is_some();
        found.reports.extend(first);
        collect(found);
        match outcome {
            Err(Error::Fault { .. }) if is_explained => Ok(()),
            other => other,
        }
    }
}
