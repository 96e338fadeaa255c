//! Packs a program's scratch allocations into one buffer.

use std::{cmp::Reverse, ops::RangeInclusive};

#[derive(Clone, Debug)]
pub(super) struct Allocation {
    pub bytes: u64,
    pub alignment: u64,
    /// From the first wave that is given it to the last. `None` if no dispatch is.
    pub waves: Option<RangeInclusive<usize>>,
}

impl Allocation {
    fn lives_with(&self, other: &Self) -> bool {
        matches!((&self.waves, &other.waves),
            (Some(a), Some(b)) if a.start() <= b.end() && b.start() <= a.end())
    }
}

/// The offset of each allocation and the total size, or `None` if that overflows.
///
/// The largest goes first, and each takes the lowest place that nothing alive with it has.
pub(super) fn pack(allocations: &[Allocation]) -> Option<(Vec<u64>, u64)> {
    let mut order: Vec<_> = (0..allocations.len()).collect();
    order.retain(|&index| allocations[index].waves.is_some());
    order.sort_by_key(|&index| Reverse(allocations[index].bytes));
    let mut offsets = vec![0; allocations.len()];
    let mut total = 0;
    // In order of their offsets.
    let mut placed: Vec<usize> = Vec::new();
    for index in order {
        let allocation = &allocations[index];
        let mut offset = 0u64;
        for &other in &placed {
            if offset.checked_add(allocation.bytes)? <= offsets[other] {
                break;
            }
            if allocation.lives_with(&allocations[other]) {
                let end: u64 = offsets[other] + allocations[other].bytes;
                offset = offset.max(end.checked_next_multiple_of(allocation.alignment)?);
            }
        }
        total = offset.checked_add(allocation.bytes)?.max(total);
        offsets[index] = offset;
        placed.insert(placed.partition_point(|&it| offsets[it] <= offset), index);
    }
    Some((offsets, total))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_lives_together_never_overlaps_and_the_rest_shares() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..200 {
            let allocations: Vec<_> = (0..40)
                .map(|_| {
                    let first = random.usize(0..30);
                    Allocation {
                        bytes: random.u64(1..5000),
                        alignment: 1 << random.u32(0..9),
                        waves: Some(first..=first + random.usize(0..4)),
                    }
                })
                .collect();
            let (offsets, total) = pack(&allocations).unwrap();
            let ranges = || allocations.iter().zip(&offsets).enumerate();
            for (index, (a, &at)) in ranges() {
                assert!(at % a.alignment == 0 && at + a.bytes <= total);
                for (_, (b, &other)) in ranges().take(index) {
                    let (a_waves, b_waves) = (a.waves.clone().unwrap(), b.waves.as_ref().unwrap());
                    let together = a_waves.into_iter().any(|wave| b_waves.contains(&wave));
                    assert!(!together || at + a.bytes <= other || other + b.bytes <= at);
                }
            }
            assert!(2 * total < allocations.iter().map(|it| it.bytes).sum());
        }
    }
}
