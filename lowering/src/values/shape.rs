//! The ops that rearrange lanes. With constant indices each is one shuffle.

use crate::emit::Emitter;
use loom_dialects::{
    Field, Op, Scalar, Term, Value,
    words::IntPredicate::{Eq, Ne},
};
use smallvec::SmallVec;

pub type Extents = SmallVec<[usize; 4]>;

/// The extents of a vector that is not yet lowered. A scalar has none.
pub fn extents(source: Value) -> Extents {
    let extents = source
        .ty()
        .as_vector()
        .map(|it| it.extents().expect("extents are constant"));
    extents
        .into_iter()
        .flatten()
        .map(|extent| extent as usize)
        .collect()
}

pub fn lane_count(source: Value) -> usize {
    extents(source).iter().product()
}

/// How many lanes apart the neighbours on each axis lie.
pub fn strides(extents: &[usize]) -> Extents {
    (1..=extents.len())
        .map(|axis| extents[axis..].iter().product())
        .collect()
}

/// The sum of each coordinate times its step, for each lane of a block in row-major order.
pub fn positions(extents: &[usize], steps: &[usize]) -> Vec<usize> {
    (extents.iter().zip(steps)).fold(vec![0], |starts, (&extent, &step)| {
        let row = |start| (0..extent).map(move |index| start + index * step);
        starts.into_iter().flat_map(row).collect()
    })
}

/// The lane that an op's indices name in a vector: a constant part, and an `i32` if any is not
/// constant. `values` are the lowered indices that are not literals.
fn origin(e: &Emitter, op: Op, steps: &[usize], values: &[Value]) -> (usize, Option<Value>) {
    let (mut values, mut constant, mut variable) = (values.iter(), 0usize, None);
    for (term, &step) in op.terms(Field::Indices).into_iter().zip(steps) {
        let known = match term {
            Term::Literal(index) => Ok(index),
            Term::Value(_) => {
                let index = *values.next().expect("each index is lowered");
                e.literal(index).and_then(|it| it.int()).ok_or(index)
            }
        };
        match known {
            Ok(index) => constant = constant.saturating_add((index as usize).saturating_mul(step)),
            Err(index) => {
                let part = e.muli(e.trunci(index, Scalar::I32), e.i32(step as i64));
                variable = Some(variable.map_or(part, |sum| e.addi(sum, part)));
            }
        }
    }
    (constant, variable)
}

/// Keeps a block inside its vector. Only code that never runs may name one that is not.
fn inside(start: usize, span: usize, lanes: usize) -> usize {
    start.min(lanes.saturating_sub(span))
}

/// Whether to reach a lane that is not constant by selects. LLVM does better on a vector that fits
/// 64 bits, and on a long one if the index is uniform, but only if the length is a power of two.
fn goes_by_selects(e: &Emitter, vector: Value) -> bool {
    let lanes = e.lanes(vector).expect("the value is a vector");
    let bits = lanes * e.element(vector).bits() as usize;
    !lanes.is_power_of_two() || (bits > 64 && lanes <= 16)
}

/// The lane that an `i32` names.
pub fn pick(e: &Emitter, vector: Value, lane: Value) -> Value {
    if !goes_by_selects(e, vector) {
        return e.extract_at(vector, lane);
    }
    let (mut candidates, mut bit) = (e.scalars(vector), 1);
    while candidates.len() > 1 {
        let is_set = e.cmpi(Ne, e.andi(lane, e.i32(bit)), e.i32(0));
        let choose = |pair: &[Value]| e.select(is_set, pair[pair.len() - 1], pair[0]);
        (candidates, bit) = (candidates.chunks(2).map(choose).collect(), bit * 2);
    }
    candidates[0]
}

/// Replaces the lane that an `i32` names.
fn place(e: &Emitter, vector: Value, lane: Value, scalar: Value) -> Value {
    if !goes_by_selects(e, vector) {
        return e.insert_at(vector, lane, scalar);
    }
    let replace = |(old, at)| e.select(e.cmpi(Eq, lane, e.i32(at)), scalar, old);
    let lanes = e.scalars(vector).into_iter().zip(0..);
    e.vector_of(&lanes.map(replace).collect::<Vec<_>>())
}

/// `vector.extract` and `vector.slice`.
pub fn extract(e: &Emitter, op: Op, operands: &[Value]) -> Value {
    let (vector, shape, block) = (operands[0], extents(op.operand(0)), extents(op.result(0)));
    let steps = strides(&shape);
    let (start, variable) = origin(e, op, &steps, &operands[1..]);
    let offsets = positions(&block, &steps[steps.len() - block.len()..]);
    let lanes = e.lanes(vector).expect("the source is a vector");
    let start = inside(start, offsets[offsets.len() - 1] + 1, lanes);
    let picked = offsets.iter().map(|offset| (start + offset).min(lanes - 1));
    let scalars: Vec<_> = match variable {
        None if block.is_empty() => return e.extract(vector, start),
        None => return e.shuffle(vector, vector, picked),
        Some(base) => picked
            .map(|at| pick(e, vector, e.addi(base, e.i32(at as i64))))
            .collect(),
    };
    if block.is_empty() {
        scalars[0]
    } else {
        e.vector_of(&scalars)
    }
}

pub fn insert(e: &Emitter, op: Op, operands: &[Value]) -> Value {
    let (part, vector, shape) = (operands[0], operands[1], extents(op.result(0)));
    let (start, variable) = origin(e, op, &strides(&shape), &operands[2..]);
    let (lanes, span) = (shape.iter().product(), e.lanes(part));
    let start = inside(start, span.unwrap_or(1), lanes);
    match (variable, span) {
        (None, None) => e.insert(vector, start, part),
        (None, Some(span)) => {
            let source = |lane| match (start..start + span).contains(&lane) {
                true => lanes + lane - start,
                false => lane,
            };
            e.shuffle(vector, part, (0..lanes).map(source))
        }
        (Some(base), _) => (e.scalars(part).into_iter().zip(start..))
            .fold(vector, |vector, (scalar, at)| {
                place(e, vector, e.addi(base, e.i32(at as i64)), scalar)
            }),
    }
}

pub fn broadcast(e: &Emitter, op: Op, vector: Value) -> Value {
    let (from, to) = (extents(op.operand(0)), extents(op.result(0)));
    let own =
        (from.iter().zip(strides(&from))).map(|(extent, step)| if *extent == 1 { 0 } else { step });
    let steps: Extents = std::iter::repeat_n(0, to.len() - from.len())
        .chain(own)
        .collect();
    e.shuffle(vector, vector, positions(&to, &steps))
}

pub fn transpose(e: &Emitter, op: Op, vector: Value) -> Value {
    let own = strides(&extents(op.operand(0)));
    let steps: Extents = op
        .ints(Field::Order)
        .iter()
        .map(|axis| own[*axis as usize])
        .collect();
    e.shuffle(vector, vector, positions(&extents(op.result(0)), &steps))
}

fn axis(op: Op) -> usize {
    op.int(Field::Axis).expect("the op has an axis") as usize
}

pub fn concat(e: &Emitter, op: Op, operands: &[Value]) -> Value {
    let rows: usize = extents(op.result(0))[..axis(op)].iter().product();
    let parts = operands
        .iter()
        .zip(op.operands().map(lane_count))
        .filter(|part| part.1 > 0);
    let (vectors, sizes): (Vec<Value>, Vec<usize>) = parts.unzip();
    let mut order = Vec::new();
    for row in 0..rows {
        let mut start = 0;
        for size in &sizes {
            let length = size / rows;
            order.extend(start + row * length..start + (row + 1) * length);
            start += size;
        }
    }
    let joined = e.concat(&vectors);
    e.shuffle(joined, joined, order)
}

pub fn interleave(e: &Emitter, op: Op, operands: &[Value]) -> Value {
    let shape = extents(op.operand(0));
    let (lanes, run) = (shape.iter().product(), strides(&shape)[axis(op)]);
    e.shuffle(
        operands[0],
        operands[1],
        positions(&[lanes / run, 2, run], &[run, lanes, 1]),
    )
}

pub fn deinterleave(e: &Emitter, op: Op, vector: Value) -> Vec<Value> {
    let shape = extents(op.result(0));
    let (lanes, run): (usize, _) = (shape.iter().product(), strides(&shape)[axis(op)]);
    let even = positions(&[lanes / run, run], &[2 * run, 1]);
    [0, run]
        .map(|start| e.shuffle(vector, vector, even.iter().map(|lane| start + lane)))
        .into()
}
