//! Has variants judged side by side, and timed in turns, in worker processes.

use super::{
    sweep::Settings,
    trial::{Subject, Trial},
    variant::{Time, Variant, Verdict},
};
use crate::{
    Error, Next, Result, Worker,
    check::{Failure, runner::Devices},
};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);
const TURNS: usize = 5;

pub(super) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|it| Instant::now() >= it)
}

fn time_limit(subject: &Subject) -> Option<Instant> {
    Instant::now().checked_add(subject.options.time_limit?)
}

struct Running {
    settings: Settings,
    /// An error is one that every variant would meet.
    worker: Worker<Result<Verdict, String>>,
    limit: Option<Instant>,
}

impl Running {
    fn start(subject: &Subject, settings: Settings, known: Option<&[u64]>) -> Result<Self> {
        let judge =
            || Trial::new(subject, &Devices::open(&subject.options)?, &settings).judge(known);
        Ok(Self {
            worker: Worker::start(|send| send(judge().map_err(|it| it.to_string())))?,
            limit: time_limit(subject),
            settings,
        })
    }

    fn finish(mut self, subject: &Subject) -> Result<Variant> {
        let verdict = match self.worker.next(self.limit) {
            Next::Message(verdict) => verdict.map_err(Error::Device)?,
            Next::Died(death) => {
                Verdict::Dropped(subject.suite.failure_of_death(subject.op(), death).into())
            }
            Next::Finished => return Err(Error::Device("a worker ended with no answer".into())),
        };
        let settings = self.settings;
        Ok(Variant { settings, verdict })
    }
}

/// Each variant has a process to itself, so that a fault or a hang drops only that one. Those that
/// have not ended by the deadline are given up.
pub(super) fn judge(
    subject: &Subject,
    (variants, known): (Vec<Settings>, Option<&[u64]>),
    (jobs, deadline): (usize, Option<Instant>),
    mut ended: impl FnMut(Variant) -> Result<()>,
) -> Result<()> {
    let (mut waiting, mut running) = (variants.into_iter(), Vec::<Running>::new());
    while !has_passed(deadline) {
        for settings in waiting.by_ref().take(jobs - running.len()) {
            running.push(Running::start(subject, settings, known)?);
        }
        if running.is_empty() {
            break;
        }
        let is_over = |it: &Running| it.worker.has_news(POLL) || has_passed(it.limit);
        if let Some(position) = running.iter().position(is_over) {
            ended(running.remove(position).finish(subject)?)?;
        }
    }
    Ok(())
}

/// `None` if the variant has not ended by the deadline.
pub(super) fn judge_one(
    subject: &Subject,
    (settings, known): (Settings, Option<&[u64]>),
    deadline: Option<Instant>,
) -> Result<Option<Variant>> {
    let mut found = None;
    judge(subject, (vec![settings], known), (1, deadline), |it| {
        found = Some(it);
        Ok(())
    })?;
    Ok(found)
}

#[derive(Serialize, Deserialize)]
enum Turn {
    Took(f64),
    Failed(Box<Failure>),
    Fatal(String),
}

/// Times each variant in turn, for several rounds, and alone on the device. It starts no round after
/// the deadline but the first. A variant that fails is dropped, and the others start again.
pub(super) fn measure(
    subject: &Subject,
    mut variants: Vec<&mut Variant>,
    deadline: Option<Instant>,
    mut progress: impl FnMut(usize, usize),
) -> Result<()> {
    'again: while !variants.is_empty() {
        let count = variants.len();
        let mut worker = Worker::start(|send| {
            let devices = match Devices::open(&subject.options) {
                Ok(devices) => devices,
                Err(error) => return send(Turn::Fatal(error.to_string())),
            };
            for variant in variants.iter().cycle().take(TURNS * count) {
                let turn = Trial::new(subject, &devices, &variant.settings).measure();
                send(turn.map_or_else(Turn::Failed, Turn::Took));
            }
        })?;
        let mut times = vec![Vec::new(); count];
        for turn in 0..TURNS * count {
            if turn > 0 && turn % count == 0 && has_passed(deadline) {
                break;
            }
            progress(turn, TURNS * count);
            let failure = match worker.next(time_limit(subject)) {
                Next::Message(Turn::Took(time)) => {
                    times[turn % count].push(time);
                    continue;
                }
                Next::Message(Turn::Failed(failure)) => failure,
                Next::Died(death) => subject.suite.failure_of_death(subject.op(), death).into(),
                Next::Message(Turn::Fatal(message)) => return Err(Error::Device(message)),
                Next::Finished => return Err(Error::Device("a worker ended early".into())),
            };
            variants.remove(turn % count).verdict = Verdict::Dropped(failure);
            continue 'again;
        }
        for (variant, turns) in variants.drain(..).zip(times) {
            if let Verdict::Passed { time, .. } = &mut variant.verdict {
                *time = Some(Time::measured(turns));
            }
        }
    }
    Ok(())
}
