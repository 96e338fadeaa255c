//! Values as raw bits in a `u64`: an integer zero-extended or sign-extended, and a float in its own
//! format.

use super::{integer_literal, round, unsigned};
use crate::{Literal, Scalar};
use half::{bf16, f16};

/// The value of raw bits. `None` if they are no value of the type.
pub fn decode(scalar: Scalar, bits: u64) -> Option<Literal> {
    let spare = 64 - scalar.bits();
    let zero_extended = bits << spare >> spare;
    let sign_extended = (bits << spare).cast_signed() >> spare;
    let fits = match scalar {
        Scalar::Offset => sign_extended >= 0,
        _ if scalar.is_float() => bits == zero_extended,
        _ => bits == zero_extended || bits == sign_extended.cast_unsigned(),
    };
    fits.then(|| match scalar {
        Scalar::F8E4M3 => Literal::Float(e4m3(bits as u8)),
        Scalar::F8E5M2 => Literal::Float(f16::from_bits((bits as u16) << 8).into()),
        Scalar::F16 => Literal::Float(f16::from_bits(bits as u16).into()),
        Scalar::BF16 => Literal::Float(bf16::from_bits(bits as u16).into()),
        Scalar::F32 => Literal::Float(f32::from_bits(bits as u32).into()),
        Scalar::F64 => Literal::Float(f64::from_bits(bits)),
        _ => integer_literal(sign_extended, scalar),
    })
}

/// The raw bits of a value. A float is rounded to the type.
pub fn encode(scalar: Scalar, value: Literal) -> u64 {
    let number = match value {
        Literal::Float(number) => number,
        Literal::Int(number) if scalar.is_float() => number as f64,
        _ => return unsigned(value.int().unwrap_or(0), scalar),
    };
    let number = round(number, scalar);
    match scalar {
        Scalar::F8E4M3 => (0..=u8::MAX)
            .find(|bits| e4m3(*bits).to_bits() == number.to_bits())
            .map_or(E4M3_NAN.into(), u64::from),
        Scalar::F8E5M2 => (f16::from_f64(number).to_bits() >> 8).into(),
        Scalar::F16 => f16::from_f64(number).to_bits().into(),
        Scalar::BF16 => bf16::from_f64(number).to_bits().into(),
        Scalar::F32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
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
