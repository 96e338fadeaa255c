//! Issues prepared command programs.

use crate::{Buffer, Device, Launch, LoadedKernel, Result, Safetensors};
use loom_devices::Schedule;
use std::rc::Rc;

/// A command program whose kernels are on a device.
pub struct LoadedProgram {
    pub(crate) device: Rc<dyn Device>,
    pub(crate) schedule: Schedule,
    /// One for each entry.
    pub(crate) kernels: Vec<Rc<LoadedKernel>>,
}

impl LoadedProgram {
    pub fn program(&self) -> &Schedule {
        &self.schedule
    }

    /// A buffer for a fixed binding, with each of its parameters in place.
    pub fn load_parameters(&self, binding: usize, files: &Safetensors) -> Result<Buffer> {
        let buffer = (self.device).allocate(self.schedule.bindings[binding].minimum_bytes)?;
        for parameter in (self.schedule.parameters.iter()).filter(|it| it.binding == binding) {
            let place = buffer.slice(parameter.offset, Some(parameter.length))?;
            files.read(&parameter.key, &mut place.bytes_mut()?)?;
        }
        Ok(buffer)
    }

    /// The launches of one issue: see [`Schedule::dispatches`].
    pub fn launches(&self, bindings: &[Buffer]) -> Result<Vec<Launch>> {
        (self
            .schedule
            .dispatches(&*self.device, bindings)?
            .into_iter())
        .map(|it| self.kernels[it.entry].dispatch(it.grid, it.size, it.arguments))
        .collect()
    }
}
