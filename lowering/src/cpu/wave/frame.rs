//! The arrays that hold values between loops over lanes, and their places in the scratch memory.
//!
//! Arrays whose lives do not overlap share bytes, which keeps a wave's working set in the cache.

use loom_dialects::Op;
use rustc_hash::FxHashMap;
use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    ops::{Index, RangeInclusive},
};

/// A position in the code as it is emitted. A whole loop over lanes has one.
pub type Time = u32;

pub const ALIGNMENT: u64 = 64;

/// What selects an element of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// The lane. All waves use the array in turn, in the loop over waves that has this number.
    Lane(usize),
    Invocation,
    Wave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayId(usize);

pub struct Array {
    pub key: Key,
    /// The bytes from one element to the next.
    pub stride: u64,
    bytes: u64,
    /// The constant that [`Frame::lay_out`] sets.
    pub offset: Op,
    first: Time,
    last: Time,
}

struct Loop {
    times: RangeInclusive<Time>,
    over_waves: bool,
}

#[derive(Default)]
pub struct Frame {
    arrays: Vec<Array>,
    /// Inner ones first.
    loops: Vec<Loop>,
}

impl Index<ArrayId> for Frame {
    type Output = Array;

    fn index(&self, id: ArrayId) -> &Array {
        &self.arrays[id.0]
    }
}

impl Frame {
    pub fn add(&mut self, key: Key, stride: u64, elements: u64, offset: Op, now: Time) -> ArrayId {
        let bytes = (stride * elements).next_multiple_of(ALIGNMENT);
        self.arrays.push(Array {
            key,
            stride,
            bytes,
            offset,
            first: now,
            last: now,
        });
        ArrayId(self.arrays.len() - 1)
    }

    pub fn touch(&mut self, id: ArrayId, time: Time) {
        let array = &mut self.arrays[id.0];
        array.first = array.first.min(time);
        array.last = array.last.max(time);
    }

    pub fn add_loop(&mut self, times: RangeInclusive<Time>, over_waves: bool) {
        self.loops.push(Loop { times, over_waves });
    }

    fn extend_lives(&mut self) {
        for array in &mut self.arrays {
            for Loop { times, over_waves } in &self.loops {
                // One wave runs the whole body while the elements of the others wait.
                let waits = *over_waves && !matches!(array.key, Key::Lane(_));
                if waits && times.contains(&array.first) {
                    array.first = *times.start();
                }
                if times.contains(&array.last) && (waits || array.first < *times.start()) {
                    array.last = *times.end();
                }
            }
        }
    }

    /// Places the arrays from `start` on, and returns where they end.
    pub fn lay_out(mut self, start: u64) -> u64 {
        self.extend_lives();
        self.arrays.sort_by_key(|array| array.first);
        let mut end = start.next_multiple_of(ALIGNMENT);
        let mut live = BinaryHeap::new();
        let mut free = FxHashMap::<u64, Vec<u64>>::default();
        for array in &self.arrays {
            while let Some(&Reverse((last, bytes, offset))) = live.peek()
                && last < array.first
            {
                live.pop();
                free.entry(bytes).or_default().push(offset);
            }
            let offset = free
                .get_mut(&array.bytes)
                .and_then(Vec::pop)
                .unwrap_or_else(|| {
                    end += array.bytes;
                    end - array.bytes
                });
            live.push(Reverse((array.last, array.bytes, offset)));
            let ty = array.offset.result(0).mlir_type();
            array
                .offset
                .set_named_attr("value", Some(ty.int_attr(offset as i64)));
        }
        end
    }
}
