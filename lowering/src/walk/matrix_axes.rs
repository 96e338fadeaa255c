//! The rows and columns of a fragment: where each element lies, and totals along them.

use super::{
    Outcome, Walk, combine_numbers,
    combining::{Cluster, in_words},
    element_of,
    fragment::{format_of, role_of},
    index::Linear,
    unsupported,
};
use crate::{
    emit::Emitter,
    matrix::{Layout, Operand, Position},
};
use loom_dialects::{Field, Op, Scalar, Value, words::Combiner};
use std::collections::BTreeMap;

/// What each element adds to its lane's position. Padding repeats the element before it.
fn offsets(layout: &Layout) -> impl Iterator<Item = Position> {
    layout.elements.iter().scan([0, 0], |last, element| {
        *last = element.unwrap_or(*last);
        Some(*last)
    })
}

/// The lanes that differ only along the reduced axes, as one cluster for each run of their bits.
/// A bit that moves along neither axis picks a copy, which must not count again.
fn clusters(layout: &Layout, is_reduced: [bool; 2]) -> Vec<Cluster> {
    let crosses = |step: &Position| (0..2).any(|axis| is_reduced[axis] && step[axis] != 0);
    let (mut clusters, mut stride) = (Vec::new(), 1);
    for run in layout.lane_bits.chunk_by(|a, b| crosses(a) == crosses(b)) {
        let size = 1 << run.len();
        if crosses(&run[0]) {
            clusters.push(Cluster { size, stride });
        }
        stride *= size;
    }
    clusters
}

impl Walk<'_> {
    pub(super) fn fragment_coordinates(&mut self, e: &Emitter, op: Op) -> Outcome {
        let layout = self.layout_of(op, op.result(0))?;
        let own: [Linear; 2] = self.lane_position(e, &layout);
        for (axis, result) in op.results().enumerate() {
            let element = Some(element_of(result)).filter(|it| !it.is_address());
            let element = element.unwrap_or(Scalar::I64);
            let first = e.resize(self.integers.low_word(e, &own[axis]), element, false);
            let each = offsets(&layout).map(|it| e.addi(first, e.int(element, it[axis])));
            self.define(e, result, e.vector_of(&Vec::from_iter(each)));
        }
        Ok(())
    }

    /// A lane combines what it holds of each line, and then the lanes that share the line combine.
    pub(super) fn fragment_reduction(&mut self, e: &Emitter, op: Op) -> Outcome {
        let source = op.value(Field::Source);
        let (fragment, element) = (self.fragment(op, source)?, element_of(source));
        let format = fragment
            .schema
            .and_then(|_| format_of(op, &fragment, element).ok());
        if role_of(&fragment) != Operand::Accumulator
            && format.is_some_and(|it| it.0.bits() < element.bits())
        {
            return Err(unsupported(
                op,
                "the elements are packed; unpack them first",
            ));
        }
        let (layout, kind) = (self.layout_of(op, source)?, Combiner::of(op).lanewise());
        let is_reduced = [0, 1].map(|axis| op.ints(Field::Axes).contains(&axis));
        let line_of = |at: Position| [0, 1].map(|axis| if is_reduced[axis] { 0 } else { at[axis] });
        // Like a product, the op needs every lane of the subgroup.
        let converged = std::mem::replace(&mut self.converged, true);
        let typed = (self.number(e, source), element);
        let result = in_words(e, kind, typed, |wide| {
            let mut totals = BTreeMap::<Position, Value>::new();
            for (at, value) in layout.elements.iter().zip(e.scalars(wide)) {
                let Some(at) = at else { continue };
                (totals.entry(line_of(*at)))
                    .and_modify(|total| *total = combine_numbers(e, kind, *total, value))
                    .or_insert(value);
            }
            for cluster in clusters(&layout, is_reduced) {
                for total in totals.values_mut() {
                    *total = self.reduce(e, kind, *total, cluster);
                }
            }
            e.vector_of(&Vec::from_iter(
                offsets(&layout).map(|at| totals[&line_of(at)]),
            ))
        });
        self.converged = converged;
        self.define(e, op.result(0), result);
        Ok(())
    }
}
