//! Where an invocation stands in its subgroup, its workgroup and the grid.

use super::{
    Lowered, Outcome, Walk,
    index::{Interval, Linear},
};
use crate::emit::{Emitter, machine::Coordinate};
use loom_dialects::{
    Kind, Op, Value,
    words::{Axis, IntPredicate::Ult},
};

impl Walk<'_> {
    pub(super) fn coordinate(&mut self, e: &Emitter, coordinate: Coordinate) -> Linear {
        if let Some(known) = self.coordinates.get(&coordinate) {
            return known.clone();
        }
        let entry = &self.kernel.entry;
        let lanes = i64::from(entry.subgroup_size);
        let most = entry
            .workgroup_size
            .iter()
            .fold(1i64, |all, it| all.saturating_mul(it.high));
        let below = |limit: i64| Interval::new(0, i128::from(limit) - 1);
        let (range, uniform) = match coordinate {
            Coordinate::Workitem(axis) => (below(entry.workgroup_size[axis].high), false),
            Coordinate::Workgroup(axis) => (below(entry.workgroup_count[axis].high), true),
            Coordinate::WorkgroupCount(axis) => (entry.workgroup_count[axis].into(), true),
            Coordinate::WorkgroupSize(axis) => (entry.workgroup_size[axis].into(), true),
            Coordinate::Lane => (below(lanes.min(most)), false),
            Coordinate::Subgroup => (below((most - 1) / lanes + 1), true),
        };
        let form = if range.high <= range.low {
            (range.low as i64).into()
        } else {
            let depth = std::mem::take(&mut self.integers.depth);
            let value = self.asked_coordinate(&e.prologue(), coordinate);
            let form = self
                .integers
                .atom(value, Interval::U32.meet(range), uniform);
            self.integers.depth = depth;
            form
        };
        self.coordinates.insert(coordinate, form.clone());
        form
    }

    /// What the machine says, but that workgroups change places if they are visited in bands. A host
    /// may launch fewer of them than the launch region asks for, so the counts are the machine's too.
    pub(super) fn asked_coordinate(&self, e: &Emitter, coordinate: Coordinate) -> Value {
        let ask = |coordinate| e.machine().coordinate(e, coordinate);
        let is_flat = (self.kernel.entry.workgroup_count[..2].iter()).any(|it| it.high <= 1);
        let (Coordinate::Workgroup(axis @ ..2), band @ 2.., false) =
            (coordinate, self.kernel.band, is_flat)
        else {
            return ask(coordinate);
        };
        let [x, y] = [0, 1].map(|it| ask(Coordinate::Workgroup(it)));
        let [columns, rows] = [0, 1].map(|it| ask(Coordinate::WorkgroupCount(it)));
        // The workgroups of a band are counted in 32 bits.
        let is_short = e.cmpi(Ult, columns, e.i32((u32::MAX / band).into()));
        let band = e.select(is_short, e.i32(band.into()), e.i32(1));
        let row = e.andi(y, e.subi(band, e.i32(1)));
        let (first, number) = (e.subi(y, row), e.addi(e.muli(row, columns), x));
        let height = e.minui(band, e.subi(rows, first));
        match axis {
            0 => e.divui(number, height),
            _ => e.addi(first, e.remui(number, height)),
        }
    }

    /// The position in the workgroup, with x fastest.
    pub(super) fn flat_workitem(&mut self, e: &Emitter) -> Linear {
        self.flattened(e, Coordinate::Workitem, Coordinate::WorkgroupSize)
    }

    pub(super) fn flattened(
        &mut self,
        e: &Emitter,
        position: fn(usize) -> Coordinate,
        extent: fn(usize) -> Coordinate,
    ) -> Linear {
        let outermost = self.coordinate(e, position(2));
        [1, 0].into_iter().fold(outermost, |outer, axis| {
            let [own, extent] = [position, extent].map(|it| self.coordinate(e, it(axis)));
            self.integers.product(e, &outer, &extent).plus(&own)
        })
    }

    /// Two numbers of 32 bits in one `i64`, the first in the low half.
    pub(super) fn pair(&mut self, e: &Emitter, halves: [Linear; 2]) -> Value {
        let [low, high] = halves.map(|it| self.integers.wide(e, &it));
        e.ori(low, e.shli(high, e.i64(32)))
    }

    pub(super) fn coordinate_pair(
        &mut self,
        e: &Emitter,
        coordinate: fn(usize) -> Coordinate,
    ) -> Value {
        let halves = [0, 1].map(|axis| self.coordinate(e, coordinate(axis)));
        self.pair(e, halves)
    }

    pub(super) fn subgroup_count(&mut self, e: &Emitter) -> Linear {
        let lanes = i64::from(self.kernel.subgroup_size());
        let invocations = (0..3).fold(Linear::from(1), |all, axis| {
            let size = self.coordinate(e, Coordinate::WorkgroupSize(axis));
            self.integers.product(e, &all, &size)
        });
        self.integers
            .quotient(e, &invocations.shifted(lanes - 1), &lanes.into())
    }

    pub(super) fn most_subgroups(&mut self, e: &Emitter) -> i64 {
        let most = self.kernel.most_subgroups().into();
        self.subgroup_count(e).range().high.min(most) as i64
    }

    pub(super) fn coordinate_query(&mut self, e: &Emitter, op: Op) -> Outcome {
        use Kind::*;
        let axis = Axis::find(op).map_or(0, Axis::index);
        // Every cluster is one workgroup.
        let form = match op.kind() {
            Some(KernelWorkitemId) => self.coordinate(e, Coordinate::Workitem(axis)),
            Some(KernelWorkgroupId | KernelClusterId) => {
                self.coordinate(e, Coordinate::Workgroup(axis))
            }
            Some(KernelWorkgroupSize) => self.coordinate(e, Coordinate::WorkgroupSize(axis)),
            Some(KernelWorkgroupCount | KernelClusterCount) => {
                self.coordinate(e, Coordinate::WorkgroupCount(axis))
            }
            Some(KernelWorkitemDispatchId) => {
                let parts = [
                    Coordinate::Workgroup,
                    Coordinate::WorkgroupSize,
                    Coordinate::Workitem,
                ];
                let [group, size, item] = parts.map(|part| self.coordinate(e, part(axis)));
                self.integers.product(e, &group, &size).plus(&item)
            }
            Some(KernelSubgroupId) => self.coordinate(e, Coordinate::Subgroup),
            Some(KernelSubgroupLaneId) => self.coordinate(e, Coordinate::Lane),
            Some(KernelSubgroupCount) => self.subgroup_count(e),
            Some(KernelSubgroupSize) => i64::from(self.kernel.subgroup_size()).into(),
            Some(KernelClusterSize) => 1.into(),
            Some(KernelClusterWorkgroupId | KernelClusterWorkgroupFlatId) => 0.into(),
            _ => {
                self.bind(op.result(0), Lowered::Nothing);
                return Ok(());
            }
        };
        self.define_linear(e, op.result(0), form);
        Ok(())
    }
}
