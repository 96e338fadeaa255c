//! Repeats launches on a second device, and compares what they leave in their buffers.

use crate::{
    Argument, Buffer, Call, Device, DeviceKind, Error, Program, Result, Session, Tensor,
    device::target::choose_target,
};
use loom_devices::{
    compare::{Difference, Element, Rule, compare},
    worker::acting,
};
use loom_dialects::{Diagnostic, Span};
use std::rc::Rc;

/// The same program on another device.
pub struct Twin {
    session: Session,
    tolerance: Option<f64>,
}

/// A [`Call`] with copies of its buffers, as they were before it ran.
pub struct Repetition<'t> {
    twin: &'t Twin,
    call: Call,
}

/// A buffer that the two devices leave differently.
pub struct Disagreement {
    /// Its position among the arguments.
    pub argument: usize,
    /// The twin's elements are the expected ones.
    pub difference: Difference,
}

impl Twin {
    /// It compiles for the GPU of `first` if `device` can run or imitate that, and else for its own.
    /// `tolerance` replaces the usual ones for floats.
    pub fn new(
        device: Rc<dyn Device>,
        program: &Program,
        first: &Session,
        tolerance: Option<f64>,
    ) -> Result<Self> {
        let target = Some(first.target.to_string());
        let program = Program {
            target: target.filter(|it| choose_target(&*device, Some(it)).is_ok()),
            sanitizer: <_>::default(),
            debug: <_>::default(),
            ..program.clone()
        };
        let session = Session::new(device, program)?;
        Ok(Self { session, tolerance })
    }

    pub fn kind(&self) -> DeviceKind {
        self.session.device().kind()
    }

    /// Copies the inputs of what is about to run. Arguments that overlap do so in the copy too.
    pub fn prepare(&self, original: &Call) -> Result<Repetition<'_>> {
        let mut call = original.clone();
        let mut copies: Vec<(Buffer, Buffer)> = Vec::new();
        for argument in &mut call.arguments {
            let Argument::Buffer(buffer) = argument else {
                continue;
            };
            let known = copies.iter().find(|it| it.0.shares_allocation(buffer));
            let whole = match known {
                Some((_, copy)) => copy.clone(),
                None => {
                    let copy = self.session.device().allocate(buffer.whole().len())?;
                    buffer.whole().copy_to(&copy)?;
                    copies.push((buffer.clone(), copy.clone()));
                    copy
                }
            };
            *buffer = whole.slice(buffer.offset(), Some(buffer.len()))?;
        }
        let twin = self;
        Ok(Repetition { twin, call })
    }
}

impl Repetition<'_> {
    fn run(&self) -> Result<()> {
        let (session, symbol) = (&self.twin.session, &self.call.symbol);
        for launch in self.call.launches(session)? {
            launch.issue()?;
        }
        Ok(acting(&format!("`@{symbol}`"), || {
            session.device().synchronize()
        })?)
    }

    /// Runs it, and finds the first of `results` that differs. Each is the tensor of the argument at
    /// that position, after the original has run.
    pub fn compare(self, results: &[(usize, &Tensor)]) -> Result<Option<Disagreement>> {
        let copy = |position: usize| match &self.call.arguments[position] {
            Argument::Buffer(buffer) => buffer,
            _ => unreachable!("a tensor is passed as a buffer"),
        };
        let initial = |&(position, tensor): &(usize, &Tensor)| match tensor.element().is_float() {
            true => Ok(copy(position).bytes()?.to_vec()),
            false => Ok(Vec::new()),
        };
        let before: Vec<_> = results.iter().map(initial).collect::<Result<_>>()?;
        self.run().map_err(|error| match error {
            Error::Fault { message, location } => Error::Fault {
                message: format!("on `{}`, {message}", self.twin.kind()),
                location,
            },
            other => other,
        })?;
        for (&(argument, tensor), before) in results.iter().zip(before) {
            let element = tensor.element();
            let (actual, expected) = (tensor.buffer().bytes()?, copy(argument).bytes()?);
            if *actual == *expected {
                continue;
            }
            let rule =
                Rule::between_devices(self.twin.tolerance, element, &before, [&actual, &expected]);
            if let Some(misses) = compare(rule, (element, &actual), (element, &expected)) {
                let difference = Difference::new(misses, tensor.shape());
                return Ok(Some(Disagreement {
                    argument,
                    difference,
                }));
            }
        }
        Ok(None)
    }
}

impl Disagreement {
    /// `name` is the buffer's, and the devices are the first and its twin.
    pub fn diagnostic(
        &self,
        span: Option<Span>,
        name: &str,
        [first, twin]: [DeviceKind; 2],
    ) -> Diagnostic {
        let (count, total) = (
            self.difference.mismatch_count,
            self.difference.element_count,
        );
        let verb = if count == 1 { "differs" } else { "differ" };
        let note = |which, at: &Element| {
            let (index, actual, expected) = (&at.index, &at.actual, &at.expected);
            format!("{which} at {index:?}: {actual} on {first}, {expected} on {twin}")
        };
        let message =
            format!("{count} of {total} elements of {name} {verb} between {first} and {twin}");
        Diagnostic::error(span, message)
            .with_note(None, note("first", &self.difference.first))
            .with_note(None, note("worst", &self.difference.worst))
    }
}
