//! An invocation's time: its position, and the barriers that it has passed or the number of its
//! workgroup. Each cell of shadow memory carries the time of its access.

use super::{
    failure::newest,
    state_word,
    survey::{barrier_scope, synchronization},
};
use crate::{
    check_part::Part,
    emit::{
        AccessOptions, Emitter,
        machine::{AddressSpace, Coordinate},
    },
    walk::Walk,
};
use loom_dialects::{
    Kind, Op, Scalar, Value,
    words::{
        IntPredicate::{Eq, Ult},
        Ordering, Scope,
    },
};
use loom_sanitizer::{cell, state::Header};

/// The bit of a time that is set from an acquire until the next barrier.
pub const ACQUIRED: i64 = 1;
/// Stands for the clock where accesses are told apart by their allocations.
const CLOCK: Option<u32> = Some(u32::MAX);

#[derive(Clone, Copy)]
enum Clock {
    /// The invocation's own word.
    Own(Value),
    /// A word for the whole workgroup, which the first invocation keeps, and the position to add. It
    /// saves a CPU a loop over lanes at each barrier.
    Shared { word: Value, position: Value },
}

#[derive(Clone, Copy, Default)]
pub struct Clocks {
    local: Option<Clock>,
    /// The start of the workgroup's shadow.
    pub shadow: Option<Value>,
    /// The time in global memory, and the number of the first workgroup.
    pub global: Option<(Value, Value)>,
}

fn header_word(e: &Emitter, state: Value, word: Header) -> Value {
    e.offset(state, e.i64(word.offset() as i64))
}

fn read(e: &Emitter, word: Value) -> Value {
    Part::Read(CLOCK).marked(e.load(word, e.ty(Scalar::I64), &AccessOptions::aligned(8)))
}

fn write(e: &Emitter, word: Value, time: Value) {
    e.store(time, word, &AccessOptions::aligned(8));
    Part::Write(CLOCK).mark(newest(e));
}

/// On a CPU this is no code, and only ends the loop over lanes.
pub fn meet(e: &Emitter) {
    (e.machine()).barrier(e, Scope::Workgroup, AddressSpace::Global, Ordering::AcqRel);
}

impl Walk<'_> {
    fn dispatch_state(&self) -> Value {
        self.sanitizer().state.expect("races need a state")
    }

    /// One workgroup barrier, in a time.
    fn workgroup_step(&self) -> i64 {
        match self.sanitizer().survey.has_subgroup_barriers {
            true => 1 << cell::WORKGROUP_TIME,
            false => 1 << cell::TIME,
        }
    }

    fn in_first_invocation(&mut self, e: &Emitter, then: impl FnOnce(&Emitter)) {
        let item = self.flat_workitem(e);
        e.when(self.integers.compare(e, Eq, &item, &0.into()), then);
    }

    /// Returns whether that stored anything.
    pub(super) fn start_clocks(&mut self, e: &Emitter) -> bool {
        let (state, item) = (self.dispatch_state(), self.flat_workitem(e));
        let group = self.flattened(e, Coordinate::Workgroup, Coordinate::WorkgroupCount);
        let group = self.integers.wide(e, &group);
        let position = self.integers.wide(e, &item.times(1 << cell::ITEM));
        if self.sanitizer().made.global_granule.is_some() {
            let first = state_word(e, state, Header::FirstWorkgroup.offset());
            let time = e.shli(e.addi(first, group), e.i64(cell::TIME.into()));
            self.sanitizer_mut().clocks.global = Some((e.ori(time, position), first));
        }
        let survey = &self.sanitizer().survey;
        if !survey.has_workgroup_memory {
            return false;
        }
        let (in_turn, step) = (e.machine().runs_in_turn(), e.i64(self.workgroup_step()));
        let is_shared = in_turn && !survey.has_subgroup_barriers && !survey.synchronizes;
        let start = self.sanitizer().made.shadow_offset();
        let mut shadow = e.offset(state, e.i64(start as i64));
        let bytes = state_word(e, state, Header::ShadowBytes.offset());
        let word = header_word(e, state, Header::Time);
        if in_turn {
            self.in_first_invocation(e, |e| {
                let operands = [shadow, e.int(Scalar::I8, 0), bytes, e.bool(false)];
                e.call_intrinsic("llvm.memset", &operands, &[]);
                write(e, word, step);
            });
        } else {
            shadow = e.offset(shadow, e.muli(group, bytes));
        }
        let clock = if is_shared {
            Clock::Shared { word, position }
        } else {
            let own = e.machine().private_memory(e, 8, 8);
            write(e, own, e.ori(position, step));
            Clock::Own(own)
        };
        let clocks = &mut self.sanitizer_mut().clocks;
        (clocks.local, clocks.shadow) = (Some(clock), Some(shadow));
        true
    }

    pub(super) fn read_clock(&self, e: &Emitter) -> Option<Value> {
        Some(match self.sanitizer().clocks.local? {
            Clock::Own(word) => read(e, word),
            Clock::Shared { word, position } => e.ori(read(e, word), position),
        })
    }

    /// Comes before the op, so that on a CPU the store ends a loop over lanes.
    pub(super) fn pass_barrier(&mut self, e: &Emitter, op: Op) {
        let Some((scope, clock)) = barrier_scope(op).zip(self.sanitizer().clocks.local) else {
            return;
        };
        let step = self.workgroup_step();
        let advance = |e: &Emitter, word: Value| {
            let time = read(e, word);
            let next = if scope < Scope::Workgroup {
                let field = cell::mask(cell::TIME, cell::WORKGROUP_TIME);
                let count = e.andi(e.addi(time, e.i64(1 << cell::TIME)), e.i64(field));
                e.ori(e.andi(time, e.i64(!field)), count)
            } else {
                // The count skips 0, which is that of an empty cell.
                let kept = e.i64(-step | cell::mask(cell::ITEM, cell::TIME));
                let (step, now) = (e.i64(step), e.andi(time, kept));
                let next = e.addi(now, step);
                e.select(e.cmpi(Ult, next, step), e.addi(next, step), next)
            };
            write(e, word, next);
        };
        match clock {
            Clock::Own(word) => {
                advance(e, word);
                // A lane that ran ahead would have its cells overwritten by those of an earlier time.
                if op.is(Kind::SanitizerRaceSync) && e.machine().runs_in_turn() {
                    (e.machine()).barrier(e, scope, AddressSpace::Workgroup, Ordering::AcqRel);
                }
            }
            Clock::Shared { word, .. } => {
                meet(e);
                self.in_first_invocation(e, |e| advance(e, word));
                meet(e);
            }
        }
    }

    /// Who acquires is taken to come after everything so far. That can hide a race, but not invent one.
    pub(super) fn note_acquire(&mut self, e: &Emitter, op: Op) {
        let sanitizer = self.sanitizer();
        let Some((Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst, scope)) =
            synchronization(op).filter(|_| sanitizer.survey.synchronizes)
        else {
            return;
        };
        if let Some(Clock::Own(word)) = sanitizer.clocks.local {
            write(e, word, e.ori(read(e, word), e.i64(ACQUIRED)));
        }
        if let Some((time, _)) = sanitizer.clocks.global.filter(|_| scope >= Scope::Device) {
            let group = e.shrui(time, e.i64(cell::TIME.into()));
            e.store(group, self.acquirer(e), &AccessOptions::aligned(8));
        }
    }

    /// Where the number of the last workgroup that acquired is kept.
    pub(super) fn acquirer(&self, e: &Emitter) -> Value {
        header_word(e, self.dispatch_state(), Header::Acquirer)
    }
}
