//! Reductions over the lanes of one invocation.

use super::{
    Extents, combine, element, extents,
    shape::{positions, strides},
};
use crate::emit::Emitter;
use loom_dialects::{Field, Kind, Op, Value, words::Combiner};

/// `vector.reduce` and `vector.reduce.axes`, in lane order from `init`. That order is as short as
/// any, and lets each step fuse with a product.
pub fn reduce(e: &Emitter, op: Op, vector: Value, init: Value) -> Value {
    let (kind, element) = (Combiner::of(op).lanewise(), element(op.result(0)));
    let (shape, axes) = (extents(op.operand(0)), op.ints(Field::Axes));
    let steps = strides(&shape);
    let [kept, reduced] = [false, true].map(|wanted| {
        let is_reduced = |axis| op.is(Kind::VectorReduce) || axes.contains(&(axis as i64));
        let axes = (0..shape.len()).filter(|axis| is_reduced(*axis) == wanted);
        let (shape, steps): (Extents, Extents) =
            axes.map(|axis| (shape[axis], steps[axis])).unzip();
        positions(&shape, &steps)
    });
    reduced.into_iter().fold(init, |total, start| {
        let next = match e.lanes(init) {
            Some(_) => e.shuffle(vector, vector, kept.iter().map(|lane| start + lane)),
            None => e.extract(vector, start),
        };
        combine(e, kind, element, total, next)
    })
}
