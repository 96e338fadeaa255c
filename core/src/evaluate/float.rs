//! Ops whose operands are floats. Every narrower float is held as the binary64 that equals it.

use super::{Exact, FloatTest, Function, integer_literal, signed, unsigned};
use crate::{Literal, Scalar};

/// A binary format that is narrower than binary64.
struct Format {
    fraction_bits: i32,
    /// The exponent of the least normal number.
    least_exponent: i32,
    largest: f64,
}

fn format(scalar: Scalar) -> Option<Format> {
    let (fraction_bits, least_exponent, largest) = match scalar {
        Scalar::F8E4M3 => (3, -6, 448.0),
        Scalar::F8E5M2 => (2, -14, 57344.0),
        Scalar::F16 => (10, -14, 65504.0),
        Scalar::BF16 => (7, -126, half::bf16::MAX.to_f64()),
        Scalar::F32 => (23, -126, f32::MAX.into()),
        _ => return None,
    };
    Some(Format {
        fraction_bits,
        least_exponent,
        largest,
    })
}

/// For the exponent of a normal binary64.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The nearest value of a float type, with ties to even. `f8E4M3` saturates.
pub fn round(value: f64, scalar: Scalar) -> f64 {
    let Some(format) = format(scalar) else {
        return value;
    };
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(format.least_exponent);
    let unit = power_of_two(exponent - format.fraction_bits);
    let rounded = (value / unit).round_ties_even() * unit;
    match scalar {
        Scalar::F8E4M3 => rounded.clamp(-format.largest, format.largest),
        _ if rounded.abs() > format.largest => f64::INFINITY.copysign(value),
        _ => rounded,
    }
}

pub fn from_integer(value: i128, scalar: Scalar) -> Literal {
    let magnitude = value.unsigned_abs();
    let excess = (128 - magnitude.leading_zeros()).saturating_sub(53);
    // Rounding to odd first keeps the second rounding from seeing a false tie.
    let sticky = u128::from(magnitude & ((1 << excess) - 1) != 0);
    let wide = match scalar {
        Scalar::F64 => magnitude as f64,
        _ => ((magnitude >> excess | sticky) << excess) as f64,
    };
    Literal::Float(round(if value < 0 { -wide } else { wide }, scalar))
}

/// `None` for a NaN, whose bits a literal does not keep, and for the 8-bit types.
pub fn from_bits(bits: u64, scalar: Scalar) -> Option<f64> {
    let value = match scalar {
        Scalar::F16 => half::f16::from_bits(bits as u16).to_f64(),
        Scalar::BF16 => half::bf16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        Scalar::F64 => f64::from_bits(bits),
        _ => return None,
    };
    (!value.is_nan()).then_some(value)
}

fn to_bits(value: f64, scalar: Scalar) -> Option<u64> {
    match scalar {
        _ if value.is_nan() => None,
        Scalar::F16 => Some(half::f16::from_f64(value).to_bits().into()),
        Scalar::BF16 => Some(half::bf16::from_f32(value as f32).to_bits().into()),
        Scalar::F32 => Some((value as f32).to_bits().into()),
        Scalar::F64 => Some(value.to_bits()),
        _ => None,
    }
}

fn is_subnormal(value: f64, scalar: Scalar) -> bool {
    let least = format(scalar).map_or(f64::MIN_POSITIVE, |it| power_of_two(it.least_exponent));
    value != 0.0 && value.abs() < least
}

fn compare(predicate: FloatTest, a: f64, b: f64) -> bool {
    use FloatTest::*;
    let is_unordered = a.is_nan() || b.is_nan();
    match predicate {
        Oeq => a == b,
        One => !is_unordered && a != b,
        Olt => a < b,
        Ole => a <= b,
        Ogt => a > b,
        Oge => a >= b,
        Ueq => is_unordered || a == b,
        Une => a != b,
        Ult => is_unordered || a < b,
        Ule => is_unordered || a <= b,
        Ugt => is_unordered || a > b,
        Uge => is_unordered || a >= b,
        Ord => !is_unordered,
        Uno => is_unordered,
    }
}

/// `minnumf` and its three relatives.
fn extremum(function: Function, a: f64, b: f64) -> Option<f64> {
    let skips_nan = matches!(function, Function::Minnumf | Function::Maxnumf);
    let wants_less = matches!(function, Function::Minnumf | Function::Minimumf);
    if a.is_nan() || b.is_nan() {
        return skips_nan.then_some(if a.is_nan() { b } else { a });
    }
    // Between zeros of two signs, `minnumf` and `maxnumf` may pick either.
    let is_open = skips_nan && a == b && a.to_bits() != b.to_bits();
    let is_first = a.total_cmp(&b).is_lt() == wants_less;
    (!is_open).then_some(if is_first { a } else { b })
}

pub fn apply(operation: &Exact, operands: &[Literal]) -> Option<Literal> {
    use Function::*;
    let (scalar, result) = (operation.operand, operation.result);
    let operand = |index: usize| {
        let literal = operands.get(index).map_or(Some(0.0), |it| it.float())?;
        Some(round(literal, scalar))
    };
    let (a, b, c) = (operand(0)?, operand(1)?, operand(2)?);
    let function = operation.function;
    if function == Bitcast {
        let bits = to_bits(a, scalar)?;
        return Some(match result.is_float() {
            true => Literal::Float(from_bits(bits, result)?),
            false => integer_literal(bits as i64, result),
        });
    }
    // Binary64 has more than twice the digits of each narrower type, so rounding a sum, product,
    // quotient or root twice gives what rounding once does.
    let value = match function {
        Addf => a + b,
        Subf => a - b,
        Mulf => a * b,
        Divf => a / b,
        Remf => a % b,
        Sqrtf => a.sqrt(),
        Fmaf if scalar == Scalar::F64 => a.mul_add(b, c),
        Fmaf if scalar == Scalar::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Negf => -a,
        Absf => a.abs(),
        Copysignf if !b.is_nan() => a.copysign(b),
        Floorf => a.floor(),
        Ceilf => a.ceil(),
        Truncf => a.trunc(),
        Roundf => a.round(),
        Roundevenf => a.round_ties_even(),
        Minnumf | Maxnumf | Minimumf | Maximumf => extremum(function, a, b)?,
        Extf | Fptrunc => a,
        Cmpf => return Some(Literal::Bool(compare(operation.float_test?, a, b))),
        Isnanf => return Some(Literal::Bool(a.is_nan())),
        Isinff => return Some(Literal::Bool(a.is_infinite())),
        Isfinitef => return Some(Literal::Bool(a.is_finite())),
        Fptosi | Fptoui => {
            let whole = a as i128;
            let kept = match function {
                Fptosi => i128::from(signed(whole as i64, result)),
                _ => i128::from(unsigned(whole as i64, result)),
            };
            return (!a.is_nan() && kept == whole).then(|| integer_literal(whole as i64, result));
        }
        _ => return None,
    };
    let value = round(value, result);
    let may_flush = (operation.flushes_operands && is_subnormal(a, scalar))
        || (operation.flushes_results && is_subnormal(value, result));
    (!value.is_nan() && !may_flush).then_some(Literal::Float(value))
}
