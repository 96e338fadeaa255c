//! Scalar types.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub enum Scalar {
    Index,
    Offset,
    I1,
    I8,
    I16,
    I32,
    I64,
    F8E4M3,
    F8E5M2,
    F16,
    BF16,
    F32,
    F64,
}

impl Scalar {
    pub const ALL: [Self; 13] = {
        use Scalar::*;
        [
            Index, Offset, I1, I8, I16, I32, I64, F8E4M3, F8E5M2, F16, BF16, F32, F64,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Offset => "offset",
            Self::I1 => "i1",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F8E4M3 => "f8E4M3",
            Self::F8E5M2 => "f8E5M2",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scalar| scalar.name() == name)
    }

    /// The width of a value. `index` and `offset` mean what they would in 64 bits.
    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 | Self::F8E4M3 | Self::F8E5M2 => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::Index | Self::Offset | Self::I64 | Self::F64 => 64,
        }
    }

    /// The size of an element in memory.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        !self.is_integer() && !self.is_address()
    }

    /// Whether this is a fixed-width integer.
    pub fn is_integer(self) -> bool {
        matches!(
            self,
            Self::I1 | Self::I8 | Self::I16 | Self::I32 | Self::I64
        )
    }

    /// Whether this is `index` or `offset`.
    pub fn is_address(self) -> bool {
        matches!(self, Self::Index | Self::Offset)
    }

    pub fn integer(bits: u32) -> Option<Self> {
        (Self::ALL.into_iter()).find(|scalar| scalar.is_integer() && scalar.bits() == bits)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Scalar> for &str {
    fn from(scalar: Scalar) -> Self {
        scalar.name()
    }
}

impl TryFrom<String> for Scalar {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::from_name(&name).ok_or_else(|| format!("`{name}` is no scalar type"))
    }
}
