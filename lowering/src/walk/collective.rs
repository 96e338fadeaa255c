//! Subgroup collectives, built from the machine's shuffles and ballots.

use super::{
    Lowered, Outcome, Walk,
    combining::{Cluster, Scan, by_turns, in_words},
    element_of, map_words,
};
use crate::emit::{
    Emitter,
    machine::{AddressSpace, Coordinate},
};
use loom_dialects::{
    Field, Kind, Op, Scalar, Value,
    words::{
        Combiner,
        IntPredicate::{Eq, Ult},
        Ordering, Scope, ShuffleMode, Space,
    },
};

impl Walk<'_> {
    pub(super) fn lane(&mut self, e: &Emitter) -> Value {
        let lane = self.coordinate(e, Coordinate::Lane);
        self.integers.low_word(e, &lane)
    }

    pub(super) fn whole_subgroup(&self) -> Cluster {
        Cluster {
            size: self.kernel.subgroup_size(),
            stride: 1,
        }
    }

    /// The value of the lane whose number differs by the bits of `mask`.
    pub(super) fn exchanged(&mut self, e: &Emitter, value: Value, mask: u32) -> Value {
        let machine = e.machine();
        map_words(e, value, |word| {
            machine.shuffle_xor(e, word, mask).unwrap_or_else(|| {
                machine.shuffle(e, word, e.xori(self.lane(e), e.i32(mask.into())))
            })
        })
    }

    fn cluster(&self, op: Op) -> Outcome<Cluster> {
        let lanes = i64::from(self.kernel.subgroup_size());
        let stride = op.int(Field::ClusterStride).unwrap_or(1);
        let size = op.int(Field::ClusterSize).unwrap_or(lanes / stride.max(1));
        let is_power = |number: i64| (1..=lanes).contains(&number) && number.count_ones() == 1;
        if !is_power(size) || !is_power(stride) || size * stride > lanes {
            return Err(op.error(format!(
                "a cluster of {size} lanes, {stride} apart, must be made of powers of two that fit a subgroup of {lanes}"
            )));
        }
        Ok(Cluster {
            size: size as u32,
            stride: stride as u32,
        })
    }

    pub(super) fn collective(&mut self, e: &Emitter, op: Op) -> Outcome {
        use Kind::*;
        let (machine, kind) = (e.machine(), op.kind().expect("the op is Loom's"));
        let source = op.optional(Field::Source).map(|it| self.number(e, it));
        let value = || source.expect("the op has a source");
        let as_mask = |bits| e.trunci(bits, element_of(op.result(0)));
        let none_holds = |condition| e.cmpi(Eq, machine.ballot(e, condition), e.i64(0));
        let is_mask = matches!(
            kind,
            KernelSubgroupVoteBallot
                | KernelSubgroupActiveMask
                | KernelSubgroupMatchAny
                | KernelSubgroupMatchAll
        );
        if is_mask && element_of(op.result(0)).bits() < self.kernel.subgroup_size() {
            let lanes = self.kernel.subgroup_size();
            return Err(op.error(format!(
                "`{}` cannot hold a bit for each of {lanes} lanes",
                op.result(0).ty()
            )));
        }
        let results = match kind {
            KernelBarrier | KernelBarrierArrive | KernelBarrierWait => {
                self.barrier(e, op);
                return Ok(());
            }
            KernelSubgroupReduce | KernelSubgroupScan => {
                let (combining, cluster) = (Combiner::of(op).lanewise(), self.cluster(op)?);
                let typed = (value(), element_of(op.result(0)));
                vec![match kind {
                    KernelSubgroupScan => self.scan(e, combining, typed, (cluster, Scan::of(op))),
                    _ => in_words(e, combining, typed, |wide| {
                        self.reduce(e, combining, wide, cluster)
                    }),
                }]
            }
            KernelSubgroupShuffle => self.shuffle(e, op, value()),
            KernelSubgroupBroadcast => {
                let lane = self.number(e, op.value(Field::Lane));
                vec![map_words(e, value(), |word| {
                    match self.is_uniform(op.value(Field::Lane)) {
                        true => machine.broadcast(e, word, lane),
                        false => machine.shuffle(e, word, lane),
                    }
                })]
            }
            KernelSubgroupBroadcastFirst => vec![map_words(e, value(), |word| {
                machine.broadcast_first(e, word)
            })],
            KernelSubgroupVoteAny => vec![e.not(none_holds(value()))],
            KernelSubgroupVoteAll => vec![none_holds(e.not(value()))],
            KernelSubgroupVoteBallot => vec![as_mask(machine.ballot(e, value()))],
            KernelSubgroupActiveMask => vec![as_mask(machine.ballot(e, e.bool(true)))],
            KernelSubgroupMatchAny => {
                let found = by_turns(e, value(), e.i64(0), |e, lane, offered, found| {
                    let bit = e.shli(e.i64(1), e.extui(lane, Scalar::I64));
                    e.select(same_bits(e, offered, value()), e.ori(found, bit), found)
                });
                vec![as_mask(found)]
            }
            KernelSubgroupMatchAll => {
                let first = map_words(e, value(), |word| machine.broadcast_first(e, word));
                let same = none_holds(e.not(same_bits(e, first, value())));
                vec![
                    as_mask(e.select(same, machine.ballot(e, e.bool(true)), e.i64(0))),
                    same,
                ]
            }
            _ => self.workgroup_collective(e, op),
        };
        op.results()
            .zip(results)
            .for_each(|(result, number)| self.define(e, result, number));
        Ok(())
    }

    /// Only work of the invocation's own lies between the halves of a split barrier, so the second
    /// half can do all.
    fn barrier(&mut self, e: &Emitter, op: Op) {
        if op.is(Kind::KernelBarrierArrive) {
            return self.bind(op.result(0), Lowered::Nothing);
        }
        if self.kernel.stages.is_dropped(op) {
            return;
        }
        // HIP's `__syncthreads` is such a pair. A barrier on global memory orders all memory.
        let covers = |earlier: Op| {
            earlier.is(Kind::KernelBarrier)
                && (Space::of(earlier), Ordering::of(earlier)) == (Space::Global, Ordering::AcqRel)
                && Scope::of(earlier) == Scope::of(op)
        };
        if op.is(Kind::KernelBarrier) && op.previous().is_some_and(covers) {
            return;
        }
        // The accesses of one subgroup keep their order anyway.
        let is_crossed = self.kernel.crossings.is_crossed(op)
            && (self.kernel.workgroup_size()).is_none_or(|it| it > self.kernel.subgroup_size());
        let arrival = op.optional(Field::Source).map(Value::defining_op);
        match arrival
            .unwrap_or(Some(op))
            .filter(|it| it.is_set(Field::Space))
        {
            Some(op) => {
                let space = if Space::of(op) == Space::Workgroup && !is_crossed {
                    AddressSpace::Workgroup
                } else {
                    AddressSpace::Global
                };
                e.machine()
                    .barrier(e, Scope::of(op), space, Ordering::of(op));
            }
            None => {
                e.machine()
                    .barrier(e, Scope::Workgroup, AddressSpace::Global, Ordering::AcqRel)
            }
        }
    }

    fn shuffle(&mut self, e: &Emitter, op: Op, value: Value) -> Vec<Value> {
        let [distance, width] = [Field::Lane, Field::Width].map(|it| self.number(e, op.value(it)));
        let constant = |value| e.literal(value).and_then(|it| it.int());
        let (lanes, mode) = (i64::from(self.kernel.subgroup_size()), ShuffleMode::of(op));
        let lane = self.lane(e);
        let within = e.andi(lane, e.subi(width, e.i32(1)));
        let wanted = match mode {
            ShuffleMode::Xor => e.xori(within, distance),
            ShuffleMode::Up => e.subi(within, distance),
            ShuffleMode::Down => e.addi(within, distance),
            ShuffleMode::Index => distance,
        };
        let unclamped = e.addi(e.subi(lane, within), wanted);
        let source = e.andi(unclamped, e.i32(lanes - 1));
        let shuffled = match (mode, constant(distance)) {
            (ShuffleMode::Xor, Some(mask)) if (0..lanes).contains(&mask) => {
                self.exchanged(e, value, mask as u32)
            }
            (ShuffleMode::Index, Some(index))
                if constant(width) == Some(lanes) && (0..lanes).contains(&index) =>
            {
                map_words(e, value, |word| e.machine().broadcast(e, word, distance))
            }
            _ => map_words(e, value, |word| e.machine().shuffle(e, word, source)),
        };
        let mut valid = e.andi(e.cmpi(Ult, wanted, width), e.cmpi(Eq, source, unclamped));
        if let (ShuffleMode::Xor, Some(mask), Some(width)) =
            (mode, constant(distance), constant(width))
            && (0..width).contains(&mask)
            && width <= lanes
            && width.count_ones() == 1
        {
            valid = e.bool(true);
        }
        if !self.converged && op.result(1).is_used() {
            let active = e.shrui(
                e.machine().ballot(e, e.bool(true)),
                e.extui(source, Scalar::I64),
            );
            valid = e.andi(valid, e.trunci(active, Scalar::I1));
        }
        vec![shuffled, valid]
    }
}

fn same_bits(e: &Emitter, a: Value, b: Value) -> Value {
    let integer = Scalar::integer(e.element(a).bits()).expect("every width has an integer type");
    e.cmpi(Eq, e.reinterpret(a, integer), e.reinterpret(b, integer))
}
