//! How a kernel's subgroups lie on the device's.

use super::{
    marker::{Marker, Multiplication},
    primitive::Primitive,
};
use crate::emit::{Emitter, machine::Signature};
use loom_dialects::Value;
use loom_processors::vulkan::{Fact, Facts, WORKGROUP_TIERS};

/// The most invocations of a workgroup whose size the launch decides.
const MOST_INVOCATIONS: u32 = 1024;

/// The most words that an invocation passes on between two barriers, unless it has a matrix.
const MOST_WORDS: u64 = 8;

/// The bytes at the end of the scratch memory in which a workgroup votes.
pub const VOTE_BYTES: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Those of the kernel's subgroups.
    pub lanes: u32,
    /// Those of the device's. It is 1 if the code does not use them.
    pub device_lanes: u32,
    /// The device joins lanes as Loom does, so a subgroup's collectives need no help from the workgroup.
    pub is_free: bool,
    /// The invocations that the device starts, unless the launch decides them. They fill whole subgroups
    /// if the kernel has collectives.
    pub invocations: Option<u32>,
    /// What they are rounded up to a multiple of.
    pub multiple: u32,
    pub scratch: Area,
}

/// The workgroup memory through which invocations pass values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Area {
    pub start: u64,
    /// What each invocation has in each half.
    pub words: u64,
    /// With two, one is written while the other is still being read.
    pub halves: u64,
    /// The kernel has no room for it. So it lies in the kernel's own memory, which is saved and restored.
    pub is_borrowed: bool,
    /// Where the halves end.
    pub end: u64,
}

/// The size itself, or else the least that holds several of them, or else the greatest.
pub fn device_lanes(facts: Facts, lanes: u32) -> u32 {
    let offered = Vec::from_iter(
        [8, 16, 32, 64]
            .into_iter()
            .filter(|it| facts.has(Fact::Subgroup(*it))),
    );
    let roomy = offered.iter().find(|it| **it >= lanes);
    roomy.or(offered.last()).copied().unwrap_or(1)
}

/// The words of workgroup memory that each lane needs for a product.
fn words_for(product: &Multiplication, lanes: u32, is_cooperative: bool) -> u64 {
    let it = &product.instruction;
    let bits = match is_cooperative {
        // One operand at a time, in a format that may be wider.
        true => (it.m.max(it.n) * it.k * 16).max(it.m * it.n * 32),
        false => (it.m + it.n) * it.k * i64::from(it.format.bits()),
    };
    (bits as u64)
        .div_ceil(32 * u64::from(lanes))
        .next_multiple_of(4)
}

impl Plan {
    /// `own_bytes` is the workgroup memory that the kernel has so far. `is_cooperative` says of a product
    /// whether the device has its shape.
    pub fn new(
        (facts, signature): (Facts, &Signature),
        markers: &[Marker],
        own_bytes: u64,
        is_cooperative: impl Fn(&Multiplication) -> bool,
    ) -> Self {
        let (lanes, joins) = (
            signature.subgroup_size,
            markers.iter().any(Marker::joins_lanes),
        );
        let device_lanes = if joins { device_lanes(facts, lanes) } else { 1 };
        let multiple = if joins { lanes.max(device_lanes) } else { 1 };
        let count = signature
            .workgroup_size
            .map(|it| it.iter().product::<u32>());
        let invocations = count.map(|it| it.next_multiple_of(multiple));

        let (mut least, mut passed) = (0, 0);
        for marker in markers {
            match marker {
                Marker::Product(product) => {
                    let is_cooperative = device_lanes == lanes && is_cooperative(product);
                    least = least.max(words_for(product, lanes, is_cooperative));
                }
                Marker::Exchange(mask) if *mask < device_lanes => {}
                _ => passed += u64::from(marker.passes_words() && device_lanes < lanes),
            }
        }
        // A scalar may have two words.
        let least = least.max(2 * passed.min(1));
        let wanted = least.max(passed.min(MOST_WORDS));

        let word_bytes = 4 * u64::from(invocations.unwrap_or(MOST_INVOCATIONS));
        // A kernel that fits some device must still do so.
        let needed = own_bytes.max(least * word_bytes);
        let tier = WORKGROUP_TIERS.into_iter().find(|it| *it >= needed);
        let limit = facts.workgroup_bytes().or(tier).unwrap_or(needed);
        let start = own_bytes.next_multiple_of(16);
        // Only a workgroup's barrier parts two exchanges, and so is worth a second half.
        let most_halves = 1 + u64::from(device_lanes < lanes);
        let choices = [(wanted, most_halves), (least, most_halves), (least, 1)];
        let area = |(words, halves): (u64, u64)| Area {
            start,
            words,
            halves,
            is_borrowed: false,
            end: start + words * halves * word_bytes,
        };
        let fitting = choices
            .map(area)
            .into_iter()
            .find(|it| it.end + VOTE_BYTES <= limit);
        let scratch = fitting.unwrap_or_else(|| {
            let words = least.max(1);
            let start = limit.saturating_sub(words * word_bytes) / 16 * 16;
            Area {
                start,
                words,
                halves: 1,
                is_borrowed: true,
                end: start + words * word_bytes,
            }
        });
        Self {
            lanes,
            device_lanes,
            is_free: facts.has(Fact::Reconvergence)
                && device_lanes >= lanes
                && !(scratch.is_borrowed && least > 0),
            invocations,
            multiple,
            scratch,
        }
    }

    /// Whether all invocations of the workgroup must get to a marker together.
    pub fn is_meeting(&self, marker: &Marker) -> bool {
        matches!(marker, Marker::WorkgroupBarrier(_) | Marker::Vote)
            || marker.joins_lanes() && !self.is_free
    }

    /// Whether a subgroup of the kernel lies in one of the device.
    pub fn is_native(&self) -> bool {
        self.device_lanes >= self.lanes
    }

    /// An `i32`: the invocations that the device starts.
    pub fn started(&self, e: &Emitter) -> Value {
        if let Some(count) = self.invocations {
            return e.i32(count.into());
        }
        let multiple = i64::from(self.multiple);
        e.andi(e.addi(launched(e), e.i32(multiple - 1)), e.i32(-multiple))
    }
}

/// An `i32`: the size of the kernel's workgroups along an axis.
pub fn size(e: &Emitter, axis: usize) -> Value {
    match e.machine().signature().workgroup_size {
        Some(size) => e.i32(size[axis].into()),
        None => Primitive::Size.word(e, &[axis as i32]),
    }
}

/// An `i32`: the invocations that the kernel has in a workgroup.
pub fn launched(e: &Emitter) -> Value {
    e.muli(e.muli(size(e, 0), size(e, 1)), size(e, 2))
}
