//! Floats and their bits with Rust's operators, so that an expansion reads as its formula.

use super::Accuracy;
use crate::{emit::Emitter, native::Native};
use loom_dialects::{
    Flags, Scalar, Value,
    words::{
        FloatPredicate,
        FloatPredicate::{Ogt, Olt},
        IntPredicate,
    },
};
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

/// Coefficients for `f32` and for `f64`, from the constant term up.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// An `f32` or `f64` scalar or vector. Its arithmetic has no flags, so LLVM keeps every rounding.
#[derive(Clone, Copy)]
pub struct Real<'a> {
    pub e: Emitter<'a>,
    pub value: Value,
}

/// An integer scalar or vector, or the outcome of a comparison.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub e: Emitter<'a>,
    pub value: Value,
}

/// A value or a literal that can stand beside a `T`, whose type and shape it takes.
pub trait Beside<T> {
    fn beside(self, other: T) -> Value;
}

impl<'a> Beside<Real<'a>> for Real<'a> {
    fn beside(self, _: Self) -> Value {
        self.value
    }
}

impl Beside<Real<'_>> for f64 {
    fn beside(self, other: Real) -> Value {
        other.e.float_like(other.value, self)
    }
}

impl<'a> Beside<Bits<'a>> for Bits<'a> {
    fn beside(self, _: Self) -> Value {
        self.value
    }
}

impl Beside<Bits<'_>> for i64 {
    fn beside(self, other: Bits) -> Value {
        other.e.int_like(other.value, self)
    }
}

macro_rules! operators {
    ($ty:ident, $literal:ty: $($trait:ident $method:ident $emit:ident),*) => {$(
        impl<'a, T: Beside<$ty<'a>>> $trait<T> for $ty<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(self.e.$emit(self.value, other.beside(self)))
            }
        }

        impl<'a> $trait<$ty<'a>> for $literal {
            type Output = $ty<'a>;

            fn $method(self, other: $ty<'a>) -> $ty<'a> {
                other.like(self).$method(other)
            }
        }
    )*};
}

operators!(Real, f64: Add add addf, Sub sub subf, Mul mul mulf, Div div divf);
operators!(Bits, i64: Add add addi, Sub sub subi, Mul mul muli, BitAnd bitand andi, BitOr bitor ori,
    BitXor bitxor xori, Shl shl shli, Shr shr shrui);

impl Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.with(self.e.negf(self.value))
    }
}

macro_rules! shared {
    ($ty:ident, $literal:ty, $compare:ident, $predicate:ty) => {
        impl<'a> $ty<'a> {
            pub fn new(e: &Emitter<'a>, value: Value) -> Self {
                let e = e.with_flags(Flags::NONE);
                Self { e, value }
            }

            pub fn with(self, value: Value) -> Self {
                Self { value, ..self }
            }

            /// A constant of this type and shape.
            pub fn like(self, literal: $literal) -> Self {
                self.with(literal.beside(self))
            }

            pub fn is(self, predicate: $predicate, other: impl Beside<Self>) -> Bits<'a> {
                let outcome = self.e.$compare(predicate, self.value, other.beside(self));
                Bits::new(&self.e, outcome)
            }

            /// This value, except where `condition` holds.
            pub fn unless(self, condition: Bits, other: impl Beside<Self>) -> Self {
                self.with((self.e).select(condition.value, other.beside(self), self.value))
            }
        }
    };
}

shared!(Real, f64, cmpf, FloatPredicate);
shared!(Bits, i64, cmpi, IntPredicate);

impl<'a> Real<'a> {
    pub fn element(self) -> Scalar {
        self.e.element(self.value)
    }

    /// `single` for an `f32`, and `double` for an `f64`.
    pub fn pick<T>(self, single: T, double: T) -> T {
        match self.element() {
            Scalar::F32 => single,
            _ => double,
        }
    }

    pub fn fraction_bits(self) -> i64 {
        self.pick(23, 52)
    }

    pub fn bias(self) -> i64 {
        self.pick(127, 1023)
    }

    /// Whether this lies below the least positive normal number.
    pub fn is_below_normal(self) -> Bits<'a> {
        self.is(Olt, self.pick(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE))
    }

    /// Splits the constant `high + low` into the nearest number of this type, and the rest.
    pub fn split(self, [high, low]: [f64; 2]) -> [f64; 2] {
        let nearest = self.pick(f64::from(high as f32), high);
        [nearest, high - nearest + low]
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Beside<Self>, addend: impl Beside<Self>) -> Self {
        self.with((self.e).fma(self.value, factor.beside(self), addend.beside(self)))
    }

    pub fn evaluate(self, polynomial: &Polynomial) -> Self {
        let terms = self.pick(polynomial.single, polynomial.double);
        let (highest, lower) = terms.split_last().expect("a polynomial has terms");
        // An error in an early step is scaled down by each later one.
        let has_fma = self.e.machine().has_fma(self.element());
        (lower.iter().enumerate().rev()).fold(self.like(*highest), |sum, (power, term)| {
            match has_fma || power == 0 {
                true => sum.fma(self, *term),
                false => sum * self + *term,
            }
        })
    }

    /// `x + x³ P(x²)`
    pub fn odd_series(self, polynomial: &Polynomial) -> Self {
        let square = self * self;
        (square.evaluate(polynomial) * square).fma(self, self)
    }

    pub fn abs(self) -> Self {
        self.with(self.e.absf(self.value))
    }

    /// Correctly rounded.
    pub fn sqrt(self) -> Self {
        self.with(self.e.sqrt(self.value))
    }

    pub fn trunc(self) -> Self {
        self.with(self.e.trunc(self.value))
    }

    pub fn round_even(self) -> Self {
        self.with(self.e.roundeven(self.value))
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.with(self.e.copysign(self.value, other.value))
    }

    /// Negates this where the highest bit of `bits`, which is as wide, is set.
    pub fn flip_sign(self, bits: Bits<'a>) -> Self {
        (self.bits() ^ (bits & self.pick(1 << 31, i64::MIN))).as_real()
    }

    /// A NaN stays.
    pub fn at_most(self, limit: f64) -> Self {
        self.unless(self.is(Ogt, limit), limit)
    }

    /// A NaN stays.
    pub fn at_least(self, limit: f64) -> Self {
        self.unless(self.is(Olt, limit), limit)
    }

    /// A NaN gives the other operand.
    pub fn max(self, other: impl Beside<Self>) -> Self {
        self.with(self.e.maxnumf(self.value, other.beside(self)))
    }

    /// A NaN gives the other operand.
    pub fn min(self, other: impl Beside<Self>) -> Self {
        self.with(self.e.minnumf(self.value, other.beside(self)))
    }

    pub fn bits(self) -> Bits<'a> {
        let integer = self.pick(Scalar::I32, Scalar::I64);
        Bits::new(&self.e, self.e.reinterpret(self.value, integer))
    }

    /// The `i32` of a whole number that fits one.
    pub fn to_i32(self) -> Bits<'a> {
        Bits::new(&self.e, self.e.fptosi(self.value, Scalar::I32))
    }

    /// The nearest `f32` or `f64`.
    pub fn to(self, element: Scalar) -> Self {
        self.with(match element {
            Scalar::F32 => self.e.truncf(self.value, element),
            _ => self.e.extf(self.value, element),
        })
    }

    /// The machine's instruction for a function of one `f32`, on each lane.
    pub fn native(self, what: Native) -> Option<Self> {
        self.pick(Some(()), None)?;
        Some(self.with(native_lanes(&self.e, what, &[self.value])?))
    }

    /// [`Real::native`], if an approximation will do.
    pub fn approximate(self, what: Native, accuracy: Accuracy) -> Option<Self> {
        (accuracy == Accuracy::Approximate).then(|| self.native(what))?
    }
}

impl<'a> Bits<'a> {
    /// The float with these 32 or 64 bits.
    pub fn as_real(self) -> Real<'a> {
        let float = match self.e.element(self.value) {
            Scalar::I32 => Scalar::F32,
            _ => Scalar::F64,
        };
        Real::new(&self.e, self.e.reinterpret(self.value, float))
    }

    /// The float that is nearest to this signed integer.
    pub fn to_real(self, element: Scalar) -> Real<'a> {
        Real::new(&self.e, self.e.sitofp(self.value, element))
    }

    pub fn signed(self, element: Scalar) -> Self {
        self.with(self.e.resize(self.value, element, true))
    }

    pub fn unsigned(self, element: Scalar) -> Self {
        self.with(self.e.resize(self.value, element, false))
    }

    /// Shifts right and copies the sign, where `>>` fills with zeros.
    pub fn shr_signed(self, count: i64) -> Self {
        self.with(self.e.shrsi(self.value, count.beside(self)))
    }

    /// Limits a signed integer.
    pub fn clamp(self, low: i64, high: i64) -> Self {
        let raised = self.e.maxsi(self.value, low.beside(self));
        self.with(self.e.minsi(raised, high.beside(self)))
    }
}

/// The machine's instruction on the corresponding lanes of `operands`, if it has one.
pub fn native_lanes(e: &Emitter, what: Native, operands: &[Value]) -> Option<Value> {
    let Some(lanes) = e.lanes(operands[0]) else {
        return e.machine().native(e, what, operands);
    };
    let lane = |lane| {
        let scalars: Vec<_> = operands.iter().map(|it| e.extract(*it, lane)).collect();
        e.machine().native(e, what, &scalars)
    };
    Some(e.vector_of(&(0..lanes).map(lane).collect::<Option<Vec<_>>>()?))
}
