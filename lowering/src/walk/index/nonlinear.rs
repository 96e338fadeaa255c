//! Products, quotients and comparisons of linear forms. Each keeps as much as it can linear.

use super::{Integers, Interval, Linear, Step, quotients::Division};
use crate::emit::Emitter;
use loom_dialects::{Value, words::IntPredicate};

const NATURAL: Interval = Interval::new(0, i64::MAX as i128);

impl Integers {
    /// An atom for `step` on both forms, in 32 bits if `narrow`.
    fn apply(
        &mut self,
        e: &Emitter,
        step: fn(Value, Value) -> Step,
        [a, b]: [&Linear; 2],
        (narrow, range): (bool, Interval),
    ) -> Linear {
        let step = step(self.sized(e, a, narrow), self.sized(e, b, narrow));
        let value = self.step(e, step);
        let range = if range.within(Interval::I64) {
            range
        } else {
            Interval::I64
        };
        self.atom(value, range, a.is_uniform() && b.is_uniform())
    }

    pub fn product(&mut self, e: &Emitter, a: &Linear, b: &Linear) -> Linear {
        match (a.as_constant(), b.as_constant()) {
            (Some(factor), _) => return b.times(factor),
            (_, Some(factor)) => return a.times(factor),
            _ => {}
        }
        let range = a.range().times(b.range());
        if let Some(multiple) = (self.undivided(e, a, b)).or_else(|| self.undivided(e, b, a)) {
            return multiple.bounded(range, 1);
        }
        // (x + c) * b = x * b + c * b: the rows of a tile then share one product.
        for (a, b) in [(a, b), (b, a)] {
            if a.constant_part() != 0 && b.is_uniform() && b.constant_part() == 0 {
                let variable = a.with_constant(0);
                // A part that has the sign of the rest is no larger than the whole.
                let shared = match variable.range().low >= 0 && a.constant_part() > 0 {
                    true => self.product(e, &variable, b),
                    false => self.wrapping_product(e, &variable, b),
                };
                return shared.plus(&b.times(a.constant_part())).bounded(range, 1);
            }
        }
        // What the lanes share stays apart from what they do not, and keeps the rest narrow.
        for (a, b) in [(a, b), (b, a)] {
            let (shared, own) = a.partition(|it| it.atom.uniform);
            let is_mixed = !shared.summands().is_empty() && !own.summands().is_empty();
            if is_mixed && b.is_uniform() && !range.is_narrow() {
                let parts = [shared.shifted(a.constant_part()), own];
                let are_natural = parts.iter().all(|it| it.range().low >= 0);
                let [shared, own] = parts.map(|it| match are_natural {
                    true => self.product(e, &it, b),
                    false => self.wrapping_product(e, &it, b),
                });
                return shared.plus(&own).bounded(range, 1);
            }
        }
        let divisor = a
            .divisor()
            .checked_mul(b.divisor())
            .filter(|_| range.within(Interval::I64));
        self.apply(e, Step::Multiply, [a, b], (range.is_narrow(), range))
            .bounded(range, divisor.unwrap_or(1))
    }

    /// A product that may wrap, as a part of one may although the whole does not.
    pub fn wrapping_product(&mut self, e: &Emitter, a: &Linear, b: &Linear) -> Linear {
        let wraps = !a.range().times(b.range()).within(Interval::I64);
        self.product(e, a, b).wrapping_if(wraps)
    }

    /// For `a >= 0` and `b > 0`.
    pub fn quotient(&mut self, e: &Emitter, a: &Linear, b: &Linear) -> Linear {
        let (whole, rest, b) = split_dividend(a, b);
        let (dividend, divisor) = (rest.range(), b.range());
        if dividend.high < divisor.low {
            return whole;
        }
        let size = (
            is_unsigned_word(&rest, &b),
            Interval::new(dividend.low / divisor.high, dividend.high / divisor.low),
        );
        let part = match (rest.as_constant(), b.as_constant()) {
            (Some(rest), Some(b)) => (rest / b).into(),
            (_, Some(b)) if b.count_ones() == 1 => self.apply(
                e,
                Step::ShiftRight,
                [&rest, &i64::from(b.ilog2()).into()],
                size,
            ),
            _ => self.apply(e, Step::Divide, [&rest, &b], size),
        };
        let (dividend, divisor) = (rest, b);
        Division { dividend, divisor }.record(e, &part, &mut self.divisions.quotients);
        whole.plus(&part)
    }

    /// For `a >= 0` and `b > 0`.
    pub fn remainder(&mut self, e: &Emitter, a: &Linear, b: &Linear) -> Linear {
        let (_, rest, b) = split_dividend(a, b);
        if rest.range().high < b.range().low {
            return rest;
        }
        let range = Interval::new(0, rest.range().high.min(b.range().high - 1));
        let remainder = match (rest.as_constant(), b.as_constant()) {
            (Some(rest), Some(b)) => return (rest % b).into(),
            (_, Some(b)) if b.count_ones() == 1 => self.apply(
                e,
                Step::And,
                [&rest, &(b - 1).into()],
                (range.is_narrow(), range),
            ),
            _ => self.apply(
                e,
                Step::Remainder,
                [&rest, &b],
                (is_unsigned_word(&rest, &b), range),
            ),
        };
        let remainder = remainder.bounded(range, super::gcd(rest.divisor(), b.divisor()));
        let (dividend, divisor) = (rest, b);
        Division { dividend, divisor }.record(e, &remainder, &mut self.divisions.remainders);
        remainder
    }

    /// Both operands in the narrowest width that keeps their order, and whether it is unsigned.
    fn comparable(&mut self, e: &Emitter, a: &Linear, b: &Linear) -> ([Value; 2], bool) {
        let both = a.range().hull(b.range());
        (
            [a, b].map(|form| self.sized(e, form, both.is_narrow())),
            both.within(Interval::U32),
        )
    }

    pub fn compare(
        &mut self,
        e: &Emitter,
        predicate: IntPredicate,
        a: &Linear,
        b: &Linear,
    ) -> Value {
        let ([a, b], unsigned) = self.comparable(e, a, b);
        e.cmpi(
            if unsigned {
                predicate.unsigned()
            } else {
                predicate
            },
            a,
            b,
        )
    }

    /// The signed maximum if `greater`, and else the minimum.
    pub fn extremum(&mut self, e: &Emitter, a: &Linear, b: &Linear, greater: bool) -> Linear {
        let ([x, y], unsigned) = self.comparable(e, a, b);
        let value = match (greater, unsigned) {
            (true, true) => e.maxui(x, y),
            (true, false) => e.maxsi(x, y),
            (false, true) => e.minui(x, y),
            (false, false) => e.minsi(x, y),
        };
        let range = a.range().hull(b.range());
        let range = if range.within(Interval::I64) {
            range
        } else {
            Interval::I64
        };
        self.atom(value, range, a.is_uniform() && b.is_uniform())
    }
}

fn is_unsigned_word(a: &Linear, b: &Linear) -> bool {
    a.range().hull(b.range()).within(Interval::U32)
}

/// `(q, r, b)` with `a = q * b + r` and `r >= 0`, where `q` takes what a constant `b` divides
/// exactly. The copies of an unrolled loop then share one division.
fn split_dividend(a: &Linear, b: &Linear) -> (Linear, Linear, Linear) {
    // Dividing a negative number, or by one that is not positive, is undefined.
    let defined = |form: &Linear, least: i64| match form.range().high < least.into() {
        true => Linear::from(least),
        false => form
            .clone()
            .bounded(Interval::new(least.into(), NATURAL.high), 1),
    };
    let (a, b) = (defined(a, 0), defined(b, 1));
    if let Some(divisor) = b.as_constant() {
        let (multiples, rest) = a.partition(|it| it.factor % divisor == 0);
        let constant = a.constant_part();
        let rest = rest.shifted(constant.rem_euclid(divisor));
        if rest.range().within(NATURAL) {
            return (
                multiples
                    .divided_exactly(divisor)
                    .shifted(constant.div_euclid(divisor)),
                rest,
                b,
            );
        }
    }
    (0.into(), a, b)
}
