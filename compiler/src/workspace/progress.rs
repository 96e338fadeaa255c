//! Follows a compile from stage to stage, for timings and traces.

use crate::{Error, Result, StageTime, trace::Tracer};
use loom_dialects::Op;
use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

pub(super) struct Progress {
    tracer: Option<Tracer>,
    timings: Vec<StageTime>,
    mark: Duration,
}

impl Progress {
    pub fn start(tracer: Option<Tracer>) -> Self {
        Self {
            tracer,
            timings: Vec::new(),
            mark: cpu_time(),
        }
    }

    /// Notes that a pass has ended. The time since the last one counts for `stage`, and the time
    /// that tracing takes for none.
    pub fn passed(
        &mut self,
        stage: &'static str,
        pass: &str,
        ir: Option<&mut dyn FnMut() -> String>,
    ) {
        let now = cpu_time();
        let cpu_time_taken = now - std::mem::replace(&mut self.mark, now);
        match self.timings.iter_mut().find(|it| it.stage == stage) {
            Some(timing) => timing.cpu_time += cpu_time_taken,
            None => self.timings.push(StageTime {
                stage,
                cpu_time: cpu_time_taken,
            }),
        }
        if let Some(tracer) = &mut self.tracer {
            tracer.passed(stage, pass, ir);
            self.mark = cpu_time();
        }
    }

    /// [`Progress::passed`] for a pass that leaves Loom's own ops.
    pub fn passed_in_loom(&mut self, stage: &'static str, pass: &str, module: Op) {
        self.passed(stage, pass, Some(&mut || loom_frontend::print(module)));
    }

    /// Ends a compile whose trace has failed. The caller, who has the writer, knows why.
    pub fn check(&self) -> Result<()> {
        match self.tracer.as_ref().is_some_and(Tracer::is_broken) {
            true => Err(Error::Trace("the compiler trace was abandoned".into())),
            false => Ok(()),
        }
    }

    pub fn finish(self) -> Vec<StageTime> {
        self.timings
    }
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
