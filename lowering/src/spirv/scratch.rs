//! Passing values through workgroup memory. In a *round* all write, wait, and then read.

use super::{
    plan::{Area, Plan, VOTE_BYTES},
    primitive::{Primitive, WORKGROUP},
};
use crate::emit::{AccessOptions, Atomic, Emitter};
use loom_dialects::{
    Scalar, Value,
    words::{IntPredicate::Ne, Ordering, Scope},
};

pub fn barrier(e: &Emitter, is_for_workgroup: bool, orders_buffers: bool) {
    let fields = [is_for_workgroup.into(), orders_buffers.into()];
    Primitive::Barrier.emit(e, &fields, &[], &[]);
}

/// The pointer to a word of the words at `start`.
pub fn word_at(e: &Emitter, start: Value, index: Value) -> Value {
    e.offset(start, e.shli(index, e.i32(2)))
}

pub fn load_word(e: &Emitter, pointer: Value) -> Value {
    e.load(pointer, e.ty(Scalar::I32), &AccessOptions::aligned(4))
}

pub fn store_word(e: &Emitter, word: Value, pointer: Value) {
    e.store(word, pointer, &AccessOptions::aligned(4));
}

pub struct Scratch {
    pub plan: Plan,
    /// The invocation's position among those that the device has started.
    pub flat: Value,
    /// For each half, whether an invocation may still be reading it.
    pub busy: [bool; 2],
    /// The end of what the code uses.
    pub used_bytes: u64,
}

pub struct Round {
    half: usize,
    /// The words that it has taken from the kernel, each with its place.
    saved: Vec<(Value, Value)>,
}

impl Scratch {
    fn pointer(&self, e: &Emitter, bytes: u64) -> Value {
        let memory = Primitive::WorkgroupMemory.value(e, &[], &[], e.pointer_ty(WORKGROUP));
        e.offset(memory, e.i32(bytes as i64))
    }

    /// The start of a round's memory. It has [`Area::words`] for each invocation.
    pub fn start(&self, e: &Emitter, round: &Round) -> Value {
        let Area { start, end, .. } = self.plan.scratch;
        self.pointer(e, start + round.half as u64 * (end - start) / 2)
    }

    /// The words of a round that an invocation's subgroup has.
    pub fn of_subgroup(&self, e: &Emitter, round: &Round) -> Value {
        let first = e.andi(self.flat, e.i32(-i64::from(self.plan.lanes)));
        let index = e.muli(first, e.i32(self.plan.scratch.words as i64));
        word_at(e, self.start(e, round), index)
    }

    /// One word of each invocation, in their order.
    pub fn row(&self, e: &Emitter, round: &Round, row: u64) -> Value {
        let index = match self.plan.invocations {
            Some(count) => {
                return e.offset(
                    self.start(e, round),
                    e.i32(4 * row as i64 * i64::from(count)),
                );
            }
            None => e.muli(self.plan.started(e), e.i32(row as i64)),
        };
        word_at(e, self.start(e, round), index)
    }

    /// Waits for all who share a round's memory.
    pub fn meet(&mut self, e: &Emitter) {
        barrier(
            e,
            !self.plan.is_native() || self.plan.scratch.is_borrowed,
            false,
        );
        self.busy = [false; 2];
    }

    /// Makes the first half free. Each trip of a loop starts so, and may have the other one busy.
    pub fn settle(&mut self, e: &Emitter) {
        if self.busy[0] {
            self.meet(e);
        }
    }

    pub fn open(&mut self, e: &Emitter) -> Round {
        let area = self.plan.scratch;
        self.used_bytes = self.used_bytes.max(area.end);
        let free = (0..area.halves as usize).find(|it| !self.busy[*it]);
        if free.is_none() || area.is_borrowed {
            self.meet(e);
        }
        let mut round = Round {
            half: free.unwrap_or(0),
            saved: Vec::new(),
        };
        if area.is_borrowed {
            let places = (0..area.words).map(|row| word_at(e, self.row(e, &round, row), self.flat));
            round.saved = Vec::from_iter(places.map(|it| (load_word(e, it), it)));
            self.meet(e);
        }
        round
    }

    /// Follows the reads.
    pub fn close(&mut self, e: &Emitter, round: Round) {
        if round.saved.is_empty() {
            return self.busy[round.half] = true;
        }
        self.meet(e);
        (round.saved.into_iter()).for_each(|(word, place)| store_word(e, word, place));
        self.meet(e);
    }

    /// Whether `holds` does in any invocation of the workgroup. One that has trapped has no say.
    pub fn vote(&mut self, e: &Emitter, holds: Value) -> Value {
        let area = self.plan.scratch;
        let round = area.is_borrowed.then(|| self.open(e));
        let cell = self.pointer(
            e,
            if area.is_borrowed {
                area.start
            } else {
                area.end
            },
        );
        let (ordering, scope) = (Ordering::Relaxed, Scope::Workgroup);
        let atomic = AccessOptions {
            atomic: Some(Atomic { ordering, scope }),
            ..AccessOptions::aligned(4)
        };
        e.store(e.i32(0), cell, &atomic);
        barrier(e, true, false);
        e.when(holds, |e| e.store(e.i32(1), cell, &atomic));
        barrier(e, true, false);
        let outcome = e.cmpi(Ne, load_word(e, cell), e.i32(0));
        match round {
            Some(round) => self.close(e, round),
            None => {
                self.used_bytes = area.end + VOTE_BYTES;
                barrier(e, true, false);
            }
        }
        self.busy = [false; 2];
        outcome
    }
}
