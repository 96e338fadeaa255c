//! An allocation in a loop that carries what it gave in earlier trips.
//!
//! It has one slot for each carried value that may hold it, and one more, so that one is always
//! free. Each pointer of such a kernel travels with a tag that names its slot.

use super::Buffer;
use crate::{
    emit::{Emitter, machine::AddressSpace},
    walk::{Walk, index::Interval},
};
use loom_dialects::{Op, Value, words::IntPredicate::Ne};
use loom_passes::allocations::Lifetime;

#[derive(Clone, Copy)]
pub struct Slots {
    count: u64,
    size: u64,
    stride: u64,
}

impl Slots {
    pub fn new(size: u64, alignment: u64, holders: usize) -> Self {
        Self {
            count: holders as u64 + 1,
            size,
            stride: size.next_multiple_of(alignment.min(1 << 32)),
        }
    }

    pub fn bytes(self) -> u64 {
        (self.count - 1) * self.stride + self.size
    }
}

impl Walk<'_> {
    /// The tags of the carried values that may hold what `source` gave before. It is an allocation
    /// or a call.
    pub(in crate::walk) fn holders_of(&self, source: Op) -> Vec<Value> {
        if !self.kernel.tags_pointers {
            return Vec::new();
        }
        let lifetime = Lifetime::of(source);
        let own = lifetime
            .holders
            .iter()
            .filter_map(|it| self.buffer(*it).tag);
        let of_callers = self.caller.holders.iter().filter(|_| lifetime.is_returned);
        own.chain(of_callers.copied()).collect()
    }

    /// A slot of `all` that no holder names.
    pub(super) fn free_slot(
        &mut self,
        e: &Emitter,
        all: Buffer,
        slots: Slots,
        holders: &[Value],
    ) -> Buffer {
        if holders.is_empty() {
            return all;
        }
        let (first, last) = (self.kernel.new_tags(slots.count), slots.count as i64 - 1);
        let slot = (0..last).fold(e.i32(last), |found, slot| {
            let differs = holders
                .iter()
                .map(|tag| e.cmpi(Ne, *tag, e.i32(first + slot)));
            let is_free = differs.reduce(|all, it| e.andi(all, it));
            e.select(is_free.expect("there is a holder"), e.i32(slot), found)
        });
        let range = Interval::new(0, last.into());
        let position = self
            .integers
            .atom(slot, range, all.space == AddressSpace::Workgroup);
        Buffer {
            tag: Some(e.addi(slot, e.i32(first))),
            ..all.advanced(&position.times(slots.stride as i64))
        }
    }
}
