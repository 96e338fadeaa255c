//! Remembers which atoms are quotients and remainders.

use super::{Linear, Summand};
use crate::emit::Emitter;
use rustc_hash::FxHashMap;

#[derive(Clone, PartialEq)]
pub(super) struct Division {
    pub dividend: Linear,
    pub divisor: Linear,
}

/// What the atoms that are quotients and remainders came from, by their ids.
#[derive(Default)]
pub(super) struct Divisions {
    pub quotients: FxHashMap<u32, Division>,
    pub remainders: FxHashMap<u32, Division>,
}

impl Division {
    /// Notes that the atom `result` comes from this division. One from an outer block is left out,
    /// since what is known of the dividend here may not hold wherever that one is used.
    pub fn record(self, e: &Emitter, result: &Linear, table: &mut FxHashMap<u32, Self>) {
        if let [Summand { atom, .. }] = result.summands()
            && atom.value.block() == Some(e.builder().block())
        {
            table.entry(atom.id).or_insert(self);
        }
    }
}
