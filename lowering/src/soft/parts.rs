//! An `f32` or an `f64` as a sign, a whole number and an exponent. All are integers of the float's width.

use crate::math::{Bits, Real};
use loom_dialects::words::IntPredicate::{Eq, Ne, Sgt, Uge, Ugt};

#[derive(Clone, Copy)]
pub struct Layout {
    pub width: i64,
    /// The bits of a significand, with the leading one.
    pub precision: i64,
    bias: i64,
}

/// The magnitude of a finite number other than zero is `whole * 2^exponent`.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    /// The top bit, in its place.
    pub sign: Bits<'a>,
    /// Its highest bit is the last of the precision, also for a subnormal.
    pub whole: Bits<'a>,
    pub exponent: Bits<'a>,
    pub is_zero: Bits<'a>,
    pub is_nan: Bits<'a>,
    /// It is an infinity or a NaN.
    pub is_beyond: Bits<'a>,
}

pub fn leading_zeros(bits: Bits) -> Bits {
    bits.with(bits.e.ctlz(bits.value))
}

/// 1 where `bits` is not 0, and otherwise 0.
pub fn any(bits: Bits) -> Bits {
    bits.is(Ne, 0).unsigned(bits.e.element(bits.value))
}

impl Layout {
    pub fn of(x: Real) -> Self {
        Self {
            width: x.pick(32, 64),
            precision: x.fraction_bits() + 1,
            bias: x.bias(),
        }
    }

    pub fn infinity(self) -> i64 {
        (2 * self.bias + 1) << (self.precision - 1)
    }

    pub fn nan(self) -> i64 {
        self.infinity() | 1 << (self.precision - 2)
    }

    pub fn split(self, x: Real) -> Parts {
        let (bits, top, fraction) = (x.bits(), -1 << (self.width - 1), self.precision - 1);
        let size = bits & !top;
        let field = (size >> fraction).clamp(1, 2 * self.bias + 1);
        let whole = size - ((field - 1) << fraction);
        let lacking = leading_zeros(whole | 1) - (self.width - self.precision);
        Parts {
            sign: bits & top,
            whole: whole << lacking,
            exponent: field - lacking - (self.bias + fraction),
            is_zero: size.is(Eq, 0),
            is_nan: size.is(Ugt, self.infinity()),
            is_beyond: size.is(Uge, self.infinity()),
        }
    }

    /// The bits of the magnitude that is nearest to `whole * 2^exponent`, or to a little more than that
    /// where `sticky` is 1. `whole` has its top bit clear, and more bits than the precision.
    pub fn round<'a>(self, whole: Bits<'a>, exponent: Bits<'a>, sticky: Bits<'a>) -> Bits<'a> {
        let Self {
            width, precision, ..
        } = self;
        let lacking = leading_zeros(whole | 1) - 1;
        let whole = (whole << lacking) | sticky;
        let field = exponent - lacking + (width - 2 + self.bias);
        // A subnormal keeps fewer bits.
        let dropped = (1 - field).clamp(0, width) + (width - 1 - precision);
        let whole = whole.unless(dropped.is(Sgt, width - 1), 0);
        let dropped = dropped.clamp(1, width - 1);
        let below_half = (1 << (dropped - 1)) - 1;
        let rounded = (whole + below_half + ((whole >> dropped) & 1)) >> dropped;
        // The leading one of `rounded` adds to the exponent, and so does a carry.
        let size = ((field.clamp(1, 2 * self.bias + 1) - 1) << (precision - 1)) + rounded;
        size.unless(size.is(Ugt, self.infinity()), self.infinity())
    }
}
