//! Exponentials and hyperbolic functions.

use super::{
    Accuracy, Bits, Real,
    coefficients::{EXP, SINH, TANH},
    division::reciprocal,
    scale::{power_of_two, scale},
};
use crate::native::Native;
use loom_dialects::{
    Scalar,
    words::{FloatPredicate::Olt, IntPredicate::Eq},
};
use std::f64::consts::{LN_2, LOG2_E};

/// Each with the part that an `f64` lacks.
pub const WIDE_LN_2: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];
const WIDE_LOG2_E: [f64; 2] = [LOG2_E, 2.035_527_374_093_103_3e-17];

/// Past this power of two, every result overflows or is zero.
fn exponent_limit(x: Real) -> f64 {
    x.pick(160.0, 1090.0)
}

/// The nearest whole number to `x * factor`, as a float and as an `i32`. Adding a large number does
/// the rounding, since converting a NaN to an integer would be undefined.
fn nearest<'a>(x: Real<'a>, factor: f64) -> (Real<'a>, Bits<'a>) {
    let large = x.like(1.5 * 2f64.powi(x.fraction_bits() as i32));
    let sum = x.fma(factor, large);
    (sum - large, (sum.bits() - large.bits()).signed(Scalar::I32))
}

/// `(r, n)`, where `x = r + n ln 2` and `r` is small.
fn reduce<'a>(x: Real<'a>) -> (Real<'a>, Bits<'a>) {
    let [high, low] = x.split(WIDE_LN_2);
    let (whole, exponent) = nearest(x, LOG2_E);
    (whole.fma(-low, whole.fma(-high, x)), exponent)
}

fn small_expm1(x: Real) -> Real {
    x.evaluate(&EXP).fma(x * x, x)
}

/// `2^shift * e^(x + tail)`, where `tail` is tiny beside `x`, and finite.
pub fn shifted_exp<'a>(x: Real<'a>, tail: Option<Real<'a>>, shift: i64) -> Real<'a> {
    let limit = exponent_limit(x);
    let native = || {
        let [high, low] = x.split(WIDE_LOG2_E);
        let whole = (x * high).max(-limit).min(limit).round_even();
        let rest = x.fma(low, x.fma(high, -whole));
        let rest = tail.map_or(rest, |tail| tail.fma(high, rest));
        Some((rest.native(Native::Exp2)?, whole.to_i32()))
    };
    let (fraction, exponent) = native().unwrap_or_else(|| {
        let (rest, exponent) = reduce(x.at_least(-limit * LN_2).at_most(limit * LN_2));
        (
            small_expm1(tail.map_or(rest, |tail| rest + tail)) + 1.0,
            exponent,
        )
    });
    scale(fraction, exponent + shift)
}

pub fn exp(x: Real, accuracy: Accuracy) -> Real {
    ((x * LOG2_E).approximate(Native::Exp2, accuracy)).unwrap_or_else(|| shifted_exp(x, None, 0))
}

pub fn exp2(x: Real, accuracy: Accuracy) -> Real {
    let scaled = || {
        let tiny = x.is(Olt, -126.0);
        let power = (x + x.like(0.0).unless(tiny, 64.0)).native(Native::Exp2)?;
        Some(power * x.like(1.0).unless(tiny, 2f64.powi(-64)))
    };
    (x.approximate(Native::Exp2, accuracy).or_else(scaled)).unwrap_or_else(|| {
        let x = x.at_least(-exponent_limit(x)).at_most(exponent_limit(x));
        let (whole, exponent) = nearest(x, 1.0);
        scale(small_expm1((x - whole) * LN_2) + 1.0, exponent)
    })
}

pub fn expm1(x: Real) -> Real {
    // Just past the overflow, where half the power of two is still finite.
    let (rest, exponent) = reduce(x.at_least(-40.0).at_most(x.pick(88.8, 709.9)));
    let (small, half_power) = (small_expm1(rest), power_of_two(x, exponent - 1));
    let large = half_power.fma(small, half_power - 0.5) * 2.0;
    large.unless(exponent.is(Eq, 0), small).with_sign_of(x)
}

pub fn sinh(x: Real) -> Real {
    let size = x.abs();
    let half = shifted_exp(size, None, -1);
    let large = reciprocal(half).fma(-0.25, half);
    (large.unless(size.is(Olt, 1.0), size.odd_series(&SINH))).with_sign_of(x)
}

pub fn cosh(x: Real) -> Real {
    let half = shifted_exp(x.abs(), None, -1);
    reciprocal(half).fma(0.25, half)
}

pub fn tanh<'a>(x: Real<'a>, accuracy: Accuracy) -> Real<'a> {
    // The error of the bare exponential grows only where it has ceased to matter.
    let from_exp = |x: Real<'a>| {
        let power = exp2(x * (2.0 * LOG2_E), Accuracy::Approximate);
        reciprocal(power + 1.0).fma(-2.0, 1.0)
    };
    if accuracy == Accuracy::Approximate {
        return from_exp(x);
    }
    let size = x.abs();
    (from_exp(size).unless(size.is(Olt, 0.625), size.odd_series(&TANH))).with_sign_of(x)
}
