//! Intervals and divisors.

use loom_dialects::Scalar;
use num_integer::gcd;
use std::fmt;

/// The integers from `low` to `high`, both included. A fixed-width value is read as signed, except
/// that `true` is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const FULL: Self = Self::new(i64::MIN, i64::MAX);
    pub const NON_NEGATIVE: Self = Self::new(0, i64::MAX);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub const fn exactly(value: i64) -> Self {
        Self::new(value, value)
    }

    /// Every bit pattern of the type. That of an `offset` can be negative once it has wrapped.
    pub fn of_type(scalar: Scalar) -> Self {
        let spare = 64 - scalar.bits();
        match scalar {
            Scalar::I1 => Self::new(0, 1),
            _ if scalar.is_float() => Self::FULL,
            _ => Self::new(i64::MIN >> spare, i64::MAX >> spare),
        }
    }

    pub fn constant(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_non_negative(self) -> bool {
        self.low >= 0
    }

    pub fn contains(self, value: i64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn fits_signed(self, bits: u32) -> bool {
        self.is_within(Self::new(i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)))
    }

    pub fn fits_unsigned(self, bits: u32) -> bool {
        self.low >= 0 && self.high as u64 <= u64::MAX >> (64 - bits)
    }

    pub(crate) fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub(crate) fn meet(self, other: Self) -> Option<Self> {
        let common = Self::new(self.low.max(other.low), self.high.min(other.high));
        (common.low <= common.high).then_some(common)
    }

    /// The part that `other` allows. Where there is none the code cannot run, and any answer is
    /// sound; `other` is the one that the program expects.
    pub(crate) fn narrowed(self, other: Self) -> Self {
        self.meet(other).unwrap_or(other)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.low, self.high) {
            (i64::MIN, i64::MAX) => f.write_str("any value"),
            (i64::MIN, high) => write!(f, "at most {high}"),
            (low, high) if low == high => write!(f, "{low}"),
            (low, i64::MAX) => write!(f, "at least {low}"),
            (low, high) => write!(f, "{low} to {high}"),
        }
    }
}

/// The greatest power of two that stands for a divisor or an alignment.
pub(crate) const LARGEST_DIVISOR: u64 = 1 << 62;

/// A divisor of the product of a multiple of `a` and a multiple of `b`.
pub(crate) fn product_divisor(a: u64, b: u64) -> u64 {
    match a.checked_mul(b) {
        Some(product) if product <= LARGEST_DIVISOR => product,
        _ => 1 << (a.trailing_zeros() + b.trailing_zeros()).min(62),
    }
}

/// A divisor of a number that both `a` and `b` divide.
pub(crate) fn lcm(a: u64, b: u64) -> u64 {
    match (a, b) {
        (0, _) | (_, 0) => 0,
        _ => product_divisor(a / gcd(a, b), b),
    }
}

/// The greatest power of two in a divisor: the part of it that survives wrapping.
pub(crate) fn power_of_two_in(divisor: u64) -> u64 {
    1 << divisor.trailing_zeros().min(62)
}
