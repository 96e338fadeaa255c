//! Compiled kernels on a device, with what a sanitizer needs of the host.

use crate::{
    Argument, Buffer, Device, Error, Number, Result, SanitizerRuntimeOptions, Scalar,
    error::refuse,
    sanitizer::{Dispatch, Feedback},
    transient::Step,
};
use loom_compiler::{Artifact, Intermediate, SanitizerCheck, SanitizerReport, SanitizerReports};
use loom_devices::{Grid, Interface, Kernel, worker::acting};
use loom_dialects::Span;
use loom_evidence::LineTable;
use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
};

/// A compiled kernel on a device.
pub struct LoadedKernel {
    artifact: Artifact,
    kernel: Rc<Kernel>,
    feedback: Option<Rc<Feedback>>,
    /// Its code for the GPU that the timing model is of.
    pub(crate) modeled: Option<Artifact>,
    /// Compiles it again with line tables, which only a fault is worth.
    pub(crate) with_lines: Option<Box<dyn Fn() -> Option<Artifact>>>,
    lines: OnceCell<Option<LineTable>>,
}

/// A kernel with its grid and its arguments, all validated.
#[derive(Clone)]
pub struct Launch {
    /// For an instrumented kernel. It is dropped first, which waits for the device.
    prepared: Rc<RefCell<Option<Dispatch>>>,
    pub(crate) kernel: Rc<LoadedKernel>,
    pub(crate) workload: Vec<Number>,
    pub(crate) plain: loom_devices::Launch,
    /// For a launch of a command program.
    pub(crate) step: Option<Step>,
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
        let Some(root) = artifact.kernels().first() else {
            refuse!("`@{}` is not a kernel", artifact.symbol());
        };
        let stored = loom_devices::Artifact::read(artifact.bytes(), artifact.launch_bytes())?;
        Ok(Self {
            kernel: Rc::new(stored.load(device, &root.name)?),
            feedback: None,
            modeled: None,
            with_lines: None,
            lines: OnceCell::new(),
            artifact,
        })
    }

    /// The op at which the last launch faulted, if the device knows its instruction.
    fn place_of_fault(&self) -> Option<Span> {
        let address = self.kernel.fault_address()?;
        let lines = self.lines.get_or_init(|| {
            LineTable::for_code(self.artifact.bytes(), self.with_lines.as_ref()?()?.bytes())
        });
        lines.as_ref()?.at(address).cloned()
    }

    /// Waits for the dispatches of an instrumented kernel.
    pub fn wait(&self) -> Result<()> {
        let wait = |it: &Rc<Feedback>| acting(self.kernel.actor(), || it.wait());
        Ok(self.feedback.as_ref().map_or(Ok(()), wait)?)
    }

    /// Takes the reports of all dispatches since the last call. It is [`Error::Busy`] until they have
    /// been [waited](Self::wait) for.
    pub fn sanitizer_reports(&self) -> Result<SanitizerReports> {
        let plain = || Error::Unsupported(format!("{} is not instrumented", self.kernel.actor()));
        self.feedback.as_ref().ok_or_else(plain)?.drain()
    }

    pub fn artifact(&self) -> &Artifact {
        &self.artifact
    }

    pub fn interface(&self) -> &Interface {
        self.kernel.interface()
    }

    /// The name and the type of each launch parameter. A buffer has no type.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = (&str, Option<Scalar>)> {
        (self.interface().parameters().iter()).map(|slot| (slot.name.as_str(), slot.ty))
    }

    /// A launch whose grid the kernel's launch region computes from `workload`.
    pub fn launch(
        self: &Rc<Self>,
        workload: &[Number],
        arguments: Vec<Argument>,
    ) -> Result<Launch> {
        Ok(Launch {
            workload: workload.to_vec(),
            ..self.prepared(self.kernel.launch(workload, arguments)?)?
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
        let size = workload.map(|it| self.launch(it, arguments.clone()).map(|it| it.plain.size()));
        self.dispatch(Grid::Direct(counts), size.transpose()?, arguments)
    }

    pub(crate) fn dispatch(
        self: &Rc<Self>,
        grid: Grid,
        size: Option<[u32; 3]>,
        arguments: Vec<Argument>,
    ) -> Result<Launch> {
        self.prepared(self.kernel.dispatch(grid, size, arguments)?)
    }

    fn prepared(self: &Rc<Self>, plain: loom_devices::Launch) -> Result<Launch> {
        let launch = Launch {
            prepared: Rc::default(),
            kernel: self.clone(),
            workload: Vec::new(),
            plain,
            step: None,
        };
        if let Grid::Direct(counts) = launch.plain.grid() {
            launch.prepare(*counts)?;
        }
        Ok(launch)
    }
}

impl Launch {
    /// That of its kernel.
    pub fn symbol(&self) -> &str {
        &self.kernel.interface().symbol
    }

    /// The workgroups that would run now, unless there are none.
    pub fn counts(&self) -> Result<Option<[u32; 3]>> {
        Ok(self.plain.counts()?)
    }

    /// Starts the kernel after all earlier launches of its device. An empty grid runs nothing.
    pub fn issue(&self) -> Result<()> {
        self.step.iter().try_for_each(Step::begin)?;
        let Some(counts) = self.plain.counts()? else {
            return Ok(());
        };
        self.prepare(counts)?;
        let added = match &*self.prepared.borrow() {
            Some(dispatch) => dispatch
                .begin(self.step.as_ref().map(|it| &*it.transient))?
                .collect(),
            None => Vec::new(),
        };
        self.plain
            .start(counts, added)
            .map_err(|error| match error.into() {
                Error::Fault { message, location } => Error::Fault {
                    message,
                    location: location.or_else(|| self.kernel.place_of_fault()),
                },
                other => other,
            })
    }

    /// The memory of an intermediate of its command program, if no later launch is given that. The next
    /// launch may use the memory for something else.
    pub fn completes(&self, intermediate: &Intermediate) -> Result<Option<Buffer>> {
        self.step
            .as_ref()
            .map_or(Ok(None), |it| it.completes(intermediate))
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
            *prepared = Some(Dispatch::prepare(feedback, total, self.plain.arguments())?);
        }
        Ok(())
    }

    /// [`Launch::issue`]. If the kernel has a feedback channel, it also waits and passes the reports
    /// on. The trap that follows a report is then no error.
    pub fn issue_and_collect(&self, collect: impl FnOnce(SanitizerReports)) -> Result<()> {
        let kernel = &self.kernel;
        let instrumentation = kernel.interface().instrumentation.as_ref();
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
        if let Some(step) = &self.step {
            found
                .reports
                .iter_mut()
                .for_each(|it| step.name_allocation(it));
        }
        collect(found);
        match outcome {
            Err(Error::Fault { .. }) if is_explained => Ok(()),
            other => other,
        }
    }
}
