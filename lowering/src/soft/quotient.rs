//! Correctly rounded quotients and square roots, by long division. Each digit is estimated in `f32`, of
//! which only 20 right bits are needed, and the remainder is exact.

use super::parts::{Layout, any};
use crate::math::{Bits, Real};
use loom_dialects::{
    Flags, Scalar,
    words::IntPredicate::{Ne, Slt},
};

/// `numerator / x`, as closely as the machine cares to.
fn roughly(numerator: f64, x: Real) -> Real {
    let e = x.e.with_flags(Flags::ARCP);
    x.with(e.divf(x.like(numerator).value, x.value))
}

/// The whole number that is nearest to an `f32` below 2^31, in the type of `like`.
fn nearest<'a>(x: Real<'a>, like: Bits) -> Bits<'a> {
    x.round_even().to_i32().signed(like.e.element(like.value))
}

pub fn divide<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    let layout = Layout::of(x);
    let [a, b] = [x, y].map(|it| layout.split(it));
    let digits = x.pick(&[13, 13][..], &[19, 18, 18]);
    // Zero has no leading one.
    let divisor = b.whole | 1 << (layout.precision - 1);
    let reciprocal = roughly(1.0, divisor.to_real(Scalar::F32));
    let (mut quotient, mut rest) = (a.whole.like(0), a.whole);
    for &bits in digits {
        let scaled = reciprocal * f64::from(1 << bits);
        let digit = nearest(rest.to_real(Scalar::F32) * scaled, rest);
        quotient = (quotient << bits) + digit;
        rest = (rest << bits) - digit * divisor;
    }
    let quotient = quotient.unless(rest.is(Slt, 0), quotient - 1);
    let exponent = a.exponent - b.exponent - digits.iter().sum::<i64>();
    let is_invalid = a.is_nan | b.is_nan | (a.is_zero & b.is_zero) | (a.is_beyond & b.is_beyond);
    let size = (layout.round(quotient, exponent, any(rest)))
        .unless(a.is_zero | b.is_beyond, 0)
        .unless(a.is_beyond | b.is_zero, layout.infinity())
        .unless(is_invalid, layout.nan());
    (size | (a.sign ^ b.sign)).as_real()
}

pub fn sqrt(x: Real) -> Real {
    let layout = Layout::of(x);
    let a = layout.split(x);
    let odd = a.exponent & 1;
    let square = (a.whole | 1 << (layout.precision - 1)) << odd;
    let rough = square.to_real(Scalar::F32);
    let rough = rough.with(
        x.e.with_flags(Flags::REASSOC | Flags::AFN)
            .sqrt(rough.value),
    );
    let half_reciprocal = roughly(0.5, rough);
    let mut root = nearest(rough, square);
    let (mut rest, mut known) = (square - root * root, 0);
    // The first estimate of an `f64` is off by many units, which a digit of no bits takes back.
    for &bits in x.pick(&[7, 6][..], &[0, 14, 13]) {
        let scaled = half_reciprocal * 2f64.powi((bits - known) as i32);
        let digit = nearest(rest.to_real(Scalar::F32) * scaled, rest);
        rest = (rest << (2 * bits)) - digit * ((root << (bits + 1)) + digit);
        root = (root << bits) + digit;
        known += bits;
    }
    let root = root.unless(rest.is(Slt, 0), root - 1);
    let exponent = (a.exponent - odd).shr_signed(1) - known;
    (layout.round(root, exponent, any(rest)))
        .unless(a.is_beyond, x.bits())
        .unless(a.sign.is(Ne, 0), layout.nan())
        .unless(a.is_zero, x.bits())
        .as_real()
}
