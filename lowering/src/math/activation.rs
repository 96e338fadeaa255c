//! The error function, and the activations of neural networks.

use super::{
    Accuracy, Real,
    coefficients::{ERF, ERF_TAIL, ERFC},
    division::{quotient, reciprocal},
    exponential::{exp, exp2, shifted_exp},
    logarithm::log1p,
};
use crate::native::Native;
use loom_dialects::words::{
    FloatPredicate::{Oge, Olt},
    GeluForm,
};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

pub fn erf(x: Real) -> Real {
    let size = x.abs();
    let near = (size * size).evaluate(&ERF).fma(size, size);
    let log_of_rest = (size.min(x.pick(4.0, 6.0)) - 1.0).evaluate(&ERF_TAIL);
    let far = 1.0 - exp2(log_of_rest, Accuracy::Approximate);
    near.unless(size.is(Oge, 1.0), far).with_sign_of(x)
}

pub fn erfc(x: Real) -> Real {
    let size = x.abs().at_most(x.pick(10.25, 27.5));
    let excess = ((size - 3.0) / (size + 3.0)).evaluate(&ERFC);
    let scaled = (excess + 1.0) / size.fma(2.0, 1.0);
    let square = size * size;
    let tail = shifted_exp(-square, Some((-size).fma(size, square)), 0) * scaled;
    tail.unless(x.is(Olt, 0.0), 2.0 - tail)
}

pub fn logistic(x: Real, accuracy: Accuracy) -> Real {
    if accuracy == Accuracy::Approximate {
        return reciprocal(exp(-x, accuracy) + 1.0);
    }
    // Half of the power, scaled down, keeps each step normal wherever the result is not zero.
    if let Some(half) = (x * (-0.5 * LOG2_E)).native(Native::Exp2) {
        let scale = 2f64.powi(-32);
        return reciprocal((half * scale).fma(half, scale)) * scale;
    }
    // This power cannot overflow, so the result falls gradually to zero.
    let power = exp(-x.abs(), accuracy);
    quotient(power.unless(x.is(Oge, 0.0), 1.0), power + 1.0)
}

pub fn softplus(x: Real, accuracy: Accuracy) -> Real {
    let power = exp(-x.abs(), accuracy);
    match (power + 1.0).approximate(Native::Log2, accuracy) {
        Some(log) => log.fma(LN_2, x.max(0.0)),
        None => log1p(power) + x.max(0.0),
    }
}

/// Only the form `logistic` uses `scale`.
pub fn gelu<'a>(x: Real<'a>, form: GeluForm, scale: f64, accuracy: Accuracy) -> Real<'a> {
    match form {
        GeluForm::Erf => x * erf(x * FRAC_1_SQRT_2).fma(0.5, 0.5),
        // (1 + tanh u) / 2 is the logistic of 2u, which does not cancel for a negative u.
        GeluForm::Tanh => {
            let linear = 2.0 * FRAC_2_PI.sqrt();
            x * logistic(x * (x * x).fma(0.044715 * linear, linear), accuracy)
        }
        GeluForm::Logistic => x * logistic(x * scale, accuracy),
    }
}
