//! The facts of integer arithmetic. Each rule holds of every lane of a vector too.
//!
//! Fixed-width integers and offsets wrap. Overflow of an `index` is undefined, as are a zero
//! divisor and a shift by the width or more, so the rules may assume that those do not happen.

use super::{
    Facts,
    fact::{Fact, marks},
    interval::Interval,
    prove::{at_least, at_most},
    range::{Range, power_of_two_in, product_divisor},
};
use loom_dialects::{Flags, Lanewise, Literal, Scalar, evaluate::Operation};
use num_integer::gcd;
use smallvec::SmallVec;

/// A result before it is fitted to its type.
struct Exact {
    range: Interval,
    divisor: u64,
}

impl Exact {
    fn of(fact: &Fact) -> Self {
        Self {
            range: fact.range.wide(),
            divisor: fact.divisor,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            range: self.range.plus(other.range),
            divisor: gcd(self.divisor, other.divisor),
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            range: self.range.times(other.range),
            divisor: product_divisor(self.divisor, other.divisor),
        }
    }

    /// The fact of the result, and whether the result is sure to be the exact one.
    fn fit(self, scalar: Scalar, may_wrap: bool) -> (Fact, bool) {
        let limits = Range::of_type(scalar);
        if !may_wrap || self.range.within(limits.wide()) {
            let fact = Fact::within(self.range.clamped(limits));
            return (fact.divided_by(self.divisor), true);
        }
        (any(scalar).divided_by(power_of_two_in(self.divisor)), false)
    }
}

fn any(scalar: Scalar) -> Fact {
    Fact::within(Range::of_type(scalar))
}

/// The values of the bits, read as unsigned.
fn unsigned(fact: &Fact, scalar: Scalar) -> Exact {
    let modulus = 1i128 << scalar.bits();
    let range = match fact.range {
        range if range.low >= 0 => return Exact::of(fact),
        range if range.high < 0 => range.wide().plus(Interval::new(modulus, modulus)),
        _ => Interval::new(0, modulus - 1),
    };
    let divisor = power_of_two_in(fact.divisor);
    Exact { range, divisor }
}

/// The least `2^k - 1` that is not below `value`.
fn all_ones(value: i64) -> i64 {
    (u64::MAX.checked_shr(value.leading_zeros())).unwrap_or(0) as i64
}

impl Facts {
    /// The facts of the results of a lane-wise op on integers, given a copy of each operand's.
    pub(super) fn arithmetic(&self, op: &Operation, operands: &[Fact]) -> (Fact, Option<Fact>) {
        let constants: Option<SmallVec<[Literal; 3]>> =
            (operands.iter().map(|it| it.constant().map(Literal::Int))).collect();
        if let Some((first, second)) = constants.and_then(|it| op.apply_all(&it)) {
            let fact = |literal: Literal| literal.int().map_or(any(op.result), Fact::exactly);
            return (fact(first), second.map(fact));
        }
        let rule = |lanewise| {
            let fact = match op.operand {
                Scalar::I1 => logic(lanewise, op.result, operands),
                _ => self.rule(lanewise, op, operands),
            };
            fact.unwrap_or_else(|| any(op.result)).tightened()
        };
        match op.lanewise {
            Some(Lanewise::Divremui) => (rule(Lanewise::Divui), Some(rule(Lanewise::Remui))),
            Some(Lanewise::Divremsi) => (rule(Lanewise::Divsi), Some(rule(Lanewise::Remsi))),
            Some(lanewise) => (rule(lanewise), None),
            None => (any(op.result), None),
        }
    }

    fn rule(&self, lanewise: Lanewise, op: &Operation, operands: &[Fact]) -> Option<Fact> {
        use Lanewise::*;
        let (scalar, result) = (op.operand, op.result);
        let may_wrap = result != Scalar::Index && !op.flags.has(Flags::NSW);
        let a = &operands[0];
        let b = operands.get(1).unwrap_or(a);
        let bits = i64::from(scalar.bits());
        let counts = || b.range.meet(Range::new(0, bits - 1));
        let are_natural = a.range.is_non_negative() && b.range.is_non_negative();
        Some(match lanewise {
            Addi => self.sum(a, b, result, may_wrap),
            Subi => self.subtract(a, b, result, may_wrap),
            Negi => self.subtract(&Fact::exactly(0), a, result, true),
            Muli => product(a, b, result, may_wrap),
            Fmai => {
                let product = product(a, b, result, result != Scalar::Index);
                self.sum(&product, &operands[2], result, result != Scalar::Index)
            }
            Shli => {
                let counts = counts()?;
                let factor = Exact {
                    range: Interval::new(1 << counts.low, 1 << counts.high),
                    divisor: 1 << counts.low.min(62),
                };
                let may_wrap = !op.flags.has(Flags::NSW);
                Exact::of(a).times(factor).fit(result, may_wrap).0
            }
            Shrui | Shrsi => {
                let counts = counts()?;
                let source = match lanewise {
                    Shrui => unsigned(a, scalar),
                    _ => Exact::of(a),
                };
                let kept = power_of_two_in(source.divisor) >> counts.high;
                let range = source.range.corners(counts.wide(), |it, by| it >> by);
                let divisor = kept.max(1);
                Exact { range, divisor }.fit(result, true).0
            }
            Divui | Remui | Ceildivui if scalar == Scalar::Index => {
                let natural = |fact: &Fact, low| Fact {
                    range: fact.range.narrowed(Range::new(low, i64::MAX)),
                    ..fact.clone()
                };
                self.division(lanewise, &natural(a, 0), &natural(b, 1), scalar)?
            }
            Divui | Remui | Ceildivui => self.division(lanewise, a, b, scalar)?,
            Divsi | Floordivsi if are_natural => self.division(Divui, a, b, scalar)?,
            Ceildivsi if are_natural => self.division(Ceildivui, a, b, scalar)?,
            Remsi if are_natural => self.division(Remui, a, b, scalar)?,
            Divsi if b.range.low > 0 => {
                let range = a.range.wide().corners(b.range.wide(), |a, b| a / b);
                Fact::within(range.clamped(Range::FULL))
            }
            Remsi if b.range.low > 0 => {
                let limit = b.range.high - 1;
                let range = Range::new(a.range.low.clamp(-limit, 0), a.range.high.clamp(0, limit));
                Fact::within(range).divided_by(gcd(a.divisor, b.divisor))
            }
            Minsi | Maxsi => self.extremum(lanewise == Minsi, a, b),
            Minui | Maxui if are_natural => self.extremum(lanewise == Minui, a, b),
            Minui | Andi => {
                let limits = [a, b].map(|it| it.range.is_non_negative().then_some(it.range.high));
                let limit = limits.into_iter().flatten().min();
                let fact = limit.map_or(any(result), |high| Fact::within(Range::new(0, high)));
                let [x, y] = [a, b].map(|it| power_of_two_in(it.divisor));
                fact.divided_by(if lanewise == Andi { x.max(y) } else { x.min(y) })
            }
            Ori | Xori => {
                let low = match lanewise {
                    Ori => a.range.low.max(b.range.low),
                    _ => 0,
                };
                let high = all_ones(a.range.high | b.range.high);
                let high = high.min(a.range.high.saturating_add(b.range.high));
                let fact = match are_natural {
                    true => Fact::within(Range::new(low, high)),
                    false => any(result),
                };
                fact.divided_by(power_of_two_in(gcd(a.divisor, b.divisor)))
            }
            Absi if a.range.is_non_negative() => a.clone(),
            Absi => {
                let Interval { low, high } = a.range.wide();
                let (range, divisor) = (Interval::new(0, high.max(-low)), a.divisor);
                Exact { range, divisor }.fit(result, true).0
            }
            Signi => Fact::within(Range::new(a.range.low.signum(), a.range.high.signum())),
            Ctlzi | Cttzi | Ctpopi => Fact::within(Range::new(0, bits)),
            Extractu | Extracts => {
                let size = 1i128.checked_shl(op.field.1).filter(|_| op.field.1 <= 64)?;
                let low = if lanewise == Extracts { -size / 2 } else { 0 };
                let range = Interval::new(low, low + size - 1);
                Exact { range, divisor: 1 }.fit(result, true).0
            }
            Extui | IndexCast if lanewise == Extui || result == Scalar::Offset => match scalar {
                _ if a.range.is_non_negative() => a.clone(),
                // A negative value does not fit, which is undefined.
                Scalar::Index | Scalar::I64 => Fact {
                    range: a.range.narrowed(Range::NON_NEGATIVE),
                    ..a.clone()
                },
                _ => unsigned(a, scalar).fit(result, true).0,
            },
            Extsi | Trunci | IndexCast => match Exact::of(a).fit(result, true) {
                (_, true) => a.clone(),
                (wrapped, false) => wrapped,
            },
            Cmpi => {
                let holds = self.compare(op.comparison()?, a, b).decided()?;
                Fact::exactly(holds.into())
            }
            _ => return None,
        })
    }

    pub(super) fn sum(&self, a: &Fact, b: &Fact, scalar: Scalar, may_wrap: bool) -> Fact {
        let (mut sum, is_exact) = Exact::of(a).plus(Exact::of(b)).fit(scalar, may_wrap);
        if is_exact {
            // The operand with the narrower range is the step, and the other one the base.
            let spread = |it: &Fact| it.range.high.abs_diff(it.range.low);
            let (base, step) = if spread(a) < spread(b) {
                (b, a)
            } else {
                (a, b)
            };
            self.relate(&mut sum, base, step.range.wide());
        }
        sum
    }

    fn subtract(&self, a: &Fact, b: &Fact, scalar: Scalar, may_wrap: bool) -> Fact {
        let range = self.difference(a, b);
        let divisor = gcd(a.divisor, b.divisor);
        let (mut difference, is_exact) = Exact { range, divisor }.fit(scalar, may_wrap);
        if is_exact {
            self.relate(&mut difference, a, b.range.wide().negated());
        }
        difference
    }

    /// Records that `fact` is of a value that lies `by` above `base`.
    pub(super) fn relate(&self, fact: &mut Fact, base: &Fact, by: Interval) {
        if base.constant().is_some() {
            return;
        }
        let exact = base.anchor.filter(|_| by.low == by.high);
        fact.anchor = exact.and_then(|(anchor, offset)| {
            let offset = i32::try_from(by.low + i128::from(offset)).ok()?;
            Some((anchor, offset.into()))
        });
        for bound in self.relations(base) {
            if fact.anchor.is_none_or(|(anchor, _)| anchor != bound.other) {
                fact.add_bound(bound.shifted(by));
            }
        }
    }

    /// `Divui`, `Ceildivui` or `Remui`.
    fn division(&self, lanewise: Lanewise, a: &Fact, b: &Fact, scalar: Scalar) -> Option<Fact> {
        let (dividend, mut divisor) = (unsigned(a, scalar), unsigned(b, scalar));
        divisor.range.low = divisor.range.low.max(1);
        if divisor.range.high < 1 {
            return None;
        }
        let is_natural = a.range.is_non_negative() && b.range.is_non_negative();
        let exact = (b.constant().filter(|it| *it > 0).map(i64::unsigned_abs))
            .filter(|it| dividend.divisor.is_multiple_of(*it));
        if lanewise != Lanewise::Remui {
            let range = dividend
                .range
                .corners(divisor.range, |a, b| match lanewise {
                    Lanewise::Ceildivui => (a + b - 1) / b,
                    _ => a / b,
                });
            let divisor = exact.map_or(1, |it| dividend.divisor / it);
            return Some(Exact { range, divisor }.fit(scalar, true).0);
        }
        if exact.is_some() {
            return Some(Fact::exactly(0));
        }
        if is_natural && self.difference(a, b).high < 0 {
            return Some(a.clone());
        }
        let Interval { low, high } = dividend.range;
        let modulus = divisor.range.high;
        let range = match b.constant() {
            Some(_) if low / modulus == high / modulus => {
                Interval::new(low % modulus, high % modulus)
            }
            _ => Interval::new(0, high.min(modulus - 1)),
        };
        let divisor = gcd(dividend.divisor, divisor.divisor);
        let mut remainder = Exact { range, divisor }.fit(scalar, true).0;
        if b.range.is_non_negative() {
            self.relate(&mut remainder, b, at_most(-1));
        }
        Some(remainder)
    }

    fn extremum(&self, is_minimum: bool, a: &Fact, b: &Fact) -> Fact {
        let difference = self.difference(a, b);
        if difference.high <= 0 || difference.low >= 0 {
            return if (difference.high <= 0) == is_minimum {
                a
            } else {
                b
            }
            .clone();
        }
        let pick = if is_minimum { i64::min } else { i64::max };
        let mut fact = a.join(b);
        fact.range = Range::new(
            pick(a.range.low, b.range.low),
            pick(a.range.high, b.range.high),
        );
        for operand in [a, b] {
            let by = if is_minimum { at_most(0) } else { at_least(0) };
            self.relate(&mut fact, operand, by);
        }
        fact
    }
}

fn product(a: &Fact, b: &Fact, scalar: Scalar, may_wrap: bool) -> Fact {
    match (a.constant(), b.constant()) {
        (_, Some(1)) => a.clone(),
        (Some(1), _) => b.clone(),
        _ => {
            let (mut product, is_exact) = Exact::of(a).times(Exact::of(b)).fit(scalar, may_wrap);
            if is_exact {
                product.marks =
                    a.all_marks() & b.all_marks() & (marks::NON_ZERO | marks::POWER_OF_TWO);
            }
            product
        }
    }
}

/// The rules for `i1`, whose `true` is held as 1 and is -1 to signed ops.
fn logic(lanewise: Lanewise, result: Scalar, operands: &[Fact]) -> Option<Fact> {
    let a = operands[0].range;
    let b = operands.get(1).map_or(a, |it| it.range);
    Some(Fact::within(match lanewise {
        Lanewise::Andi => Range::new(a.low & b.low, a.high & b.high),
        Lanewise::Ori => Range::new(a.low | b.low, a.high | b.high),
        Lanewise::Extui | Lanewise::IndexCast => a,
        Lanewise::Extsi if result != Scalar::I1 => Range::new(-a.high, -a.low),
        _ => return None,
    }))
}
