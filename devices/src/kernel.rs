//! Kernels on a device, and launches of them that are ready to issue.

use crate::{
    Argument, Buffer, Device, Entry, Error, Interface, Limits, Number, Result, Scalar,
    error::refuse, printer::Printer, worker::acting,
};
use loom_core::launch::{self, Program};
use std::{borrow::Cow, cell::RefCell, ops::RangeInclusive, rc::Rc};

const AXES: [&str; 3] = ["x", "y", "z"];

fn spelt(range: &RangeInclusive<u32>) -> String {
    match (range.start(), range.end()) {
        (low, high) if low == high => low.to_string(),
        (low, high) => format!("{low} to {high}"),
    }
}

/// A compiled kernel on a device.
pub struct Kernel {
    interface: Interface,
    /// Or why there is none. The kernel can then still be launched on a given grid.
    program: Result<Program, String>,
    /// The last workload, which a loop tends to repeat, and its grid.
    last: RefCell<Option<(Vec<Number>, launch::Grid)>>,
    entry: Box<dyn Entry>,
    printer: Option<Printer>,
    limits: Limits,
    /// What messages call it.
    actor: String,
}

#[derive(Clone)]
pub enum Grid {
    Direct([u32; 3]),
    /// Three `i32`s, which earlier launches may write.
    Indirect(Buffer),
}

/// A kernel with its grid and its arguments, all validated.
#[derive(Clone)]
pub struct Launch {
    kernel: Rc<Kernel>,
    grid: Grid,
    size: [u32; 3],
    arguments: Vec<Argument>,
}

impl Kernel {
    pub(crate) fn load(
        device: &dyn Device,
        code: &[u8],
        interface: Interface,
        program: Result<Program, String>,
    ) -> Result<Self> {
        let (actor, limits) = (interface.actor(), device.limits());
        let (needed, most) = (
            interface.workgroup_storage_bytes,
            limits.workgroup_storage_bytes,
        );
        if needed > most {
            let gpu = device.description();
            return Err(Error::Device(format!(
                "{actor} needs {needed} bytes of workgroup memory, and {gpu} has {most}"
            )));
        }
        let formats = interface.prints.as_deref();
        Ok(Self {
            entry: device.load(code, &interface)?,
            printer: formats.map(|it| Printer::new(device, it)).transpose()?,
            interface,
            program,
            last: RefCell::default(),
            limits,
            actor,
        })
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// See [`Entry::fault_address`].
    pub fn fault_address(&self) -> Option<u64> {
        self.entry.fault_address()
    }

    pub fn program(&self) -> Result<&Program> {
        self.program.as_ref().map_err(|reason| {
            let name = &self.interface.name;
            Error::Unsupported(format!("'{name}' has no launch program: {reason}"))
        })
    }

    fn refusal(&self, reason: String) -> Error {
        Error::Input(format!("cannot launch '{}': {reason}", self.interface.name))
    }

    fn evaluate(&self, workload: &[Number]) -> Result<launch::Grid> {
        if let Some((_, grid)) = self.last.borrow().as_ref().filter(|it| it.0 == workload) {
            return Ok(*grid);
        }
        let bits = Vec::from_iter(workload.iter().map(|it| it.bits()));
        let grid = (self.program()?.evaluate(&bits)).map_err(|it| self.refusal(it))?;
        self.last.replace(Some((workload.to_vec(), grid)));
        Ok(grid)
    }

    /// A launch whose grid the kernel's launch region computes from `workload`.
    pub fn launch(
        self: &Rc<Self>,
        workload: &[Number],
        arguments: Vec<Argument>,
    ) -> Result<Launch> {
        let (program, grid) = (self.program()?, self.evaluate(workload)?);
        if program.cluster_size != [1; 3] {
            let message = format!("{} needs clusters, which no device launches", self.actor);
            return Err(Error::Device(message));
        }
        let (counts, size) = (grid.workgroup_count, grid.workgroup_size);
        self.dispatch(Grid::Direct(counts), Some(size), arguments)
    }

    /// A launch on a given grid. The size of a workgroup is needed only if the code leaves it open.
    pub fn dispatch(
        self: &Rc<Self>,
        grid: Grid,
        size: Option<[u32; 3]>,
        arguments: Vec<Argument>,
    ) -> Result<Launch> {
        let actor = &self.actor;
        let size = match (size, self.interface.workgroup_size) {
            (Some(size), Some(compiled)) if size != compiled => {
                refuse!("{actor} is compiled for workgroups of {compiled:?}, not {size:?}")
            }
            (Some(size), _) | (None, Some(size)) => size,
            (None, None) => refuse!("{actor} needs a workload, which gives its workgroup size"),
        };
        for (axis, name) in AXES.into_iter().enumerate() {
            let (size, valid) = (size[axis], &self.interface.workgroup_sizes[axis]);
            if !valid.contains(&size) {
                refuse!(
                    "{actor} is compiled for a workgroup size of {} in {name}, not {size}",
                    spelt(valid)
                );
            }
            let most = self.limits.workgroup_size[axis];
            if size > most {
                refuse!(
                    "{actor} has a workgroup size of {size} in {name}, and the device allows {most}"
                );
            }
        }
        if let Grid::Direct(counts) = grid {
            self.check_grid(counts, size)?;
        }
        self.check_arguments(&arguments)?;
        // A report says more than a refusal.
        let checks_itself = (self.interface.instrumentation.iter()).any(|it| it.checks_arguments());
        if let Some(program) = self.program.as_ref().ok().filter(|_| !checks_itself) {
            let words = arguments.iter().map(|argument| match argument {
                Argument::Scalar(number) => number.bits(),
                _ => 0,
            });
            (program.check_arguments(&Vec::from_iter(words))).map_err(|it| self.refusal(it))?;
        }
        Ok(Launch {
            kernel: self.clone(),
            grid,
            size,
            arguments,
        })
    }

    fn check_grid(&self, counts: [u32; 3], size: [u32; 3]) -> Result<()> {
        for (axis, name) in AXES.into_iter().enumerate() {
            let count = counts[axis];
            let limit = u32::MAX / size[axis].max(1);
            let limit = limit.min(self.limits.workgroup_count[axis]);
            if count > limit {
                refuse!(
                    "{} can have {limit} workgroups in {name}, not {count}",
                    self.actor
                );
            }
            let valid = &self.interface.workgroup_counts[axis];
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
        let (actor, slots) = (&self.actor, self.interface.parameters());
        if arguments.len() != slots.len() {
            refuse!(
                "{actor} takes {} arguments, not {}",
                slots.len(),
                arguments.len()
            );
        }
        for (slot, argument) in slots.iter().zip(arguments) {
            let name = &slot.name;
            match (slot.ty, argument) {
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
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    pub fn size(&self) -> [u32; 3] {
        self.size
    }

    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// The workgroups that would run now, unless there are none.
    pub fn counts(&self) -> Result<Option<[u32; 3]>> {
        let counts = match &self.grid {
            Grid::Direct(counts) => *counts,
            Grid::Indirect(buffer) => {
                let mut words = [[0; 4]; 3];
                buffer.read(words.as_flattened_mut())?;
                let counts = words.map(u32::from_le_bytes);
                self.kernel.check_grid(counts, self.size)?;
                counts
            }
        };
        Ok(Some(counts).filter(|it| !it.contains(&0)))
    }

    /// Starts the kernel after all earlier launches of its device. An empty grid runs nothing.
    pub fn issue(&self) -> Result<()> {
        (self.counts()?).map_or(Ok(()), |counts| self.start(counts, Vec::new()))
    }

    /// Starts what [`Launch::counts`] gave, with the arguments that a sanitizer has added. It waits for
    /// a kernel that prints, and writes the text to standard output, also after a fault.
    pub fn start(&self, counts: [u32; 3], added: Vec<Argument>) -> Result<()> {
        let (kernel, mut arguments) = (&self.kernel, Cow::from(&self.arguments));
        if let Some(printer) = &kernel.printer {
            arguments.to_mut().push(printer.argument());
        }
        if !added.is_empty() {
            arguments.to_mut().extend(added);
        }
        if arguments.len() != kernel.interface.arguments.len() {
            let message = format!("{} needs the runtime of a sanitizer", kernel.actor);
            return Err(Error::Unsupported(message));
        }
        acting(&kernel.actor, || {
            let outcome = kernel.entry.launch(counts, self.size, &arguments);
            outcome.and((kernel.printer.iter()).try_for_each(|it| it.drain(&kernel.actor)))
        })
    }
}
