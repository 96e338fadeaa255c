//! Kernels on a device, and launches of them that are ready to issue.

use crate::{
    Argument, Buffer, Device, Entry, Error, Number, Result, Scalar, device::parameter_type,
    error::refuse, session::parse_target, worker::acting,
};
use loom_compiler::{Artifact, Kernel, LaunchProgram};
use std::rc::Rc;

/// A compiled kernel on a device.
pub struct LoadedKernel {
    artifact: Artifact,
    kernel: Kernel,
    /// Without one the kernel can still be launched on a given grid.
    program: loom_compiler::Result<LaunchProgram>,
    entry: Box<dyn Entry>,
    /// What messages call it.
    actor: String,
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
    pub(crate) kernel: Rc<LoadedKernel>,
    pub(crate) workload: Vec<Number>,
    pub(crate) grid: Grid,
    pub(crate) size: [u32; 3],
    pub(crate) arguments: Vec<Argument>,
}

impl LoadedKernel {
    /// Loads the root of the artifact.
    pub(crate) fn load(device: &dyn Device, artifact: Artifact) -> Result<Self> {
        let symbol = artifact.symbol();
        let Some(kernel) = artifact.kernels().first().cloned() else {
            refuse!("`@{symbol}` is not a kernel");
        };
        Ok(Self {
            program: artifact.launch_program(&kernel.name),
            entry: device.load(&artifact, &kernel)?,
            actor: format!("kernel `@{symbol}`"),
            kernel,
            artifact,
        })
    }

    pub fn artifact(&self) -> &Artifact {
        &self.artifact
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The name and the type of each launch parameter. A buffer has no type.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = (&str, Option<Scalar>)> {
        (self.kernel.arguments.iter()).map(|slot| (slot.name.as_str(), parameter_type(slot)))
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
        if let Grid::Direct(counts) = grid {
            self.check_grid(counts, size)?;
        }
        self.check_arguments(&arguments)?;
        if let Ok(program) = &self.program {
            let words = arguments.iter().map(|argument| match argument {
                Argument::Scalar(number) => number.bits(),
                _ => 0,
            });
            program.check_arguments(&words.collect::<Vec<_>>())?;
        }
        Ok(Launch {
            kernel: self.clone(),
            workload: Vec::new(),
            grid,
            size,
            arguments,
        })
    }

    fn check_grid(&self, counts: [u32; 3], size: [u32; 3]) -> Result<()> {
        let limits = parse_target(self.artifact.target().as_str())?.profile();
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let count = counts[axis];
            let limit = limits.max_grid_size[axis] / size[axis].max(1);
            let limit = limit.min(limits.max_workgroup_count[axis]);
            if count > limit {
                refuse!(
                    "{} can have {limit} workgroups in {name}, not {count}",
                    self.actor
                );
            }
        }
        Ok(())
    }

    fn check_arguments(&self, arguments: &[Argument]) -> Result<()> {
        let (actor, slots) = (&self.actor, &self.kernel.arguments);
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
                    // The compiler narrows a parameter whose stated range allows it.
                    let fits = match slot.unsigned {
                        true => u32::try_from(number.to_i64()).is_ok(),
                        false => i32::try_from(number.to_i64()).is_ok(),
                    };
                    if slot.size < ty.bytes() && !fits {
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
        acting(&kernel.actor, || {
            kernel.entry.launch(counts, self.size, &self.arguments)
        })
    }
}
