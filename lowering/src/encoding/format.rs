//! The numeric formats that a schema can name.

use crate::{
    emit::Emitter,
    math::Bits,
    values::{Minifloat, convert, integer_to_float},
};
use loom_dialects::{Scalar, Value, words::IntPredicate::Eq};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One of Loom's types of 16 bits or more.
    Float(Scalar),
    Small(Minifloat),
    Integer {
        bits: u32,
        signed: bool,
    },
    /// `e8m0`: the exponent field of an `f32`, where 0 is 2^-127 and 255 is NaN.
    PowerOfTwo,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        let integer = |digits: &str, signed| {
            let bits = digits
                .parse()
                .ok()
                .filter(|bits| matches!(bits, 1..=8 | 16 | 32))?;
            Some(Self::Integer { bits, signed })
        };
        Some(match name {
            "f64" | "f32" | "f16" | "bf16" => Self::Float(Scalar::from_name(name)?),
            "f8e4m3" => Self::Small(Minifloat::E4M3_IEEE),
            "f8e4m3fn" => Self::Small(Minifloat::E4M3),
            "f8e4m3fnuz" => Self::Small(Minifloat::E4M3_FNUZ),
            "f8e5m2" => Self::Small(Minifloat::E5M2),
            "f8e5m2fnuz" => Self::Small(Minifloat::E5M2_FNUZ),
            "f6e3m2" => Self::Small(Minifloat::E3M2),
            "f6e2m3" => Self::Small(Minifloat::E2M3),
            "f4e2m1" => Self::Small(Minifloat::E2M1),
            "e8m0" => Self::PowerOfTwo,
            "quant_i8" => integer("8", true)?,
            "codebook_index" => integer("8", false)?,
            _ => match name.strip_prefix('i') {
                Some(digits) => integer(digits, true)?,
                None => integer(name.strip_prefix('u')?, false)?,
            },
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Float(scalar) => scalar.bits(),
            Self::Small(format) => format.bits(),
            Self::Integer { bits, .. } => bits,
            Self::PowerOfTwo => 8,
        }
    }

    /// The lowered type of one unpacked code.
    pub fn storage(self) -> Scalar {
        match self {
            Self::Float(scalar) => scalar,
            _ => Scalar::integer(self.bits().max(8)).expect("a code fits an integer"),
        }
    }

    /// The float types whose lanes may carry the codes.
    pub fn holders(self) -> Vec<Scalar> {
        match self {
            Self::Float(scalar) => vec![scalar],
            Self::Small(format) if format.bits() == 8 => vec![Scalar::F8E4M3, Scalar::F8E5M2],
            _ => Vec::new(),
        }
    }

    /// The number of each code, rounded to the Loom type `to`.
    pub fn to_float(self, e: &Emitter, codes: Value, to: Scalar) -> Value {
        let single = match self {
            Self::Float(from) => return convert(e, codes, from, to),
            Self::Integer { signed, .. } => return integer_to_float(e, codes, signed, to),
            Self::Small(Minifloat::E4M3) => return convert(e, codes, Scalar::F8E4M3, to),
            Self::Small(Minifloat::E5M2) => return convert(e, codes, Scalar::F8E5M2, to),
            Self::Small(format) => format.decode(e, codes),
            Self::PowerOfTwo => {
                let code = Bits::new(e, codes).unsigned(Scalar::I32);
                let power = (code << 23)
                    .as_real()
                    .unless(code.is(Eq, 0), 2f64.powi(-127));
                power.unless(code.is(Eq, 255), f64::NAN)
            }
        };
        convert(e, single.value, Scalar::F32, to)
    }
}
