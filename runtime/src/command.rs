//! Issues prepared command programs.

use crate::{
    Argument, Buffer, Device, Launch, LoadedKernel, Number, Result, Safetensors, data,
    error::refuse, launch::Grid,
};
use loom_compiler::{
    Artifact, BufferRange, CommandProgram, Dispatch, DispatchArgument, PreparedProgram, Storage,
    Workgroups,
};
use std::rc::Rc;

/// The three `i32` counts of an indirect dispatch.
const COUNTS_BYTES: usize = 12;
/// What scratch holds before it is written: a NaN in every float format.
const UNWRITTEN: u64 = 0xFF;

/// A command program whose kernels are on a device.
pub struct LoadedProgram {
    device: Rc<dyn Device>,
    program: CommandProgram,
    kernels: Vec<Rc<LoadedKernel>>,
}

impl LoadedProgram {
    /// `find` gives the kernel for a `kernel.entry.decl`, which has no body of its own.
    pub(crate) fn load(
        device: Rc<dyn Device>,
        prepared: &PreparedProgram,
        load: impl Fn(Artifact) -> Result<LoadedKernel>,
        find: impl Fn(&str) -> Result<Rc<LoadedKernel>>,
    ) -> Result<Self> {
        let entries = prepared.program().entries.iter().enumerate();
        let kernels = (entries.zip(prepared.compile_kernels()))
            .map(
                |((index, symbol), artifact)| match prepared.kernel_source(index) {
                    Some(_) => Ok(Rc::new(load(artifact?)?)),
                    None => find(symbol),
                },
            )
            .collect::<Result<_>>()?;
        Ok(Self {
            program: prepared.program().clone(),
            kernels,
            device,
        })
    }

    pub fn program(&self) -> &CommandProgram {
        &self.program
    }

    /// A buffer for a fixed binding, with each of its parameters in place.
    pub fn load_parameters(&self, binding: usize, files: &Safetensors) -> Result<Buffer> {
        let size = self.program.bindings[binding].minimum_bytes;
        let buffer = self.device.allocate(size as usize)?;
        for parameter in (self.program.parameters.iter()).filter(|it| it.binding == binding) {
            let place = buffer.slice(parameter.offset as usize, Some(parameter.length as usize))?;
            files.read(&parameter.key, &mut place.bytes_mut()?)?;
        }
        Ok(buffer)
    }

    /// The launches of one issue, with a transient buffer of their own. They are in an order that
    /// the program allows; the members of a concurrent region follow one another.
    pub fn launches(&self, bindings: &[Buffer]) -> Result<Vec<Launch>> {
        let CommandProgram { symbol, .. } = &self.program;
        let wanted = &self.program.bindings;
        if bindings.len() != wanted.len() {
            refuse!(
                "`@{symbol}` takes {} bindings, not {}",
                wanted.len(),
                bindings.len()
            );
        }
        for (binding, buffer) in wanted.iter().zip(bindings) {
            let (name, needed, found) = (&binding.name, binding.minimum_bytes, buffer.len());
            if (found as u64) < needed {
                refuse!("`@{symbol}` uses {needed} bytes of %{name}, which has {found}");
            }
        }
        let transient = self
            .device
            .allocate(self.program.transient_bytes as usize)?;
        let unwritten = Number::from_bits(crate::Scalar::I8, UNWRITTEN);
        data::generate::fill(&mut transient.bytes_mut()?, unwritten);
        let resolve = |range: &BufferRange| {
            let whole = match range.storage {
                Storage::Binding(index) => &bindings[index],
                Storage::Transient => &transient,
            };
            whole.slice(range.offset as usize, range.length.map(|it| it as usize))
        };
        let dispatches = self.program.waves.iter().flatten();
        dispatches.map(|it| self.launch(it, resolve)).collect()
    }

    fn launch(
        &self,
        dispatch: &Dispatch,
        resolve: impl Fn(&BufferRange) -> Result<Buffer>,
    ) -> Result<Launch> {
        let grid = match &dispatch.workgroups {
            Workgroups::Direct(counts) => Grid::Direct(*counts),
            Workgroups::Indirect(at) => Grid::Indirect(resolve(at)?.slice(0, Some(COUNTS_BYTES))?),
        };
        let arguments = dispatch.arguments.iter().map(|argument| {
            Ok(match argument {
                DispatchArgument::Scalar { ty, bits } => {
                    Argument::Scalar(Number::from_bits(crate::number::scalar_of(*ty), *bits))
                }
                DispatchArgument::Buffer(range) => Argument::Buffer(resolve(range)?),
                DispatchArgument::Null => Argument::Null,
            })
        });
        let arguments = arguments.collect::<Result<_>>()?;
        self.kernels[dispatch.entry].dispatch(grid, dispatch.workgroup_size, arguments)
    }
}
