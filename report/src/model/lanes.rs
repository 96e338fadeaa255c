//! Integers that differ from workitem to workitem.

use num_integer::gcd;
use std::rc::Rc;

/// Why something could not be proved, as the report names it.
pub type Proof<T> = Result<T, &'static str>;

/// An integer in each workitem of a workgroup, x fastest: a known part, plus a part that the lanes
/// of a wave share and that only the run decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub known: Rc<[i64]>,
    /// Divides the shared part. 0 if there is none.
    pub multiple: u64,
}

impl Lanes {
    pub fn from_fn(workitems: usize, value: impl Fn(i64) -> i64) -> Self {
        Self {
            known: (0..workitems as i64).map(value).collect(),
            multiple: 0,
        }
    }

    /// The same unknown multiple in every lane of a wave.
    pub fn shared(workitems: usize, multiple: u64) -> Self {
        Self {
            multiple,
            ..Self::from_fn(workitems, |_| 0)
        }
    }

    pub fn constant(&self) -> Option<i64> {
        let first = *self.known.first()?;
        (self.multiple == 0 && self.known.iter().all(|it| *it == first)).then_some(first)
    }

    pub fn plus(&self, other: &Self) -> Self {
        let pairs = self.known.iter().zip(other.known.iter());
        Self {
            known: pairs.map(|(a, b)| a.wrapping_add(*b)).collect(),
            multiple: gcd(self.multiple, other.multiple),
        }
    }

    pub fn times(&self, factor: i64) -> Self {
        Self {
            known: self
                .known
                .iter()
                .map(|it| it.wrapping_mul(factor))
                .collect(),
            multiple: self
                .multiple
                .checked_mul(factor.unsigned_abs())
                .unwrap_or(self.multiple),
        }
    }

    pub fn shifted(&self, by: i64) -> Self {
        Self {
            known: self.known.iter().map(|it| it.wrapping_add(by)).collect(),
            multiple: self.multiple,
        }
    }
}

/// The lanes that take part in an access. They are the same in every wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Active {
    pub wave_size: u32,
    /// One bit for each lane.
    pub mask: u64,
}

impl Active {
    pub fn all(wave_size: u32) -> Self {
        Self {
            wave_size,
            mask: u64::MAX >> (64 - wave_size),
        }
    }

    /// The workitems in which `wanted` holds, if they are the same lanes of each wave, and some.
    pub fn of(wave_size: u32, workitems: usize, wanted: impl Fn(usize) -> bool) -> Proof<Self> {
        let lanes = wave_size as usize;
        let mut masks = (0..workitems).step_by(lanes).map(|first| {
            (0..lanes)
                .filter(|lane| wanted(first + lane))
                .map(|lane| 1u64 << lane)
                .sum::<u64>()
        });
        match masks.next() {
            Some(mask @ 1..) if masks.all(|other| other == mask) => Ok(Self { wave_size, mask }),
            _ => Err("active-lane-predicate-unproven"),
        }
    }

    pub fn has(self, lane: usize) -> bool {
        self.mask >> lane & 1 == 1
    }

    pub fn lanes(self) -> impl Iterator<Item = usize> {
        (0..self.wave_size as usize).filter(move |lane| self.has(*lane))
    }

    pub fn proof_name(self) -> &'static str {
        match self == Self::all(self.wave_size) {
            true => "subgroup-uniform-control-full-wave",
            false => "single-entry-comparison-all-waves",
        }
    }
}
