//! What a launch is given.

use crate::{Buffer, Error, Result};
use loom_devices::{Argument, Number, Scalar};

/// A value of a workload, or an argument of a kernel. It takes the type and the size of its parameter.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// For an integer, an `index` or an `offset`, in whose signed range it must lie. An `i1` is 0 or 1.
    Int(i64),
    /// For a float of any width, to which it is rounded.
    Float(f64),
    /// The bit pattern of a scalar of any type, zero-extended.
    Bits(u64),
    /// For a buffer or a view.
    Buffer(&'a Buffer),
    /// A null buffer.
    Null,
}

impl Value<'_> {
    /// `what` names the parameter.
    pub(crate) fn to_number(self, ty: Scalar, what: &str) -> Result<Number> {
        let number = match self {
            Self::Int(value) if !ty.is_float() => Number::integer(ty, value.into()).ok(),
            Self::Float(value) if ty.is_float() => Some(Number::float(ty, value)),
            Self::Bits(bits) => Some(Number::from_bits(ty, bits)).filter(|it| it.bits() == bits),
            _ => None,
        };
        number.ok_or_else(|| {
            Error::input(format!("{what} has the type {ty}, and cannot be {self:?}"))
        })
    }

    /// A buffer has no type.
    pub(crate) fn to_argument(self, ty: Option<Scalar>, what: &str) -> Result<Argument> {
        match (self, ty) {
            (_, Some(ty)) => self.to_number(ty, what).map(Argument::Scalar),
            (Self::Buffer(buffer), None) => Ok(Argument::Buffer(buffer.0.clone())),
            (Self::Null, None) => Ok(Argument::Null),
            _ => Err(Error::input(format!(
                "{what} is a buffer, and cannot be {self:?}"
            ))),
        }
    }
}

macro_rules! convert {
    ($($ty:ty => $case:ident,)*) => {
        $(impl From<$ty> for Value<'_> {
            fn from(value: $ty) -> Self {
                Self::$case(value.into())
            }
        })*
    };
}

convert! {
    bool => Int,
    i32 => Int,
    u32 => Int,
    i64 => Int,
    f32 => Float,
    f64 => Float,
}

impl<'a> From<&'a Buffer> for Value<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Buffer(buffer)
    }
}
