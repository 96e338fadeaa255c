//! Exact arithmetic on exponents. Every exponent is an `i32`.

use super::{Bits, Real, native_lanes};
use crate::native::Native;
use loom_dialects::{
    Scalar,
    words::FloatPredicate::{Oeq, Oge, Olt, Ueq},
};

fn native_ldexp<'a>(x: Real<'a>, exponent: Bits<'a>) -> Option<Real<'a>> {
    Some(x.with(native_lanes(
        &x.e,
        Native::Ldexp,
        &[x.value, exponent.value],
    )?))
}

/// A normal power of two, in the type of `like`.
pub fn power_of_two<'a>(like: Real<'a>, exponent: Bits<'a>) -> Real<'a> {
    let biased = (exponent + like.bias()).unsigned(like.pick(Scalar::I32, Scalar::I64));
    (biased << like.fraction_bits()).as_real()
}

/// [`ldexp`] for an `x` near 1, and an exponent whose half is that of a normal number.
pub fn scale<'a>(x: Real<'a>, exponent: Bits<'a>) -> Real<'a> {
    native_ldexp(x, exponent).unwrap_or_else(|| {
        let half = exponent.shr_signed(1);
        x * power_of_two(x, half) * power_of_two(x, exponent - half)
    })
}

/// `x * 2^exponent`, rounded once.
pub fn ldexp<'a>(x: Real<'a>, exponent: Bits<'a>) -> Real<'a> {
    native_ldexp(x, exponent).unwrap_or_else(|| {
        let (fraction, own) = frexp(x);
        let limit = x.bias() + 2 * x.fraction_bits();
        scale(
            fraction,
            (exponent.clamp(-4096, 4096) + own).clamp(-limit, limit),
        )
    })
}

/// A fraction in [0.5, 1) and its exponent. Zero, an infinity and NaN give themselves and 0.
pub fn frexp<'a>(x: Real<'a>) -> (Real<'a>, Bits<'a>) {
    let native = |what| native_lanes(&x.e, what, &[x.value]);
    if let Some((fraction, exponent)) = native(Native::Fraction).zip(native(Native::Exponent)) {
        return (x.with(fraction), Bits::new(&x.e, exponent));
    }
    let (size, shift) = (x.abs(), x.fraction_bits());
    let tiny = size.is_below_normal();
    let bits = size.unless(tiny, size * 2f64.powi(shift as i32)).bits();
    let exponent = (bits >> shift).unsigned(Scalar::I32) - (x.bias() - 1);
    let fraction = ((bits & ((1 << shift) - 1)) | x.like(0.5).bits()).as_real();
    let special = size.is(Ueq, f64::INFINITY) | size.is(Oeq, 0.0);
    (
        fraction.with_sign_of(x).unless(special, x),
        exponent.unless(tiny, exponent - shift).unless(special, 0),
    )
}

/// C's `fmod`, which is exact. Each trip of its loop takes off nearly a significand of quotient.
pub fn remainder<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    let (size, divisor) = (x.abs(), y.abs());
    let is_invalid = size.is(Ueq, f64::INFINITY) | divisor.is(Ueq, 0.0);
    let is_trivial = is_invalid | size.is(Olt, divisor);
    let operands = [size, divisor].map(|it| it.unless(is_trivial, 1.0).value);
    let rest = x.e.map_lanes(&operands, |lane| {
        x.e.repeat(&lane[..1], |e, carried| {
            let (rest, divisor) = (Real::new(e, carried[0]), Real::new(e, lane[1]));
            let gap = frexp(rest).1 - frexp(divisor).1 - (x.fraction_bits() - 2);
            let step = ldexp(divisor, gap.clamp(0, 4096));
            // The quotient may have been rounded up to the next whole number.
            let rest = (-(rest / step).trunc()).fma(step, rest);
            let rest = rest.unless(rest.is(Olt, 0.0), rest + step);
            (rest.is(Oge, divisor).value, vec![rest.value])
        })[0]
    });
    (x.with(rest).with_sign_of(x).unless(is_trivial, x)).unless(is_invalid, f64::NAN)
}
