//! Circular functions and their inverses.

use super::{
    Accuracy, Real,
    angle::Angle,
    coefficients::{ASIN, ATAN, COS, SIN},
    division::reciprocal,
    root::sqrt,
};
use crate::native::Native;
use loom_dialects::{
    Scalar,
    words::{
        FloatPredicate::{Oeq, Ogt, Olt},
        IntPredicate::{Ne, Slt},
    },
};
use std::f64::consts::{FRAC_PI_2, PI, TAU};

fn small_cos(x: Real) -> Real {
    let square = x * x;
    square.evaluate(&COS).fma(square, 1.0)
}

/// The sine of an angle that is some more quarter turns further on.
fn sine(angle: Angle, further: i64) -> Real {
    let (x, quarters) = (angle.radians, angle.quarters + further);
    let unsigned = x
        .odd_series(&SIN)
        .unless((quarters & 1).is(Ne, 0), small_cos(x));
    let quarters = quarters.unsigned(x.pick(Scalar::I32, Scalar::I64));
    unsigned.flip_sign(quarters << x.pick(30, 62))
}

/// An approximation goes by turns, as AMD's instructions do. It needs no branch.
fn goes_by_turns(x: Real, accuracy: Accuracy) -> bool {
    x.pick(accuracy == Accuracy::Approximate, false)
}

pub fn sin(x: Real, accuracy: Accuracy) -> Real {
    if goes_by_turns(x, accuracy) {
        return sin_turns(x * TAU.recip(), accuracy);
    }
    sine(Angle::of_radians(x.abs()), 0).flip_sign(x.bits())
}

pub fn cos(x: Real, accuracy: Accuracy) -> Real {
    if goes_by_turns(x, accuracy) {
        return cos_turns(x * TAU.recip(), accuracy);
    }
    sine(Angle::of_radians(x.abs()), 1)
}

/// Adding +0 gives a zero the sign that IEEE 754 asks of `sinPi` and `cosPi`.
pub fn sin_turns(x: Real, accuracy: Accuracy) -> Real {
    x.approximate(Native::SinTurns, accuracy)
        .unwrap_or_else(|| (sine(Angle::of_turns(x.abs()), 0) + 0.0).flip_sign(x.bits()))
}

pub fn cos_turns(x: Real, accuracy: Accuracy) -> Real {
    (x.approximate(Native::CosTurns, accuracy)).unwrap_or_else(|| sine(Angle::of_turns(x), 1) + 0.0)
}

pub fn tan(x: Real) -> Real {
    let Angle { radians, quarters } = Angle::of_radians(x.abs());
    let (sin, cos) = (radians.odd_series(&SIN), small_cos(radians));
    let is_odd = (quarters & 1).is(Ne, 0);
    (sin.unless(is_odd, -cos) / cos.unless(is_odd, sin)).flip_sign(x.bits())
}

/// `asin |x|` up to 1/2. Beyond it, half of `acos |x|`.
fn folded_asin(x: Real) -> Real {
    let size = x.abs();
    let is_large = size.is(Ogt, 0.5);
    let square = (size * size).unless(is_large, size.fma(-0.5, 0.5));
    let sine = size.unless(is_large, sqrt(square, Accuracy::Approximate));
    (square.evaluate(&ASIN) * square).fma(sine, sine)
}

pub fn asin(x: Real) -> Real {
    let angle = folded_asin(x);
    (angle.unless(x.abs().is(Ogt, 0.5), angle.fma(-2.0, FRAC_PI_2))).with_sign_of(x)
}

pub fn acos(x: Real) -> Real {
    let angle = folded_asin(x);
    (FRAC_PI_2 - angle.with_sign_of(x))
        .unless(x.is(Ogt, 0.5), angle + angle)
        .unless(x.is(Olt, -0.5), angle.fma(-2.0, PI))
}

pub fn atan(x: Real) -> Real {
    let size = x.abs();
    let is_steep = size.is(Ogt, 1.0);
    let angle = size.unless(is_steep, reciprocal(size)).odd_series(&ATAN);
    angle.unless(is_steep, FRAC_PI_2 - angle).with_sign_of(x)
}

pub fn atan2<'a>(y: Real<'a>, x: Real<'a>) -> Real<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.is(Ogt, run);
    let slope = rise.unless(is_steep, run) / run.unless(is_steep, rise);
    // Two infinities make a diagonal, and two zeros lie on the axis.
    let slope = slope.unless(rise.is(Oeq, run), rise.unless(rise.is(Ogt, 0.0), 1.0));
    let angle = slope.odd_series(&ATAN);
    let angle = angle.unless(is_steep, FRAC_PI_2 - angle);
    angle
        .unless(x.bits().is(Slt, 0), PI - angle)
        .with_sign_of(y)
}
