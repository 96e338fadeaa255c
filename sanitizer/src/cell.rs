//! A cell of shadow memory: 64 bits that describe one access, or 0 for none.

pub const BYTES: u64 = 8;

pub const WRITES: i64 = 1;
pub const ATOMIC: i64 = 2;

/// The lowest bit of each field. Each reaches up to the next.
///
/// The number of the cell among those of its access.
pub const PART: u32 = 2;
/// One more than the index in [`super::Instrumentation::recorded`].
pub const SITE: u32 = 6;
/// The flat position in the workgroup.
pub const ITEM: u32 = 20;
/// In global memory, the number of the workgroup. In workgroup memory, the barriers passed.
pub const TIME: u32 = 30;
/// If the kernel has subgroup barriers they are counted below this bit, and the others from it.
pub const WORKGROUP_TIME: u32 = 44;

/// The most cells of one access. A wider one is recorded in pieces.
pub const MAX_PARTS: i64 = 1 << (SITE - PART);
pub const MAX_SITES: usize = (1 << (ITEM - SITE)) - 1;

/// The bits from `low` up to, and without, `high`.
pub const fn mask(low: u32, high: u32) -> i64 {
    (1 << high) - (1 << low)
}

pub fn field(cell: u64, low: u32, high: u32) -> u64 {
    (cell & mask(low, high) as u64) >> low
}
