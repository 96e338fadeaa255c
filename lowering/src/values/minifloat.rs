//! Floats of eight bits or fewer, each held in the low bits of an `i8`.

use super::bytes;
use crate::{
    emit::Emitter,
    math::{Bits, Real},
};
use loom_dialects::{
    Scalar, Value,
    words::{
        FloatPredicate::{Olt, Uno},
        IntPredicate::Eq,
    },
};

/// Which codes are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// The highest exponent holds the infinities and NaNs.
    Ieee,
    /// The highest magnitude is NaN.
    LastIsNan,
    /// The code of -0 is NaN.
    NegativeZeroIsNan,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Minifloat {
    exponent_bits: i64,
    fraction_bits: i64,
    bias: i64,
    specials: Specials,
}

impl Minifloat {
    pub const E4M3: Self = Self::new(4, 3, 7, Specials::LastIsNan);
    pub const E5M2: Self = Self::new(5, 2, 15, Specials::Ieee);
    pub const E4M3_IEEE: Self = Self::new(4, 3, 7, Specials::Ieee);
    pub const E4M3_FNUZ: Self = Self::new(4, 3, 8, Specials::NegativeZeroIsNan);
    pub const E5M2_FNUZ: Self = Self::new(5, 2, 16, Specials::NegativeZeroIsNan);
    pub const E3M2: Self = Self::new(3, 2, 3, Specials::None);
    pub const E2M3: Self = Self::new(2, 3, 1, Specials::None);
    pub const E2M1: Self = Self::new(2, 1, 1, Specials::None);

    const fn new(exponent_bits: i64, fraction_bits: i64, bias: i64, specials: Specials) -> Self {
        Self {
            exponent_bits,
            fraction_bits,
            bias,
            specials,
        }
    }

    /// The format of one of Loom's 8-bit float types.
    pub fn of(scalar: Scalar) -> Option<Self> {
        match scalar {
            Scalar::F8E4M3 => Some(Self::E4M3),
            Scalar::F8E5M2 => Some(Self::E5M2),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        (1 + self.exponent_bits + self.fraction_bits) as u32
    }

    /// Whether an overflow gives the greatest number.
    pub fn saturates(self) -> bool {
        self.specials != Specials::Ieee
    }

    pub fn has_nan(self) -> bool {
        self.specials != Specials::None
    }

    fn sign(self) -> i64 {
        1 << (self.bits() - 1)
    }

    /// The code that an overflow gives: the infinity, or else the greatest number.
    fn limit(self) -> i64 {
        match self.specials {
            Specials::Ieee => self.sign() - (1 << self.fraction_bits),
            Specials::LastIsNan => self.sign() - 2,
            _ => self.sign() - 1,
        }
    }

    /// The `f32` of each code.
    pub fn decode<'a>(self, e: &Emitter<'a>, codes: Value) -> Real<'a> {
        let number = match self {
            // Its highest exponent is finite, and that of an `f16` is not.
            Self::E5M2_FNUZ => {
                let fields = (self.raised(e, codes).signed(Scalar::I32) << 13) & 0x8fff_ffff;
                fields.as_real() * 2f64.powi(127 - self.bias as i32)
            }
            _ => {
                let (half, scale) = self.scaled_half(e, codes);
                let half = e.mulf(half, e.float_like(half, scale));
                Real::new(e, e.extf(half, Scalar::F32))
            }
        };
        match self.specials {
            Specials::NegativeZeroIsNan => {
                number.unless(Bits::new(e, codes).is(Eq, self.sign()), f64::NAN)
            }
            _ => number,
        }
    }

    /// The `bf16` of each code of one of Loom's own types. One instruction widens and scales.
    pub fn decode_to_bf16(self, e: &Emitter, codes: Value) -> Value {
        let (half, scale) = self.scaled_half(e, codes);
        let single = Real::new(e, e.extf(half, Scalar::F32)).fma(scale, -0.0);
        (single.bits() >> 16).unsigned(Scalar::I16).value
    }

    /// Each code in the high bits of an `i16`.
    fn raised<'a>(self, e: &Emitter<'a>, codes: Value) -> Bits<'a> {
        match bytes::raise(e, codes) {
            Some(raised) if self.bits() == 8 => Bits::new(e, raised),
            _ => Bits::new(e, codes).unsigned(Scalar::I16) << (16 - i64::from(self.bits())),
        }
    }

    /// An `f16`, and the factor that makes it the code's number. With its fields in their places the
    /// code is an `f16` already, subnormal or not, but of another bias.
    fn scaled_half(self, e: &Emitter, codes: Value) -> (Value, f64) {
        let spare = 5 - self.exponent_bits;
        let shifted = self.raised(e, codes).shr_signed(spare);
        let halves = e.ty_like(shifted.value, Scalar::F16);
        // Nothing carries from one code into the next, so two can share a word.
        let (shifted, each) = match e.lanes(shifted.value).filter(|lanes| lanes % 2 == 0) {
            Some(lanes) => {
                let words = e.bitcast(shifted.value, e.vector_ty(lanes / 2, Scalar::I32));
                (shifted.with(words), 0x1_0001)
            }
            None => (shifted, 1),
        };
        let mut fields = shifted & ((0x8000 | 0x7fff >> spare) * each);
        if spare == 1 && matches!(self.specials, Specials::Ieee | Specials::LastIsNan) {
            // The codes that are not finite carry into the spare bit, which completes the exponent.
            let first = self.limit() + i64::from(self.saturates());
            fields = fields | ((fields + ((self.sign() - first) << 7) * each) & (0x4000 * each));
        }
        let scale = 2f64.powi(15 - self.bias as i32);
        (e.bitcast(fields.value, halves), scale)
    }

    /// The code that is nearest to each `f32`. A format with no infinity saturates.
    pub fn encode(self, single: Real) -> Value {
        let (size, dropped) = (single.abs(), 23 - self.fraction_bits);
        let bits = size.bits();
        let rebias = ((1 << (dropped - 1)) - 1) - ((127 - self.bias) << 23);
        let normal = (bits + ((bits >> dropped) & 1) + rebias) >> dropped;
        // The last bit of this sum is worth the least subnormal, so the addition rounds.
        let anchor = size.like(2f64.powi((1 - self.bias + dropped) as i32));
        let subnormal = (size + anchor).bits() - anchor.bits();
        let is_subnormal = size.is(Olt, 2f64.powi(1 - self.bias as i32));
        let code = normal.unless(is_subnormal, subnormal);
        let code = code.with(code.e.minui(code.value, code.like(self.limit()).value));

        let is_nan = size.is(Uno, size);
        let sign = (single.bits() >> (32 - i64::from(self.bits()))) & self.sign();
        let signed = match self.specials {
            Specials::Ieee | Specials::LastIsNan => code.unless(is_nan, self.sign() - 1) | sign,
            Specials::NegativeZeroIsNan => (code | sign)
                .unless(code.is(Eq, 0), 0)
                .unless(is_nan, self.sign()),
            Specials::None => code | sign,
        };
        bytes::truncate(&signed.e, signed.value, Scalar::I8)
    }

    /// The code of a literal, for one of Loom's own types.
    pub fn encode_constant(self, value: f64) -> u8 {
        let sign = if value.is_sign_negative() {
            self.sign()
        } else {
            0
        };
        if value.is_nan() {
            return (sign | (self.sign() - 1)) as u8;
        }
        let exponent = ((value.abs().to_bits() >> 52) as i64 - 1023).clamp(1 - self.bias, 64);
        let steps =
            (value.abs() * 2f64.powi((self.fraction_bits - exponent) as i32)).round_ties_even();
        let code = ((exponent + self.bias - 1) << self.fraction_bits) + steps.min(256.0) as i64;
        (sign | code.min(self.limit())) as u8
    }
}
