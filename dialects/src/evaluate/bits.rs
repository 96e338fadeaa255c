//! What the low bits of an `i64` stand for in an integer type.

use crate::Scalar;

/// The low bits as a signed number, so `true` is -1.
pub fn signed(value: i64, scalar: Scalar) -> i64 {
    let spare = 64 - scalar.bits();
    (value << spare) >> spare
}

/// The low bits as an unsigned number.
pub fn unsigned(value: i64, scalar: Scalar) -> u64 {
    value as u64 & (u64::MAX >> (64 - scalar.bits()))
}

/// The value that the low bits stand for.
pub fn wrap(value: i64, scalar: Scalar) -> i64 {
    match scalar {
        Scalar::I1 => value & 1,
        _ => signed(value, scalar),
    }
}
