//! The walk of a kernel or a function that the sanitizer pass has marked.
//!
//! Every check is one branch that a sound program never takes. Where an invocation may go on after
//! it, each access is guarded too: one that has failed stores nothing, and reads only what is safe.

mod access;
mod allocation;
mod clock;
mod failure;
mod nan;
mod race;
mod region;
mod rules;
mod survey;
mod transient;

use super::{Lowered, Outcome, Walk, index::Linear};
use crate::{
    Argument, abi,
    emit::{AccessOptions, Emitter},
};
use allocation::Allocation;
use clock::Clocks;
use failure::Channel;
use loom_dialects::{Block, Field, Kind, Op, Scalar, Text, Type, Value, words::IntPredicate::Ne};
use loom_passes::{SanitizerChecks, SanitizerReporting, Sanitizers, sanitizer_of};
use loom_sanitizer::{Instrumentation, SanitizerSite, state::Header};
use rustc_hash::FxHashMap;
use survey::Survey;
pub use survey::{barrier_scope, touches};

/// The names of the arguments that instrumented code adds.
const TRANSIENT: &str = "sanitizer_transient";
const STATE: &str = "sanitizer_state";
const CHANNEL: &str = "sanitizer_channel";

#[derive(Default)]
pub struct Sanitizer {
    options: Sanitizers,
    function: Text,
    survey: Survey,
    made: Instrumentation,
    site_numbers: FxHashMap<SanitizerSite, u32>,
    allocations: Vec<Allocation>,
    /// The alignments that have been checked: a base, an offset, the multiple, and where.
    aligned: Vec<(Value, Linear, u64, Block)>,
    /// The buffers that are promised not to overlap, each with the block of the promise.
    disjoint: Vec<(u32, Block)>,
    /// The state of the dispatch, if the kernel takes one.
    state: Option<Value>,
    /// The shadow of transient memory, if that is followed.
    transient: Option<Value>,
    /// An `i1`: whether a buffer that may be written overlaps another.
    overlaps: Option<Value>,
    channel: Option<Channel>,
    /// The invocation's own byte that tells whether it has failed, if accesses are guarded.
    status: Option<Value>,
    clocks: Clocks,
}

/// The arguments that instrumented code takes after all others.
fn added(options: Sanitizers) -> impl Iterator<Item = &'static str> {
    let has_channel = options.reporting != SanitizerReporting::Trap;
    let has_state =
        has_channel || options.checks.access || options.checks.race || options.transient;
    let all = [
        (TRANSIENT, options.transient),
        (STATE, has_state),
        (CHANNEL, has_channel),
    ];
    all.into_iter().filter(|it| it.1).map(|it| it.0)
}

/// Appends the buffers that the code of an instrumented kernel needs.
pub fn add_arguments(kernel: Op, arguments: &mut Vec<Argument>) {
    for name in sanitizer_of(kernel).into_iter().flat_map(added) {
        abi::add_buffer(arguments, name);
    }
}

fn state_word(e: &Emitter, state: Value, offset: u64) -> Value {
    state_field(e, state, offset, e.ty(Scalar::I64))
}

/// A field of the state that no code writes.
fn state_field(e: &Emitter, state: Value, offset: u64, ty: Type) -> Value {
    let options = AccessOptions {
        invariant: true,
        ..AccessOptions::aligned(8)
    };
    let pointer = e.offset(state, e.i64(offset as i64));
    e.load(pointer, ty, &options)
}

/// Whether the ops so far of `block` have run before those that `e` emits.
fn is_around(block: Block, e: &Emitter) -> bool {
    let outer = |it: &Block| it.parent_op()?.parent_block();
    std::iter::successors(Some(e.builder().block()), outer).any(|it| it == block)
}

fn name_of(value: Value, otherwise: &str) -> String {
    (value.name()).map_or(otherwise.into(), |name| format!("%{name}"))
}

impl Walk<'_> {
    fn sanitizer(&self) -> &Sanitizer {
        self.sanitizer.as_ref().expect("the symbol is marked")
    }

    fn sanitizer_mut(&mut self) -> &mut Sanitizer {
        self.sanitizer.as_mut().expect("the symbol is marked")
    }

    fn checks(&self) -> SanitizerChecks {
        self.sanitizer().options.checks
    }

    /// A host function has no channel, and returns the cause of a failure as that of any assertion.
    pub(super) fn start_sanitizing_function(&mut self, function: Op) {
        let Some(options) = sanitizer_of(function).filter(|_| function.is(Kind::FuncDef)) else {
            return;
        };
        self.sanitizer = Some(Box::new(Sanitizer {
            options: Sanitizers {
                checks: SanitizerChecks {
                    race: false,
                    ..options.checks
                },
                nan: options.nan,
                transient: false,
                reporting: SanitizerReporting::Trap,
            },
            function: function.word(Field::SymName),
            ..Sanitizer::default()
        }));
    }

    /// Comes after the arguments are bound.
    pub(super) fn start_sanitizing_kernel(&mut self, e: &Emitter, kernel: Op) {
        let Some(options) = sanitizer_of(kernel) else {
            return;
        };
        let machine = e.machine();
        let argument = |name| {
            let mut all = machine.signature().arguments.iter();
            let index = all.position(|it| it.ty.is_none() && it.name == name)?;
            Some(machine.argument(e, index))
        };
        let goes_on = options.reporting == SanitizerReporting::ReportOnly;
        let state = argument(STATE);
        self.sanitizer = Some(Box::new(Sanitizer {
            options,
            function: kernel.word(Field::SymName),
            survey: Survey::of(kernel, &self.facts),
            made: Instrumentation {
                has_channel: added(options).any(|it| it == CHANNEL),
                follows_transient: options.transient,
                traps: !goes_on,
                checks_arguments: options.checks.value,
                runs_in_order: options.checks.race && machine.runs_in_turn(),
                ..Instrumentation::default()
            },
            state,
            transient: argument(TRANSIENT),
            overlaps: state.map(|state| {
                let word = state_word(e, state, Header::Overlaps.offset());
                e.cmpi(Ne, word, e.i64(0))
            }),
            status: (goes_on || machine.runs_in_turn()).then(|| machine.private_memory(e, 1, 1)),
            ..Sanitizer::default()
        }));
        self.register_arguments(e, kernel);
        if let Some(pointer) = argument(CHANNEL) {
            self.open_channel(e, pointer);
        }
        let has_clock = options.checks.race && self.start_clocks(e);
        if let Some(status) = self.sanitizer().status.filter(|_| goes_on) {
            e.store(e.int(Scalar::I8, 0), status, &AccessOptions::aligned(1));
        }
        if machine.runs_in_turn() && (has_clock || goes_on) {
            clock::meet(e);
        }
        if options.checks.value {
            self.check_parameters(e, kernel);
        }
    }

    /// What a host needs to know, if the kernel takes more than its source says, and the functions
    /// that were made for it.
    pub(super) fn finish_sanitizing(
        &mut self,
        e: &Emitter,
    ) -> (Option<Instrumentation>, Option<Op>) {
        let Some(sanitizer) = self.sanitizer.take() else {
            return (None, None);
        };
        if sanitizer.status.is_some() {
            failure::make_divisions_safe(e);
        }
        let reporter = sanitizer.channel.as_ref().map(|it| it.function);
        (sanitizer.state.and(Some(sanitizer.made)), reporter)
    }

    /// [`Walk::op`], with the op's checks.
    pub(super) fn sanitized(&mut self, e: &Emitter, op: Op) -> Outcome {
        use Kind::*;
        op.declared_operands().for_each(|it| self.register(e, it));
        self.pass_barrier(e, op);
        match op.kind() {
            Some(SanitizerAssertValue | SanitizerAssertOp) => self.assertion(e, op)?,
            Some(SanitizerAssertLayout) => self.checked_refinement(e, op)?,
            Some(ViewRefine) if self.checks().value => self.checked_refinement(e, op)?,
            Some(BufferAssumeAlignment) => self.checked_alignment(e, op),
            Some(BufferAssumeNoalias) if self.checks().value => {
                self.check_disjoint(e, op);
                self.op(e, op)?;
            }
            _ if !touches(op).is_empty() => self.checked_access(e, op)?,
            _ => self.op(e, op)?,
        }
        self.note_acquire(e, op);
        op.results().for_each(|it| self.register(e, it));
        Ok(())
    }

    /// The buffer that `value` is bound to, or that its view starts at.
    fn buffer_mut(&mut self, value: Value) -> Option<&mut super::Buffer> {
        match self.values.get_mut(&value)? {
            Lowered::Buffer(buffer) => Some(buffer),
            Lowered::View(view) => Some(&mut view.buffer),
            _ => None,
        }
    }
}
