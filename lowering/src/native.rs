//! The arithmetic that a machine may have an instruction for. Each has a portable expansion too.

use loom_dialects::Scalar;

/// Operands are scalars unless a case says otherwise.
///
/// The cases up to `CosTurns` take an `f32`. They may be one unit in the last place off, and may
/// treat a subnormal operand or result as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Native {
    Reciprocal,
    Sqrt,
    Rsqrt,
    Exp2,
    Log2,
    /// sin(2πx). Its error is absolute, and not relative.
    SinTurns,
    CosTurns,
    /// An `f32` or `f64` times two to the power of an `i32`, rounded once.
    Ldexp,
    /// The first result of `scalar.frexpf`, for an `f32` or `f64`.
    Fraction,
    /// Its second result.
    Exponent,
    /// A fused multiply-add of `f16` scalars or vectors.
    HalfFma,
    /// The sum of two `f32` or `f64`, on a machine whose own addition may flush subnormals.
    SumOfSubnormals,
    /// The `bf16` scalar or vector that is nearest to an `f32` one.
    NarrowToBf16,
    /// The `f32` value of one byte of an `i32`, which is an 8-bit float.
    WidenByte {
        format: Scalar,
        byte: usize,
    },
    /// Two vectors of two `f16` or `bf16`, and an `f32` to add their products to.
    Dot2,
    /// Two `i32` that hold fields of 8 or 4 bits, and an `i32` to add their products to.
    DotFields {
        bits: u32,
        signed: [bool; 2],
    },
    /// Two `i32` that hold four 8-bit floats, and an `f32` to add their products to.
    DotBytes {
        formats: [Scalar; 2],
    },
    /// Three `i32`. Each byte of the last is below 8, and picks a byte of the other two, of which
    /// the first is the more significant.
    PermuteBytes,
}
