//! Loads and stores of elements, blocks and gathered lanes, with and without masks.

use super::View;
use crate::{
    emit::{AccessOptions, Emitter},
    walk::{
        Outcome, Walk, element_of,
        index::{Interval, Linear},
        lanes_of, number_type,
    },
};
use loom_dialects::{
    Dialect, Field, Flags, Kind, Op, Scalar, Value,
    words::{CachePolicy, CacheScope, IntPredicate::Ne},
};
use std::ops::Range;

/// Splits `0..count` into the longest runs in which each item `continues` the one before it.
fn runs(count: usize, continues: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    for index in 0..count {
        match runs.last_mut() {
            Some(run) if continues(index) => run.end += 1,
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

fn contiguous_runs(positions: &[Linear]) -> Vec<Range<usize>> {
    runs(positions.len(), |lane| {
        positions[lane].distance_from(&positions[lane - 1]) == Some(1)
    })
}

/// The runs that are contiguous where they really lie.
fn pieces(view: &View, positions: &[Linear]) -> Vec<Range<usize>> {
    let pieces = contiguous_runs(positions).into_iter().flat_map(|run| {
        let offset = || view.offset_of(&positions[run.start]);
        let bytes = view.buffer.stage.and_then(|it| it.piece_bytes(&offset()));
        let length = bytes.map_or(run.len(), |it| {
            (it / u64::from(view.element.bytes())).max(1) as usize
        });
        (run.clone().step_by(length)).map(move |start| start..run.end.min(start + length))
    });
    pieces.collect()
}

/// An `i1` takes a byte of memory.
fn stored_element(view: &View) -> Scalar {
    if view.element == Scalar::I1 {
        Scalar::I8
    } else {
        view.element
    }
}

/// `options`, with what `op` says of its accesses. Of a cache policy, LLVM can express only
/// that data is not worth keeping.
pub fn with_hints(options: AccessOptions, op: Op) -> AccessOptions {
    use CachePolicy::*;
    let nontemporal = CachePolicy::find(op).is_some_and(|policy| match policy {
        NonTemporal
        | NonTemporalRegular
        | NonTemporalHighTemporal
        | NonTemporalWriteback
        | LastUse
        | Bypass => true,
        Regular | HighTemporal | Writeback | RegularNonTemporal => false,
    });
    AccessOptions {
        volatile: op.flags().has(Flags::VOLATILE),
        nontemporal,
        cache_scope: CacheScope::find(op),
        ..options
    }
}

impl Walk<'_> {
    pub(in crate::walk) fn subscripts(&self, op: Op) -> Vec<Linear> {
        op.terms(Field::Indices)
            .into_iter()
            .map(|term| self.term(term, op))
            .collect()
    }

    /// Reads a vector from these positions, with one load for each contiguous run.
    pub(in crate::walk) fn load_elements(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        positions: &[Linear],
    ) -> Value {
        let mut load = |run: &Range<usize>| {
            let (pointer, options) = self.element_address(e, view, &positions[run.start]);
            let lanes = (run.len() > 1).then_some(run.len());
            e.load(
                pointer,
                e.shaped_ty(lanes, stored_element(view)),
                &with_hints(options, op),
            )
        };
        let parts: Vec<_> = pieces(view, positions).iter().map(&mut load).collect();
        let loaded = if parts.iter().all(|part| e.lanes(*part).is_some()) {
            e.concat(&parts)
        } else {
            e.vector_of(
                &parts
                    .iter()
                    .flat_map(|part| e.scalars(*part))
                    .collect::<Vec<_>>(),
            )
        };
        if view.element == Scalar::I1 {
            e.cmpi(Ne, loaded, e.int_like(loaded, 0))
        } else {
            loaded
        }
    }

    /// Writes the lanes of a vector to these positions.
    pub(in crate::walk) fn store_elements(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        (vector, positions): (Value, &[Linear]),
    ) {
        let vector = if view.element == Scalar::I1 {
            e.extui(vector, Scalar::I8)
        } else {
            vector
        };
        for run in pieces(view, positions) {
            let part = match run.len() {
                1 => e.extract(vector, run.start),
                lanes => e.slice(vector, run.start, lanes),
            };
            let (pointer, options) = self.element_address(e, view, &positions[run.start]);
            e.store(part, pointer, &with_hints(options, op));
        }
    }

    /// Any op that names an element of a view.
    pub(in crate::walk) fn access(&mut self, e: &Emitter, op: Op) -> Outcome {
        let kind = op.kind().expect("the op is Loom's");
        let data = op.optional(Field::Value).or_else(|| op.results().next());
        let data = match (kind, data) {
            (Kind::ViewSubview, _) => return self.subview(e, op),
            // Up to RDNA3 there is no instruction, and the hint promises nothing.
            (Kind::ViewPrefetch, _) => return Ok(()),
            (_, Some(data)) if kind.dialect() != Dialect::Sanitizer => data,
            _ => return self.sanitizer_op(e, op),
        };
        if lanes_of(&data.ty()) == Some(0) {
            op.results()
                .for_each(|it| self.define(e, it, e.poison(number_type(e, &it.ty()))));
            return Ok(());
        }
        let view = self.view(op.value(Field::View));
        let positions = self.positions(e, op, &view, data);
        let as_vector = |value| {
            if e.lanes(value).is_some() {
                value
            } else {
                e.vector_of(&[value])
            }
        };
        let stored = op
            .optional(Field::Value)
            .map(|value| as_vector(self.number(e, value)));

        let loaded = if op.is_set(Field::Scope) {
            Some(self.atomics(e, op, &view, &positions))
        } else if op.optional(Field::Mask).is_some() {
            self.masked_access(e, op, &view, (stored, &positions))
        } else {
            self.plain_access(e, op, &view, (stored, &positions))
        };
        for (result, loaded) in op.results().zip(loaded) {
            let is_scalar = result.mlir_type().scalar().is_some();
            self.define(
                e,
                result,
                if is_scalar {
                    e.extract(loaded, 0)
                } else {
                    loaded
                },
            );
        }
        Ok(())
    }

    /// Stores the vector if there is one, and else loads one.
    fn plain_access(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        (stored, positions): (Option<Value>, &[Linear]),
    ) -> Option<Value> {
        match stored {
            Some(vector) => self.store_elements(e, op, view, (vector, positions)),
            None => return Some(self.load_elements(e, op, view, positions)),
        }
        None
    }

    /// The position of each lane of `data`.
    pub(in crate::walk) fn positions(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        data: Value,
    ) -> Vec<Linear> {
        let offsets = op.optional(Field::Offsets);
        let accessed = offsets.is_none() && op.optional(Field::Mask).is_none();
        let origin = self.position(e, view, &self.subscripts(op), accessed);
        let ty = data.ty();
        let Some(vector) = ty.as_vector() else {
            return vec![origin];
        };
        let last = view.strides.last().cloned().unwrap_or(1.into());
        let lanes = lanes_of(&ty).unwrap_or(1);
        let steps = match (op.kind(), offsets) {
            (_, Some(offsets)) => self.lane_forms(e, offsets),
            (Some(Kind::VectorLoadExpand | Kind::VectorStoreCompress), _) => {
                self.active_before(e, op, lanes)
            }
            _ => {
                let extents = vector.extents().expect("specialization fixes every extent");
                let strides = &view.strides[view.strides.len() - extents.len()..];
                return extents
                    .iter()
                    .zip(strides)
                    .fold(vec![origin], |rows, (extent, stride)| {
                        let along = |row: Linear| {
                            (0..*extent).map(move |index| row.plus(&stride.times(index)))
                        };
                        rows.into_iter().flat_map(along).collect()
                    });
            }
        };
        steps
            .iter()
            .map(|step| origin.plus(&self.integers.product(e, step, &last)))
            .collect()
    }

    /// Each lane of a vector of signed offsets, seen through the ops that usually build one.
    fn lane_forms(&mut self, e: &Emitter, offsets: Value) -> Vec<Linear> {
        let lanes = lanes_of(&offsets.ty()).unwrap_or(1);
        let op = offsets
            .defining_op()
            .filter(|_| element_of(offsets).is_address());
        match op.and_then(|op| Some((op, op.kind()?))) {
            Some((op, Kind::VectorIota)) => {
                let [base, step] = [Field::Base, Field::Step].map(|it| self.linear(op.value(it)));
                (0..lanes)
                    .map(|lane| base.plus(&step.times(lane as i64)))
                    .collect()
            }
            Some((op, Kind::VectorFromElements)) => {
                op.declared_operands().map(|it| self.linear(it)).collect()
            }
            Some((op, Kind::VectorSplat)) => vec![self.linear(op.value(Field::Source)); lanes],
            _ => {
                let vector = self.number(e, offsets);
                let width = if e.element(vector) == Scalar::I64 {
                    Scalar::I64
                } else {
                    Scalar::I32
                };
                let signed = e.element(vector) != Scalar::I1;
                let (range, uniform) = (self.facts.range(offsets).into(), self.is_uniform(offsets));
                let lanes = e.scalars(e.resize(vector, width, signed));
                lanes
                    .into_iter()
                    .map(|lane| self.integers.atom(lane, range, uniform))
                    .collect()
            }
        }
    }

    /// For each lane, how many before it are active.
    fn active_before(&mut self, e: &Emitter, op: Op, lanes: usize) -> Vec<Linear> {
        let mask = self.number(e, op.value(Field::Mask));
        let mut count = e.i32(0);
        let mut counts = vec![Linear::from(0)];
        for lane in 1..lanes {
            count = e.addi(count, e.extui(e.extract(mask, lane - 1), Scalar::I32));
            counts.push(
                self.integers
                    .atom(count, Interval::new(0, lane as i128), false),
            );
        }
        counts
    }

    /// An inactive lane touches no memory, so each run of lanes that share a condition has a branch.
    /// Away from the edges of a problem all are active, and one access serves them.
    fn masked_access(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        (stored, positions): (Option<Value>, &[Linear]),
    ) -> Option<Value> {
        let mask = self.number(e, op.value(Field::Mask));
        let conditions = e.scalars(mask);
        let passthrough = op.optional(Field::Passthrough).map(|it| self.number(e, it));
        let groups = runs(conditions.len(), |lane| {
            conditions[lane] == conditions[lane - 1]
        });
        let access_where = |walk: &mut Self, e: &Emitter, condition: Value, lanes: Range<usize>| {
            let part = |vector| e.slice(vector, lanes.start, lanes.len());
            let (stored, otherwise) = (stored.map(part), Vec::from_iter(passthrough.map(part)));
            let types: Vec<_> = otherwise.iter().map(|it| it.mlir_type()).collect();
            let access = |e: &Emitter| {
                Vec::from_iter(walk.plain_access(e, op, view, (stored, &positions[lanes])))
            };
            e.branch(condition, &types, access, |_| otherwise).pop()
        };
        let by_groups = |walk: &mut Self, e: &Emitter| {
            let parts = groups
                .iter()
                .filter_map(|lanes| access_where(walk, e, conditions[lanes.start], lanes.clone()));
            let parts: Vec<_> = parts.collect();
            passthrough.map(|_| e.concat(&parts))
        };
        if groups.len() <= 2 || contiguous_runs(positions).len() == positions.len() {
            return by_groups(self, e);
        }
        let all = match self.is_prefix(op.value(Field::Mask)) {
            true => conditions[conditions.len() - 1],
            false => groups
                .iter()
                .skip(1)
                .fold(conditions[0], |all, it| e.andi(all, conditions[it.start])),
        };
        let (branch, blocks) = e.open_if(all, passthrough.map(Value::mlir_type).as_slice());
        let [whole, edge] = blocks.map(|block| e.at_end(block));
        whole.yield_values(
            self.plain_access(&whole, op, view, (stored, positions))
                .as_slice(),
        );
        edge.yield_values(by_groups(self, &edge).as_slice());
        branch.results().next()
    }

    /// Whether no active lane follows an inactive one.
    fn is_prefix(&self, mask: Value) -> bool {
        mask.defining_op().is_some_and(|op| {
            op.is(Kind::VectorMaskRange)
                && element_of(op.value(Field::Step)).is_address()
                && self.linear(op.value(Field::Step)).range().low >= 0
        })
    }
}
