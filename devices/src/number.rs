//! One scalar of any Loom type.

use crate::{Result, Scalar, error::refuse};
use half::{bf16, f16};
use loom_core::{Literal, evaluate::round};
use serde::{Deserialize, Serialize};
use std::{fmt, ops::RangeInclusive};

/// A type and a bit pattern. Two numbers are equal if both of those are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Number {
    ty: Scalar,
    bits: u64,
}

impl Number {
    /// Keeps as many of the low bits as the type has.
    #[inline]
    pub fn from_bits(ty: Scalar, bits: u64) -> Self {
        let bits = bits & (u64::MAX >> (64 - ty.bits()));
        Self { ty, bits }
    }

    /// Rounds to `f32` and from there to a narrower type, as the generators of checks are defined
    /// to. `ty` is a float type.
    #[inline]
    pub fn float(ty: Scalar, value: f64) -> Self {
        let single = value as f32;
        let bits = match ty {
            Scalar::F64 => value.to_bits(),
            Scalar::F16 => f16::from_f32(single).to_bits().into(),
            Scalar::BF16 => bf16::from_f32(single).to_bits().into(),
            Scalar::F8E4M3 => to_e4m3(single.into()).into(),
            Scalar::F8E5M2 => (f16::from_f64(round(single.into(), ty)).to_bits() >> 8).into(),
            _ => single.to_bits().into(),
        };
        Self { ty, bits }
    }

    /// An error unless the value is in the signed range of `ty`, which is not a float type.
    pub fn integer(ty: Scalar, value: i128) -> Result<Self> {
        if !Self::range(ty).contains(&value) {
            refuse!("{value} is out of range for {ty}");
        }
        Ok(Self::from_bits(ty, value as u64))
    }

    fn range(ty: Scalar) -> RangeInclusive<i128> {
        let half = 1 << (ty.bits() - 1);
        match ty {
            Scalar::I1 => 0..=1,
            Scalar::Offset => 0..=half - 1,
            _ => -half..=half - 1,
        }
    }

    pub fn of_literal(ty: Scalar, literal: Literal) -> Result<Self> {
        match (ty.is_float(), literal.int()) {
            (true, _) => Ok(Self::float(ty, real(literal))),
            (false, Some(value)) => Self::integer(ty, value.into()),
            (false, None) => refuse!("{} is not a value of {ty}", real(literal)),
        }
    }

    pub fn to_literal(self) -> Literal {
        match self.ty {
            Scalar::I1 => Literal::Bool(self.bits != 0),
            ty if ty.is_float() => Literal::Float(self.to_f64()),
            _ => Literal::Int(self.to_i64()),
        }
    }

    /// Reads a decimal number, `true` or `false`, or a bit pattern in hexadecimal. An integer may be
    /// written as signed or as unsigned.
    pub fn parse(ty: Scalar, text: &str) -> Result<Self> {
        let pattern = |bits: u64| Some(Self::from_bits(ty, bits)).filter(|it| it.bits == bits);
        let number = match (text, text.strip_prefix("0x")) {
            (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().and_then(pattern),
            ("true" | "false", _) if ty == Scalar::I1 => pattern((text == "true").into()),
            _ if ty.is_float() => text.parse().ok().map(|value| Self::float(ty, value)),
            _ => (text.parse().ok()).and_then(|value| match Self::integer(ty, value) {
                Err(_) if ty.is_integer() => u64::try_from(value).ok().and_then(pattern),
                signed => signed.ok(),
            }),
        };
        match number {
            Some(number) => Ok(number),
            None => refuse!("`{text}` is not a value of {ty}"),
        }
    }

    pub fn ty(self) -> Scalar {
        self.ty
    }

    /// The pattern, zero-extended.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The pattern, sign-extended. An `i1` is 0 or 1.
    #[inline]
    pub fn to_i64(self) -> i64 {
        let spare = 64 - self.ty.bits().max(8);
        (self.bits << spare) as i64 >> spare
    }

    /// The value of a float, or that of a signed integer, rounded.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self.ty {
            Scalar::F64 => f64::from_bits(self.bits),
            Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            Scalar::F16 => f16::from_bits(self.bits as u16).to_f64(),
            Scalar::BF16 => bf16::from_bits(self.bits as u16).to_f64(),
            Scalar::F8E4M3 => from_e4m3(self.bits as u16),
            Scalar::F8E5M2 => f16::from_bits((self.bits as u16) << 8).to_f64(),
            _ => self.to_i64() as f64,
        }
    }

    /// Reads an element. `bytes` has the type's size.
    #[inline]
    pub fn load(ty: Scalar, bytes: &[u8]) -> Self {
        let bits = match *bytes {
            [a] => a.into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => u64::from_le_bytes(bytes.try_into().expect("no scalar has another size")),
        };
        Self { ty, bits }
    }

    /// Writes an element. `bytes` has the type's size.
    #[inline]
    pub fn store(self, bytes: &mut [u8]) {
        let pattern = self.bits.to_le_bytes();
        // With constant lengths these are plain stores.
        match bytes.len() {
            1 => bytes.copy_from_slice(&pattern[..1]),
            2 => bytes.copy_from_slice(&pattern[..2]),
            4 => bytes.copy_from_slice(&pattern[..4]),
            _ => bytes.copy_from_slice(&pattern),
        }
    }
}

/// A literal of any kind, as binary64.
pub fn real(literal: Literal) -> f64 {
    (literal.float()).unwrap_or_else(|| literal.int().unwrap_or_default() as f64)
}

/// The smallest positive number of a float type that is not subnormal.
pub fn smallest_normal(ty: Scalar) -> f64 {
    match ty {
        Scalar::F64 => f64::MIN_POSITIVE,
        Scalar::F16 | Scalar::F8E5M2 => f16::MIN_POSITIVE.to_f64(),
        Scalar::F8E4M3 => f16::MIN_POSITIVE.to_f64() * E4M3_SCALE,
        _ => f32::MIN_POSITIVE.into(),
    }
}

/// Has enough digits to tell the value from its neighbours.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.ty {
            Scalar::I1 => write!(f, "{}", self.bits != 0),
            ty if !ty.is_float() => write!(f, "{}", self.to_i64()),
            _ if self.to_f64().is_nan() => f.write_str("nan"),
            Scalar::F64 => write!(f, "{:?}", self.to_f64()),
            _ => write!(f, "{:?}", self.to_f64() as f32),
        }
    }
}

/// `f8E4M3` is the top of binary16 without its highest exponent bit, scaled by this. It has no
/// infinity, and one NaN of each sign.
const E4M3_SCALE: f64 = 256.0;
const E4M3_NAN: u16 = 0x7F;

fn from_e4m3(bits: u16) -> f64 {
    match bits & E4M3_NAN {
        E4M3_NAN => f64::NAN,
        magnitude => f16::from_bits((bits >> 7) << 15 | magnitude << 7).to_f64() * E4M3_SCALE,
    }
}

fn to_e4m3(value: f64) -> u16 {
    let half = f16::from_f64(round(value, Scalar::F8E4M3) / E4M3_SCALE).to_bits();
    match value.is_nan() {
        true => E4M3_NAN,
        false => (half >> 15) << 7 | (half >> 7) & 0x7F,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Scalar::{F8E4M3, F8E5M2, F16, F32, I1, I8, Index, Offset};

    #[test]
    fn every_eight_bit_float_survives_and_ties_go_to_even() {
        for (ty, largest) in [(F8E4M3, 0x7E), (F8E5M2, 0x7B)] {
            let value = |bits| Number::from_bits(ty, bits).to_f64();
            for code in 0..=largest {
                assert_eq!(Number::float(ty, value(code)).bits, code);
                assert_eq!(Number::float(ty, -value(code)).bits, code | 0x80);
            }
            for code in 0..largest {
                let tie = (value(code) + value(code + 1)) / 2.0;
                assert_eq!(Number::float(ty, tie).bits, code + code % 2);
            }
            assert!(Number::float(ty, f64::NAN).to_f64().is_nan());
        }
        assert_eq!(Number::from_bits(F8E4M3, 0x81).to_f64(), -(2f64.powi(-9)));
        assert_eq!(Number::from_bits(F8E5M2, 0x7B).to_f64(), 57344.0);
        assert_eq!(Number::float(F8E4M3, f64::INFINITY).to_f64(), 448.0);
        assert_eq!(Number::float(F8E5M2, 61440.0).to_f64(), f64::INFINITY);
    }

    #[test]
    fn a_narrow_float_is_rounded_twice() {
        let above_the_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-30);
        assert_eq!(Number::float(F16, above_the_tie).to_f64(), 1.0);
    }

    #[test]
    fn text_must_fit_the_type() {
        let bits = |ty, text| Number::parse(ty, text).ok().map(Number::bits);
        assert_eq!(bits(I8, "-1"), Some(0xFF));
        assert_eq!(bits(I8, "255"), Some(0xFF));
        assert_eq!(bits(I1, "true"), Some(1));
        assert_eq!(bits(F32, "2"), Some(0x4000_0000));
        assert_eq!(bits(F32, "0x7fc00001"), Some(0x7FC0_0001));
        for (ty, text) in [(I8, "256"), (I8, "-129"), (Index, "1.5"), (Offset, "-1")] {
            assert_eq!(bits(ty, text), None, "{text}");
        }
    }
}
