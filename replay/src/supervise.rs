//! Runs samples in worker processes. When one dies, the next starts after the sample that killed it.

use crate::{Error, Recording, Result, Row, play::play};
use loom_devices::{Next, Worker};
use loom_launcher::{Device, DeviceKind, ErrorKind};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    /// With the median time of its launches, if they were timed.
    Passed(Option<Duration>),
    Failed(String),
    /// The recording has no code of it for the device.
    Skipped,
}

/// The rows of a recording that suit a device.
pub struct Plan<'r> {
    recording: &'r Recording,
    pub kind: DeviceKind,
    index: usize,
    pub description: String,
    /// For each name, the rows of the processor that suits best.
    pub rows: Vec<&'r Row>,
    /// One row of each name that has none.
    pub skipped: Vec<&'r Row>,
    /// For each step of the work.
    time_limit: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
enum Message {
    /// The worker has not hung.
    Beat,
    Judged(Verdict),
}

fn deadline(limit: Option<Duration>) -> Option<Instant> {
    limit.and_then(|it| Instant::now().checked_add(it))
}

/// The description and the processors of a device. This process stays free of its driver.
fn probe(
    (kind, index): (DeviceKind, usize),
    limit: Option<Duration>,
) -> Result<(String, Vec<String>), String> {
    let worker = Worker::start(|send| {
        let describe = |it: Device| {
            (
                it.description(),
                Vec::from_iter(it.processors().into_iter().map(String::from)),
            )
        };
        send(
            Device::open_at(kind, index)
                .map(describe)
                .map_err(|it| it.to_string()),
        );
    });
    match worker.map_err(|it| it.to_string())?.next(deadline(limit)) {
        Next::Message(found) => found,
        Next::Died(death) => Err(format!("while it opened `{kind}`, {}", death.message)),
        Next::Finished => Err(format!("the driver of `{kind}` ended its process")),
    }
}

impl<'r> Plan<'r> {
    /// For the first of `devices`, each a kind and an index, that the machine has.
    /// It forks: see [`Worker::start`].
    pub fn new(
        recording: &'r Recording,
        devices: &[(DeviceKind, usize)],
        time_limit: Option<Duration>,
    ) -> Result<Self> {
        let mut causes = Vec::new();
        let found = devices.iter().find_map(|&named| {
            let device = probe(named, time_limit).map_err(|cause| causes.push(cause));
            Some((named, device.ok()?))
        });
        let ((kind, index), (description, processors)) =
            found.ok_or_else(|| Error::Refused(causes.join("\n")))?;
        let rank = |row: &Row| loom_devices::rank(&processors, &row.processor);
        let mut best = HashMap::<&str, usize>::new();
        for (row, rank) in (recording.rows.iter()).filter_map(|it| Some((it, rank(it)?))) {
            let known = best.entry(&row.name).or_insert(rank);
            *known = rank.min(*known);
        }
        if best.is_empty() {
            let targets = BTreeSet::from_iter(recording.rows.iter().map(|it| it.target.as_str()));
            return Err(Error::Refused(format!(
                "the recording has no code for {description}; its targets are [{}]",
                Vec::from_iter(targets).join(", ")
            )));
        }
        let best_of = |row: &Row| best.get(row.name.as_str()).copied();
        let (rows, mut skipped): (Vec<_>, Vec<_>) = (recording.rows.iter())
            .filter(|it| rank(it) == best_of(it))
            .partition(|it| rank(it).is_some());
        let mut seen = BTreeSet::new();
        skipped.retain(|it| seen.insert(&it.name));
        Ok(Self {
            recording,
            kind,
            index,
            description,
            rows,
            skipped,
            time_limit,
        })
    }

    /// Checks each row, and times it this often. It stops early only if `observe` fails.
    pub fn run<E: From<Error>>(
        &self,
        iterations: usize,
        mut observe: impl FnMut(&Row, Verdict) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut rest = self.rows.as_slice();
        while !rest.is_empty() {
            let before = rest.len();
            let worker = Worker::start(|send| self.work(rest, iterations, send));
            let mut worker = worker.map_err(|it| Error::Refused(it.to_string()))?;
            while let [row, others @ ..] = rest {
                let (verdict, goes_on) = match worker.next(deadline(self.time_limit)) {
                    Next::Message(Message::Beat) => continue,
                    Next::Message(Message::Judged(verdict)) => (verdict, true),
                    Next::Finished if rest.len() < before => break,
                    Next::Finished => (
                        Verdict::Failed("the driver ended its process".into()),
                        false,
                    ),
                    Next::Died(death) => (Verdict::Failed(death.message), false),
                };
                observe(row, verdict)?;
                rest = others;
                if !goes_on {
                    break;
                }
            }
        }
        (self.skipped.iter()).try_for_each(|row| observe(row, Verdict::Skipped))
    }

    fn work(&self, rows: &[&Row], iterations: usize, send: &mut dyn FnMut(Message)) {
        let (device, store) = (
            Device::open_at(self.kind, self.index),
            &self.recording.store,
        );
        for row in rows {
            let outcome = self.recording.sample(row).and_then(|sample| {
                play(&device.clone()?, (store, &sample), iterations, || {
                    send(Message::Beat)
                })
            });
            // A GPU refuses all further work after a fault, and the CPU's memory may be damaged.
            let is_lost = matches!(&outcome, Err(Error::Launcher(it)) if matches!(it.kind(), ErrorKind::Fault | ErrorKind::Device));
            send(Message::Judged(match outcome {
                Ok(mut times) => {
                    times.sort();
                    Verdict::Passed(times.get(times.len() / 2).copied())
                }
                Err(error) => Verdict::Failed(error.to_string()),
            }));
            if is_lost {
                return;
            }
        }
    }
}
