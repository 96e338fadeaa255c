//! Runs tests in worker processes. When one dies, the next starts after the sample that killed it.

use super::{
    Cause, Options, Outcome, Skip, Suite, Test,
    runner::{Devices, Extent, Runner, row_name},
};
use crate::{Error, Next, Result, Worker};
use loom_replay::Writer;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

#[derive(Debug, Default)]
pub struct TestResult {
    pub skip: Option<Skip>,
    /// One for each of [`Test::points`], unless the test was skipped or met its time limit.
    pub outcomes: Vec<Outcome>,
    pub duration: Duration,
}

/// The results of a run, in the order of its tests.
#[derive(Debug, Default)]
pub struct Report {
    /// The device's own description.
    pub device: String,
    pub results: Vec<TestResult>,
}

/// What a run is doing. The number is the test's position.
pub enum Progress<'r> {
    /// It has this many outcomes so far.
    Running(usize, usize),
    Finished(usize, &'r TestResult),
}

#[derive(Serialize, Deserialize)]
enum Message {
    Opened(String),
    Fatal(String),
    Skipped(Skip),
    Ran(Outcome),
}

/// The worker's part: all the tests, the first of them without its first `done` points.
fn work(
    suite: &Suite,
    tests: &[Test],
    mut done: usize,
    options: &Options,
    send: &mut dyn FnMut(Message),
) -> Result<()> {
    let devices = Devices::open(options)?;
    send(Message::Opened(devices.target.description()));
    for tests in tests.chunk_by(|a, b| a.file_index == b.file_index) {
        let runner = Runner::new(suite, options, &devices, tests[0].file_index)?;
        for test in tests.iter().filter(|test| !test.points.is_empty()) {
            let unmet = match runner.skip(test) {
                Ok(Some(skip)) => {
                    send(Message::Skipped(skip));
                    continue;
                }
                Ok(None) => {
                    runner.precompile(test);
                    None
                }
                Err(failure) => Some(Outcome::from(*failure)),
            };
            for number in test.points.clone().skip(std::mem::take(&mut done)) {
                let run = || runner.run(test, number, Extent::Whole).0;
                let outcome = unmet.clone().unwrap_or_else(run);
                let faulted = outcome.failures.iter().any(|it| it.cause == Cause::Fault);
                send(Message::Ran(outcome));
                // HIP refuses all further work after a fault.
                if faulted && devices.may_be_lost() {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// Runs the tests in order. It fails only if nothing can run, as when the device is missing.
///
/// It forks: see [`Worker::start`].
pub fn run(
    suite: &Suite,
    tests: &[Test],
    options: &Options,
    mut observe: impl FnMut(Progress),
) -> Result<Report> {
    let writer = options
        .recording
        .as_ref()
        .map(|it| Writer::open(&it.folder));
    let writer = writer.transpose()?;
    let mut report = Report::default();
    let mut worker = None;
    for (position, test) in tests.iter().enumerate() {
        let start = Instant::now();
        let deadline = options
            .time_limit
            .and_then(|limit| start.checked_add(limit));
        let mut result = TestResult::default();
        while (result.outcomes.len() as u64) < test.points.end - test.points.start {
            let done = result.outcomes.len();
            observe(Progress::Running(position, done));
            let running = match &mut worker {
                Some(running) => running,
                None => worker.insert(Worker::start(|send| {
                    if let Err(error) = work(suite, &tests[position..], done, options, send) {
                        send(Message::Fatal(error.to_string()));
                    }
                })?),
            };
            match running.next(deadline) {
                Next::Message(Message::Opened(device)) => report.device = device,
                Next::Message(Message::Fatal(message)) => return Err(Error::Device(message)),
                Next::Message(Message::Ran(outcome)) => result.outcomes.push(outcome),
                Next::Message(Message::Skipped(skip)) => {
                    result.skip = Some(skip);
                    break;
                }
                Next::Finished => worker = None,
                Next::Died(death) => {
                    worker = None;
                    let timed_out = death.timed_out;
                    (result.outcomes).push(suite.failure_of_death(test.op, death).into());
                    if timed_out {
                        break;
                    }
                }
            }
        }
        result.duration = start.elapsed();
        observe(Progress::Finished(position, &result));
        report.results.push(result);
    }
    if let Some(writer) = writer {
        let outcomes = report.results.iter().flat_map(|it| &it.outcomes);
        let failed = tests
            .iter()
            .zip(&report.results)
            .flat_map(|(test, result)| {
                let numbered = test.points.clone().zip(&result.outcomes);
                (numbered.filter(|it| !it.1.passed())).map(|(number, _)| row_name(test, number))
            });
        writer.finish(
            outcomes.flat_map(|it| it.recorded.clone()).collect(),
            failed.collect(),
        )?;
    }
    Ok(report)
}
