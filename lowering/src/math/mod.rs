//! The functions of `f32` and `f64`, expanded for every target alike, with no math library.
//!
//! An expansion asks the machine for the few instructions of [`Native`](crate::native::Native), and
//! falls back on polynomials without branches. docs/math.md has the error bounds.

mod activation;
mod angle;
mod coefficients;
mod division;
mod exponential;
mod logarithm;
mod real;
mod root;
mod scale;
mod trigonometry;

pub use activation::gelu;
pub use real::{Bits, Real, native_lanes};
pub use scale::{frexp, ldexp};

use loom_dialects::Lanewise;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// Within a few units in the last place, over the whole range of the type.
    Full,
    /// What `afn` permits: the machine's bare instructions.
    Approximate,
}

/// Expands a function of one or two floats.
pub fn function<'a>(kind: Lanewise, operands: &[Real<'a>], accuracy: Accuracy) -> Real<'a> {
    use Lanewise::*;
    let x = operands[0];
    match kind {
        Sqrtf => root::sqrt(x, accuracy),
        Rsqrtf => root::rsqrt(x, accuracy),
        Cbrtf => root::cbrt(x),
        Remf => scale::remainder(x, operands[1]),
        Expf => exponential::exp(x, accuracy),
        Exp2f => exponential::exp2(x, accuracy),
        Expm1f => exponential::expm1(x),
        Sinhf => exponential::sinh(x),
        Coshf => exponential::cosh(x),
        Tanhf => exponential::tanh(x, accuracy),
        Logf => logarithm::log(x, logarithm::NATURAL, accuracy),
        Log2f => logarithm::log(x, logarithm::BINARY, accuracy),
        Log10f => logarithm::log(x, logarithm::DECIMAL, accuracy),
        Log1pf => logarithm::log1p(x),
        Asinhf => logarithm::asinh(x),
        Acoshf => logarithm::acosh(x),
        Atanhf => logarithm::atanh(x),
        Powf => logarithm::pow(x, operands[1], accuracy),
        Sinf => trigonometry::sin(x, accuracy),
        Cosf => trigonometry::cos(x, accuracy),
        Tanf => trigonometry::tan(x),
        Sinturnsf => trigonometry::sin_turns(x, accuracy),
        Costurnsf => trigonometry::cos_turns(x, accuracy),
        Asinf => trigonometry::asin(x),
        Acosf => trigonometry::acos(x),
        Atanf => trigonometry::atan(x),
        Atan2f => trigonometry::atan2(x, operands[1]),
        Erff => activation::erf(x),
        Erfcf => activation::erfc(x),
        Logisticf => activation::logistic(x, accuracy),
        Siluf => x * activation::logistic(x, accuracy),
        Softplusf => activation::softplus(x, accuracy),
        _ => unreachable!("{kind:?} is not a function of floats"),
    }
}
