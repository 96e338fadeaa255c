//! Scalar types, and their values as raw bits.

use crate::{Error, Result};
use loom_core::{
    Literal, Scalar,
    evaluate::{decode, encode},
};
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
            _ if scalar.is_float() => text
                .parse()
                .ok()
                .map(|it| encode(scalar, Literal::Float(it))),
            _ => (text.parse::<i64>().map(i64::cast_unsigned).ok())
                .filter(|bits| decode(scalar, *bits).is_some()),
        };
        bits.ok_or_else(|| Error::Invalid(format!("'{text}' is not a value of type {self}")))
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.scalar().fmt(f)
    }
}
