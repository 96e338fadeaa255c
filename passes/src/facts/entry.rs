//! The launch geometry that specialization fixed for a kernel.

use super::Range;
use loom_dialects::Op;

const ATTRIBUTE: &str = "loom.entry";

/// How a kernel is launched, as far as that is known before it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub subgroup_size: u32,
    pub workgroup_size: [Range; 3],
    pub workgroup_count: [Range; 3],
    /// All ones without clusters.
    pub cluster_size: [u32; 3],
}

impl Entry {
    /// The entry of a specialized kernel, or of a `noinline` function that one calls.
    pub fn of(op: Op) -> Option<Self> {
        let numbers = op.named_attr(ATTRIBUTE)?.i64s()?;
        let numbers: &[i64; 16] = numbers[..].try_into().ok()?;
        let ranges = |first: usize| {
            [0, 2, 4].map(|axis| Range::new(numbers[first + axis], numbers[first + axis + 1]))
        };
        Some(Self {
            subgroup_size: numbers[0] as u32,
            cluster_size: [1, 2, 3].map(|axis| numbers[axis] as u32),
            workgroup_size: ranges(4),
            workgroup_count: ranges(10),
        })
    }

    pub fn store(&self, op: Op) {
        let sizes = [self.subgroup_size].into_iter().chain(self.cluster_size);
        let ranges = self.workgroup_size.iter().chain(&self.workgroup_count);
        let numbers: Vec<i64> = (sizes.map(i64::from))
            .chain(ranges.flat_map(|range| [range.low, range.high]))
            .collect();
        op.set_named_attr(ATTRIBUTE, Some(op.ctx().i64s(&numbers)));
    }

    /// The workgroup size, unless it depends on the workload.
    pub fn fixed_workgroup_size(&self) -> Option<[u32; 3]> {
        let [x, y, z] = self.workgroup_size.map(Range::constant);
        Some([x? as u32, y? as u32, z? as u32])
    }
}
