//! The state of a dispatch: a header, a row for each buffer argument, and the shadow of workgroup
//! memory. All fields are little-endian words of 8 bytes.

use crate::{Instrumentation, cell};

/// The words of the header.
#[derive(Clone, Copy)]
pub enum Header {
    /// 1 if a buffer that may be written overlaps another.
    Overlaps,
    /// The shadow bytes of one workgroup.
    ShadowBytes,
    /// The number of the first workgroup in the shadow of global memory. Lower ones are of past runs.
    FirstWorkgroup,
    /// The number of the last workgroup that acquired. The kernel writes it.
    Acquirer,
    /// On a CPU, the barriers that the running workgroup has passed. The kernel writes it.
    Time,
}

/// The words of a row.
#[derive(Clone, Copy)]
pub enum Row {
    Before,
    AllocationBytes,
    Length,
    Shadow,
}

const HEADER_BYTES: u64 = 64;
const ROW_BYTES: u64 = 32;

impl Header {
    pub fn offset(self) -> u64 {
        8 * self as u64
    }
}

impl Row {
    pub fn offset(self, buffer: usize) -> u64 {
        HEADER_BYTES + ROW_BYTES * buffer as u64 + 8 * self as u64
    }
}

/// Where a buffer argument lies. The default is a null buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BoundBuffer {
    /// The same number for all arguments in one allocation, and for no others.
    pub allocation: u64,
    /// The size of the allocation, all of which may be accessed.
    pub allocation_bytes: u64,
    /// Where in it the argument starts.
    pub offset: u64,
    /// The bytes that are bound, which only `buffer.assume.noalias` is judged by.
    pub length: u64,
    /// The address of the allocation's [shadow](Instrumentation::shadow_bytes), or 0.
    pub shadow: u64,
}

impl BoundBuffer {
    fn overlaps(&self, other: &Self) -> bool {
        let end = (self.offset + self.length).min(other.offset + other.length);
        self.allocation == other.allocation && self.offset.max(other.offset) < end
    }
}

impl Instrumentation {
    /// The size of the state for a grid of this many workgroups.
    pub fn state_bytes(&self, workgroups: u64) -> u64 {
        let copies = if self.runs_in_order { 1 } else { workgroups };
        let shadow = self.workgroup_shadow_bytes.saturating_mul(copies);
        shadow.saturating_add(self.shadow_offset())
    }

    /// Where the word lies that is 1 if a buffer argument is in transient memory. They follow the rows.
    #[doc(hidden)]
    pub fn transient_offset(&self, buffer: usize) -> u64 {
        Row::Before.offset(self.written.len()) + 8 * buffer as u64
    }

    /// Where the shadow of workgroup memory starts.
    #[doc(hidden)]
    pub fn shadow_offset(&self) -> u64 {
        let words = self.written.len() * usize::from(self.follows_transient);
        self.transient_offset(words).next_multiple_of(64)
    }

    /// Says, after [`reset_state`](Self::reset_state), that the buffer argument with this number lies
    /// in the transient buffer.
    ///
    /// # Panics
    /// If the code does not [follow](Self::follows_transient) that buffer, or has no such argument.
    pub fn mark_transient(&self, state: &mut [u8], buffer: usize) {
        assert!(self.follows_transient && buffer < self.written.len());
        state[self.transient_offset(buffer) as usize] = 1;
    }

    /// The size of the shadow that the allocation of the buffer argument with this number needs. It
    /// is 0 except on a CPU, and there unless races are checked and the kernel may write the argument.
    pub fn shadow_bytes(&self, buffer: usize, allocation_bytes: u64) -> u64 {
        let is_written = self.written.get(buffer) == Some(&true);
        let granule = self.global_granule.filter(|_| is_written);
        granule.map_or(0, |it| (allocation_bytes / u64::from(it) + 1) * cell::BYTES)
    }

    /// Whether shadows of allocations that have served this many workgroups can serve no more.
    pub fn is_worn_out(&self, workgroups: u64) -> bool {
        self.global_granule.is_some() && workgroups >= (1 << (64 - cell::TIME)) - 1
    }

    /// Readies [`state_bytes`](Self::state_bytes) for one run. `buffers` are the buffer arguments of
    /// the source, and `earlier` counts the workgroups that have run since their shadows were zero.
    ///
    /// # Panics
    /// If `state` is too short, or the number of buffers is wrong.
    pub fn reset_state(&self, state: &mut [u8], buffers: &[BoundBuffer], earlier: u64) {
        assert_eq!(buffers.len(), self.written.len(), "one for each buffer");
        state.fill(0);
        let mut set = |offset: u64, word: u64| {
            state[offset as usize..][..8].copy_from_slice(&word.to_le_bytes());
        };
        let mut overlaps = false;
        for (index, buffer) in buffers.iter().enumerate() {
            let mut others = buffers.iter().enumerate().filter(|it| it.0 != index);
            overlaps |= self.written[index] && others.any(|it| it.1.overlaps(buffer));
            let shadow = match (buffer.shadow, self.global_granule) {
                (start @ 1.., Some(it)) => start + buffer.offset / u64::from(it) * cell::BYTES,
                _ => 0,
            };
            set(Row::Before.offset(index), buffer.offset);
            set(Row::AllocationBytes.offset(index), buffer.allocation_bytes);
            set(Row::Length.offset(index), buffer.length);
            set(Row::Shadow.offset(index), shadow);
        }
        set(Header::Overlaps.offset(), overlaps.into());
        set(Header::ShadowBytes.offset(), self.workgroup_shadow_bytes);
        set(Header::FirstWorkgroup.offset(), earlier + 1);
    }
}
