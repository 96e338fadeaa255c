//! Runs one sample in this process. That is as safe as the recorded kernels, which passed their check.
#![allow(unsafe_code)]

use crate::{
    Error, Result, Sample, Store,
    sample::{Callee, Code, Expectation, Operand, Range, Side, Step},
};
use loom_devices::compare::compare;
use loom_launcher::{Buffer, Device, Kernel, Launch, Program, Value};
use std::time::Duration;

enum Loaded {
    Kernel(Kernel),
    Program(Program),
}

/// A step with all that it needs.
enum Ready<'s> {
    Write(Buffer, Vec<u8>),
    Run(Launch),
    Expect(&'s Expectation),
}

struct Player<'s> {
    device: &'s Device,
    store: &'s Store,
    buffers: Vec<Buffer>,
}

fn inconsistent() -> Error {
    Error::Refused("the recording is damaged: a step does not suit its sample".into())
}

/// Checks the sample, and then times its launches this many times, each on the recorded inputs.
pub(crate) fn play(
    device: &Device,
    (store, sample): (&Store, &Sample),
    iterations: usize,
    mut beat: impl FnMut(),
) -> Result<Vec<Duration>> {
    let buffers = sample.buffers.iter().map(|length| device.allocate(*length));
    let player = Player {
        device,
        store,
        buffers: buffers.collect::<Result<_, _>>()?,
    };
    let callees = sample.callees.iter().map(|it| player.load(it));
    let callees = callees.collect::<Result<Vec<_>>>()?;
    let steps = sample.steps.iter().map(|it| player.prepare(it, &callees));
    let steps = steps.collect::<Result<Vec<_>>>()?;
    player.pass(&steps, true)?;
    let timed = |_| {
        beat();
        player.pass(&steps, false)
    };
    (0..iterations).map(timed).collect()
}

impl Player<'_> {
    fn kernel(&self, code: &Code) -> Result<Kernel> {
        let (bytes, launch_file) = (
            self.store.get(code.code)?,
            self.store.get(code.launch_file)?,
        );
        Ok(unsafe { Kernel::load(self.device, &bytes, &launch_file, &code.name) }?)
    }

    fn load(&self, callee: &Callee) -> Result<Loaded> {
        Ok(match callee {
            Callee::Kernel(code) => Loaded::Kernel(self.kernel(code)?),
            Callee::Program { schedule, kernels } => {
                let kernels = kernels.iter().map(|it| self.kernel(it));
                let (schedule, kernels) =
                    (self.store.get(*schedule)?, kernels.collect::<Result<_>>()?);
                Loaded::Program(Program::new(self.device, &schedule, kernels)?)
            }
        })
    }

    fn whole(&self, buffer: usize) -> Result<&Buffer> {
        self.buffers.get(buffer).ok_or_else(inconsistent)
    }

    fn slice(&self, range: Range) -> Result<Buffer> {
        Ok(self
            .whole(range.buffer)?
            .slice(range.offset, range.length)?)
    }

    fn prepare<'s>(&self, step: &'s Step, callees: &[Loaded]) -> Result<Ready<'s>> {
        Ok(match step {
            Step::Write { buffer, contents } => {
                Ready::Write(self.whole(*buffer)?.clone(), self.store.get(*contents)?)
            }
            Step::Run {
                callee,
                workload,
                arguments,
            } => {
                let callee = callees.get(*callee).ok_or_else(inconsistent)?;
                Ready::Run(self.launch(callee, workload, arguments)?)
            }
            Step::Expect(expectation) => Ready::Expect(expectation),
        })
    }

    fn launch(&self, callee: &Loaded, workload: &[u64], arguments: &[Operand]) -> Result<Launch> {
        let buffer = |operand: &Operand| match operand {
            Operand::Buffer(range) => self.slice(*range).map(Some),
            _ => Ok(None),
        };
        let buffers = arguments.iter().map(buffer).collect::<Result<Vec<_>>>()?;
        Ok(match callee {
            Loaded::Program(program) => {
                program.launch(&Vec::from_iter(buffers.iter().flatten()))?
            }
            Loaded::Kernel(kernel) => {
                let values = arguments.iter().zip(&buffers).map(|pair| match pair {
                    (Operand::Scalar(bits), _) => Value::Bits(*bits),
                    (_, buffer) => buffer.as_ref().map_or(Value::Null, Value::Buffer),
                });
                let workload = Vec::from_iter(workload.iter().copied().map(Value::Bits));
                kernel.launch(&workload, &Vec::from_iter(values))?
            }
        })
    }

    /// Gives the time of the launches.
    fn pass(&self, steps: &[Ready], checks: bool) -> Result<Duration> {
        let mut total = Duration::ZERO;
        for step in steps {
            match step {
                Ready::Write(buffer, bytes) => buffer.write(bytes)?,
                Ready::Run(launch) => total += self.device.time(|| unsafe { launch.issue() })?,
                Ready::Expect(expectation) if checks => self.judge(expectation)?,
                Ready::Expect(_) => {}
            }
        }
        Ok(total)
    }

    fn bytes(&self, side: Side) -> Result<Vec<u8>> {
        match side {
            Side::Stored(digest) => self.store.get(digest),
            Side::Buffer(range) => {
                let buffer = self.slice(range)?;
                let mut bytes = vec![0; buffer.len()];
                buffer.read(&mut bytes)?;
                Ok(bytes)
            }
        }
    }

    fn judge(&self, expectation: &Expectation) -> Result<()> {
        let Expectation {
            place,
            rule,
            actual,
            expected,
        } = expectation;
        let (found, wanted) = (self.bytes(actual.1)?, self.bytes(expected.1)?);
        let total = found.len() / actual.0.bytes() as usize;
        if total != wanted.len() / expected.0.bytes() as usize {
            return Err(inconsistent());
        }
        let Some(misses) = compare(*rule, (actual.0, &found), (expected.0, &wanted)) else {
            return Ok(());
        };
        let (count, first) = (misses.count, misses.first);
        Err(Error::Refused(format!(
            "{place}: {count} of {total} elements differ, first at {}: actual {}, expected {}",
            first.index, first.actual, first.expected
        )))
    }
}
