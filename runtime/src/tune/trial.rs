//! What a worker does with a variant.

use super::{
    sweep::Settings,
    variant::{Time, Verdict},
};
use crate::{
    DeviceKind, Error, Result,
    benchmark::{self, Evidence, ItemResult, Measure, Policy},
    check::{
        Cause, Options, Suite, Test,
        runner::{Attempt, Devices, Extent, Runner},
    },
    model::{self, Model},
};
use loom_dialects::Op;

/// One turn of an interleaved comparison.
const TURN: Policy = Policy {
    measure: Some(Measure::DispatchComplete),
    iterations: 5,
    warmup_iterations: 1,
    batch_size: 1,
    min_time_ms: 20,
    warmup_time_ms: 0,
    max_batches: 1000,
    stable_p90_to_p50_ppm: 0,
    input_ring_min_bytes: 32 << 20,
    input_ring_count: 0,
    scenario_correctness: false,
};

/// What every variant must pass, and what it is timed on.
pub struct Subject<'s> {
    pub suite: &'s Suite,
    /// A variant's settings join its configuration.
    pub options: Options,
    pub checked: Vec<Test<'s>>,
    /// The time of a variant is the sum over all their samples.
    pub timed: Vec<Test<'s>>,
}

fn samples<'a, 's>(tests: &'a [Test<'s>]) -> impl Iterator<Item = (&'a Test<'s>, u64)> {
    (tests.iter()).flat_map(|test| test.points.clone().map(move |number| (test, number)))
}

/// A variant on the devices of a worker.
pub(super) struct Trial<'a> {
    subject: &'a Subject<'a>,
    devices: &'a Devices,
    options: Options,
}

impl Subject<'_> {
    /// The op that stands for all, in a failure that has no other.
    pub(super) fn op(&self) -> Op {
        self.timed.first().unwrap_or_else(|| &self.checked[0]).op
    }

    pub(super) fn runs_gpu_code(&self) -> bool {
        self.options.modeled.is_some() || self.options.device != DeviceKind::Cpu
    }

    /// For the model, the cases that expect something, on the emulator and with nothing to time.
    pub(super) fn emulated(&self) -> Option<Self> {
        let expecting = self.checked.iter().filter(|it| it.expectation_count > 0);
        let checked = Vec::from_iter(expecting.cloned());
        (self.options.modeled.is_some() && !checked.is_empty()).then(|| Self {
            suite: self.suite,
            options: Options {
                device: DeviceKind::Emulator,
                modeled: None,
                ..self.options.clone()
            },
            checked,
            timed: Vec::new(),
        })
    }
}

impl<'a> Trial<'a> {
    pub fn new(subject: &'a Subject, devices: &'a Devices, settings: &Settings) -> Self {
        let mut options = subject.options.clone();
        options.config.extend(settings.clone());
        Self {
            subject,
            devices,
            options,
        }
    }

    /// A test that the variant rules out shows nothing of it, and so fails it.
    fn runner(&self, test: &Test) -> Attempt<Runner<'_>> {
        let suite = self.subject.suite;
        let runner = Runner::new(suite, &self.options, self.devices, test.file_index);
        let runner = runner.map_err(|error| suite.failure_at(test.op, error))?;
        match runner.skip(test)? {
            None => Ok(runner),
            Some(skip) => {
                let message = format!("`@{}` is skipped: {}", test.name, skip.display_message);
                Err(suite.failure(Cause::Input, test.op.error(message)))
            }
        }
    }

    /// The digests of the code that is timed.
    fn compile(&self) -> Attempt<Vec<u64>> {
        let (suite, options) = (self.subject.suite, &self.options);
        let kind = options
            .modeled
            .map_or(options.device, |_| DeviceKind::Emulator);
        let mut code = Vec::new();
        for sample in samples(&self.subject.timed) {
            let program = suite.program(
                sample.0.file_index,
                options,
                self.devices.target.processor(),
            );
            for entry in benchmark::compile(suite, sample, (kind, Evidence::default()), &program) {
                code.push(
                    entry
                        .failure
                        .map_or(Ok(entry.digest), |it| Err(Box::new(it)))?,
                );
            }
        }
        Ok(code)
    }

    fn check(&self) -> Attempt<()> {
        // The model traces what expects nothing, and the CPU would add nothing to that.
        let is_wanted = |test: &&Test| test.expectation_count > 0 || self.options.modeled.is_none();
        for test in self.subject.checked.iter().filter(is_wanted) {
            let runner = self.runner(test)?;
            for number in test.points.clone() {
                runner.launches(test, number, Extent::Verify)?;
            }
        }
        Ok(())
    }

    fn estimate(&self, model: &Model) -> Attempt<Time> {
        let mut estimates = Vec::new();
        for (test, number) in samples(&self.subject.timed) {
            let runner = self.runner(test)?;
            let launches = runner.launches(test, number, Extent::Prepare)?;
            estimates.extend(runner.at(test.op, || model::estimate(model, &launches, || ()))?);
        }
        Ok(Time::estimated(&estimates))
    }

    /// `known` is the code of a variant that differs only in the compiler's choices.
    pub fn judge(&self, known: Option<&[u64]>) -> Result<Verdict, Error> {
        let model = self.options.modeled.map(|_| Model::start()).transpose()?;
        let attempt = || -> Attempt<Verdict> {
            let code = self.compile()?;
            if known == Some(&code) {
                return Ok(Verdict::SameCode);
            }
            self.check()?;
            let time = model.as_ref().map(|it| self.estimate(it)).transpose()?;
            Ok(Verdict::Passed { code, time })
        };
        Ok(attempt().unwrap_or_else(Verdict::Dropped))
    }

    /// The nanoseconds of one turn, on fresh inputs.
    pub fn measure(&self) -> Attempt<f64> {
        let medians = samples(&self.subject.timed).map(|sample| {
            let (runner, mut result) = (self.runner(sample.0)?, ItemResult::default());
            let window = benchmark::time_window(sample, &runner, &TURN, &mut result, || ())?;
            Ok(window.timing().p50)
        });
        medians.sum()
    }
}
