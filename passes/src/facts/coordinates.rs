//! The facts of a kernel's coordinates.

use super::{Entry, Facts, Uniformity, fact::Fact, interval::Interval, range::Range};
use loom_dialects::{
    Kind, Op, Value,
    words::{Axis, IntPredicate},
};

/// What is known of the launch. Unlike an [`Entry`], it can say that nothing is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Geometry {
    pub subgroup_size: Range,
    pub workgroup_size: [Range; 3],
    pub workgroup_count: [Range; 3],
    pub cluster_size: [Range; 3],
}

impl Default for Geometry {
    fn default() -> Self {
        let extent = Range::new(1, u32::MAX.into());
        Self {
            subgroup_size: extent,
            workgroup_size: [extent; 3],
            workgroup_count: [extent; 3],
            cluster_size: [extent; 3],
        }
    }
}

impl From<Entry> for Geometry {
    fn from(entry: Entry) -> Self {
        Self {
            subgroup_size: Range::exactly(entry.subgroup_size.into()),
            workgroup_size: entry.workgroup_size,
            workgroup_count: entry.workgroup_count,
            cluster_size: entry.cluster_size.map(|it| Range::exactly(it.into())),
        }
    }
}

fn product(extents: &[Range]) -> Range {
    let product = (extents.iter()).fold(Interval::exactly(1), |all, it| all.times(it.wide()));
    product.clamped(Range::FULL)
}

fn quotient_up(dividend: Range, divisor: Range) -> Range {
    let divide = |a, b: i128| (a + b - 1) / b.max(1);
    (dividend.wide().corners(divisor.wide(), divide)).clamped(Range::FULL)
}

impl Geometry {
    /// The fact of a coordinate query, or `None` for another op.
    pub fn query(&self, kind: Kind, op: Op) -> Option<Fact> {
        use Uniformity::{Subgroup, Varying, Workgroup};
        let axis = || Axis::of(op).index();
        let below = |extent: Range| Range::new(0, extent.high.max(1) - 1);
        let subgroups = || quotient_up(product(&self.workgroup_size), self.subgroup_size);
        let clusters = || quotient_up(self.workgroup_count[axis()], self.cluster_size[axis()]);
        let workitem = || match self.fills_subgroups(axis()) {
            true => Subgroup,
            false => Varying,
        };
        let (range, uniformity) = match kind {
            Kind::KernelWorkitemId => (below(self.workgroup_size[axis()]), workitem()),
            Kind::KernelWorkitemDispatchId => {
                let grid = product(&[self.workgroup_size[axis()], self.workgroup_count[axis()]]);
                // A dispatch states its grid in 32 bits.
                let last = below(grid).high.min(u32::MAX.into());
                (Range::new(0, last), workitem())
            }
            Kind::KernelWorkgroupId => (below(self.workgroup_count[axis()]), Workgroup),
            Kind::KernelWorkgroupSize => (self.workgroup_size[axis()], Workgroup),
            Kind::KernelWorkgroupCount => (self.workgroup_count[axis()], Workgroup),
            Kind::KernelClusterId => (below(clusters()), Workgroup),
            Kind::KernelClusterCount => (clusters(), Workgroup),
            Kind::KernelClusterSize => (self.cluster_size[axis()], Workgroup),
            Kind::KernelClusterWorkgroupId => (below(self.cluster_size[axis()]), Workgroup),
            Kind::KernelClusterWorkgroupFlatId => (below(product(&self.cluster_size)), Workgroup),
            Kind::KernelSubgroupId => (below(subgroups()), Subgroup),
            Kind::KernelSubgroupCount => (subgroups(), Workgroup),
            Kind::KernelSubgroupLaneId => {
                let lanes = self
                    .subgroup_size
                    .high
                    .min(product(&self.workgroup_size).high);
                (Range::new(0, lanes - 1), Varying)
            }
            Kind::KernelSubgroupSize | Kind::TargetSubgroupSize => (self.subgroup_size, Workgroup),
            _ => return None,
        };
        Some(Fact::within(range).with_uniformity(uniformity).tightened())
    }

    /// Whether the axes before this one span whole subgroups, so that it is constant in each.
    fn fills_subgroups(&self, axis: usize) -> bool {
        let earlier = product(&self.workgroup_size[..axis]).constant();
        (earlier.zip(self.subgroup_size.constant())).is_some_and(|(span, width)| span % width == 0)
    }
}

impl Facts {
    /// Whether `value / unit` is the same across each subgroup: the value is the workitem's x plus
    /// a multiple of the subgroup size, and no subgroup straddles a multiple of `unit`.
    pub(super) fn steps_by_subgroups(&self, value: Value, unit: i64) -> bool {
        let geometry = &self.geometry;
        let Some(width) = geometry.subgroup_size.constant() else {
            return false;
        };
        let is_one_row = product(&geometry.workgroup_size[1..]).constant() == Some(1);
        let (anchor, offset) = self.copy_of(value).anchor.unwrap_or((value, 0));
        let is_workitem = |op: Op| op.is(Kind::KernelWorkitemId) && Axis::of(op) == Axis::X;
        unit % width == 0
            && offset % width == 0
            && (is_one_row || geometry.fills_subgroups(1))
            && anchor.defining_op().is_some_and(is_workitem)
    }

    /// Whether a comparison with a constant gives one answer in each subgroup.
    pub(super) fn splits_at_subgroups(&self, value: Value, by: IntPredicate, limit: i64) -> bool {
        use IntPredicate::*;
        match by {
            Slt | Ult | Sge | Uge => self.steps_by_subgroups(value, limit),
            Sle | Ule | Sgt | Ugt => self.steps_by_subgroups(value, limit.wrapping_add(1)),
            Eq | Ne => false,
        }
    }
}
