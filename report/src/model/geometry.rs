//! The bytes that the lanes of a wave touch in one instruction.

use super::{
    bank::unanimous,
    lanes::{Active, Lanes, Proof},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The sum over the lanes.
    pub requested: i64,
    /// The size of the union.
    pub unique: i64,
    /// From the lowest byte to the highest.
    pub span: i64,
    pub largest_gap: i64,
    pub largest_adjacent_delta: i64,
    pub distinct_addresses: usize,
    pub regions: usize,
    /// Each lane's offset from lane 0 as a sum, if it is one.
    pub terms: Option<Vec<LaneTerm>>,
}

/// `byte_stride * (lane / divisor % modulus)`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneTerm {
    pub divisor: i64,
    pub modulus: i64,
    pub byte_stride: i64,
}

/// Writes a table whose length is a power of two as its first item plus a sum of bit fields of the
/// index.
pub fn digit_terms(table: &[i64]) -> Option<Vec<LaneTerm>> {
    let mut terms = Vec::<LaneTerm>::new();
    for divisor in (0..table.len().checked_ilog2()?).map(|bit| 1 << bit) {
        let byte_stride = table[divisor as usize].checked_sub(table[0])?;
        match terms.last_mut() {
            Some(last) if last.byte_stride.checked_mul(last.modulus) == Some(byte_stride) => {
                last.modulus *= 2
            }
            _ => terms.push(LaneTerm {
                divisor,
                modulus: 2,
                byte_stride,
            }),
        }
    }
    terms.retain(|term| term.byte_stride != 0);
    let at = |index: i64| {
        terms.iter().fold(table[0], |sum, it| {
            sum.wrapping_add(it.byte_stride.wrapping_mul(index / it.divisor % it.modulus))
        })
    };
    (0..)
        .zip(table)
        .all(|(index, value)| at(index) == *value)
        .then_some(terms)
}

impl Geometry {
    /// The geometry that every wave has.
    pub fn prove(address: &Lanes, packet_bytes: i64, active: Active) -> Proof<Self> {
        if address.known.iter().any(|it| it.unsigned_abs() >> 56 != 0) {
            return Err("address-varying-term-unproven");
        }
        let waves = address.known.chunks(active.wave_size as usize);
        unanimous(
            waves.map(|wave| Ok(Self::of_wave(wave, packet_bytes, active))),
            "address-wave-profiles-differ",
        )
    }

    fn of_wave(wave: &[i64], packet_bytes: i64, active: Active) -> Self {
        let mut starts: Vec<_> = active.lanes().map(|lane| wave[lane]).collect();
        let requested = packet_bytes * starts.len() as i64;
        let largest_adjacent_delta = starts
            .windows(2)
            .map(|it| (it[1] - it[0]).abs())
            .max()
            .unwrap_or(0);
        starts.sort_unstable();
        starts.dedup();
        let gaps: Vec<_> = starts
            .windows(2)
            .map(|it| it[1] - it[0] - packet_bytes)
            .filter(|gap| *gap > 0)
            .collect();
        let span = starts[starts.len() - 1] - starts[0] + packet_bytes;
        Self {
            requested,
            unique: span - gaps.iter().sum::<i64>(),
            span,
            largest_gap: gaps.iter().copied().max().unwrap_or(0),
            largest_adjacent_delta,
            distinct_addresses: starts.len(),
            regions: gaps.len() + 1,
            terms: digit_terms(wave),
        }
    }

    pub fn is_dense(&self) -> bool {
        self.unique == self.span
    }

    pub fn is_overlapping(&self) -> bool {
        self.requested > self.unique
    }
}
