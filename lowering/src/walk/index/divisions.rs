//! Undoes a division. Kernels split a flat position into subscripts, which a dense view joins again.

use super::{Integers, Linear, Summand};
use crate::emit::Emitter;
use rustc_hash::FxHashMap;

#[derive(Clone, PartialEq)]
pub(super) struct Division {
    pub dividend: Linear,
    pub divisor: Linear,
}

/// What the atoms that are quotients and remainders came from, by their ids.
#[derive(Default)]
pub(super) struct Divisions {
    pub quotients: FxHashMap<u32, Division>,
    pub remainders: FxHashMap<u32, Division>,
}

impl Division {
    /// Notes that the atom `result` comes from this division. One from an outer block is left out,
    /// since what is known of the dividend here may not hold wherever that one is used.
    pub fn record(self, e: &Emitter, result: &Linear, table: &mut FxHashMap<u32, Self>) {
        if let [Summand { atom, .. }] = result.summands()
            && atom.value.block() == Some(e.builder().block())
        {
            table.entry(atom.id).or_insert(self);
        }
    }
}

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
