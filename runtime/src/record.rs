//! Saves what a sample does, with its code for each target, for `loom-replay`.

use crate::{
    Argument, Buffer, Call, DeviceKind, Error, Program, Result, Scalar, Tensor, Work, build::Build,
    device::target::parse_target,
};
use loom_compiler::{Artifact, Format};
use loom_devices::compare::Rule;
use loom_lowering::Target;
use loom_processors::cpu::{PORTABLE, of_this_machine};
use loom_processors::vulkan;
use loom_replay::{
    Digest, Row, Sample, Store,
    sample::{Callee, Code, Expectation, Operand, Range, Side, Step},
};
use std::path::Path;

/// Records the samples of one program.
pub(crate) struct Recorder {
    store: Store,
    builds: Vec<(Target, Build)>,
}

impl Recorder {
    /// With no `targets`, they are the GPU that the run is for, and a CPU like this one imitating it.
    pub fn new(folder: &Path, targets: &[String], program: &Program, ran: Target) -> Result<Self> {
        let targets: Vec<_> = match targets {
            [] if ran.is_for_a_host() => vec![ran],
            [] => {
                let richest = of_this_machine().first();
                let cpu = PORTABLE
                    .iter()
                    .find(|it| Some(&it.processor.name) == richest);
                let imitation = cpu.map_or(ran.on_this_cpu(), |_| Target { cpu, ..ran });
                // The facts of this Vulkan device would bind the recording to its like.
                let portable =
                    (ran.processor.satisfies.contains(&vulkan::BASE.name)).then_some(Target {
                        processor: &vulkan::BASE,
                        ..ran
                    });
                let own = Some(ran).filter(|it| it.cpu.is_none());
                Vec::from_iter(own.into_iter().chain(portable).chain([imitation]))
            }
            _ => (targets.iter().map(|it| parse_target(it))).collect::<Result<_>>()?,
        };
        let mut builds: Vec<(Target, Build)> = Vec::new();
        for target in targets {
            if target.cpu.is_some() && !target.is_for_a_host() {
                let message = format!("loom-replay has no device for {target}");
                return Err(Error::Unsupported(message));
            }
            // This device runs the code that a target names, and imitates nothing.
            let compiler = program.compiler(DeviceKind::Emulator, &target)?;
            let format = (target.cpu).map_or(compiler.target().format(), |_| Format::HostLibrary);
            if builds.iter().all(|it| it.0 != target) {
                builds.push((target, Build::new(&compiler, program, format)?));
            }
        }
        let store = Store::of(folder);
        Ok(Self { store, builds })
    }

    pub fn start(&self) -> Tape<'_> {
        Tape {
            recorder: self,
            allocations: Vec::new(),
            calls: Vec::new(),
            steps: Vec::new(),
            results: Vec::new(),
        }
    }

    fn code(&self, artifact: &Artifact) -> Result<Code> {
        let symbol = artifact.symbol();
        if (artifact.kernels().iter()).any(|it| it.instrumentation.is_some()) {
            let message = format!("`@{symbol}` is instrumented, and so cannot be recorded");
            return Err(Error::Unsupported(message));
        }
        Ok(Code {
            name: artifact
                .kernels()
                .first()
                .map_or(symbol, |it| &it.name)
                .into(),
            code: self.store.put(artifact.bytes())?,
            launch_file: self.store.put(artifact.launch_bytes())?,
        })
    }

    fn callee(&self, build: &Build, call: &Call) -> Result<Callee> {
        let Work::CommandProgram(values) = &call.work else {
            return Ok(Callee::Kernel(self.code(&build.compile(&call.symbol)?)?));
        };
        let (schedule, artifacts, _) = build.command_program(&call.symbol, values)?;
        Ok(Callee::Program {
            schedule: self.store.put(&schedule)?,
            kernels: (artifacts.iter().map(|it| self.code(it))).collect::<Result<_>>()?,
        })
    }
}

/// An allocation that a launch was given.
struct Allocation {
    whole: Buffer,
    /// What the last [`Step::Write`] puts there.
    written: Option<Digest>,
    /// What the last launch left there. If it holds something else, the host has written it since.
    left: Option<Digest>,
}

/// What a launch left in one of its tensors. It is the last before the host wrote there, if it did.
struct Left {
    place: String,
    /// How many steps there were after the launch.
    steps: usize,
    range: Range,
    element: Scalar,
    /// What the host had last put in the whole allocation.
    written: Digest,
    bytes: Vec<u8>,
}

/// One sample so far.
pub(crate) struct Tape<'r> {
    recorder: &'r Recorder,
    allocations: Vec<Allocation>,
    /// One for each callee.
    calls: Vec<Call>,
    steps: Vec<Step>,
    results: Vec<Left>,
}

impl Tape<'_> {
    fn find(&self, buffer: &Buffer) -> Option<Range> {
        let mut allocations = self.allocations.iter();
        Some(Range {
            buffer: allocations.position(|it| it.whole.shares_allocation(buffer))?,
            offset: buffer.offset(),
            length: buffer.len(),
        })
    }

    /// Makes a replay's buffer hold what this one does.
    fn provide(&mut self, buffer: &Buffer) -> Result<Range> {
        if self.find(buffer).is_none() {
            let (whole, written, left) = (buffer.whole(), None, None);
            self.allocations.push(Allocation {
                whole,
                written,
                left,
            });
        }
        let range = self.find(buffer).expect("it was just added");
        let allocation = &mut self.allocations[range.buffer];
        let bytes = allocation.whole.bytes()?;
        if allocation.left != Some(Digest::of(&bytes)) {
            let (buffer, contents) = (range.buffer, self.recorder.store.put(&bytes)?);
            self.steps.push(Step::Write { buffer, contents });
            (allocation.written, allocation.left) = (Some(contents), Some(contents));
        }
        Ok(range)
    }

    /// The call is about to be issued.
    pub fn before(&mut self, call: &Call) -> Result<()> {
        let operand = |argument: &Argument| match argument {
            Argument::Scalar(number) => Ok(Operand::Scalar(number.bits())),
            Argument::Buffer(buffer) => self.provide(buffer).map(Operand::Buffer),
            Argument::Null => Ok(Operand::Null),
        };
        let arguments = call.arguments.iter().map(operand).collect::<Result<_>>()?;
        let (workload, known) = match &call.work {
            Work::Kernel(workload) => (
                workload.iter().map(|it| it.bits()).collect(),
                self.calls.iter().position(|it| it.symbol == call.symbol),
            ),
            Work::CommandProgram(_) => (Vec::new(), None),
            Work::KernelOnGrid(..) => unreachable!("a check cannot choose a grid"),
        };
        let callee = known.unwrap_or(self.calls.len());
        self.calls.extend(known.is_none().then(|| call.clone()));
        self.steps.push(Step::Run {
            callee,
            workload,
            arguments,
        });
        Ok(())
    }

    /// The call has run on these tensors.
    pub fn after(&mut self, place: &str, tensors: &[&Tensor]) -> Result<()> {
        for &tensor in tensors {
            let range = self.find(tensor.buffer()).expect("the call was given it");
            let allocation = &mut self.allocations[range.buffer];
            allocation.left = Some(Digest::of(&allocation.whole.bytes()?));
            let written = allocation.written.expect("it was provided");
            (self.results).retain(|it| (it.range, it.written) != (range, written));
            self.results.push(Left {
                place: place.into(),
                steps: self.steps.len(),
                range,
                element: tensor.element(),
                written,
                bytes: tensor.buffer().bytes()?.to_vec(),
            });
        }
        Ok(())
    }

    /// Where a replay has the tensor, if it still holds what a launch left.
    fn on_device(&self, tensor: &Tensor) -> Result<Option<Range>> {
        let Some(range) = self.find(tensor.buffer()) else {
            return Ok(None);
        };
        let allocation = &self.allocations[range.buffer];
        Ok((allocation.left == Some(Digest::of(&allocation.whole.bytes()?))).then_some(range))
    }

    fn stored(&self, tensor: &Tensor) -> Result<Side> {
        Ok(Side::Stored(
            self.recorder.store.put(&tensor.buffer().bytes()?)?,
        ))
    }

    /// An expectation that no launch bears on is left out, since a replay could not fail it.
    pub fn expect(
        &mut self,
        place: &str,
        rule: Rule,
        [actual, expected]: [&Tensor; 2],
    ) -> Result<()> {
        let ranges = [self.on_device(actual)?, self.on_device(expected)?];
        if ranges == [None; 2] {
            return Ok(());
        }
        let side = |tensor: &Tensor, range: Option<Range>| {
            let side = range.map_or_else(|| self.stored(tensor), |it| Ok(Side::Buffer(it)));
            side.map(|it| (tensor.element(), it))
        };
        self.steps.push(Step::Expect(Expectation {
            place: place.into(),
            rule,
            actual: side(actual, ranges[0])?,
            expected: side(expected, ranges[1])?,
        }));
        Ok(())
    }

    /// Whether an expectation reads any of these bytes on the device.
    fn is_expected(&self, range: Range) -> bool {
        let overlaps = |side: &Side| {
            matches!(side, Side::Buffer(it) if it.buffer == range.buffer
                && it.offset < range.offset + range.length
                && range.offset < it.offset + it.length)
        };
        self.steps.iter().any(|step| {
            matches!(step, Step::Expect(it) if overlaps(&it.actual.1) || overlaps(&it.expected.1))
        })
    }

    /// Unless an expectation reads something that a launch changed, this expects of a replay what the
    /// launches gave here, as closely as two devices agree.
    fn expect_the_same(&mut self) -> Result<()> {
        let store = &self.recorder.store;
        let mut added = Vec::new();
        for left in &self.results {
            let before = store.get(left.written)?;
            let before = &before[left.range.offset..][..left.range.length];
            match (self.is_expected(left.range), before == left.bytes) {
                (true, false) => return Ok(()),
                (true, true) => {}
                (false, _) => added.push((
                    left,
                    Rule::between_devices(None, left.element, before, [&left.bytes; 2]),
                )),
            }
        }
        for (left, rule) in added.into_iter().rev() {
            let expectation = Expectation {
                place: left.place.clone(),
                rule,
                actual: (left.element, Side::Buffer(left.range)),
                expected: (left.element, Side::Stored(store.put(&left.bytes)?)),
            };
            self.steps.insert(left.steps, Step::Expect(expectation));
        }
        Ok(())
    }

    /// A row for each target that the sample `suits`. It has none if it launched nothing.
    pub fn finish(
        mut self,
        name: &str,
        suits: impl Fn(&Target) -> Result<bool>,
    ) -> Result<Vec<Row>> {
        self.expect_the_same()?;
        let (recorder, mut rows) = (self.recorder, Vec::new());
        for (target, build) in &recorder.builds {
            if self.calls.is_empty() || !suits(target)? {
                continue;
            }
            let callees = self.calls.iter().map(|it| recorder.callee(build, it));
            let sample = Sample {
                buffers: self.allocations.iter().map(|it| it.whole.len()).collect(),
                callees: callees.collect::<Result<_>>()?,
                steps: self.steps.clone(),
            };
            let text = serde_json::to_vec(&sample).expect("a sample is plain data");
            let processor = target.cpu.map_or(target.processor, |isa| &isa.processor);
            rows.push(Row {
                name: name.into(),
                target: target.to_string(),
                processor: processor.name.into(),
                sample: recorder.store.put(&text)?,
            });
        }
        Ok(rows)
    }
}
