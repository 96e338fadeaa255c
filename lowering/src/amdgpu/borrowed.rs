//! The matrix products of a kernel that was written for RDNA3, on the instructions of other GPUs.
//!
//! There, every 16 lanes hold the whole of each factor, and here each 16 need one run of k, so a lane
//! picks its own words. The sums differ only in which row lies where. They stay in place, and the rows of
//! the left factor move to meet them. If the kernel cannot tell, its fragments lie as this GPU wants them,
//! with padding after, and nothing moves.

use super::{kernel::Kernel, matrix};
use crate::{
    emit::{
        Emitter,
        machine::{Coordinate, Machine},
    },
    matrix::{Layout, MatrixInstruction, Operand, Product, SIDE, stand_in},
    values,
};
use loom_dialects::{Scalar, Value, words::IntPredicate::Uge};

/// For each row of the instruction's sums, the row that the kernel has in the same place.
fn rows(own: &Layout, borrowed: &Layout, lanes: usize) -> [i64; SIDE as usize] {
    let mut rows = [0; SIDE as usize];
    for lane in 0..lanes {
        let held = |layout: &Layout| {
            let elements = 0..layout.elements.len();
            Vec::from_iter(elements.filter_map(|element| layout.position(lane, element)))
        };
        for ([own, _], [borrowed, _]) in held(own).into_iter().zip(held(borrowed)) {
            rows[own as usize] = borrowed;
        }
    }
    rows
}

impl Kernel {
    pub(super) fn multiply_borrowed(&self, e: &Emitter, product: &Product) -> Value {
        let (signature, borrowed) = (self.signature(), product.instruction);
        let (lanes, are_hidden) = (signature.subgroup_size, signature.layouts.are_hidden);
        let own =
            stand_in(borrowed, signature.layouts.unit, lanes).expect("the instruction was offered");
        let sums = borrowed.layout(Operand::Accumulator);
        let rows = rows(own.layout(Operand::Accumulator), sums, lanes as usize);

        let lane = self.coordinate(e, Coordinate::Lane);
        let factors = [Operand::Lhs, Operand::Rhs].map(|role| {
            let factor = product.factors[role as usize];
            let words_of = |it: &MatrixInstruction| {
                it.layout(role).elements.len() * it.format.bits() as usize / 32
            };
            let all = e.scalars(e.bitcast(factor, e.vector_ty(words_of(borrowed), Scalar::I32)));
            let mut runs = all.chunks(all.len() * SIDE as usize / lanes as usize);
            let mut words = runs.next().expect("a factor has words").to_vec();
            for (run, group) in runs.zip(1..).filter(|_| !are_hidden) {
                let is_reached = e.cmpi(Uge, lane, e.i32(group * SIDE));
                (words.iter_mut().zip(run))
                    .for_each(|(word, next)| *word = e.select(is_reached, *next, *word));
            }
            if role == Operand::Lhs && !rows.is_sorted() {
                words
                    .iter_mut()
                    .for_each(|word| *word = self.permute_rows(e, *word, rows));
            }
            words.resize(words_of(&own), e.i32(0));
            let element = e.element(factor);
            e.bitcast(
                e.vector_of(&words),
                e.vector_ty(words.len() * 32 / element.bits() as usize, element),
            )
        });

        let convert = |value, from, to| match from == to {
            true => value,
            false => values::convert(e, value, from, to),
        };
        let mut elements = e.scalars(product.accumulator);
        let held = Vec::from_iter((0..elements.len()).filter(|it| sums.elements[*it].is_some()));
        let given = e.vector_of(&Vec::from_iter(held.iter().map(|it| elements[*it])));
        let product = Product {
            instruction: &own,
            factors,
            accumulator: convert(given, borrowed.accumulator, own.accumulator),
            ..*product
        };
        let result = convert(
            matrix::multiply(e, &product),
            own.accumulator,
            borrowed.accumulator,
        );
        held.into_iter()
            .zip(e.scalars(result))
            .for_each(|(place, sum)| elements[place] = sum);
        e.vector_of(&elements)
    }
}
