//! The workgroup allocations that have another pitch or a second half, and the barriers that move for it.

use crate::arrangement::Pitch;
use loom_dialects::Op;
use rustc_hash::{FxHashMap, FxHashSet};

/// The bytes of the widest access. A row is padded by so many, and swizzled in pieces of so many.
pub const PIECE: i64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// As the source has it.
    pub bytes: i64,
    /// Another pitch, and the bytes of a row.
    pub rows: Option<(Pitch, i64)>,
    pub has_halves: bool,
}

impl Plan {
    pub fn half_bytes(&self) -> i64 {
        let whole = |unit: i64| (self.bytes + unit - 1) / unit;
        match self.rows {
            Some((Pitch::Padded, length)) => whole(length) * (length + PIECE),
            Some((_, length)) => whole(length) * length,
            None => whole(PIECE) * PIECE,
        }
    }
}

#[derive(Default)]
pub struct Halves {
    pub doubled: FxHashSet<Op>,
    /// The allocations, by the first op of each of their renewals.
    pub renewals: FxHashMap<Op, Vec<Op>>,
    pub dropped: FxHashSet<Op>,
    /// The loops that have lost a barrier, and so are followed by one.
    pub closed: FxHashSet<Op>,
}

#[derive(Default)]
pub struct Stages {
    pub plans: FxHashMap<Op, Plan>,
    pub halves: Halves,
}

impl Stages {
    pub fn plan(&self, allocation: Op) -> Option<Plan> {
        self.plans.get(&allocation).copied()
    }

    /// The room that an allocation of `written` bytes takes.
    pub fn bytes(&self, allocation: Op, written: u64) -> u64 {
        self.plan(allocation).map_or(written, |it| {
            (it.half_bytes() as u64) << u8::from(it.has_halves)
        })
    }

    /// Whether `op` is a barrier that second halves make needless.
    pub fn is_dropped(&self, op: Op) -> bool {
        self.halves.dropped.contains(&op)
    }

    /// Whether `op` is a loop that needs a barrier after it, for one that it has lost.
    pub fn is_closed(&self, op: Op) -> bool {
        self.halves.closed.contains(&op)
    }

    /// The allocations that `op` starts to write anew.
    pub fn renewed_by(&self, op: Op) -> &[Op] {
        self.halves.renewals.get(&op).map_or(&[], Vec::as_slice)
    }
}
