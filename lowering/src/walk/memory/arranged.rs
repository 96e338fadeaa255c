//! The addresses in an allocation that has another pitch or two halves.

use super::{
    Buffer,
    stages::{PIECE, Plan},
};
use crate::{
    arrangement::Pitch,
    emit::{AccessOptions, Emitter},
    walk::{
        Walk,
        index::{Interval, Linear, gcd},
    },
};
use loom_dialects::{Op, Scalar, Value};

/// The bytes of all banks.
const BANK_BYTES: i64 = 128;

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    plan: Plan,
    /// The offset of its first byte.
    start: i64,
    /// A private `i32` that holds the offset of the half in use. LLVM makes a register of it.
    half: Option<Value>,
}

impl Stage {
    /// How many bytes from `offset` on are sure to stay together, and likewise for the next so many.
    pub fn piece_bytes(&self, offset: &Linear) -> Option<u64> {
        (self.plan.rows).map(|_| gcd(offset.shifted(-self.start).divisor(), PIECE as u64))
    }
}

impl Walk<'_> {
    /// `buffer` is what `allocation` gives.
    pub(super) fn open_stage(&self, e: &Emitter, allocation: Op, buffer: &Buffer) -> Option<Stage> {
        let plan = self.kernel.stages.plan(allocation)?;
        let half = plan.has_halves.then(|| {
            let cell = e.machine().private_memory(&e.prologue(), 4, 4);
            e.store(e.i32(0), cell, &AccessOptions::aligned(4));
            cell
        });
        let start = buffer.offset.constant_part();
        Some(Stage { plan, start, half })
    }

    /// Turns to the other half of each stage that `op` starts to write anew.
    pub(in crate::walk) fn change_halves(&self, e: &Emitter, op: Op) {
        for allocation in self.kernel.stages.renewed_by(op) {
            let stage = self.buffer(allocation.result(0)).stage;
            let (stage, cell) = stage
                .and_then(|it| Some((it, it.half?)))
                .expect("it has halves");
            let options = AccessOptions::aligned(4);
            let old = e.load(cell, e.ty(Scalar::I32), &options);
            e.store(e.xori(old, e.i32(stage.plan.half_bytes())), cell, &options);
        }
    }

    /// Where the byte that the source has at `offset` lies.
    pub(super) fn arranged_offset(
        &mut self,
        e: &Emitter,
        buffer: &Buffer,
        offset: Linear,
    ) -> Linear {
        let Some(Stage { plan, start, half }) = buffer.stage else {
            return offset;
        };
        let integers = &mut self.integers;
        let inside = Interval::new(0, (plan.bytes - 1).into());
        let own = offset.shifted(-start).bounded(inside, 1);
        let mut offset = own.shifted(start);
        if let Some((pitch, length)) = plan.rows {
            let row = integers.quotient(e, &own, &length.into());
            let shift = if pitch == Pitch::Padded {
                row
            } else {
                // So many rows in turn give their pieces another order, until the banks come round.
                let orders = gcd(length, BANK_BYTES) / PIECE;
                let turn = integers.quotient(e, &row, &(BANK_BYTES / PIECE / orders).into());
                let piece = integers.quotient(e, &own, &PIECE.into());
                let [turn, piece] =
                    [turn, piece].map(|it| integers.remainder(e, &it, &orders.into()));
                let moved = e.xori(integers.low_word(e, &turn), integers.low_word(e, &piece));
                let range = Interval::new(0, (orders - 1).into());
                integers.atom(moved, range, own.is_uniform()).minus(&piece)
            };
            offset = offset.plus(&shift.times(PIECE));
        }
        if let Some(cell) = half {
            let first = e.load(cell, e.ty(Scalar::I32), &AccessOptions::aligned(4));
            let range = Interval::new(0, plan.half_bytes().into());
            offset = offset.plus(&integers.atom(first, range, true));
        }
        offset
    }
}
