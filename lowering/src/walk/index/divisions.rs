//! Undoes a division. Kernels split a flat position into subscripts, which a dense view joins again.

use super::{Integers, Linear, Summand};
use crate::emit::Emitter;

impl Integers {
    /// `(x / b) * b` as `x - x % b`, from which the remainder may cancel.
    pub(super) fn undivided(&mut self, e: &Emitter, a: &Linear, b: &Linear) -> Option<Linear> {
        let ([Summand { atom, factor: 1 }], 0) = (a.summands(), a.constant_part()) else {
            return None;
        };
        let division = self.divisions.quotients.get(&atom.id)?;
        let dividend = (division.divisor == *b).then(|| division.dividend.clone())?;
        Some(dividend.minus(&self.remainder(e, &dividend, b)))
    }

    /// The same sum, with `x` for each `(x / c) * c + x % c`.
    pub fn rejoined(&self, mut form: Linear) -> Linear {
        while let Some(shorter) = (form.summands().iter()).find_map(|it| self.rejoin(&form, it)) {
            form = shorter.bounded(form.range(), form.divisor());
        }
        form
    }

    fn rejoin(&self, form: &Linear, remainder: &Summand) -> Option<Linear> {
        let division = self.divisions.remainders.get(&remainder.atom.id)?;
        let factor = (division.divisor.as_constant()?).checked_mul(remainder.factor)?;
        let quotient = form.summands().iter().find(|it| {
            it.factor == factor && self.divisions.quotients.get(&it.atom.id) == Some(division)
        })?;
        let pair = [quotient.atom.id, remainder.atom.id];
        let (_, others) = form.partition(|it| pair.contains(&it.atom.id));
        let whole = division.dividend.times(remainder.factor);
        Some(others.plus(&whole).shifted(form.constant_part()))
    }
}
