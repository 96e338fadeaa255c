//! Times a GPU's work by two of its own events, as HIP and CUDA both do.

use super::library::Handle;
use crate::Result;
use std::{cell::OnceCell, time::Duration};

/// A driver's calls on events.
pub(super) trait Events {
    fn create(&self) -> Result<Handle>;
    fn record(&self, event: Handle) -> Result<()>;
    fn milliseconds(&self, start: Handle, end: Handle) -> Result<f32>;
}

/// The start and the end of what is timed.
#[derive(Default)]
pub(super) struct Stopwatch([OnceCell<Handle>; 2]);

impl Stopwatch {
    fn event(&self, calls: &impl Events, index: usize) -> Result<Handle> {
        if let Some(event) = self.0[index].get() {
            return Ok(*event);
        }
        let event = calls.create()?;
        Ok(*self.0[index].get_or_init(|| event))
    }

    pub fn start(&self, calls: &impl Events) -> Result<()> {
        // Making the second event would otherwise be timed.
        self.event(calls, 1)?;
        calls.record(self.event(calls, 0)?)
    }

    pub fn stop(
        &self,
        calls: &impl Events,
        synchronize: impl FnOnce() -> Result<()>,
    ) -> Result<Duration> {
        let (start, end) = (self.event(calls, 0)?, self.event(calls, 1)?);
        // A fault explains why the event cannot be recorded.
        let recorded = calls.record(end);
        synchronize().and(recorded)?;
        let milliseconds = calls.milliseconds(start, end)?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }

    /// The events that its driver must destroy.
    pub fn events(&self) -> impl Iterator<Item = Handle> {
        self.0.iter().filter_map(OnceCell::get).copied()
    }
}
