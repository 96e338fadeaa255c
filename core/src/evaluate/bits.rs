//! What the low bits of an `i64` stand for in an integer type.

use crate::{Literal, Scalar};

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

/// The literal of an integer of this type, wrapped to its width.
pub fn integer_literal(value: i64, scalar: Scalar) -> Literal {
    match scalar {
        Scalar::I1 => Literal::Bool(value & 1 != 0),
        _ => Literal::Int(wrap(value, scalar)),
    }
}
