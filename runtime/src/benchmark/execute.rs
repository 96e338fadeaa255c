//! Carries a plan out in worker processes.

use super::{
    CompiledEntry, DataCache, Evidence, Measure, Measurement, Plan, Policy, compile::compile,
};
use crate::{
    Argument, DeviceKind, Error, Launch, Next, Result, Worker,
    check::{
        Cause, Failure, Options, Outcome, Skip, Suite, Test, TestKind,
        runner::{Attempt, Devices, Extent, Runner},
    },
    error::refuse,
    model::{self, LaunchEstimate, Model},
};
use loom_devices::Grid;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

/// A worker that is timing says this often that it has not hung.
const HEARTBEAT: Duration = Duration::from_millis(200);

/// What to do with each work item.
pub enum Task {
    /// This needs no device.
    Compile,
    /// With the `model` device it estimates, and only the policy of checking counts.
    Time(Policy),
}

/// What has happened to the work item whose number comes first.
#[derive(Serialize, Deserialize)]
pub enum Event {
    /// The device's description, before anything runs on it.
    Opened(String),
    Compiled(usize, Box<CompiledEntry>),
    Checked(usize, Outcome),
    /// One window of timing. A comparison has several for each item.
    Timed(usize, Measurement),
    Finished(usize, Box<ItemResult>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ItemResult {
    pub skip: Option<Skip>,
    pub failure: Option<Failure>,
    /// The kernel that did not compile.
    pub failed_entry: Option<String>,
    /// Whether the expectations held, if they were evaluated.
    pub correct: Option<bool>,
    /// All its windows together. An item that failed has none.
    pub measurement: Option<Measurement>,
    /// What the `model` device gives in its place, for each launch that has workgroups.
    pub estimates: Option<Vec<LaunchEstimate>>,
    pub launches: Vec<LaunchRecord>,
    pub data_cache: Option<DataCache>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchRecord {
    pub kernel: String,
    /// The type and the spelling of each value.
    pub workload: Vec<(String, String)>,
    /// `None` if the device reads it from a buffer.
    pub workgroup_count: Option<[u32; 3]>,
    pub workgroup_size: [u32; 3],
    pub subgroup_size: u32,
    pub workgroup_storage_bytes: u64,
}

impl From<&Launch> for LaunchRecord {
    fn from(launch: &Launch) -> Self {
        let kernel = launch.kernel.interface();
        let workload = launch.workload.iter();
        Self {
            kernel: kernel.symbol.clone(),
            workload: workload
                .map(|it| (it.ty().to_string(), it.to_string()))
                .collect(),
            workgroup_count: match launch.plain.grid() {
                Grid::Direct(counts) => Some(*counts),
                Grid::Indirect(_) => None,
            },
            workgroup_size: launch.plain.size(),
            subgroup_size: kernel.subgroup_size,
            workgroup_storage_bytes: kernel.workgroup_storage_bytes,
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Message {
    Event(Event),
    Heartbeat,
    Fatal(String),
}

/// The worker's side of a run.
struct Bench<'a> {
    suite: &'a Suite,
    plan: &'a Plan<'a>,
    options: &'a Options,
    evidence: Evidence,
    /// What was compiled, until its reports can have their estimates.
    unestimated: Vec<(usize, CompiledEntry)>,
    send: &'a mut dyn FnMut(Message),
}

impl Bench<'_> {
    fn emit(&mut self, event: Event) {
        (self.send)(Message::Event(event));
    }

    fn work(&mut self, jobs: &[Vec<usize>], task: &Task) -> Result<()> {
        let Task::Time(policy) = task else {
            for item in jobs.iter().flat_map(|job| BTreeSet::from_iter(job.clone())) {
                let result = self.compile(item, None);
                self.release(item, &[]);
                self.emit(Event::Finished(item, result.into()));
            }
            return Ok(());
        };
        let devices = Devices::open(self.options)?;
        let model = self.options.modeled.map(|_| Model::start()).transpose()?;
        self.emit(Event::Opened(match model {
            Some(_) => "estimates from the emulator's traces; nothing is measured".into(),
            None => devices.target.description(),
        }));
        for job in jobs {
            let mut items = BTreeMap::new();
            for item in BTreeSet::from_iter(job.clone()) {
                let file = self.plan.sample(item).0.file_index;
                let runner = Runner::new(self.suite, self.options, &devices, file)?;
                let result = self.check(item, &runner, policy);
                items.insert(item, (runner, result));
            }
            for item in job {
                let (runner, result) = items.get_mut(item).expect("it was just checked");
                match &model {
                    _ if result.skip.is_some() || result.failure.is_some() => {}
                    Some(model) => self.estimate(*item, runner, model, result),
                    None => self.window(*item, runner, policy, result),
                }
            }
            let faulted = |it: &ItemResult| it.failure.iter().any(|it| it.cause == Cause::Fault);
            let faulted = items.values().any(|(_, result)| faulted(result));
            for (item, (_, result)) in items {
                self.release(item, result.estimates.as_deref().unwrap_or_default());
                self.emit(Event::Finished(item, result.into()));
            }
            // HIP refuses all further work after a fault.
            if faulted && self.options.device.is_lost_by_a_fault() {
                break;
            }
        }
        Ok(())
    }

    fn compile(&mut self, item: usize, processor: Option<&str>) -> ItemResult {
        let sample = self.plan.sample(item);
        let program = (self.suite).program(sample.0.file_index, self.options, processor);
        let mut result = ItemResult::default();
        let kind = (self.options.modeled).map_or(self.options.device, |_| DeviceKind::Emulator);
        for entry in compile(self.suite, sample, (kind, self.evidence), &program) {
            if result.failure.is_none() && entry.failure.is_some() {
                result.failure = entry.failure.clone();
                result.failed_entry = Some(entry.entry.clone());
            }
            match self.options.modeled {
                Some(_) => self.unestimated.push((item, entry)),
                None => self.emit(Event::Compiled(item, entry.into())),
            }
        }
        result
    }

    /// Tells what was compiled for an item, with the estimates in the reports of their kernels.
    fn release(&mut self, item: usize, estimates: &[LaunchEstimate]) {
        let entries: Vec<_> = self.unestimated.extract_if(.., |it| it.0 == item).collect();
        for (_, mut entry) in entries {
            for report in &mut entry.reports {
                let rows = estimates.iter().flat_map(serde_json::to_value);
                loom_report::add_time_estimates(report, rows);
            }
            self.emit(Event::Compiled(item, entry.into()));
        }
    }

    fn estimate(&mut self, item: usize, runner: &Runner, model: &Model, result: &mut ItemResult) {
        if result.estimates.is_some() {
            return;
        }
        let (test, number) = self.plan.sample(item);
        let estimates = runner
            .launches(test, number, Extent::Prepare)
            .and_then(|launches| {
                result.launches = launches.iter().map(LaunchRecord::from).collect();
                let heartbeat = || (self.send)(Message::Heartbeat);
                runner.at(test.op, || model::estimate(model, &launches, heartbeat))
            });
        match estimates {
            Ok(estimates) => result.estimates = Some(estimates),
            Err(failure) => result.failure = Some(*failure),
        }
    }

    /// All that comes before timing.
    fn check(&mut self, item: usize, runner: &Runner, policy: &Policy) -> ItemResult {
        let (test, number) = self.plan.sample(item);
        let mut result = ItemResult::default();
        match runner.skip(test) {
            Ok(None) => result = self.compile(item, runner.session.device().processor()),
            Ok(skip) => result.skip = skip,
            Err(failure) => result.failure = Some(*failure),
        }
        let wanted = test.kind == TestKind::Case || policy.scenario_correctness;
        // The CPU has nothing to tell of a sample that expects nothing, and may take long.
        let wanted = wanted && (self.options.modeled.is_none() || test.expectation_count > 0);
        if wanted && result.skip.is_none() && result.failure.is_none() {
            let (outcome, _) = runner.run(test, number, Extent::Whole);
            result.correct = (outcome.expectation_count > 0).then_some(outcome.passed());
            result.failure = outcome.failures.first().cloned();
            self.emit(Event::Checked(item, outcome));
        }
        result
    }

    fn window(&mut self, item: usize, runner: &Runner, policy: &Policy, result: &mut ItemResult) {
        let heartbeat = || (self.send)(Message::Heartbeat);
        match measure(self.plan.sample(item), runner, policy, result, heartbeat) {
            Ok(window) => {
                match &mut result.measurement {
                    Some(all) => all.times.extend(&window.times),
                    none => *none = Some(window.clone()),
                }
                self.emit(Event::Timed(item, window));
            }
            Err(failure) => (result.failure, result.measurement) = (Some(*failure), None),
        }
    }
}

/// Each window has freshly made inputs.
pub(crate) fn measure(
    (test, number): (&Test, u64),
    runner: &Runner,
    policy: &Policy,
    result: &mut ItemResult,
    mut heartbeat: impl FnMut(),
) -> Attempt<Measurement> {
    let execute = |extent| runner.launches(test, number, extent);
    let first = execute(Extent::Prepare)?;
    result.launches = first.iter().map(LaunchRecord::from).collect();
    let (dispatches, measure) = (first.len(), policy.measure_of(test.kind));
    let mut ring = Vec::new();
    if measure == Measure::DispatchComplete {
        if first.is_empty() {
            return runner.at(test.op, || {
                refuse!("it launches nothing: time it end to end")
            });
        }
        let cache = DataCache::of(&first, policy, runner.session.device().kind());
        result.data_cache = Some(cache);
        let others = (1..cache.ring_count).map(|_| execute(Extent::Prepare));
        for set in [Ok(first)].into_iter().chain(others) {
            let set = set?;
            runner.at(test.op, || make_resident(&set))?;
            ring.push(set);
            heartbeat();
        }
    } else {
        drop(first);
    }
    let (mut sets, mut last_heartbeat) = (ring.iter().cycle(), Instant::now());
    policy.time(measure, dispatches, || {
        if last_heartbeat.elapsed() > HEARTBEAT {
            heartbeat();
            last_heartbeat = Instant::now();
        }
        if measure == Measure::CaseEndToEnd {
            let start = Instant::now();
            (0..policy.batch_size).try_for_each(|_| execute(Extent::Verify).map(drop))?;
            return Ok(start.elapsed());
        }
        runner.at(test.op, || {
            let mut launches = sets.by_ref().take(policy.batch_size).flatten();
            loom_devices::time(runner.session.device(), || {
                launches.try_for_each(Launch::issue)
            })
        })
    })
}

/// Keeps copies to a GPU, and page faults, out of the first turn of the ring.
fn make_resident(launches: &[Launch]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for argument in launches.iter().flat_map(|it| it.plain.arguments()) {
        if let Argument::Buffer(buffer) = argument {
            let allocation = buffer.pages().data().start;
            if seen.insert(allocation) {
                buffer.make_resident()?;
            }
        }
    }
    Ok(())
}

impl Policy {
    pub fn measure_of(&self, kind: TestKind) -> Measure {
        self.measure.unwrap_or(match kind {
            TestKind::Case => Measure::CaseEndToEnd,
            TestKind::Scenario => Measure::DispatchComplete,
        })
    }
}

/// Does the task for every work item, in order. The time limit is for each step: a compile, a check
/// or a batch. It fails only if nothing can run, or if `observe` does.
///
/// It forks: see [`Worker::start`].
pub fn run<E: From<Error>>(
    suite: &Suite,
    plan: &Plan,
    (options, task): (&Options, &Task),
    evidence: Evidence,
    mut observe: impl FnMut(Event) -> Result<(), E>,
) -> Result<(), E> {
    let mut worker = None;
    for (position, job) in plan.jobs.iter().enumerate() {
        let mut pending = BTreeSet::from_iter(job.clone());
        while !pending.is_empty() {
            let running = match &mut worker {
                Some(running) => running,
                None => worker.insert(
                    Worker::start(|send| {
                        let mut bench = Bench {
                            suite,
                            plan,
                            options,
                            evidence,
                            unestimated: Vec::new(),
                            send,
                        };
                        if let Err(error) = bench.work(&plan.jobs[position..], task) {
                            send(Message::Fatal(error.to_string()));
                        }
                    })
                    .map_err(Error::from)?,
                ),
            };
            let deadline = (options.time_limit).and_then(|limit| Instant::now().checked_add(limit));
            match running.next(deadline) {
                Next::Message(Message::Heartbeat) => {}
                Next::Message(Message::Fatal(message)) => return Err(Error::Device(message).into()),
                Next::Message(Message::Event(event)) => {
                    if let Event::Finished(item, _) = &event {
                        pending.remove(item);
                    }
                    observe(event)?;
                }
                Next::Finished => worker = None,
                Next::Died(death) => {
                    worker = None;
                    let result = ItemResult {
                        failure: Some(suite.failure_of_death(plan.sample(job[0]).0.op, death)),
                        ..ItemResult::default()
                    };
                    for item in std::mem::take(&mut pending) {
                        observe(Event::Finished(item, result.clone().into()))?;
                    }
                }
            }
        }
    }
    Ok(())
}
