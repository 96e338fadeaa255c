//! Runs samples and trials in this process.

use super::{
    Failure, Options, Outcome, Point, Skip, Suite, Test, expect,
    frame::{Datum, Frame},
    kinds::{is_command_program, is_expectation},
    location,
    plan::trials,
    requirement::{self, is_requirement},
};
use crate::{
    Device, DeviceChoice, DeviceKind, Error, Launch, Number, Result, Scalar, Session, Twin,
    data::random::Entropy,
    device::{open_shared_cpu, target::choose_target},
    error::refuse,
    inputs,
    npy::{self, Dtype},
    open_device, processor_to_imitate,
    record::{Recorder, Tape},
};
use loom_compiler::SanitizerReporting;
use loom_devices::worker;
use loom_dialects::{Field, Kind, Op, words::WriteMode};
use std::{
    fs,
    path::{Component, Path, PathBuf},
    rc::Rc,
};

pub(crate) type Attempt<T> = Result<T, Box<Failure>>;

/// The devices of a run.
pub(crate) struct Devices {
    pub target: Rc<dyn Device>,
    host: Rc<dyn Device>,
    twin: Option<Rc<dyn Device>>,
}

impl Devices {
    pub fn open(options: &Options) -> Result<Self> {
        let choice = DeviceChoice {
            index: options.index,
            architecture: options.architecture,
            ..options.device.into()
        };
        let target = match options.modeled {
            Some(_) => open_shared_cpu(options.threads),
            None => open_device(choice, options.threads)?,
        };
        choose_target(&*target, options.target.as_deref())?;
        let host = open_device(DeviceKind::Cpu, options.threads)?;
        let twin = options
            .comparison
            .map(|it| open_device(it.device, options.threads));
        let twin = twin.transpose()?;
        Ok(Self { target, host, twin })
    }

    /// Whether a fault may have left one of them unusable.
    pub fn may_be_lost(&self) -> bool {
        (self.twin.iter().chain([&self.target])).any(|it| it.kind().is_lost_by_a_fault())
    }
}

/// Runs the tests of one file.
pub(crate) struct Runner<'s> {
    suite: &'s Suite,
    options: &'s Options,
    file: usize,
    pub session: Rc<Session>,
    /// The same program on the CPU, for functions.
    host: Rc<Session>,
    /// The same again, whose global variables the subject of a trial does not change.
    oracle: Rc<Session>,
    twin: Option<Twin>,
    recorder: Option<Recorder>,
}

/// How much of a sample to run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// Make the values and validate the launches.
    Prepare,
    /// All but the writing of files.
    Verify,
    Whole,
}

/// Whose values the expectations and the writes of some ops are about.
#[derive(Clone, Copy)]
enum Sides<'f, 'r> {
    One(&'f Frame<'r>),
    /// The target and the oracle of a `check.compare`, and the folder of its trial.
    Both([&'f Frame<'r>; 2], &'f Path),
}

impl<'s> Runner<'s> {
    pub fn new(
        suite: &'s Suite,
        options: &'s Options,
        devices: &Devices,
        file: usize,
    ) -> Result<Self> {
        let imitated =
            (devices.twin.as_deref()).and_then(|it| processor_to_imitate(&*devices.target, it));
        let mut program = suite.program(file, options, devices.target.processor().or(imitated));
        let session = Rc::new(Session::new(devices.target.clone(), program.clone())?);
        let twin = (devices.twin.clone().zip(options.comparison))
            .map(|(device, comparison)| Twin::new(device, &program, &session, comparison.tolerance))
            .transpose()?;
        let recorder = (options.recording.as_ref())
            .map(|it| Recorder::new(&it.folder, &it.targets, &program, session.target))
            .transpose()?;
        program.target = Some(session.target.to_string());
        program.modeled = None;
        let oracle = Rc::new(Session::new(devices.host.clone(), program)?);
        let host = if options.device == DeviceKind::Cpu {
            &session
        } else {
            &oracle
        }
        .clone();
        Ok(Self {
            suite,
            options,
            file,
            session,
            host,
            oracle,
            twin,
            recorder,
        })
    }

    /// Does the work of an op, so that whatever goes wrong has its location.
    pub fn at<T>(&self, op: Op, work: impl FnOnce() -> Result<T>) -> Attempt<T> {
        worker::reach(location(op).as_ref());
        work().map_err(|error| self.suite.failure_at(op, error))
    }

    /// The first requirement that rules the test out.
    pub fn skip(&self, test: &Test) -> Attempt<Option<Skip>> {
        for op in requirements(test) {
            if let Some(skip) = self.at(op, || requirement::judge(op, &self.session.target))? {
                return Ok(Some(skip));
            }
        }
        Ok(None)
    }

    pub fn precompile(&self, test: &Test) {
        worker::reach(test.location.as_ref());
        let subjects = test.subjects(self.suite).into_iter().map(|it| it.0);
        let kernels = subjects.filter(|it| !is_command_program(*it));
        let names: Vec<_> = kernels.filter_map(Op::symbol_name).collect();
        self.session.precompile(&names);
    }

    /// Runs one of the test's points, and gives the launches that it made on the device.
    pub fn run(&self, test: &Test, number: u64, extent: Extent) -> (Outcome, Vec<Launch>) {
        let mut outcome = Outcome::default();
        let mut frame = self.frame(&self.session, &self.host);
        frame.issues = extent != Extent::Prepare;
        let mut expects_events = false;
        (test.op).walk(&mut |op| expects_events |= op.is(Kind::CheckExpectEvent));
        frame.stops_at_a_report = self.reports_end_launches() && !expects_events;
        frame.twin = self.twin.as_ref();
        frame.tape = self.recorder.as_ref().map(|it| it.start().into());
        let attempt = match test.point(number) {
            Point::Sample { parameters, .. } => {
                let values = test.parameters.iter().map(|parameter| parameter.value);
                frame.bind_all(values, parameters.into_iter().map(|it| it.1).collect());
                let ops: Vec<_> = test.op.body().ops().collect();
                (self.execute(&ops, &mut frame))
                    .and_then(|()| self.conclude(&ops, Sides::One(&frame), extent, &mut outcome))
            }
            Point::Trial {
                configuration,
                index,
                ordinal,
            } => {
                let trial = Trial::new(test, self.options.seed, configuration, index, ordinal);
                let Entropy { low, high } = trial.entropy;
                outcome.entropy = Some(format!("{high:016x}{low:016x}"));
                self.run_trial(&trial, &mut frame, extent, &mut outcome)
            }
        };
        outcome.comparison_count = frame.comparisons.len();
        outcome.failures.splice(..0, self.mismatches(&frame));
        // A report is the cause of whatever else went wrong.
        outcome.failures.splice(..0, self.unexpected(&frame));
        outcome
            .failures
            .extend(attempt.err().map(|failure| *failure));
        if let Some(tape) = frame.tape.filter(|_| outcome.passed()) {
            match self.at(test.op, || record(test, number, tape.into_inner())) {
                Ok(rows) => outcome.recorded = rows,
                Err(failure) => outcome.failures.push(*failure),
            }
        }
        (outcome, frame.launches)
    }

    /// [`Runner::run`], which ends at the first failure.
    pub fn launches(&self, test: &Test, number: u64, extent: Extent) -> Attempt<Vec<Launch>> {
        let (outcome, launches) = self.run(test, number, extent);
        let failure = outcome.failures.into_iter().next();
        failure.map_or(Ok(launches), |failure| Err(Box::new(failure)))
    }

    fn reports_end_launches(&self) -> bool {
        self.options.sanitizer.reporting != SanitizerReporting::ReportOnly
    }

    fn frame<'r>(&'r self, session: &'r Session, host: &'r Session) -> Frame<'r> {
        let mut frame = Frame::new(&self.suite.files[self.file], session, host);
        frame.parameters = Some(&self.options.parameters).filter(|it| !it.is_empty());
        frame
    }

    fn mismatches(&self, frame: &Frame) -> Vec<Failure> {
        let failures = frame.comparisons.iter().filter_map(|(launch, found)| {
            let devices = [frame.device_kind(), frame.twin?.kind()];
            Some(
                self.suite
                    .failure_of_twin(*launch, found.as_ref()?, devices),
            )
        });
        failures.collect()
    }

    fn unexpected(&self, frame: &Frame) -> Vec<Failure> {
        let reports = frame.events.unexpected().into_iter();
        reports.map(|it| self.suite.failure_of_report(it)).collect()
    }

    fn execute(&self, ops: &[Op], frame: &mut Frame) -> Attempt<()> {
        for &op in ops {
            match op.region_count() {
                0 => self.at(op, || frame.execute(op))?,
                // A group of launches. The written order is one that a concurrent group allows.
                _ => self.execute(&op.body().ops().collect::<Vec<_>>(), frame)?,
            }
        }
        Ok(())
    }

    /// Evaluates the expectations among `ops`, and then writes the files.
    fn conclude(
        &self,
        ops: &[Op],
        sides: Sides,
        extent: Extent,
        outcome: &mut Outcome,
    ) -> Attempt<()> {
        let [actual, expected] = match sides {
            Sides::One(frame) => [frame; 2],
            Sides::Both(frames, _) => frames,
        };
        let wanted = |op: &&Op| extent != Extent::Prepare && is_expectation(**op);
        let mut failures = Vec::new();
        let evaluated: Attempt<()> = ops.iter().filter(wanted).try_for_each(|&op| {
            let failure = self.at(op, || expect::evaluate(self.suite, op, actual, expected))?;
            outcome.expectation_count += 1;
            failures.extend(failure.map(|failure| (op, *failure)));
            Ok(())
        });
        // What a launch has left undone says nothing more than the report that ended it.
        if self.reports_end_launches() && actual.events.has_ended_a_launch() {
            failures.retain(|it| it.0.is(Kind::CheckExpectEvent));
        }
        outcome.failures.extend(failures.into_iter().map(|it| it.1));
        evaluated?;
        let wanted = |op: &&Op| extent == Extent::Whole && op.is(Kind::CheckFileWriteNpy);
        for &op in ops.iter().filter(wanted) {
            let has_failed = !outcome.passed()
                || !actual.events.unexpected().is_empty()
                || actual.comparisons.iter().any(|it| it.1.is_some());
            if has_failed || WriteMode::find(op) == Some(WriteMode::Always) {
                self.at(op, || match sides {
                    Sides::One(frame) => self.write(op, frame, Path::new("")),
                    // Scripts for earlier releases read the target's tensor right under the root.
                    Sides::Both(_, folder) => (self.write(op, actual, Path::new("")))
                        .and_then(|()| self.write(op, actual, &folder.join("actual")))
                        .and_then(|()| self.write(op, expected, &folder.join("expected"))),
                })?;
            }
        }
        Ok(())
    }

    /// `folder` lies between the root and the path of the op.
    fn write(&self, op: Op, frame: &Frame, folder: &Path) -> Result<()> {
        let name = op.word(Field::Path);
        let Some(root) = &self.options.output_root else {
            refuse!("writing `{name}` needs a folder: give --file-output-root");
        };
        let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if name.is_empty() || name.contains('\\') || !Path::new(&name).components().all(is_plain) {
            refuse!("the path must be relative, use `/`, and have no `..`");
        }
        let path = root.join(folder).join(name);
        inputs::spare(&path, &[])?;
        let folder = path.parent().unwrap_or(root);
        fs::create_dir_all(folder)
            .map_err(Error::io(format!("cannot make `{}`", folder.display())))?;
        let tensor = frame.tensor(op.value(Field::Value))?;
        npy::write(&path, tensor, &Dtype::of(tensor.element()))
    }

    fn run_trial<'r>(
        &'r self,
        trial: &Trial,
        target: &mut Frame<'r>,
        extent: Extent,
        outcome: &mut Outcome,
    ) -> Attempt<()> {
        let Some((&action, recipe)) = trial
            .ops
            .split_last()
            .filter(|it| it.0.is_set(Field::Callee))
        else {
            let error = || refuse!("a trial must end in `check.compare` or `check.invoke`");
            return self.at(trial.op, error);
        };
        let perform = |frame: &mut Frame, callee| {
            trial.bind(frame);
            self.execute(recipe, frame)?;
            self.at(action, || frame.invoke_subject(action, callee))
        };
        let callee = action.word(Field::Callee);
        let mut results = perform(target, &callee)?;
        if action.is(Kind::CheckInvoke) || extent == Extent::Prepare {
            return self.conclude(recipe, Sides::One(target), extent, outcome);
        }
        let mut oracle = self.frame(&self.oracle, &self.oracle);
        results.extend(perform(
            &mut oracle,
            &action.text(Field::Oracle).unwrap_or(callee.clone()),
        )?);
        if action.text(Field::Oracle).is_some_and(|it| it != callee) {
            outcome.failures.extend(self.unexpected(&oracle));
        }
        let region: Vec<_> = action.body().ops().collect();
        for frame in [&mut *target, &mut oracle] {
            frame.bind_all(action.body().arguments(), results.clone());
            self.execute(&region, frame)?;
        }
        self.conclude(
            &region,
            Sides::Both([target, &oracle], &trial.folder),
            extent,
            outcome,
        )?;
        self.conclude(recipe, Sides::One(target), extent, outcome)
    }
}

fn requirements(test: &Test) -> Vec<Op> {
    let mut found = Vec::new();
    (test.op).walk(&mut |op| found.extend(Some(op).filter(|op| is_requirement(*op))));
    found
}

/// The name of a sample's rows in a recording.
pub(super) fn row_name(test: &Test, number: u64) -> String {
    let name = format!("{} @{}", test.file, test.name);
    match test.point(number) {
        Point::Sample { parameters, .. } if parameters.is_empty() => name,
        point => format!("{name}, {point}"),
    }
}

/// Saves a sample for each target that meets its requirements.
fn record(test: &Test, number: u64, tape: Tape) -> Result<Vec<loom_replay::Row>> {
    tape.finish(&row_name(test, number), |target| {
        let skips = requirements(test)
            .into_iter()
            .map(|op| requirement::judge(op, target));
        Ok(skips
            .collect::<Result<Vec<_>>>()?
            .iter()
            .all(Option::is_none))
    })
}

/// One run of a `check.trial`.
struct Trial {
    scenario: Op,
    op: Op,
    /// The ops of the scenario before the trial, and then the trial's own.
    ops: Vec<Op>,
    configuration: (u64, Entropy),
    ordinal: u64,
    entropy: Entropy,
    /// Where its comparison writes files, under the root.
    folder: PathBuf,
}

impl Trial {
    fn new(test: &Test, seed: u64, configuration: u64, index: usize, ordinal: u64) -> Self {
        let op = trials(test.op).nth(index).expect("the plan counted it");
        let shared = test.op.body().ops().take_while(|it| *it != op);
        let shared = shared.filter(|it| !it.is(Kind::CheckTrial));
        let entropy = Entropy::root(seed).fork(&test.entropy_name);
        let of_trial = entropy.fork("loom.check.trial").at(configuration);
        let of_configuration = entropy.fork("loom.check.configuration").at(configuration);
        let name = &test.name;
        Self {
            scenario: test.op,
            op,
            ops: shared.chain(op.body().ops()).collect(),
            configuration: (configuration, of_configuration),
            ordinal,
            entropy: of_trial.at(index as u64).at(ordinal),
            folder: format!(
                "scenario-{name}/configuration-{configuration}/trial-{index}-{ordinal}"
            )
            .into(),
        }
    }

    /// Gives the scenario and the trial their arguments: an ordinal and entropy each.
    fn bind(&self, frame: &mut Frame) {
        let own = (self.ordinal, self.entropy);
        for (op, (ordinal, entropy)) in [(self.scenario, self.configuration), (self.op, own)] {
            let ordinal = Datum::Scalar(Number::from_bits(Scalar::Index, ordinal));
            for (value, datum) in op
                .body()
                .arguments()
                .zip([ordinal, Datum::Entropy(entropy)])
            {
                frame.bind(value, datum);
            }
        }
    }
}
