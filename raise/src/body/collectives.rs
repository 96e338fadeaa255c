//! The coordinates and the collectives of the `gpu` dialect.

use super::{
    Raiser,
    emit::{element_of, shape_of, term},
    reductions::combiner,
    windows::Cell,
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Field, Flags, Kind, Op, Scalar, Term, Terms, Ty, Value,
    words::{Axis, Combiner, IntPredicate, Scope, ShuffleMode, Space, Word},
};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
/// The steps of a tree over the largest workgroup.
const MOST_STEPS: i64 = 10;

impl Raiser<'_> {
    pub(super) fn gpu(&mut self, op: Op, name: &str) -> Raised {
        let query = match name {
            "thread_id" => Kind::KernelWorkitemId,
            "block_id" => Kind::KernelWorkgroupId,
            "block_dim" => Kind::KernelWorkgroupSize,
            "grid_dim" => Kind::KernelWorkgroupCount,
            "global_id" => Kind::KernelWorkitemDispatchId,
            "cluster_id" => Kind::KernelClusterId,
            "cluster_dim" => Kind::KernelClusterCount,
            "cluster_dim_blocks" => Kind::KernelClusterSize,
            "cluster_block_id" => Kind::KernelClusterWorkgroupId,
            "lane_id" => Kind::KernelSubgroupLaneId,
            "subgroup_id" => Kind::KernelSubgroupId,
            "num_subgroups" => Kind::KernelSubgroupCount,
            "subgroup_size" => Kind::KernelSubgroupSize,
            _ => {
                let results = self.collective(op, name)?;
                return self.define(op, results);
            }
        };
        let axis = stock::enum_case(op, "dimension").and_then(|it| Axis::named(&it));
        self.define(
            op,
            [axis.map_or_else(|| self.query(query), |axis| self.coordinate(query, axis))],
        )
    }

    fn coordinate(&self, kind: Kind, axis: Axis) -> Value {
        match self.setting.launch.block[axis.index()].filter(|_| kind == Kind::KernelWorkgroupSize)
        {
            Some(size) => self.index(size),
            None => self.natural(self.b.op(kind).set(Field::Axis, axis).finish_as(&Ty::INDEX)),
        }
    }

    /// As an `i32`.
    pub(super) fn lane(&self) -> Value {
        self.resize(self.query(Kind::KernelSubgroupLaneId), Scalar::I32, true)
    }

    /// Notes that `op` works across so many lanes.
    pub(super) fn spans(&mut self, op: Op, lanes: i64) -> Raised {
        match lanes {
            ..=32 => Ok(()),
            33..=64 => self.findings.needs.subgroup(op, 64),
            _ => Err(unsupported(
                op,
                &format!(" across {lanes} lanes, since no subgroup has more than 64"),
            )),
        }
    }

    fn shuffle(&self, mode: ShuffleMode, operands: [Value; 3]) -> [Value; 2] {
        let op = self
            .build(Kind::KernelSubgroupShuffle, &operands)
            .set(Field::Mode, mode);
        let op = op.result(&operands[0].ty()).result(&Ty::I1).finish();
        [op.result(0), op.result(1)]
    }

    /// The value of any lane of the subgroup, and whether that lane takes part.
    pub(super) fn read_lane(&self, value: Value, lane: Value) -> [Value; 2] {
        let width = self.resize(self.query(Kind::KernelSubgroupSize), Scalar::I32, true);
        self.shuffle(ShuffleMode::Index, [value, lane, width])
    }

    /// Loom's collectives take no index, so one travels as an `i64`.
    fn collective(&mut self, op: Op, name: &str) -> Raised<Vec<Value>> {
        let mut operands = self.numbers(op)?;
        let is_index = operands
            .first()
            .is_some_and(|it| it.ty().element() == Some(Scalar::Index));
        if is_index {
            operands[0] = self.resize(operands[0], Scalar::I64, true);
        }
        let mut results = self.exchange_lanes(op, name, &operands)?;
        if is_index {
            results[0] = self.resize(results[0], Scalar::Index, true);
        }
        Ok(results)
    }

    fn exchange_lanes(&mut self, op: Op, name: &str, operands: &[Value]) -> Raised<Vec<Value>> {
        let number = |name| stock::integer(op, name);
        Ok(match name {
            "barrier" => {
                // MLIR's barrier orders every memory that the workgroup can see.
                self.barrier(&[Space::Workgroup, Space::Global], Scope::Workgroup);
                Vec::new()
            }
            "shuffle" => self.gpu_shuffle(op, operands)?.to_vec(),
            "rotate" => {
                let width = number("width").unwrap_or(1);
                self.spans(op, width)?;
                let lane = self.lane();
                let source = self.apply_with(Kind::ScalarAddi, lane, number("offset").unwrap_or(0));
                let source = self.apply_with(Kind::ScalarAndi, source, width - 1);
                let [value, _] =
                    self.shuffle(ShuffleMode::Index, [operands[0], source, self.word(width)]);
                vec![value, self.compare_with(IntPredicate::Ult, lane, width)]
            }
            "subgroup_broadcast" => {
                let ty = operands[0].ty();
                let shape = shape_of(&ty);
                let row = shape.iter().copied().reduce(|a, b| a * b);
                let payload =
                    [&[self.reshape(operands[0], row.as_slice())], &operands[1..]].concat();
                let kind = match operands.get(1).map(|lane| self.expected(*lane)) {
                    None => Kind::KernelSubgroupBroadcastFirst,
                    Some(lane) => {
                        self.spans(op, lane.map_or(0, |it| it + 1))?;
                        Kind::KernelSubgroupBroadcast
                    }
                };
                vec![self.reshape(
                    self.build(kind, &payload).finish_as(&payload[0].ty()),
                    &shape,
                )]
            }
            "all_reduce" if op.named_attr("op").is_none() => {
                vec![self.reduce_by_region(op, operands[0])?]
            }
            "all_reduce" | "subgroup_reduce" => {
                let kind = combiner(op, "op", element_of(operands[0]))?;
                let size = number("cluster_size");
                let stride = size.and(number("cluster_stride"));
                self.spans(op, size.unwrap_or(1).saturating_mul(stride.unwrap_or(1)))?;
                let scope = match name {
                    "all_reduce" => Kind::KernelWorkgroupReduce,
                    _ => Kind::KernelSubgroupReduce,
                };
                let is_rounded = [Combiner::Addf, Combiner::Mulf].contains(&kind);
                let new = (self.build(scope, operands).set(Field::Kind, kind))
                    .flags(if is_rounded {
                        Flags::PRESERVE
                    } else {
                        Flags::NONE
                    })
                    .attr(Field::ClusterSize, size.map(|it| op.ctx().int(it)))
                    .attr(Field::ClusterStride, stride.map(|it| op.ctx().int(it)));
                vec![new.finish_as(&operands[0].ty())]
            }
            _ => return Err(unsupported(op, "")),
        })
    }

    /// A width that is a power of two divides a subgroup into groups, as in Loom. Any other takes the
    /// first lanes.
    fn gpu_shuffle(&mut self, op: Op, operands: &[Value]) -> Raised<[Value; 2]> {
        use {IntPredicate::*, Kind::*};
        let [value, distance, width] = [0, 1, 2].map(|position| operands[position]);
        let mode = stock::enum_case(op, "mode")
            .unwrap_or_default()
            .replace("idx", "index");
        let mode = ShuffleMode::named(&mode).ok_or_else(|| unsupported(op, " of this kind"))?;
        let known = term(width).constant();
        self.spans(op, self.expected(width).unwrap_or(0))?;
        let is_whole = op.operand(2).defining_op().is_some_and(|cast| {
            cast.operands().any(|it| {
                it.defining_op()
                    .is_some_and(|it| it.name() == "gpu.subgroup_size")
            }) && ["arith.index_cast", "arith.index_castui"].contains(&cast.name())
        });
        if is_whole || known.is_some_and(|it| (it as u64).is_power_of_two()) {
            return Ok(self.shuffle(mode, [value, distance, width]));
        }
        if known.is_none() {
            let size = self.resize(self.query(KernelSubgroupSize), Scalar::I32, true);
            let fits = self.build(KernelAssert, &[self.compare(Ule, width, size)]);
            fits.set(Field::Message, "a shuffle is wider than its subgroup")
                .finish();
        }
        let (lane, low) = (self.lane(), self.apply_with(ScalarSubi, width, 1));
        let is_power = self.compare_with(Eq, self.apply(ScalarAndi, &[width, low]), 0);
        let own = self.select(is_power, self.apply(ScalarAndi, &[lane, low]), lane);
        let wanted = match mode {
            ShuffleMode::Xor => self.apply(ScalarXori, &[own, distance]),
            ShuffleMode::Up => self.apply(ScalarSubi, &[own, distance]),
            ShuffleMode::Down => self.apply(ScalarAddi, &[own, distance]),
            ShuffleMode::Index => distance,
        };
        let first = self.apply(ScalarSubi, &[lane, own]);
        let [value, is_active] = self.read_lane(value, self.apply(ScalarAddi, &[first, wanted]));
        let inside = [own, wanted].map(|it| self.compare(Ult, it, width));
        Ok([
            value,
            self.apply(ScalarAndi, &[is_active, self.apply(ScalarAndi, &inside)]),
        ])
    }

    /// A tree in workgroup memory, which combines neighbours first and so keeps the invocations' order.
    fn reduce_by_region(&mut self, op: Op, value: Value) -> Raised<Value> {
        use {IntPredicate::*, Kind::*};
        let sizes = AXES.map(|axis| term(self.coordinate(KernelWorkgroupSize, axis)));
        let own = AXES
            .into_iter()
            .rev()
            .fold(Term::Literal(0), |outer, axis| {
                let id = term(self.coordinate(KernelWorkitemId, axis));
                self.add(self.multiply(outer, sizes[axis.index()]), id)
            });
        let (count, cell) = (self.product(&sizes), Cell::of(element_of(value)));
        let buffer = self.allocate(self.multiply(count, cell.bytes()), Space::Workgroup, 8);
        let window = self.open(self.dense(buffer, Terms::from_iter([count]), cell), true);
        self.write(&self.cell(op, &window, &[own])?, value, None)?;
        let steps = count.constant().map_or(MOST_STEPS, |it| {
            (it as u64).next_power_of_two().ilog2().into()
        });
        self.repeat([0, steps, 1].map(|it| self.index(it)), &[], |r, step, _| {
            r.barrier(&[Space::Workgroup], Scope::Workgroup);
            let distance = r.natural(r.apply(ScalarShli, &[r.index(1), step]));
            let other = r.add(own, Term::Value(distance));
            let pair = r.apply_with(ScalarMuli, distance, 2);
            let leads = r.compare_with(Eq, r.apply(ScalarRemui, &[r.index(own), pair]), 0);
            let has_other = r.compare(Slt, r.index(other), r.index(count));
            r.only_if(r.both(Some(leads), Some(has_other)), &[], |r| {
                let terms = [
                    r.read_cell(op, &window, &[own])?,
                    r.read_cell(op, &window, &[other])?,
                ];
                let combined = r.evaluate((op, 0), &terms)?[0];
                r.write(&r.cell(op, &window, &[own])?, combined, None)
                    .map(|()| Vec::new())
            })
        })?;
        self.barrier(&[Space::Workgroup], Scope::Workgroup);
        self.read_cell(op, &window, &[Term::Literal(0)])
    }
}
