//! A matrix product that the device has no instruction for. The lanes put both factors in workgroup
//! memory, and each then works out its own sums, in increasing k.

use super::{
    marker::Multiplication,
    scratch::{Scratch, load_word, store_word, word_at},
};
use crate::{
    emit::Emitter,
    matrix::{Format, Layout, Operand, Position},
    values,
};
use loom_dialects::{
    Flags, Op, Scalar, Value,
    words::IntPredicate::{Ne, Slt},
};
use std::collections::BTreeMap;

/// An `i32`: what `place` gives for the position that this lane adds to each element's. `place` is linear.
pub fn lane_share(
    e: &Emitter,
    layout: &Layout,
    flat: Value,
    place: impl Fn(Position) -> i64,
) -> Value {
    let steps = layout.lane_bits.iter().map(|it| place(*it));
    let steps = steps.zip(0..).filter(|it| it.0 != 0);
    steps.fold(e.i32(0), |sum, (step, bit)| {
        let is_set = e.andi(e.shrui(flat, e.i32(bit)), e.i32(1));
        e.addi(sum, e.muli(is_set, e.i32(step)))
    })
}

/// Whether a lane is the first of those that hold the same elements.
pub fn is_first_holder(e: &Emitter, layout: &Layout, flat: Value) -> Value {
    let idle = (layout.lane_bits.iter().zip(0..)).filter(|it| *it.0 == [0, 0]);
    match idle.map(|it| 1 << it.1).sum() {
        0 => e.bool(true),
        bits => e.not(e.cmpi(Ne, e.andi(flat, e.i32(bits)), e.i32(0))),
    }
}

pub fn words_of(e: &Emitter, vector: Value) -> Vec<Value> {
    let bits = e.lanes(vector).unwrap_or(1) * e.element(vector).bits() as usize;
    e.scalars(e.bitcast(vector, e.vector_ty(bits / 32, Scalar::I32)))
}

impl Multiplication {
    /// The elements in a word of a float factor, as `f32`.
    fn floats(&self, e: &Emitter, side: usize, word: Value) -> Vec<Value> {
        let format = match self.instruction.format {
            Format::F8 if self.alternate[side] => Scalar::F8E5M2,
            Format::F8 => Scalar::F8E4M3,
            Format::F16 => Scalar::F16,
            Format::BF16 => Scalar::BF16,
            _ => Scalar::F32,
        };
        let packed = e.bitcast(word, e.vector_ty(32 / format.bits() as usize, format));
        e.scalars(values::convert(e, packed, format, Scalar::F32))
    }

    /// `sum` and the products of two words, each of which has become these terms.
    fn add(&self, e: &Emitter, sum: Value, [a, b]: [&[Value]; 2]) -> Value {
        let format = self.instruction.format;
        if let Format::I8 | Format::I4 = format {
            let signed = self.alternate.map(|is_unsigned| !is_unsigned);
            return values::dot_fields(e, signed, &[a[0], b[0], sum], format.bits());
        }
        // The product of narrower floats is exact, so it may be fused or not.
        let loose = e.with_flags(Flags::CONTRACT);
        a.iter().zip(b).fold(sum, |sum, (a, b)| match format {
            Format::F32 => e.fma(*a, *b, sum),
            _ => loose.addf(loose.mulf(*a, *b), sum),
        })
    }
}

fn saturating_sum(e: &Emitter, a: Value, b: Value) -> Value {
    let sum = e.addi(a, b);
    let overflows = e.cmpi(Slt, e.andi(e.xori(sum, a), e.xori(sum, b)), e.i32(0));
    let limit = e.xori(e.shrsi(a, e.i32(31)), e.i32(i32::MAX.into()));
    e.select(overflows, limit, sum)
}

/// `marker` has the operands.
pub fn expand(e: &Emitter, scratch: &mut Scratch, product: &Multiplication, marker: Op) -> Value {
    let (it, flat) = (&product.instruction, scratch.flat);
    let per_word = i64::from(32 / it.format.bits());
    let depth = it.k / per_word;
    // For each word along k, memory has a word of each row of A and then of each column of B. So lanes
    // that go along the sums read different banks.
    let places: [&dyn Fn(Position) -> i64; 2] = [
        &|[row, k]| k / per_word * (it.m + it.n) + row,
        &|[k, column]| k / per_word * (it.m + it.n) + column,
    ];
    let round = scratch.open(e);
    let lhs = scratch.of_subgroup(e, &round);
    let starts = [lhs, e.offset(lhs, e.i32(4 * it.m))];
    for (side, role) in [Operand::Lhs, Operand::Rhs].into_iter().enumerate() {
        let (layout, place) = (it.layout(role), places[side]);
        let own = word_at(e, starts[side], lane_share(e, layout, flat, place));
        let firsts = layout.elements.iter().flatten().step_by(per_word as usize);
        e.when(is_first_holder(e, layout, flat), |e| {
            for (word, first) in words_of(e, marker.operand(side)).into_iter().zip(firsts) {
                store_word(e, word, e.offset(own, e.i32(4 * place(*first))));
            }
        });
    }
    scratch.meet(e);

    let (layout, is_float) = (it.layout(Operand::Accumulator), it.accumulator.is_float());
    let wide = if is_float { Scalar::F32 } else { Scalar::I32 };
    let mut elements = e.scalars(marker.operand(2));
    let held = Vec::from_iter(
        (layout.elements.iter().enumerate()).filter_map(|it| Some((it.0, (*it.1)?))),
    );
    let given = Vec::from_iter(held.iter().map(|(index, _)| match product.saturate {
        true => e.i32(0),
        false => values::convert(e, elements[*index], it.accumulator, wide),
    }));
    let lines =
        [0, 1].map(|axis| word_at(e, starts[axis], lane_share(e, layout, flat, |it| it[axis])));
    let bounds = [0, depth * (it.m + it.n), it.m + it.n].map(|it| e.i32(it));
    let sums = e.count(bounds, &given, |e, at, sums| {
        let terms = [0, 1].map(|axis| {
            let (start, mut terms) = (word_at(e, lines[axis], at), BTreeMap::new());
            for (_, position) in &held {
                terms.entry(position[axis]).or_insert_with(|| {
                    let word = load_word(e, e.offset(start, e.i32(4 * position[axis])));
                    match is_float {
                        true => product.floats(e, axis, word),
                        false => vec![word],
                    }
                });
            }
            terms
        });
        let next = held.iter().zip(sums).map(|((_, [row, column]), sum)| {
            product.add(e, *sum, [&terms[0][row], &terms[1][column]])
        });
        Vec::from_iter(next)
    });
    scratch.close(e, round);
    for ((index, _), sum) in held.into_iter().zip(sums) {
        elements[index] = match product.saturate {
            true => saturating_sum(e, elements[index], sum),
            false => values::convert(e, sum, wide, it.accumulator),
        };
    }
    e.vector_of(&elements)
}
