//! Quotients that need not be exact.

use super::Real;
use crate::native::Native;

/// `1 / x`, for an operand and a result that are normal or do not matter.
pub fn reciprocal(x: Real) -> Real {
    x.native(Native::Reciprocal).unwrap_or_else(|| 1.0 / x)
}

/// `a / b`, for a divisor that [`reciprocal`] takes.
pub fn quotient<'a>(a: Real<'a>, b: Real<'a>) -> Real<'a> {
    match b.native(Native::Reciprocal) {
        Some(reciprocal) => a * reciprocal,
        None => a / b,
    }
}
