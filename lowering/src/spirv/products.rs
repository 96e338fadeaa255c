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
    /// Whether one code serves both.
    pub fn is_like(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|product| {
            let (it, sums) = (
                &product.instruction,
                product.instruction.layout(Operand::Accumulator),
            );
            let modes = (product.alternate, product.saturate);
            (
                it.k,
                it.format,
                it.accumulator,
                modes,
                &sums.lane_bits,
                &sums.elements,
            )
        });
        own == theirs
    }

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

    let (layout, words) = (it.layout(Operand::Accumulator), it.m + it.n);
    let factors = [0, 1].map(|side| {
        let own = word_at(e, starts[side], lane_share(e, layout, flat, |it| it[side]));
        let read = move |e: &Emitter, word: Value, line: i64| {
            let start = word_at(e, own, e.muli(word, e.i32(words)));
            load_word(e, e.offset(start, e.i32(4 * line)))
        };
        Factor {
            side,
            read: Box::new(read),
        }
    });
    let sums = accumulate(e, product, &factors, &[(marker.operand(2), [0, 1])])[0];
    scratch.close(e, round);
    sums
}

/// Takes the position of a word along k, and a row or a column counted from the lane's first.
type Reader<'a> = dyn Fn(&Emitter, Value, i64) -> Value + 'a;

/// A factor in memory.
pub struct Factor<'a> {
    /// 0 on the left, and 1 on the right.
    pub side: usize,
    pub read: Box<Reader<'a>>,
}

/// Works out a lane's part of several products in one loop. Each is given as its sums and the positions
/// of its factors.
pub fn accumulate(
    e: &Emitter,
    product: &Multiplication,
    factors: &[Factor],
    terms: &[(Value, [usize; 2])],
) -> Vec<Value> {
    let it = &product.instruction;
    let (layout, is_float) = (it.layout(Operand::Accumulator), it.accumulator.is_float());
    let wide = if is_float { Scalar::F32 } else { Scalar::I32 };
    let mut elements = Vec::from_iter(terms.iter().map(|it| e.scalars(it.0)));
    let own = (layout.elements.iter().enumerate()).filter_map(|it| Some((it.0, (*it.1)?)));
    let held = Vec::from_iter(
        (0..terms.len()).flat_map(|term| own.clone().map(move |it| (term, it.0, it.1))),
    );
    let given = Vec::from_iter(held.iter().map(|&(term, index, _)| match product.saturate {
        true => e.i32(0),
        false => values::convert(e, elements[term][index], it.accumulator, wide),
    }));
    let bounds = [0, it.k * i64::from(it.format.bits()) / 32, 1].map(|it| e.i32(it));
    let sums = e.count(bounds, &given, |e, at, sums| {
        let mut known = BTreeMap::new();
        let next = held.iter().zip(sums).map(|(&(term, _, position), sum)| {
            let [a, b] = terms[term].1.map(|factor| {
                let Factor { side, read } = &factors[factor];
                let line = known.entry((factor, position[*side])).or_insert_with(|| {
                    let word = read(e, at, position[*side]);
                    match is_float {
                        true => product.floats(e, *side, word),
                        false => vec![word],
                    }
                });
                line.clone()
            });
            product.add(e, *sum, [&a, &b])
        });
        Vec::from_iter(next)
    });
    for ((term, index, _), sum) in held.into_iter().zip(sums) {
        elements[term][index] = match product.saturate {
            true => saturating_sum(e, elements[term][index], sum),
            false => values::convert(e, sum, wide, it.accumulator),
        };
    }
    Vec::from_iter(elements.iter().map(|it| e.vector_of(it)))
}
