//! Replaces the markers. What stays within a subgroup of the device is native, and the rest goes through
//! workgroup memory.

use super::{
    cooperative,
    marker::{Marker, Markers, mask_of},
    plan::Plan,
    primitive::Primitive,
    products,
    scratch::{Round, Scratch, barrier, load_word, store_word, word_at},
};
use crate::{
    emit::{Emitter, machine::Reduction},
    lowered::terminator,
    walk::{combine_numbers, identity, map_words, reduce_members},
};
use loom_dialects::{Block, Builder, Lanewise, Op, Region, Scalar, Value};

/// Up to this many words are read without a loop.
const FEW_WORDS: u32 = 8;

/// A marker whose words are written, from a row of the round on, and not yet read.
struct Pending {
    op: Op,
    marker: Marker,
    row: u64,
}

struct Expansion<'a> {
    e: Emitter<'a>,
    markers: &'a Markers,
    scratch: Scratch,
    /// Neighbouring markers that do not need each other's results share a round.
    round: Option<Round>,
    pending: Vec<Pending>,
    rows: u64,
}

/// Returns the end of the workgroup memory that the collectives use.
pub fn expand(e: &Emitter, markers: &Markers, scratch: Scratch) -> u64 {
    let mut expansion = Expansion {
        e: *e,
        markers,
        scratch,
        round: None,
        pending: Vec::new(),
        rows: 0,
    };
    expansion.block(e.entry());
    expansion.scratch.used_bytes
}

/// Where lanes have no mask, one that has gone another way cannot pass on an identity.
pub fn reduce_where_lanes_part(e: &Emitter, function: Op, markers: &Markers, plan: &Plan) {
    for (op, marker) in markers.all_in(function) {
        if let Marker::Reduce(reduction) = marker
            && plan.is_free
            && !reduction.converged
        {
            let e = e.at(Builder::before(op));
            let members = e.machine().ballot(&e, e.bool(true));
            op.replace_with(&[reduce_members(&e, reduction, members, op.operand(0))]);
        }
    }
}

fn shuffle_xor(e: &Emitter, word: Value, mask: u32) -> Value {
    Primitive::ShuffleXor.value(e, &[], &[word, e.i32(mask.into())], word.mlir_type())
}

impl Expansion<'_> {
    fn block(&mut self, block: Block) {
        for op in Vec::from_iter(block.ops()) {
            let (e, marker) = (self.e.at(Builder::before(op)), self.markers.of(op));
            let is_awaited = |it: Value| self.pending.iter().any(|own| own.op.result(0) == it);
            let is_exchange = marker.as_ref().is_some_and(Marker::passes_words);
            let may_wait = op.next().is_some() && (is_exchange || self.markers.is_pure(op));
            if !may_wait || op.operands().any(is_awaited) {
                self.finish_round(&e);
            }
            match marker {
                Some(marker) => self.marker(&e, op, marker),
                None if op.region_count() > 0 => self.control(&e, op),
                None => {}
            }
        }
    }

    fn control(&mut self, e: &Emitter, op: Op) {
        let blocks = op.regions().filter_map(Region::entry);
        if op.mlir_name() == "scf.if" {
            let (before, mut after) = (self.scratch.busy, self.scratch.busy);
            for block in blocks {
                self.scratch.busy = before;
                self.block(block);
                after = [0, 1].map(|half| after[half] || self.scratch.busy[half]);
            }
            return self.scratch.busy = after;
        }
        let inside = self.markers.all_in(op);
        if !inside.iter().any(|it| self.takes_a_round(&it.1)) {
            let before = self.scratch.busy;
            // It may have no trip, and so no barrier.
            blocks.for_each(|block| self.block(block));
            return self.scratch.busy = before;
        }
        self.scratch.settle(e);
        let between_trips = [false, self.scratch.plan.scratch.halves > 1];
        for block in blocks {
            self.scratch.busy = between_trips;
            self.block(block);
            self.scratch
                .settle(&e.at(Builder::before(terminator(block))));
        }
        self.scratch.busy = between_trips;
    }

    fn takes_a_round(&self, marker: &Marker) -> bool {
        let plan = &self.scratch.plan;
        match marker {
            Marker::Product(_) | Marker::ToMatrix(..) | Marker::FromMatrix(..) => true,
            Marker::Exchange(mask) => *mask >= plan.device_lanes,
            Marker::Reduce(Reduction { width, .. }) => *width > plan.device_lanes,
            Marker::Shuffle | Marker::Ballot => !plan.is_native(),
            _ => false,
        }
    }

    fn marker(&mut self, e: &Emitter, op: Op, marker: Marker) {
        let (plan, flat) = (self.scratch.plan, self.scratch.flat);
        let value = match &marker {
            Marker::WorkgroupBarrier(orders_buffers) | Marker::SubgroupBarrier(orders_buffers) => {
                let is_for_all = matches!(marker, Marker::WorkgroupBarrier(_)) || !plan.is_native();
                barrier(e, is_for_all, *orders_buffers);
                // A barrier that only some lanes of a subgroup reach frees nothing.
                self.scratch.busy = self.scratch.busy.map(|it| it && !is_for_all);
                return op.erase();
            }
            Marker::Flat | Marker::Workitem(_) => unreachable!("the kernel has its coordinates"),
            Marker::Tile { .. } => op.operand(0),
            Marker::Vote => self.scratch.vote(e, mask_of(op)),
            Marker::Product(product) => products::expand(e, &mut self.scratch, product, op),
            Marker::ToMatrix(product, shape) => {
                cooperative::gather(e, &mut self.scratch, (product, *shape), op.operand(0))
            }
            Marker::FromMatrix(product, shape) => {
                cooperative::scatter(e, &mut self.scratch, (product, *shape), op.operand(0))
            }
            Marker::Shuffle if plan.is_native() => {
                let first = e.andi(flat, e.i32((plan.device_lanes - plan.lanes).into()));
                let operands = [op.operand(0), e.ori(first, op.operand(1))];
                Primitive::Shuffle.value(e, &[], &operands, op.result(0).mlir_type())
            }
            Marker::Exchange(mask) if *mask < plan.device_lanes => {
                shuffle_xor(e, op.operand(0), *mask)
            }
            Marker::Shuffle | Marker::Exchange(_) => op.operand(0),
            Marker::Ballot => self.vote_on_device(e, e.andi(op.operand(0), mask_of(op))),
            &Marker::Reduce(Reduction { kind, width, .. }) => {
                let (own, mask) = (op.operand(0), mask_of(op));
                let own = e.select(mask, own, identity(e, kind, e.element(own)));
                (0..width.min(plan.device_lanes).ilog2()).fold(own, |total, step| {
                    let theirs = map_words(e, total, |word| shuffle_xor(e, word, 1 << step));
                    combine_numbers(e, kind, total, theirs)
                })
            }
        };
        match marker.passes_words() && self.takes_a_round(&marker) {
            true => self.offer(e, op, marker, value),
            false => op.replace_with(&[value]),
        }
    }

    /// The ballot of the kernel's subgroup as an `i64`, or if that is larger, the device's as an `i32`.
    fn vote_on_device(&self, e: &Emitter, holds: Value) -> Value {
        let plan = self.scratch.plan;
        if plan.device_lanes == 1 {
            return e.extui(holds, Scalar::I32);
        }
        let words = Primitive::Ballot.value(e, &[], &[holds], e.vector_ty(2, Scalar::I32));
        let all = match plan.device_lanes {
            _ if !plan.is_native() => return e.extract(words, 0),
            64 => e.bitcast(words, e.ty(Scalar::I64)),
            _ => e.extui(e.extract(words, 0), Scalar::I64),
        };
        if plan.device_lanes == plan.lanes {
            return all;
        }
        let first = e.andi(
            self.scratch.flat,
            e.i32((plan.device_lanes - plan.lanes).into()),
        );
        let own = e.shrui(all, e.extui(first, Scalar::I64));
        e.andi(own, e.i64((1 << plan.lanes) - 1))
    }

    /// Writes an invocation's part of a collective.
    fn offer(&mut self, e: &Emitter, op: Op, marker: Marker, value: Value) {
        let words = u64::from(e.element(value).bits() / 32);
        if self.rows + words > self.scratch.plan.scratch.words {
            self.finish_round(e);
        }
        let round = self.round.take().unwrap_or_else(|| self.scratch.open(e));
        let row = self.rows;
        map_words(e, value, |word| {
            let start = self.scratch.row(e, &round, self.rows);
            store_word(e, word, word_at(e, start, self.scratch.flat));
            self.rows += 1;
            word
        });
        self.round = Some(round);
        self.pending.push(Pending { op, marker, row });
    }

    fn finish_round(&mut self, e: &Emitter) {
        let Some(round) = self.round.take() else {
            return;
        };
        self.scratch.meet(e);
        let pending = std::mem::take(&mut self.pending);
        for it in &pending {
            let value = self.take(&e.with_loc(it.op.loc()), &round, it);
            it.op.replace_with(&[value]);
        }
        self.scratch.close(e, round);
        self.rows = 0;
    }

    /// Reads the result of a collective.
    fn take(&self, e: &Emitter, round: &Round, Pending { op, marker, row }: &Pending) -> Value {
        let (plan, flat, result) = (self.scratch.plan, self.scratch.flat, op.result(0));
        let first_of = |width: u32| e.andi(flat, e.i32(-i64::from(width)));
        let word = |e: &Emitter, row: u64, source: Value| {
            load_word(e, word_at(e, self.scratch.row(e, round, row), source))
        };
        // One part for each subgroup of the device in a group of lanes.
        let join = |width: u32, kind, part: &dyn Fn(&Emitter, Value, Value) -> Value| {
            let (first, step) = (first_of(width), i64::from(plan.device_lanes));
            let part = |e: &Emitter, lane| part(e, e.addi(first, lane), lane);
            let count = width / plan.device_lanes;
            if count > FEW_WORDS {
                let bounds = [step, width.into(), step].map(|it| e.i32(it));
                return e.count(bounds, &[part(e, e.i32(0))], |e, lane, so_far| {
                    vec![combine_numbers(e, kind, so_far[0], part(e, lane))]
                })[0];
            }
            let mut parts =
                Vec::from_iter((0..count).map(|it| part(e, e.i32(i64::from(it) * step))));
            while parts.len() > 1 {
                parts = Vec::from_iter(
                    parts
                        .chunks(2)
                        .map(|it| combine_numbers(e, kind, it[0], it[1])),
                );
            }
            parts[0]
        };
        match *marker {
            Marker::Exchange(mask) => word(e, *row, e.xori(flat, e.i32(mask.into()))),
            Marker::Ballot => join(plan.lanes, Lanewise::Ori, &|e, source, lane| {
                let [bits, lane] = [word(e, *row, source), lane].map(|it| e.extui(it, Scalar::I64));
                e.shli(bits, lane)
            }),
            Marker::Reduce(Reduction { kind, width, .. }) => join(width, kind, &|e, source, _| {
                let rows = *row..row + u64::from(e.element(result).bits() / 32);
                let words = Vec::from_iter(rows.map(|row| word(e, row, source)));
                e.bitcast(e.vector_of(&words), result.mlir_type())
            }),
            // A masked invocation may name any lane.
            _ => {
                let lane = e.andi(op.operand(1), e.i32((plan.lanes - 1).into()));
                word(e, *row, e.ori(first_of(plan.lanes), lane))
            }
        }
    }
}
