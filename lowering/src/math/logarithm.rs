//! Logarithms, and what is built on them: powers and the inverse hyperbolic functions.

use super::{
    Accuracy, Real,
    coefficients::{LOG, WIDE_LOG},
    division::{quotient, reciprocal},
    exponential::{WIDE_LN_2, exp2, shifted_exp},
    scale::frexp,
};
use crate::native::Native;
use loom_dialects::words::{
    FloatPredicate,
    FloatPredicate::{Oeq, Ogt, Olt, Ord, Une, Uno},
};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

/// A base, by its logarithms of 2 and of e.
#[derive(Clone, Copy)]
pub struct Base {
    of_two: f64,
    of_e: f64,
}

pub const NATURAL: Base = Base {
    of_two: LN_2,
    of_e: 1.0,
};
pub const BINARY: Base = Base {
    of_two: 1.0,
    of_e: LOG2_E,
};
pub const DECIMAL: Base = Base {
    of_two: LOG10_2,
    of_e: LOG10_E,
};

/// `(m, k)`, where `x = m 2^k` and `m` lies in [√½, √2).
fn reduce<'a>(x: Real<'a>) -> (Real<'a>, Real<'a>) {
    let (fraction, exponent) = frexp(x);
    let is_low = fraction.is(Olt, FRAC_1_SQRT_2);
    (
        fraction.unless(is_low, fraction + fraction),
        exponent.unless(is_low, exponent - 1).to_real(x.element()),
    )
}

/// `log`, except where `x` is not positive and finite.
fn with_special_cases<'a>(log: Real<'a>, x: Real<'a>) -> Real<'a> {
    log.unless(x.is(Oeq, f64::INFINITY), x)
        .unless(x.is(Oeq, 0.0), f64::NEG_INFINITY)
        .unless(x.is(FloatPredicate::Ult, 0.0), f64::NAN)
}

pub fn log(x: Real, base: Base, accuracy: Accuracy) -> Real {
    let scaled = || {
        let tiny = x.is_below_normal();
        let log = (x * x.like(1.0).unless(tiny, 2f64.powi(32))).native(Native::Log2)?;
        Some(log - x.like(0.0).unless(tiny, 32.0))
    };
    if let Some(binary) = x.approximate(Native::Log2, accuracy).or_else(scaled) {
        return binary * base.of_two;
    }
    let (fraction, exponent) = reduce(x);
    // With f = m - 1 and s = f / (m + 1), ln m is 2 atanh s. Since 2s = f - sf, the rounding of s
    // only touches the small term.
    let excess = fraction - 1.0;
    let ratio = excess / (fraction + 1.0);
    let square = ratio * ratio;
    let natural = square
        .evaluate(&LOG)
        .fma(square, -excess)
        .fma(ratio, excess);
    with_special_cases(exponent.fma(base.of_two, natural * base.of_e), x)
}

pub fn log1p(x: Real) -> Real {
    // The sum is never subnormal. What its rounding lost comes back through the derivative.
    let sum = x + 1.0;
    let (log, lost) = (log(sum, NATURAL, Accuracy::Approximate), x - (sum - 1.0));
    let correction = quotient(lost, sum);
    (log + correction)
        .unless(correction.is(Uno, 0.0), log)
        .with_sign_of(x)
}

/// `ln(1 + sum)`, where `sum` tends to `2x` and may have overflowed on the way.
fn area<'a>(x: Real<'a>, sum: Real<'a>) -> Real<'a> {
    let is_large = x.is(Ogt, 2f64.powi(60));
    log1p(sum.unless(is_large, x)) + x.like(0.0).unless(is_large, LN_2)
}

pub fn asinh(x: Real) -> Real {
    let size = x.abs();
    let ratio = quotient(size, size.fma(size, 1.0).sqrt() + 1.0);
    area(size, size.fma(ratio, size)).with_sign_of(x)
}

pub fn acosh(x: Real) -> Real {
    let excess = x - 1.0;
    let root = excess.fma(excess, excess + excess).sqrt();
    area(x, excess + root).unless(x.is(Olt, 1.0), f64::NAN)
}

pub fn atanh(x: Real) -> Real {
    let size = x.abs();
    (log1p((size + size) / (1.0 - size)) * 0.5).with_sign_of(x)
}

/// A sum and its rounding error, where `large` is zero or no smaller than `small`.
fn exact_sum<'a>(large: Real<'a>, small: Real<'a>) -> (Real<'a>, Real<'a>) {
    let sum = large + small;
    (sum, (large - sum) + small)
}

/// A product and its rounding error.
fn exact_product<'a>(a: Real<'a>, b: Real<'a>) -> (Real<'a>, Real<'a>) {
    let product = a * b;
    (product, a.fma(b, -product))
}

/// `ln x` as the sum of two floats, since a power magnifies its error up to 745 times.
fn wide_log<'a>(x: Real<'a>) -> (Real<'a>, Real<'a>) {
    let (fraction, exponent) = reduce(x);
    let excess = fraction - 1.0;
    let (divisor, divisor_low) = exact_sum(x.like(2.0), excess);
    let inverse = reciprocal(divisor);
    let ratio = excess * inverse;
    let ratio_low = (-ratio).fma(divisor_low, (-ratio).fma(divisor, excess)) * inverse;

    // 2 atanh s = 2s + 2s³/3 + s⁵ P(s²), whose derivative is about 2 + 2s².
    let [third_high, third_low] = x.split([2.0 / 3.0, 3.700_743_415_417_188e-17]);
    let (square, square_low) = exact_product(ratio, ratio);
    let (cube, cube_low) = exact_product(square, ratio);
    let (term, term_low) = exact_product(cube, x.like(third_high));
    let low = square_low.fma(ratio, cube_low).fma(third_high, term_low);
    let low = square
        .evaluate(&WIDE_LOG)
        .fma(square, third_low)
        .fma(cube, low);
    let low = square.fma(2.0, 2.0).fma(ratio_low, low);

    let [ln2_high, ln2_low] = x.split(WIDE_LN_2);
    let (whole, whole_low) = exact_product(exponent, x.like(ln2_high));
    let (series, series_low) = exact_sum(ratio + ratio, term);
    let (sum, sum_low) = exact_sum(whole, series);
    exact_sum(
        sum,
        exponent.fma(ln2_low, whole_low) + (low + series_low) + sum_low,
    )
}

/// With the special cases of C's `pow`.
pub fn pow<'a>(x: Real<'a>, y: Real<'a>, accuracy: Accuracy) -> Real<'a> {
    let size = x.abs();
    let magnitude = match size.approximate(Native::Log2, accuracy) {
        Some(log) => exp2(y * log, accuracy),
        None => {
            let (log, log_low) = wide_log(size);
            let (power, power_low) = exact_product(y, with_special_cases(log, size));
            let tail = y
                .fma(log_low, power_low)
                .unless(power.abs().is(FloatPredicate::Uge, 1000.0), 0.0);
            shifted_exp(power, Some(tail), 0)
        }
    };
    let magnitude = magnitude.unless(y.is(Oeq, 0.0) | (size.is(Oeq, 1.0) & y.is(Ord, y)), 1.0);
    let (is_fractional, half) = (y.trunc().is(Une, y), y * 0.5);
    let is_even = half.trunc().is(Oeq, half);
    let is_negative = x.is(Olt, 0.0) & x.is(Ogt, f64::NEG_INFINITY);
    (magnitude
        .with_sign_of(x)
        .unless(is_fractional | is_even, magnitude))
    .unless(is_fractional & is_negative, f64::NAN)
    .unless(x.is(Oeq, 1.0), 1.0)
}
