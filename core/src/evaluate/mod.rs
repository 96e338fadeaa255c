//! Arithmetic on constants, exactly as it runs: at each type's width and with its rounding.
//!
//! There is no answer where the language leaves the result undefined, and none where it is the
//! target's choice: transcendental functions, the bits of a NaN, and flushed subnormals.

mod bits;
mod float;
mod integer;
mod operation;
mod raw;

pub use bits::{integer_literal, signed, unsigned, wrap};
pub use float::round;
pub use operation::{Exact, FloatTest, Function, IntTest};
pub use raw::{decode, encode};

use crate::Literal;

impl Exact {
    /// The first result, and the second of a function that has two.
    pub fn apply(&self, operands: &[Literal]) -> Option<(Literal, Option<Literal>)> {
        match self.operand.is_float() {
            true => Some((float::apply(self, operands)?, None)),
            false => integer::apply(self, operands),
        }
    }
}

/// The results of `buffer.pack`: the total, and then each offset. `None` on overflow.
pub fn pack(sizes: &[i64], alignments: &[i64]) -> Option<Vec<i64>> {
    let align = |position: i64, alignment: i64| {
        let aligned = (position as u64).checked_next_multiple_of(alignment as u64)?;
        i64::try_from(aligned).ok()
    };
    let mut results = vec![0];
    let mut end = 0;
    for (size, alignment) in sizes.iter().zip(alignments) {
        let start = align(end, *alignment)?;
        results.push(start);
        end = start.checked_add(*size)?;
    }
    results[0] = align(end, alignments.iter().copied().max().unwrap_or(1))?;
    Some(results)
}
