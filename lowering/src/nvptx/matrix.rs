//! Matrix products on `mma.sync`, whose tile is 16 by 8.
//!
//! Fragments of its own shapes go straight to it. A product of 16 by 16, as AMD's instructions have,
//! is two tiles. If the kernel cannot tell, its fragments lie as those tiles need them. If it can,
//! they keep AMD's layouts, and shuffles fetch each word.

use super::LANES;
use crate::{
    emit::{Emitter, machine::Coordinate},
    foreign,
    matrix::{Format, Layout, Layouts, MatrixInstruction, Operand, Position, Product},
    values,
};
use loom_dialects::{Literal, Scalar, Value};
use loom_processors::MatrixUnit;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// How the tiles of `mma.sync` cover a product. The instruction does not mind in which order k and
/// the columns are numbered, as long as the operands agree.
#[derive(Clone, Copy)]
struct Tiling {
    /// The distance in k between the shares of neighbouring lanes.
    lane_depth: i64,
    /// The same between the words of one lane.
    word_depth: i64,
    /// The columns of the result that one lane holds side by side, two for each tile.
    columns: i64,
}

impl Tiling {
    /// `per_word` elements of a factor make a word.
    fn of(instruction: &MatrixInstruction, per_word: i64) -> Self {
        let (lane_depth, word_depth) = match instruction.unit {
            MatrixUnit::Mma => (per_word, 4 * per_word),
            // One run for each lane is the same for all formats, and one load.
            _ => (instruction.k / 4, per_word),
        };
        Self {
            lane_depth,
            word_depth,
            columns: instruction.n / 4,
        }
    }

    fn layout(self, role: Operand, elements: impl IntoIterator<Item = Position>) -> Layout {
        let (k, n) = (self.lane_depth, self.columns);
        let lane_bits = match role {
            Operand::Lhs => [[0, k], [0, 2 * k], [1, 0], [2, 0], [4, 0]],
            Operand::Rhs => [[k, 0], [2 * k, 0], [0, 1], [0, n], [0, 2 * n]],
            Operand::Accumulator => [[0, n], [0, 2 * n], [1, 0], [2, 0], [4, 0]],
        };
        Layout {
            elements: elements.into_iter().map(Some).collect(),
            lane_bits: lane_bits.into(),
        }
    }

    /// Two rows, each of `columns`.
    fn sums(self) -> Layout {
        let row = |row| (0..self.columns).map(move |column| [row, column]);
        self.layout(Operand::Accumulator, [0, 8].into_iter().flat_map(row))
    }
}

pub fn instructions(layouts: &Layouts) -> Vec<MatrixInstruction> {
    let mut instructions = layouts.instructions(LANES as u32);
    let is_borrowed = |it: &&mut MatrixInstruction| it.unit != MatrixUnit::Mma;
    for instruction in (instructions.iter_mut().filter(is_borrowed)).filter(|_| layouts.are_hidden)
    {
        let tiling = Tiling::of(instruction, 1);
        let run = || 0..tiling.lane_depth;
        let lhs = [0, 8]
            .into_iter()
            .flat_map(|row| run().map(move |k| [row, k]));
        let rhs = [0, 2]
            .into_iter()
            .flat_map(|column| run().map(move |k| [k, column]));
        instruction.rearrange([
            tiling.layout(Operand::Lhs, lhs),
            tiling.layout(Operand::Rhs, rhs),
            tiling.sums(),
        ]);
    }
    instructions
}

/// The registers of a fragment, over the whole warp.
struct Fragment {
    words: Vec<Value>,
    /// The lanes and the words that start with each element, in the order of the lanes.
    holders: FxHashMap<Position, Vec<(usize, usize)>>,
}

impl Fragment {
    fn new(words: Vec<Value>, layout: &Layout) -> Self {
        let per_word = layout.elements.len() / words.len();
        let mut holders = FxHashMap::<_, Vec<_>>::default();
        for lane in 0..LANES as usize {
            for word in 0..words.len() {
                if let Some(position) = layout.position(lane, word * per_word) {
                    holders.entry(position).or_default().push((lane, word));
                }
            }
        }
        Self { words, holders }
    }

    fn holders_of(&self, wanted: &Layout, element: usize, lane: usize) -> &[(usize, usize)] {
        &self.holders[&wanted
            .position(lane, element)
            .expect("padding is never fetched")]
    }

    /// The word that starts with an element of `wanted`, if it is the same one of each lane's own.
    fn own(&self, wanted: &Layout, element: usize) -> Option<Value> {
        let &(_, word) = self.holders_of(wanted, element, 0).first()?;
        let is_own = |lane| {
            self.holders_of(wanted, element, lane)
                .contains(&(lane, word))
        };
        (0..LANES as usize).all(is_own).then(|| self.words[word])
    }

    /// The same word, from any lane.
    fn fetch(&self, e: &Emitter, wanted: &Layout, element: usize) -> Value {
        if let Some(word) = self.own(wanted, element) {
            return word;
        }
        let holder = |lane| self.holders_of(wanted, element, lane)[0];
        // In every layout, each bit of the lane moves the position by a power of two of its own.
        let (lane, first) = (
            e.machine().coordinate(e, Coordinate::Lane),
            holder(0).0 as i64,
        );
        let source = (0..LANES.ilog2()).fold(e.i32(first), |sum, bit| {
            let is_set = e.andi(e.shrui(lane, e.i32(bit.into())), e.i32(1));
            e.addi(
                sum,
                e.muli(is_set, e.i32(holder(1 << bit).0 as i64 - first)),
            )
        });
        let mut takers = BTreeMap::<usize, i64>::new();
        for lane in 0..LANES as usize {
            *takers.entry(holder(lane).1).or_default() |= 1 << lane;
        }
        let offers = takers.into_iter().map(|(word, takers)| {
            let bits = e
                .machine()
                .shuffle(e, e.reinterpret(self.words[word], Scalar::I32), source);
            let takes = e.trunci(e.shrui(e.i32(takers), lane), Scalar::I1);
            (takes, e.bitcast(bits, self.words[word].mlir_type()))
        });
        let chosen =
            offers.reduce(|(_, other), (takes, word)| (takes, e.select(takes, word, other)));
        chosen.expect("some lane takes a word").1
    }
}

/// The words of a factor, with its elements widened to a format that `mma.sync` has on every
/// processor. That is exact.
fn factor_words(e: &Emitter, product: &Product, side: usize) -> Vec<Value> {
    let (factor, is_alternate) = (product.factors[side], product.alternate[side]);
    let bits = |vector| e.lanes(vector).unwrap_or(1) * e.element(vector).bits() as usize;
    let bytes = || e.bitcast(factor, e.vector_ty(bits(factor) / 8, Scalar::I8));
    let wide = match product.instruction.format {
        Format::F8 if is_alternate => values::convert(e, bytes(), Scalar::F8E5M2, Scalar::F16),
        Format::F8 => values::convert(e, bytes(), Scalar::F8E4M3, Scalar::F16),
        Format::I4 => {
            let (bytes, count) = (bytes(), bits(factor) / 8);
            let four = e.int_like(bytes, 4);
            let [low, high] = [e.shli(bytes, four), bytes].map(|it| match is_alternate {
                true => e.shrui(it, four),
                false => e.shrsi(it, four),
            });
            e.shuffle(low, high, (0..count).flat_map(|byte| [byte, count + byte]))
        }
        _ => factor,
    };
    e.scalars(e.bitcast(wide, e.vector_ty(bits(wide) / 32, Scalar::I32)))
}

/// One `mma.sync`, on the words of its factors and four sums of 32 bits.
fn multiply_tile(e: &Emitter, product: &Product, factors: &[Value], sums: &[Value]) -> Vec<Value> {
    let mut operands = [factors, sums].concat();
    let variant = match product.instruction.format {
        Format::I8 | Format::I4 => {
            let [a, b] = product
                .alternate
                .map(|unsigned| if unsigned { "u8" } else { "s8" });
            let types = if a == b { a.into() } else { format!("{a}.{b}") };
            let mode = if product.saturate { "satfinite." } else { "" };
            format!("k{}.row.col.{mode}{types}", factors.len() / 3 * 16)
        }
        Format::BF16 => "k16.row.col.bf16".into(),
        Format::F16 | Format::F8 => {
            for word in &mut operands[..factors.len()] {
                *word = e.bitcast(*word, e.vector_ty(2, Scalar::F16));
            }
            "k16.row.col.f32.f32".into()
        }
        Format::F32 => unreachable!("only subgroups of 64 multiply `f32`"),
    };
    let ty = sums[0].mlir_type();
    let all = foreign::struct_type(e.ctx(), &[ty; 4]);
    let all = e.intrinsic(&format!("llvm.nvvm.mma.m16n8{variant}"), &operands, all);
    (0..4).map(|index| e.member(all, index, ty)).collect()
}

/// `sums`, in the layout of [`Tiling::sums`], plus the product.
fn accumulate(e: &Emitter, product: &Product, tiling: Tiling, sums: &mut [Value]) {
    let instruction = product.instruction;
    let [lhs, rhs] = [Operand::Lhs, Operand::Rhs].map(|role| {
        Fragment::new(
            factor_words(e, product, role as usize),
            instruction.layout(role),
        )
    });
    let words = instruction.k / 4 / per_word(instruction.format);
    let depths: Vec<_> = (0..words).map(|word| word * tiling.word_depth).collect();
    let fetch = |from: &Fragment, wanted: Layout| -> Vec<Value> {
        (0..wanted.elements.len())
            .map(|element| from.fetch(e, &wanted, element))
            .collect()
    };
    for step in depths.chunks(2) {
        let a = fetch(
            &lhs,
            tiling.layout(Operand::Lhs, step.iter().flat_map(|&k| [[0, k], [8, k]])),
        );
        for column in (0..tiling.columns).step_by(2) {
            let b = fetch(
                &rhs,
                tiling.layout(Operand::Rhs, step.iter().map(|&k| [k, column])),
            );
            let places =
                [0, 1, tiling.columns, tiling.columns + 1].map(|it| (column + it) as usize);
            let new = multiply_tile(
                e,
                product,
                &[&a[..], &b].concat(),
                &places.map(|it| sums[it]),
            );
            places
                .into_iter()
                .zip(new)
                .for_each(|(place, sum)| sums[place] = sum);
        }
    }
}

/// The elements in a word of [`factor_words`].
fn per_word(format: Format) -> i64 {
    if matches!(format, Format::I8 | Format::I4) {
        4
    } else {
        2
    }
}

/// Narrow sums are formed in `f32`, and rounded once.
pub fn multiply(e: &Emitter, product: &Product) -> Value {
    let instruction = product.instruction;
    let (layout, narrow) = (
        instruction.layout(Operand::Accumulator),
        instruction.accumulator,
    );
    let wide = if narrow.is_float() {
        Scalar::F32
    } else {
        narrow
    };
    let convert = |value, from, to| match from == to {
        true => value,
        false => values::convert(e, value, from, to),
    };
    let mut result = e.scalars(product.accumulator);
    let given = Fragment::new(
        result.iter().map(|it| convert(*it, narrow, wide)).collect(),
        layout,
    );

    let tiling = Tiling::of(instruction, per_word(instruction.format));
    let tiled = tiling.sums();
    let own: Option<Vec<_>> = (0..tiled.elements.len())
        .map(|it| given.own(&tiled, it))
        .collect();
    // Sums that lie elsewhere stay there, and only the product moves.
    let is_in_place = own.is_some();
    let nothing = if wide.is_float() {
        Literal::Float(-0.0)
    } else {
        Literal::Int(0)
    };
    let mut sums =
        own.unwrap_or_else(|| vec![e.constant(e.ty(wide), nothing); tiled.elements.len()]);
    accumulate(e, product, tiling, &mut sums);

    let sums = Fragment::new(sums, &tiled);
    for element in (0..result.len()).filter(|it| layout.elements[*it].is_some()) {
        let (old, new) = (given.words[element], sums.fetch(e, layout, element));
        let sum = match wide {
            _ if is_in_place => new,
            Scalar::F32 => e.addf(old, new),
            _ if product.saturate => e.intrinsic("llvm.sadd.sat", &[old, new], old.mlir_type()),
            _ => e.addi(old, new),
        };
        result[element] = convert(sum, wide, narrow);
    }
    e.vector_of(&result)
}
