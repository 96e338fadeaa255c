//! Conversions between `f32` and the bits of an `f16`.

use crate::math::{Bits, Real};
use loom_dialects::{
    Scalar,
    words::IntPredicate::{Uge, Ugt, Ult},
};

/// How much greater the bias of an `f32` is.
const BIAS: i64 = 112;
/// How many more bits its fraction has.
const FRACTION: i64 = 13;
const INFINITY: i64 = 0x7c00;
const LEAST_NORMAL: i64 = 0x400;

pub fn widen_half(half: Bits) -> Real {
    let bits = half.unsigned(Scalar::I32);
    let size = bits & 0x7fff;
    let normal = (size << FRACTION) + (BIAS << 23);
    let subnormal = size.to_real(Scalar::F32) * 2f64.powi(-24);
    let wide = (normal.unless(size.is(Uge, INFINITY), normal + (BIAS << 23)))
        .unless(size.is(Ult, LEAST_NORMAL), subnormal.bits());
    (wide | ((bits ^ size) << 16)).as_real()
}

pub fn narrow_half(single: Real) -> Bits {
    let as_wide = |half: i64| (half << FRACTION) + (BIAS << 23);
    let size = single.abs().bits();
    let below_half = (1 << (FRACTION - 1)) - 1;
    let normal = (size - (BIAS << 23) + below_half + ((size >> FRACTION) & 1)) >> FRACTION;
    // From 0.5 on, an `f32` has the spacing of the subnormals.
    let subnormal = (single.abs() + 0.5).bits() - single.like(0.5).bits();
    let narrow = (normal.unless(size.is(Ult, as_wide(LEAST_NORMAL)), subnormal))
        .unless(size.is(Uge, as_wide(INFINITY)), INFINITY)
        .unless(size.is(Ugt, 0x7f80_0000), INFINITY | 0x200);
    (narrow | ((single.bits() ^ size) >> 16)).unsigned(Scalar::I16)
}
