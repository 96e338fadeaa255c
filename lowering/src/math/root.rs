//! Reciprocals and roots.

use super::{Accuracy, Real, division::quotient, exponential, logarithm, scale};
use crate::native::Native;
use loom_dialects::{
    Scalar,
    words::FloatPredicate::{Olt, One},
};

pub fn sqrt(x: Real, accuracy: Accuracy) -> Real {
    x.approximate(Native::Sqrt, accuracy)
        .unwrap_or_else(|| x.sqrt())
}

pub fn rsqrt(x: Real, accuracy: Accuracy) -> Real {
    let scaled = || {
        let tiny = x.is_below_normal();
        let root = (x * x.like(1.0).unless(tiny, 2f64.powi(24))).native(Native::Rsqrt)?;
        Some(root * x.like(1.0).unless(tiny, 2f64.powi(12)))
    };
    (x.approximate(Native::Rsqrt, accuracy).or_else(scaled)).unwrap_or_else(|| 1.0 / x.sqrt())
}

pub fn cbrt(x: Real) -> Real {
    let (fraction, exponent) = scale::frexp(x.abs());
    // A third of the exponent, rounded down. The offset makes the dividend positive.
    let third = (((exponent + 1200) * 21846) >> 16) - 400;
    let cube = scale::scale(fraction, exponent - third * 3);
    let log = logarithm::log(
        cube.to(Scalar::F32),
        logarithm::BINARY,
        Accuracy::Approximate,
    );
    let mut root = exponential::exp2(log * (1.0 / 3.0), Accuracy::Approximate).to(x.element());
    for _ in 0..x.pick(1, 2) {
        let square = root * root;
        root = root - quotient(square.fma(root, -cube), square * 3.0);
    }
    let is_ordinary = x.abs().is(Olt, f64::INFINITY) & x.is(One, 0.0);
    x.unless(is_ordinary, scale::scale(root, third).with_sign_of(x))
}
