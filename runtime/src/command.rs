//! Issues prepared command programs.

use crate::{
    Buffer, Device, Launch, LoadedKernel, Parameters, Result,
    transient::{Step, Transient},
};
use loom_compiler::{Intermediate, ParameterView};
use loom_devices::Schedule;
use loom_dialects::Diagnostic;
use std::rc::Rc;

/// A command program whose kernels are on a device.
pub struct LoadedProgram {
    pub(crate) device: Rc<dyn Device>,
    pub(crate) schedule: Schedule,
    pub(crate) views: Vec<ParameterView>,
    pub(crate) intermediates: Rc<[Intermediate]>,
    /// One for each entry.
    pub(crate) kernels: Vec<Rc<LoadedKernel>>,
}

impl LoadedProgram {
    pub fn program(&self) -> &Schedule {
        &self.schedule
    }

    /// What lies in its transient buffer: see [`Launch::completes`].
    pub fn intermediates(&self) -> &[Intermediate] {
        &self.intermediates
    }

    /// Whether one of its kernels does.
    pub fn prints(&self) -> bool {
        (self.kernels.iter()).any(|it| it.interface().prints.is_some())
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
        let (device, schedule) = (&*self.device, &self.schedule);
        let mut instrumented = self
            .kernels
            .iter()
            .flat_map(|it| &it.interface().instrumentation);
        let is_followed = instrumented.any(|it| it.follows_transient());
        let (buffer, intermediates) = (transient.clone(), self.intermediates.clone());
        let transient = Rc::new(Transient::new(device, buffer, intermediates, is_followed)?);
        let dispatches = schedule.dispatches_in(&transient.buffer, bindings)?;
        let waves = Vec::from_iter(dispatches.iter().map(|it| it.wave));
        let launch = |(index, dispatch): (usize, loom_devices::Dispatch)| {
            let (kernel, wave) = (&self.kernels[dispatch.entry], dispatch.wave);
            let mut launch = kernel.dispatch(dispatch.grid, dispatch.size, dispatch.arguments)?;
            launch.step = Some(Step {
                transient: transient.clone(),
                wave,
                opens_wave: waves[..index].last() != Some(&wave),
                closes_wave: waves.get(index + 1) != Some(&wave),
            });
            Ok(launch)
        };
        dispatches.into_iter().enumerate().map(launch).collect()
    }
}
