//! Interprets the ops of a check that make values and start work.

use super::{
    caller,
    events::Events,
    kinds::{is_command_program, is_expectation, is_function},
    oracle,
    parameter::Parameter,
    requirement::is_requirement,
    suite::File,
};
use crate::{
    Argument, Call, DeviceKind, Disagreement, Launch, Number, Parameters, Result, Scalar, Session,
    Tensor, Twin, Work,
    data::{generate, random::Entropy},
    error::refuse,
    npy,
    record::Tape,
};
use loom_devices::{MEMORY_BYTES, worker::acting};
use loom_dialects::{
    Attr, AttrValue, Dialect, Field, Kind, Literal, Op, Term, Trait, Value, evaluate::Operation,
    limits,
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, hash_map::Entry},
};

#[derive(Clone)]
pub(crate) enum Datum {
    Scalar(Number),
    Tensor(Tensor),
    Entropy(Entropy),
}

/// The values of one execution of a check, on one device.
pub(crate) struct Frame<'r> {
    file: &'r File,
    session: &'r Session,
    /// A session on the CPU, where functions run.
    host: &'r Session,
    values: HashMap<Value, Datum>,
    /// Of the tensors that it has made.
    tensor_bytes: u64,
    /// Whether launches are issued as well as recorded.
    pub issues: bool,
    /// Whether no launch follows one that a sanitizer has ended.
    pub stops_at_a_report: bool,
    pub launches: Vec<Launch>,
    pub events: Events,
    /// Where each launch is repeated.
    pub twin: Option<&'r Twin>,
    /// Each launch that was repeated, and how its results differ.
    pub comparisons: Vec<(Op, Option<Disagreement>)>,
    pub tape: Option<RefCell<Tape<'r>>>,
    /// What the fixed bindings of command programs are loaded from.
    pub parameters: Option<&'r Parameters>,
    /// Those that have been, by the program, its specialization values and the binding.
    weights: HashMap<(String, Vec<u64>, usize), Tensor>,
}

impl<'r> Frame<'r> {
    pub fn new(file: &'r File, session: &'r Session, host: &'r Session) -> Self {
        Self {
            file,
            session,
            host,
            values: HashMap::new(),
            tensor_bytes: 0,
            issues: true,
            stops_at_a_report: false,
            launches: Vec::new(),
            events: Events::default(),
            twin: None,
            comparisons: Vec::new(),
            tape: None,
            parameters: None,
            weights: HashMap::new(),
        }
    }

    pub fn device_kind(&self) -> DeviceKind {
        self.session.device().kind()
    }

    /// If the sample is being recorded, gives `add` the tape and the place of `op`.
    pub fn record(&self, op: Op, add: impl FnOnce(&mut Tape, &str) -> Result<()>) -> Result<()> {
        let Some(tape) = &self.tape else {
            return Ok(());
        };
        let place = (op.loc().span()).map_or(op.name().into(), |it| it.to_string());
        add(&mut tape.borrow_mut(), &place)
    }

    /// Why a check cannot hold this op, if it cannot.
    pub fn refusal(op: Op, in_case: bool) -> Option<String> {
        use Kind::*;
        let name = op.name();
        let supported = match op.kind()? {
            CheckTrial | CheckCompare | CheckInvoke => !in_case,
            KernelLaunch
            | KernelLaunchSerial
            | KernelLaunchConcurrent
            | CommandProgramLaunch
            | CommandSerial
            | CommandConcurrent
            | FuncCall => true,
            _ if Parameter::is_defined_by(op) => in_case,
            kind if kind.dialect() == Dialect::Check => true,
            _ => {
                let computes = op.has(Trait::ConstantLike) || Operation::of(op).is_some();
                computes && op.results().all(|result| result.ty().scalar().is_some())
            }
        };
        if !supported {
            return Some(format!(
                "`{name}` cannot run here; move it into a function or a kernel"
            ));
        }
        let calls = op.is(FuncCall) || op.is(CheckGenerate);
        (calls && op.results().any(|result| result.ty().scalar().is_none()))
            .then(|| "a function that a check calls can return only scalars".into())
    }

    pub fn bind(&mut self, value: Value, datum: Datum) {
        self.values.insert(value, datum);
    }

    pub fn get(&self, value: Value) -> Result<&Datum> {
        match self.values.get(&value) {
            Some(datum) => Ok(datum),
            None => refuse!("%{} has no value here", value.name().unwrap_or_default()),
        }
    }

    fn scalar(&self, value: Value) -> Result<Number> {
        match self.get(value)? {
            Datum::Scalar(number) => Ok(*number),
            _ => refuse!("a {} stands where a scalar is needed", value.ty()),
        }
    }

    pub fn tensor(&self, value: Value) -> Result<&Tensor> {
        match self.get(value)? {
            Datum::Tensor(tensor) => Ok(tensor),
            _ => refuse!("a {} stands where a tensor is needed", value.ty()),
        }
    }

    fn entropy(&self, value: Value) -> Result<Entropy> {
        match self.get(value)? {
            Datum::Entropy(entropy) => Ok(*entropy),
            _ => refuse!("a {} stands where entropy is needed", value.ty()),
        }
    }

    fn scalars(&self, values: &[Value]) -> Result<Vec<Number>> {
        values.iter().map(|value| self.scalar(*value)).collect()
    }

    fn arguments(&self, values: &[Value]) -> Result<Vec<Argument>> {
        let argument = |value: &Value| match self.get(*value)? {
            Datum::Tensor(tensor) => Ok(Argument::Buffer(tensor.buffer().clone())),
            _ => self.scalar(*value).map(Argument::Scalar),
        };
        values.iter().map(argument).collect()
    }

    fn term(&self, term: Term) -> Result<i64> {
        match term {
            Term::Literal(literal) => Ok(literal),
            Term::Value(value) => self.scalar(value).map(Number::to_i64),
        }
    }

    pub fn extents(&self, terms: &[Term]) -> Result<Vec<usize>> {
        let extent = |term: &Term| match self.term(*term)? {
            extent @ 0.. => Ok(extent as usize),
            extent => refuse!("an extent is {extent}"),
        };
        terms.iter().map(extent).collect()
    }

    /// The element type and the shape of a tensor that is about to be made.
    fn layout(&self, value: Value) -> Result<(Scalar, Vec<usize>)> {
        match value.ty().shaped() {
            Some(ty) if ty.attachment.is_none() => Ok((ty.element, self.extents(&ty.dims)?)),
            _ => refuse!("a check can make only dense tensors, not a {}", value.ty()),
        }
    }

    /// The size of the tensor that an op allocates, or 0 if its extents are not yet known.
    fn allocated_by(&self, op: Op) -> u64 {
        let made = op
            .results()
            .next()
            .filter(|_| !op.is(Kind::CheckTensorView));
        let Some((element, shape)) = made.and_then(|it| self.layout(it).ok()) else {
            return 0;
        };
        let width = u64::from(element.bytes());
        (shape.iter()).fold(width, |size, extent| size.saturating_mul(*extent as u64))
    }

    /// Before a large tensor is filled it counts the later ones too, so that a check that cannot fit
    /// is refused at once.
    fn reserve_memory(&mut self, op: Op) -> Result<()> {
        const LARGE_BYTES: u64 = 64 << 20;
        let own = self.allocated_by(op);
        self.tensor_bytes = self.tensor_bytes.saturating_add(own);
        let later = std::iter::successors(op.next().filter(|_| own >= LARGE_BYTES), |it| it.next());
        let total =
            (later.map(|it| self.allocated_by(it))).fold(self.tensor_bytes, u64::saturating_add);
        let limit = limits::check_memory(*MEMORY_BYTES);
        if total > limit.most {
            refuse!(
                "{}",
                limit.exceeded(format!("the check's tensors take {total} bytes"))
            );
        }
        Ok(())
    }

    /// Runs an op, unless it is one that the runner looks at before or after all others.
    pub fn execute(&mut self, op: Op) -> Result<()> {
        use Kind::*;
        self.reserve_memory(op)?;
        match op.kind() {
            _ if is_expectation(op) || is_requirement(op) || Parameter::is_defined_by(op) => {}
            _ if op.has(Trait::Terminator) => {}
            Some(CheckFileWriteNpy) => {}
            Some(KernelLaunch | CommandProgramLaunch | FuncCall | CheckGenerate) => {
                let results = self.invoke(op, &op.word(Field::Callee))?;
                self.bind_all(op.results(), results);
            }
            Some(CheckOracleCall) => self.ask_oracle(op)?,
            Some(CheckEntropyFork) => {
                let entropy = self.entropy(op.value(Field::Source))?;
                self.bind(
                    op.result(0),
                    Datum::Entropy(entropy.fork(&op.word(Field::Name))),
                );
            }
            _ => match op.result(0).ty().scalar() {
                Some(_) => self.bind_all(op.results(), self.compute(op)?),
                None => self.bind(op.result(0), Datum::Tensor(self.make_tensor(op)?)),
            },
        }
        Ok(())
    }

    pub fn bind_all(&mut self, values: impl Iterator<Item = Value>, numbers: Vec<Number>) {
        (self.values).extend(values.zip(numbers.into_iter().map(Datum::Scalar)));
    }

    fn compute(&self, op: Op) -> Result<Vec<Number>> {
        let literals = if op.is(Kind::CheckEntropyRead) {
            let entropy = self.entropy(op.value(Field::Source))?;
            let &[ordinal] = self.extents(&op.terms(Field::Indices))?.as_slice() else {
                refuse!("a stream has one subscript");
            };
            vec![Literal::Int(entropy.read(ordinal as u64) as i64)]
        } else if let Some(operation) = Operation::of(op) {
            let operands = self.scalars(&op.declared_operands().collect::<Vec<_>>())?;
            let operands: Vec<_> = operands.into_iter().map(Number::to_literal).collect();
            let Some((first, second)) = operation.apply_all(&operands) else {
                refuse!("the result is undefined, or depends on the target");
            };
            [first].into_iter().chain(second).collect()
        } else {
            op.literal(Field::Value).into_iter().collect()
        };
        let types = op.results().filter_map(|result| result.ty().scalar());
        (types
            .zip(literals)
            .map(|(ty, it)| Ok(Number::of_literal(ty, it)?)))
        .collect()
    }

    fn make_tensor(&self, op: Op) -> Result<Tensor> {
        let (element, shape) = self.layout(op.result(0))?;
        let device = self.session.device();
        let literal = |field| op.literal(field).expect("the generator requires it");
        let generated = |write: &dyn Fn(&mut [u8]) -> Result<()>| {
            let tensor = Tensor::zeros(device, element, &shape)?;
            write(&mut tensor.buffer().bytes_mut()?)?;
            Ok(tensor)
        };
        match op.kind() {
            Some(Kind::CheckGenerateFill) => Tensor::filled(
                device,
                Number::of_literal(element, literal(Field::Value))?,
                &shape,
            ),
            Some(Kind::CheckGenerateIota) => {
                let period = match op.int(Field::Period) {
                    Some(..=0) => refuse!("the period must be positive"),
                    period => period.map(|period| period as usize),
                };
                let steps = [Field::Offset, Field::Step].map(literal);
                generated(&|bytes| generate::iota(bytes, element, steps, period))
            }
            Some(Kind::CheckGenerateRandomUniform) => {
                let seed = self.scalar(op.value(Field::Seed))?.to_i64() as u64;
                let range = [Field::Low, Field::High].map(literal);
                generated(&|bytes| generate::uniform(bytes, element, seed, range))
            }
            Some(Kind::CheckTensorView) => {
                let Some(offset @ 0..) = op.int(Field::Offset) else {
                    refuse!("the offset is negative");
                };
                (self.tensor(op.value(Field::Source))?).view(offset as usize, element, &shape)
            }
            Some(Kind::CheckFileReadNpy) => {
                let reader = npy::Reader::open(&self.file.folder.join(op.word(Field::Path)))?;
                reader.read_as(device, element, &shape)
            }
            _ => refuse!("`{}` makes no tensor", op.name()),
        }
    }

    /// Runs a kernel, a command program or a function on the operands of `op`.
    pub fn invoke(&mut self, op: Op, callee: &str) -> Result<Vec<Number>> {
        let Some(definition) = self.file.symbol(callee) else {
            refuse!("there is no `@{callee}`");
        };
        let workload = self.scalars(&op.values(Field::Workload))?;
        let mut arguments = self.arguments(&op.values(Field::Arguments))?;
        self.doubt_files(op, callee)?;
        if is_function(definition) {
            return self.call(definition, workload, arguments);
        }
        let operands = op.values(Field::Arguments).into_iter().enumerate();
        let mut tensors = BTreeMap::from_iter(
            operands.filter_map(|(at, it)| Some((at, self.tensor(it).ok()?.clone()))),
        );
        if is_command_program(definition) {
            for (position, weights) in self.load_weights(callee, &workload)? {
                if let Some(argument) = arguments.get_mut(position) {
                    *argument = Argument::Buffer(weights.buffer().clone());
                    tensors.insert(position, weights);
                }
            }
        }
        let call = Call {
            symbol: callee.into(),
            work: match is_command_program(definition) {
                true => Work::CommandProgram(workload),
                false => Work::Kernel(workload),
            },
            arguments,
        };
        let launches = call.launches(self.session)?;
        if self.issues {
            let repetition = self.twin.map(|it| it.prepare(&call)).transpose()?;
            self.record(op, |tape, _| tape.before(&call))?;
            let is_sound = self.issue(op, callee, &launches)?;
            self.record(op, |tape, place| {
                tape.after(place, &Vec::from_iter(tensors.values()))
            })?;
            if let Some(repetition) = repetition.filter(|_| is_sound && !tensors.is_empty()) {
                let tensors = Vec::from_iter(tensors.iter().map(|(at, it)| (*at, it)));
                self.comparisons.push((op, repetition.compare(&tensors)?));
            }
        }
        self.launches.extend(launches);
        Ok(Vec::new())
    }

    /// Warns of each `.npy` of floats that `op` passes, and that is then viewed only as other floats.
    fn doubt_files(&self, op: Op, callee: &str) -> Result<()> {
        for (position, tensor) in op.values(Field::Arguments).into_iter().enumerate() {
            if let Some(read) = (tensor.defining_op()).filter(|it| it.is(Kind::CheckFileReadNpy))
                && let Some(held) = tensor.ty().element().filter(|it| it.is_float())
            {
                let name = format!("`{}`", read.word(Field::Path));
                (self.session).doubt((callee, position), (&name, held), Some(op))?;
            }
        }
        Ok(())
    }

    /// The position and the contents of each fixed binding of a command program, if there are files.
    fn load_weights(&mut self, symbol: &str, values: &[Number]) -> Result<Vec<(usize, Tensor)>> {
        let Some(files) = self.parameters else {
            return Ok(Vec::new());
        };
        let program = self.session.command_program(symbol, values)?;
        let bits = Vec::from_iter(values.iter().map(|it| it.bits()));
        let bindings = program.program().bindings.iter().enumerate();
        let load = |(position, _)| {
            let weights = match self.weights.entry((symbol.into(), bits.clone(), position)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let buffer =
                        self.session
                            .load_parameters((symbol, &program), position, files)?;
                    new.insert(buffer.into())
                }
            };
            Ok((position, weights.clone()))
        };
        bindings.filter(|it| it.1.fixed).map(load).collect()
    }

    /// Like [`Frame::invoke`], for the subject of a trial, which must run on this frame's device.
    pub fn invoke_subject(&mut self, op: Op, callee: &str) -> Result<Vec<Number>> {
        let is_off_the_host = self.device_kind() != DeviceKind::Cpu;
        let function = self.file.symbol(callee).filter(|it| is_function(*it));
        let Some(function) = function.filter(|_| is_off_the_host) else {
            return self.invoke(op, callee);
        };
        let workload = self.scalars(&op.values(Field::Workload))?;
        let arguments = self.arguments(&op.values(Field::Arguments))?;
        let (mut arguments, types) = Self::fit(function, workload, arguments)?;
        let kernel = self
            .session
            .added_kernel(&caller::name_for(self.file, callee), || {
                caller::source_with_kernel(self.file, function, &types)
            })?;
        let cell = |ty: &Scalar| Tensor::zeros(self.session.device(), caller::stored(*ty), &[1]);
        let cells: Vec<_> = types.iter().map(cell).collect::<Result<_>>()?;
        arguments.extend(cells.iter().map(|it| Argument::Buffer(it.buffer().clone())));
        let launches = vec![kernel.launch(&[], arguments)?];
        if self.issues {
            self.issue(op, callee, &launches)?;
        }
        self.launches.extend(launches);
        let read =
            |(ty, cell): (Scalar, &Tensor)| Ok(Number::from_bits(ty, cell.to_vec()?[0].bits()));
        types.into_iter().zip(&cells).map(read).collect()
    }

    /// Runs launches to their end, and says whether no sanitizer objects.
    fn issue(&mut self, op: Op, callee: &str, launches: &[Launch]) -> Result<bool> {
        let mut is_sound = true;
        for launch in launches {
            if self.stops_at_a_report && self.events.has_ended_a_launch() {
                return Ok(false);
            }
            launch.issue_and_collect(|found| {
                is_sound &= found.reports.is_empty();
                self.events.add(op, found);
            })?;
        }
        // A GPU's fault would otherwise be laid at the door of a later op.
        acting(&format!("`@{callee}`"), || {
            self.session.device().synchronize()
        })?;
        Ok(is_sound)
    }

    /// The arguments of a function, and the types of its results. It takes the workload before its
    /// arguments if it has parameters for both.
    fn fit(
        function: Op,
        workload: Vec<Number>,
        mut arguments: Vec<Argument>,
    ) -> Result<(Vec<Argument>, Vec<Scalar>)> {
        let name = function.symbol_name().unwrap_or_default();
        let parameters = function.body().arguments();
        if parameters.len() != arguments.len() {
            arguments.splice(..0, workload.into_iter().map(Argument::Scalar));
        }
        let fits = |(parameter, argument): (Value, &Argument)| match argument {
            Argument::Scalar(number) => parameter.ty().scalar() == Some(number.ty()),
            _ => parameter.ty() == loom_dialects::Ty::Buffer || parameter.ty().as_view().is_some(),
        };
        if parameters.len() != arguments.len() || !parameters.zip(&arguments).all(fits) {
            refuse!("the arguments do not suit the parameters of `@{name}`");
        }
        let types = function.returns().into_iter().map(|it| it.ty().scalar());
        let Some(types) = types.collect::<Option<Vec<_>>>() else {
            refuse!("a check can take only scalars as results of `@{name}`");
        };
        Ok((arguments, types))
    }

    fn call(
        &self,
        function: Op,
        workload: Vec<Number>,
        arguments: Vec<Argument>,
    ) -> Result<Vec<Number>> {
        let name = function.symbol_name().unwrap_or_default();
        let (arguments, types) = Self::fit(function, workload, arguments)?;
        let code = self.host.function(&name)?;
        let bits = acting(&format!("function `@{name}`"), || {
            code.call(&arguments, types.len())
        })?;
        Ok((types.into_iter().zip(bits))
            .map(|(ty, bits)| Number::from_bits(ty, bits))
            .collect())
    }

    fn ask_oracle(&mut self, op: Op) -> Result<()> {
        let options = match op.attr(Field::Options).map(Attr::decode) {
            Some(AttrValue::Dict(entries)) => entries,
            _ => Vec::new(),
        };
        match op.word(Field::Provider).as_str() {
            provider @ ("reference.matmul" | "reference.tiled_matmul") => {
                let inputs = op.values(Field::Arguments);
                let (&[lhs, rhs, init], 1) = (inputs.as_slice(), op.result_count()) else {
                    refuse!("`{provider}` takes three tensors and gives one");
                };
                let (element, shape) = self.layout(op.result(0))?;
                let result = Tensor::zeros(self.session.device(), element, &shape)?;
                let inputs = [self.tensor(lhs)?, self.tensor(rhs)?, self.tensor(init)?];
                oracle::matmul(provider != "reference.matmul", &options, inputs, &result)?;
                self.bind(op.result(0), Datum::Tensor(result));
            }
            "reference.scalar" => {
                let callee = self.file.symbol(&op.word(Field::Callee));
                let (Some(function), []) = (callee.filter(|it| is_function(*it)), &*options) else {
                    refuse!("`reference.scalar` runs a function on the CPU, and has no options");
                };
                let arguments = self.arguments(&op.values(Field::Arguments))?;
                self.bind_all(op.results(), self.call(function, Vec::new(), arguments)?);
            }
            provider => refuse!(
                "there is no oracle `{provider}`; there are reference.matmul, \
                 reference.tiled_matmul and reference.scalar"
            ),
        }
        Ok(())
    }
}
