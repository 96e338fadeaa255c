//! Scalar types, and their values as raw bits.

use crate::{Error, Result};
use half::{bf16, f16};
use loom_dialects::{Literal, Scalar, evaluate};
use serde::{Deserialize, Serialize};
use std::fmt;

macro_rules! scalar_types {
    ($($(#[$doc:meta])* $name:ident = $spelling:literal,)*) => {
        /// A scalar type of Loom. It displays as it is spelled in a source.
        ///
        /// A value crosses the interface as its *raw bits* in a `u64`: an integer zero-extended or
        /// sign-extended, and a float in its own format.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ScalarType {
            $($(#[$doc])* #[serde(rename = $spelling)] $name,)*
        }

        impl ScalarType {
            pub(crate) fn of(scalar: Scalar) -> Self {
                match scalar {
                    $(Scalar::$name => Self::$name,)*
                }
            }

            pub(crate) fn scalar(self) -> Scalar {
                match self {
                    $(Self::$name => Scalar::$name,)*
                }
            }
        }
    };
}

scalar_types! {
    /// A signed coordinate or count.
    Index = "index",
    /// An unsigned position or size in bytes.
    Offset = "offset",
    /// A boolean.
    I1 = "i1",
    /// An integer of 8 bits.
    I8 = "i8",
    /// An integer of 16 bits.
    I16 = "i16",
    /// An integer of 32 bits.
    I32 = "i32",
    /// An integer of 64 bits.
    I64 = "i64",
    /// OCP's E4M3 float.
    F8E4M3 = "f8E4M3",
    /// OCP's E5M2 float.
    F8E5M2 = "f8E5M2",
    /// IEEE binary16.
    F16 = "f16",
    /// The upper half of binary32.
    BF16 = "bf16",
    /// IEEE binary32.
    F32 = "f32",
    /// IEEE binary64.
    F64 = "f64",
}

impl ScalarType {
    /// The raw bits of a decimal number, `true` or `false`, as a value of this type.
    pub fn parse(self, text: &str) -> Result<u64> {
        let scalar = self.scalar();
        let bits = match text {
            "true" | "false" if self == Self::I1 => Some((text == "true").into()),
            _ if scalar.is_float() => text.parse().ok().map(|it| self.encode(Literal::Float(it))),
            _ => (text.parse::<i64>().map(i64::cast_unsigned).ok())
                .filter(|bits| self.decode(*bits).is_some()),
        };
        bits.ok_or_else(|| Error::Invalid(format!("'{text}' is not a value of type {self}")))
    }

    /// `None` if the bits are no value of this type.
    pub(crate) fn decode(self, bits: u64) -> Option<Literal> {
        let scalar = self.scalar();
        let spare = 64 - scalar.bits();
        let zero_extended = bits << spare >> spare;
        let sign_extended = (bits << spare).cast_signed() >> spare;
        let fits = match self {
            Self::Offset => sign_extended >= 0,
            _ if scalar.is_float() => bits == zero_extended,
            _ => bits == zero_extended || bits == sign_extended.cast_unsigned(),
        };
        fits.then(|| match self {
            Self::F8E4M3 => Literal::Float(e4m3(bits as u8)),
            Self::F8E5M2 => Literal::Float(f16::from_bits((bits as u16) << 8).into()),
            Self::F16 => Literal::Float(f16::from_bits(bits as u16).into()),
            Self::BF16 => Literal::Float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Literal::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Literal::Float(f64::from_bits(bits)),
            _ => evaluate::integer_literal(sign_extended, scalar),
        })
    }

    /// A float is rounded to the type.
    pub(crate) fn encode(self, value: Literal) -> u64 {
        let scalar = self.scalar();
        let number = match value {
            Literal::Float(number) => number,
            Literal::Int(number) if scalar.is_float() => number as f64,
            _ => return evaluate::unsigned(value.int().unwrap_or(0), scalar),
        };
        let number = evaluate::round(number, scalar);
        match self {
            Self::F8E4M3 => (0..=u8::MAX)
                .find(|bits| e4m3(*bits).to_bits() == number.to_bits())
                .map_or(E4M3_NAN.into(), u64::from),
            Self::F8E5M2 => (f16::from_f64(number).to_bits() >> 8).into(),
            Self::F16 => f16::from_f64(number).to_bits().into(),
            Self::BF16 => bf16::from_f64(number).to_bits().into(),
            Self::F32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        }
    }
}

const E4M3_NAN: u8 = 0x7f;

/// E4M3 is binary16 with fewer bits, a bias that is less by 8, and no infinity.
fn e4m3(bits: u8) -> f64 {
    let (sign, magnitude) = (u16::from(bits >> 7), u16::from(bits & 0x7f));
    match magnitude == u16::from(E4M3_NAN) {
        true => f64::NAN,
        false => f16::from_bits(sign << 15 | magnitude << 7).to_f64() * 256.0,
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.scalar().fmt(f)
    }
}
