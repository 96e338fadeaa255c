//! Workgroup collectives: each subgroup publishes its total in workgroup memory, and after a barrier
//! every invocation combines the totals that concern it.

use super::{
    Walk,
    combining::{Cluster, Scan, combine_numbers, empty_result, identity, in_words},
    element_of,
    index::{Interval, Linear},
    memory::View,
};
use crate::emit::{
    Emitter,
    machine::{AddressSpace, Coordinate},
};
use loom_dialects::{
    Kind, Lanewise, Op, Scalar, Value,
    words::{
        Combiner,
        IntPredicate::{Eq, Ne},
        Ordering, Scope,
    },
};

/// Up to this many totals are read by every invocation. Above it the lanes share the work.
const FEW_SUBGROUPS: i64 = 4;

/// The totals of all subgroups: a row of `lanes` elements for each.
struct Totals {
    view: View,
    lanes: Option<usize>,
}

pub(super) fn meet(e: &Emitter) {
    e.machine().barrier(
        e,
        Scope::Workgroup,
        AddressSpace::Workgroup,
        Ordering::AcqRel,
    );
}

impl Walk<'_> {
    pub(super) fn workgroup_collective(&mut self, e: &Emitter, op: Op) -> Vec<Value> {
        // The whole workgroup is here, whatever the conditions around look like.
        let converged = std::mem::replace(&mut self.converged, self.kernel.has_full_subgroups());
        let results = (op.declared_operands())
            .map(|source| {
                let typed = (self.number(e, source), element_of(source));
                match (op.kind(), Combiner::find(op).map(Combiner::lanewise)) {
                    (Some(Kind::KernelWorkgroupScan), Some(kind)) => {
                        self.scan_workgroup(e, op, kind, typed)
                    }
                    (_, Some(kind)) => in_words(e, kind, typed, |wide| {
                        let total = self.reduce(e, kind, wide, self.whole_subgroup());
                        self.reduce_totals(e, op, kind, total)
                    }),
                    (kind, None) => {
                        self.vote(e, op, kind == Some(Kind::KernelWorkgroupVoteAll), typed.0)
                    }
                }
            })
            .collect();
        self.converged = converged;
        results
    }

    /// Whether `condition` holds in any invocation. All of them get here, at `op`.
    pub(super) fn holds_in_workgroup(&mut self, e: &Emitter, op: Op, condition: Value) -> Value {
        let converged = std::mem::replace(&mut self.converged, self.kernel.has_full_subgroups());
        let count = self.count_votes(e, op, condition);
        self.converged = converged;
        e.cmpi(Ne, count, e.i32(0))
    }

    fn count_votes(&mut self, e: &Emitter, op: Op, vote: Value) -> Value {
        let own = e.trunci(e.ctpop(e.machine().ballot(e, vote)), Scalar::I32);
        self.reduce_totals(e, op, Lanewise::Addi, own)
    }

    /// Counts the votes. `against` counts those that do not hold, and asks that there be none.
    fn vote(&mut self, e: &Emitter, op: Op, against: bool, vote: Value) -> Value {
        let count = self.count_votes(e, op, if against { e.not(vote) } else { vote });
        match element_of(op.result(0)) {
            Scalar::I1 => e.cmpi(if against { Eq } else { Ne }, count, e.i32(0)),
            _ => count,
        }
    }

    fn row(
        &mut self,
        e: &Emitter,
        totals: &Totals,
        subgroup: &Linear,
    ) -> (Value, crate::emit::AccessOptions) {
        self.element_address(
            e,
            &totals.view,
            &subgroup.times(totals.lanes.unwrap_or(1) as i64),
        )
    }

    fn read_total(&mut self, e: &Emitter, totals: &Totals, subgroup: &Linear) -> Value {
        let (pointer, options) = self.row(e, totals, subgroup);
        e.load(
            pointer,
            e.shaped_ty(totals.lanes, totals.view.element),
            &options,
        )
    }

    /// All lanes of a subgroup write its total to one place, which costs less than picking one.
    fn publish(&mut self, e: &Emitter, op: Op, total: Value) -> Totals {
        let (lanes, element) = (e.lanes(total), e.element(total));
        let most = self.most_subgroups(e) as u64;
        let bytes = most * lanes.unwrap_or(1) as u64 * u64::from(element.bytes());
        let buffer = self.workgroup_buffer(e, op, bytes, 16);
        let totals = Totals {
            view: View::flat(buffer, element),
            lanes,
        };
        // In a loop, a slower subgroup may still be reading the totals of the trip before.
        if self.integers.depth > 0 {
            meet(e);
        }
        let subgroup = self.coordinate(e, Coordinate::Subgroup);
        let (pointer, options) = self.row(e, &totals, &subgroup);
        e.store(total, pointer, &options);
        meet(e);
        totals
    }

    /// Combines the totals of the subgroups from `first` up to `end`.
    fn combine_totals(
        &mut self,
        e: &Emitter,
        kind: Lanewise,
        totals: &Totals,
        [first, end]: [&Linear; 2],
    ) -> Value {
        let neutral = identity(e, kind, totals.view.element);
        let neutral = totals
            .lanes
            .map_or(neutral, |lanes| e.splat(neutral, lanes));
        let bounds = [first, end, &1.into()].map(|it| self.integers.low_word(e, it));
        let numbers = Interval::new(0, (self.kernel.most_subgroups() - 1).into());
        e.count(bounds, &[neutral], |e, subgroup, so_far| {
            let subgroup = self.integers.atom(subgroup, numbers, true);
            vec![combine_numbers(
                e,
                kind,
                so_far[0],
                self.read_total(e, totals, &subgroup),
            )]
        })[0]
    }

    fn reduce_totals(&mut self, e: &Emitter, op: Op, kind: Lanewise, total: Value) -> Value {
        let count = self.subgroup_count(e);
        if count.as_constant() == Some(1) {
            // It orders workgroup memory as it does in a larger workgroup.
            if self.kernel.has_workgroup_memory() {
                (e.machine()).barrier(
                    e,
                    Scope::Subgroup,
                    AddressSpace::Workgroup,
                    Ordering::AcqRel,
                );
            }
            return total;
        }
        let totals = self.publish(e, op, total);
        let many = FEW_SUBGROUPS + 1..=self.kernel.subgroup_size().into();
        match count.as_constant() {
            Some(count) if many.contains(&count) && count.count_ones() == 1 && self.converged => {
                let lane = self.coordinate(e, Coordinate::Lane);
                let subgroup = self.integers.remainder(e, &lane, &count.into());
                let share = self.read_total(e, &totals, &subgroup);
                self.reduce(
                    e,
                    kind,
                    share,
                    Cluster {
                        size: count as u32,
                        stride: 1,
                    },
                )
            }
            Some(count) => {
                let first = self.read_total(e, &totals, &0.into());
                (1..count).fold(first, |sum, it| {
                    combine_numbers(e, kind, sum, self.read_total(e, &totals, &it.into()))
                })
            }
            None => self.combine_totals(e, kind, &totals, [&0.into(), &count]),
        }
    }

    fn scan_workgroup(
        &mut self,
        e: &Emitter,
        op: Op,
        kind: Lanewise,
        typed: (Value, Scalar),
    ) -> Value {
        let (scan, subgroup) = (Scan::of(op), self.whole_subgroup());
        let own = self.coordinate(e, Coordinate::Subgroup);
        let earlier = if scan.reverse {
            [own.shifted(1), self.subgroup_count(e)]
        } else {
            [0.into(), own]
        };
        let scanned = in_words(e, kind, typed, |wide| {
            let within = self.scan_words(e, kind, wide, (subgroup, scan));
            let total = self.reduce(e, kind, wide, subgroup);
            let totals = self.publish(e, op, total);
            combine_numbers(
                e,
                kind,
                self.combine_totals(e, kind, &totals, earlier.each_ref()),
                within,
            )
        });
        if !scan.exclusive {
            return scanned;
        }
        let none_earlier = self.integers.compare(e, Eq, &earlier[0], &earlier[1]);
        let is_first = e.andi(
            none_earlier,
            self.is_first_active(e, subgroup, scan.reverse),
        );
        e.select(
            is_first,
            e.splat_like(empty_result(e, kind, typed.1), scanned),
            scanned,
        )
    }
}
