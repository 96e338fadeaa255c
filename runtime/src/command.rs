//! Issues prepared command programs.

use crate::{Buffer, Device, Launch, LoadedKernel, Parameters, Result};
use loom_compiler::ParameterView;
use loom_devices::Schedule;
use loom_dialects::Diagnostic;
use std::rc::Rc;

/// A command program whose kernels are on a device.
pub struct LoadedProgram {
    pub(crate) device: Rc<dyn Device>,
    pub(crate) schedule: Schedule,
    pub(crate) views: Vec<ParameterView>,
    /// One for each entry.
    pub(crate) kernels: Vec<Rc<LoadedKernel>>,
}

impl LoadedProgram {
    pub fn program(&self) -> &Schedule {
        &self.schedule
    }

    /// A buffer for a fixed binding, with each of its parameters in place, and the warnings about them.
    pub(crate) fn load_parameters(
        &self,
        symbol: &str,
        binding: usize,
        files: &Parameters,
    ) -> Result<(Buffer, Vec<Diagnostic>)> {
        let mut doubts = Vec::new();
        let buffer = (self.device).allocate(self.schedule.bindings[binding].minimum_bytes)?;
        let mut views = vec![Vec::new(); self.schedule.parameters.len()];
        self.views
            .iter()
            .for_each(|it| views[it.parameter].push(it));
        let parameters = self.schedule.parameters.iter().zip(views);
        for (parameter, views) in parameters.filter(|it| it.0.binding == binding) {
            let place = buffer.slice(parameter.offset, Some(parameter.length))?;
            if let Some(held) = files.read(&parameter.key, &views, &mut place.bytes_mut()?)? {
                let name = format!("`{}`", parameter.key);
                let mut floats = views.iter().flat_map(|it| &it.floats);
                doubts.extend(floats.find_map(|it| it.doubt(symbol, (&name, held))));
            }
        }
        Ok((buffer, doubts))
    }

    /// The launches of one issue: see [`Schedule::dispatches`].
    pub fn launches(&self, bindings: &[Buffer]) -> Result<Vec<Launch>> {
        self.launches_in(&self.schedule.transient(&*self.device)?, bindings)
    }

    /// See [`Schedule::dispatches_in`].
    pub fn launches_in(&self, transient: &Buffer, bindings: &[Buffer]) -> Result<Vec<Launch>> {
        (self
            .schedule
            .dispatches_in(transient, bindings)?
            .into_iter())
        .map(|it| self.kernels[it.entry].dispatch(it.grid, it.size, it.arguments))
        .collect()
    }
}
