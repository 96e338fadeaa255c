//! The arithmetic that Loom has no one op for.

use super::{
    Raiser,
    arithmetic::flags,
    emit::{element_of, with_element},
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Field, Flags, Kind, Literal, Op, Scalar, Value,
    words::{ClampMode, FloatPredicate, IntPredicate},
};

/// In the order of `arith::RoundingMode`.
#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    NearestEven,
    Downward,
    Upward,
    TowardZero,
    NearestAway,
}

/// Halfway between the largest `f8E4M3FN` and the number that would follow it.
const E4M3_THRESHOLD: f64 = 464.0;

fn smallest_normal(element: Scalar) -> f64 {
    2f64.powi(match element {
        Scalar::F8E4M3 => -6,
        Scalar::F8E5M2 | Scalar::F16 => -14,
        Scalar::F64 => -1022,
        _ => -126,
    })
}

impl Raiser<'_> {
    pub(super) fn expand(&mut self, op: Op, operands: &[Value]) -> Raised<Vec<Value>> {
        use Kind::*;
        let first = *operands.first().ok_or_else(|| unsupported(op, ""))?;
        let flagged = |kind| {
            self.lanewise(kind, operands, &first.ty(), |new| {
                new.flags(flags(op, kind))
            })
        };
        Ok(match op.name() {
            "arith.addui_extended" => {
                let wide = Vec::from_iter(operands.iter().map(|it| self.fixed_width(*it)));
                let sum = self.apply(ScalarAddi, &wide);
                let carry = self.compare(IntPredicate::Ult, sum, wide[0]);
                vec![self.convert_index(sum, &first.ty()), carry]
            }
            "arith.mulsi_extended" => self.wide_product(operands, true),
            "arith.mului_extended" => self.wide_product(operands, false),
            "math.sincos" => vec![flagged(ScalarSinf), flagged(ScalarCosf)],
            "math.clampf" => vec![self.lanewise(ScalarClampf, operands, &first.ty(), |new| {
                new.set(Field::Mode, ClampMode::Ieee)
                    .flags(flags(op, ScalarClampf))
            })],
            "math.isnormal" => {
                let least = self.float_like(smallest_normal(element_of(first)), first);
                let is_large =
                    self.holds(FloatPredicate::Oge, self.apply(ScalarAbsf, operands), least);
                let is_finite = self.lanewise(ScalarIsfinitef, operands, &is_large.ty(), |new| new);
                vec![self.apply(ScalarAndi, &[is_large, is_finite])]
            }
            "math.fpowi" | "math.ipowi" => vec![self.power(first, self.fixed_width(operands[1]))?],
            _ => return Err(unsupported(op, "")),
        })
    }

    /// An index as an `i64`, whose arithmetic wraps.
    fn fixed_width(&self, value: Value) -> Value {
        match element_of(value) {
            Scalar::Index => self.resize(value, Scalar::I64, true),
            _ => value,
        }
    }

    fn float_like(&self, number: f64, other: Value) -> Value {
        self.b.constant(Literal::Float(number), &other.ty())
    }

    fn holds(&self, predicate: FloatPredicate, lhs: Value, rhs: Value) -> Value {
        self.compare_floats(predicate, &[lhs, rhs], Flags::NONE)
    }

    /// The low and the high half.
    fn wide_product(&self, operands: &[Value], is_signed: bool) -> Vec<Value> {
        use Kind::*;
        let own = element_of(operands[0]);
        let [a, b] = [0, 1].map(|position| self.fixed_width(operands[position]));
        let low = self.apply(ScalarMuli, &[a, b]);
        let high = if own.bits() < 64 {
            let wide = if own.bits() > 16 {
                Scalar::I64
            } else {
                Scalar::I32
            };
            let product = self.apply(
                ScalarMuli,
                &[a, b].map(|it| self.resize(it, wide, is_signed)),
            );
            self.apply_with(ScalarShrui, product, own.bits().into())
        } else {
            let bottom = |value| self.apply_with(ScalarAndi, value, u32::MAX.into());
            let top = |value| self.apply_with(ScalarShrui, value, 32);
            let plus = |a, b| self.apply(ScalarAddi, &[a, b]);
            let times = |a, b| self.apply(ScalarMuli, &[a, b]);
            let first = plus(times(top(a), bottom(b)), top(times(bottom(a), bottom(b))));
            let second = plus(times(bottom(a), top(b)), bottom(first));
            let unsigned = plus(plus(times(top(a), top(b)), top(first)), top(second));
            let excess = |a, b| self.apply(ScalarAndi, &[self.apply_with(ScalarShrsi, a, 63), b]);
            match is_signed {
                true => self.apply(ScalarSubi, &[unsigned, plus(excess(a, b), excess(b, a))]),
                false => unsigned,
            }
        };
        [low, high]
            .map(|half| self.resize(half, own, false))
            .to_vec()
    }

    /// By repeated squaring, as LLVM's `powi` does.
    fn power(&mut self, base: Value, exponent: Value) -> Raised<Value> {
        use {IntPredicate::*, Kind::*};
        let (own, base) = (element_of(base), self.fixed_width(base));
        let times = if own.is_float() {
            ScalarMulf
        } else {
            ScalarMuli
        };
        let (one, count) = (self.like(1, base), self.apply(ScalarAbsi, &[exponent]));
        let power = match exponent.constant().and_then(Literal::int) {
            Some(exponent) => {
                let (mut power, mut square) = (None, base);
                for bit in 0..64 - exponent.unsigned_abs().leading_zeros() {
                    if exponent.unsigned_abs() >> bit & 1 == 1 {
                        power = Some(power.map_or(square, |it| self.apply(times, &[it, square])));
                    }
                    square = self.apply(times, &[square, square]);
                }
                power.unwrap_or(one)
            }
            None => {
                let bounds =
                    [0, element_of(exponent).bits().into(), 1].map(|it: i64| self.index(it));
                self.repeat(bounds, &[one, base, count], |r, _, carried| {
                    let [power, square, rest] = [0, 1, 2].map(|position| carried[position]);
                    let is_odd = r.compare_with(Ne, r.apply_with(ScalarAndi, rest, 1), 0);
                    let power = r.select(is_odd, r.apply(times, &[power, square]), power);
                    Ok(vec![
                        power,
                        r.apply(times, &[square, square]),
                        r.apply_with(ScalarShrui, rest, 1),
                    ])
                })?[0]
            }
        };
        let inverse = match own.is_float() {
            true => self.apply(ScalarDivf, &[one, power]),
            // Only 1 and -1 have an inverse that is not cut to 0, and it is themselves.
            false => {
                let is_unit = self.compare_with(Eq, self.apply(ScalarAbsi, &[base]), 1);
                self.select(is_unit, power, self.like(0, base))
            }
        };
        let power = self.select(self.compare_with(Slt, exponent, 0), inverse, power);
        Ok(self.resize(power, own, true))
    }

    /// `arith.truncf`. Loom rounds only to the nearest even, and saturates where `f8E4M3FN` has a NaN.
    pub(super) fn narrow(&self, op: Op, value: Value, element: Scalar) -> Value {
        use {FloatPredicate::*, Kind::*, Rounding::*};
        let modes = [NearestEven, Downward, Upward, TowardZero, NearestAway];
        let mode = modes[stock::integer(op, "roundingmode").unwrap_or(0) as usize];
        let nearest = self.resize(value, element, true);
        let bits = Scalar::integer(element.bits()).expect("every width has an integer type");
        let bits = self.bitcast(nearest, &with_element(&value.ty(), bits));
        let step = |by| self.bitcast(self.apply_with(ScalarAddi, bits, by), &nearest.ty());
        let size = |it| self.apply(ScalarAbsf, &[self.resize(it, element_of(value), true)]);
        let (exact, rounded) = (size(value), size(nearest));
        let (is_short, is_long) = (
            self.holds(Olt, rounded, exact),
            self.holds(Ogt, rounded, exact),
        );
        let inward = self.select(is_long, step(-1), nearest);
        let outward = self.select(is_short, step(1), nearest);
        let is_negative = self.holds(Olt, value, self.like(0, value));
        let result = match mode {
            NearestEven => nearest,
            TowardZero => inward,
            Downward => self.select(is_negative, outward, inward),
            Upward => self.select(is_negative, inward, outward),
            NearestAway => {
                let below = self.apply(ScalarSubf, &[exact, rounded]);
                let above = self.apply(ScalarSubf, &[size(step(1)), exact]);
                self.select(self.holds(Oeq, below, above), outward, nearest)
            }
        };
        if element != Scalar::F8E4M3 {
            return result;
        }
        let overflows = match mode {
            NearestEven => self.holds(Ogt, exact, self.float_like(E4M3_THRESHOLD, value)),
            NearestAway => self.holds(Oge, exact, self.float_like(E4M3_THRESHOLD, value)),
            _ => self.holds(Oeq, exact, self.float_like(f64::INFINITY, value)),
        };
        self.select(overflows, self.float_like(f64::NAN, nearest), result)
    }
}
