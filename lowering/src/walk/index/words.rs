//! Sees through the `i32` arithmetic that a subscript was computed in, as C code does it, so that
//! neighbouring accesses still differ by a constant.

use super::{Interval, Linear, Step};
use crate::{emit::Emitter, walk::Walk};
use loom_dialects::{Flags, Kind, Op, Value};
use std::iter::successors;

/// How many ops deep an expression is followed.
const MOST_LEVELS: u32 = 6;

/// A sum whose low 32 bits are those of an `i32`.
struct Word {
    core: Linear,
    /// The `c * b` of each `(x + c) * b`. It is added last, so that the rows of a tile share the core.
    rows: Linear,
    /// Whether the sum is the value itself, read as signed.
    is_exact: bool,
}

impl Word {
    fn whole(&self) -> Linear {
        self.core.plus(&self.rows)
    }

    fn times(&self, factor: i64) -> Self {
        Self {
            core: self.core.times(factor),
            rows: self.rows.times(factor),
            is_exact: self.is_exact,
        }
    }

    fn plus(&self, other: &Self) -> Self {
        Self {
            core: self.core.plus(&other.core),
            rows: self.rows.plus(&other.rows),
            is_exact: self.is_exact && other.is_exact,
        }
    }
}

impl From<Linear> for Word {
    fn from(core: Linear) -> Self {
        Self {
            is_exact: core.range().within(Interval::I32),
            rows: 0.into(),
            core,
        }
    }
}

impl Walk<'_> {
    /// The form of an `i32`, read as signed or not.
    pub(super) fn extended_word(&mut self, e: &Emitter, value: Value, signed: bool) -> Linear {
        let limits = if signed { Interval::I32 } else { Interval::U32 };
        let word = self.word(e, value, limits, MOST_LEVELS);
        let whole = word.whole();
        if whole.range().within(limits) || signed && word.is_exact {
            return whole.bounded(limits, 1);
        }
        // It may wrap, but not by a constant that only fills its low zero bits.
        let zeros = whole.with_constant(0).divisor().trailing_zeros().min(30);
        let filling = whole.constant_part().rem_euclid(1 << zeros);
        let mut held = self.integers.low_word(e, &word.core.shifted(-filling));
        if word.rows.as_constant() != Some(0) {
            let rows = self.integers.low_word(e, &word.rows);
            held = self.integers.step(e, Step::Add(held, rows));
        }
        let atom = self.atom_like(value, held, limits);
        atom.bounded(limits, 1 << zeros).shifted(filling)
    }

    /// An atom that is as uniform as `value`, and inside as many loops.
    fn atom_like(&mut self, value: Value, held: Value, range: Interval) -> Linear {
        let owners = successors(value.block().and_then(|it| it.parent_op()), |it| {
            it.parent()
        });
        let loops = owners.filter(|it| it.is(Kind::ScfFor) || it.is(Kind::ScfWhile));
        let (depth, uniform) = (self.integers.depth, self.is_uniform(value));
        self.integers.depth = depth.min(loops.count() as u32);
        let atom = self.integers.atom(held, range, uniform);
        self.integers.depth = depth;
        atom
    }

    /// A value of unknown sign is read as lying in `limits`.
    fn word(&mut self, e: &Emitter, value: Value, limits: Interval, levels: u32) -> Word {
        if let Some(constant) = value.constant().and_then(|it| it.int()) {
            return Linear::from(constant).into();
        }
        let op = value.defining_op().filter(|_| levels > 0);
        let seen = op.and_then(|op| self.word_op(e, op, limits, levels - 1));
        let is_small = |it: &Word| {
            it.whole()
                .range()
                .within(Interval::new(-(1 << 48), 1 << 48))
        };
        if let Some(word) = seen.filter(is_small) {
            return word;
        }
        let range = Interval::from(self.facts.range(value));
        let range = if range.within(limits) { range } else { limits };
        let (held, zeros) = (
            self.number(e, value),
            self.facts.divisor(value).trailing_zeros(),
        );
        let atom = self.atom_like(value, held, range);
        atom.bounded(range, 1 << zeros.min(30)).into()
    }

    fn word_op(&mut self, e: &Emitter, op: Op, limits: Interval, levels: u32) -> Option<Word> {
        use Kind::*;
        let kind = op.kind()?;
        if kind == IndexCast {
            let form = self.linear(op.operand(0));
            return form.range().is_narrow().then(|| form.into());
        }
        if !matches!(kind, ScalarAddi | ScalarSubi | ScalarMuli | ScalarShli) {
            return None;
        }
        let [a, b] = [0, 1].map(|it| self.word(e, op.operand(it), limits, levels));
        let mut word = match (kind, a.whole().as_constant(), b.whole().as_constant()) {
            (ScalarAddi, ..) => a.plus(&b),
            (ScalarSubi, ..) => a.plus(&b.times(-1)),
            (ScalarShli, _, Some(shift @ 0..31)) => a.times(1 << shift),
            (ScalarMuli, _, Some(factor)) if b.is_exact => a.times(factor),
            (ScalarMuli, Some(factor), _) if a.is_exact => b.times(factor),
            (ScalarMuli, None, None) => return self.word_product(e, op.result(0), a, b, limits),
            _ => return None,
        };
        word.is_exact &= op.flags().has(Flags::NSW);
        word.is_exact |= word.whole().range().within(Interval::I32);
        Some(word)
    }

    /// `(x + c) * b`, for a `b` that the lanes share.
    fn word_product(
        &mut self,
        e: &Emitter,
        product: Value,
        a: Word,
        b: Word,
        limits: Interval,
    ) -> Option<Word> {
        let (a, b) = (a.whole(), b.whole());
        let (a, b) = if b.is_uniform() { (a, b) } else { (b, a) };
        let (variable, constant) = (a.with_constant(0), a.constant_part());
        if !b.is_uniform() || i32::try_from(constant).is_err() {
            return None;
        }
        let [x, y] = [&variable, &b].map(|it| self.integers.low_word(e, it));
        let held = self.integers.step(e, Step::Multiply(x, y));
        let range = variable.range().times(b.range());
        let range = if range.within(limits) { range } else { limits };
        let mut word = Word {
            core: self.atom_like(product, held, range),
            rows: b.times(constant),
            is_exact: false,
        };
        // Without the constant it is the op's own value, of which facts may know more.
        if constant == 0 {
            let known = Interval::from(self.facts.range(product));
            if known.within(limits) {
                word.core = word.core.bounded(known, 1);
            }
            word = word.core.into();
        }
        Some(word)
    }
}
