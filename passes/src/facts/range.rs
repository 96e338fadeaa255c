//! Intervals and divisors.

use loom_dialects::Scalar;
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

    pub(crate) fn wide(self) -> Wide {
        Wide::new(self.low.into(), self.high.into())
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

/// An interval of exact results, before they wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wide {
    pub low: i128,
    pub high: i128,
}

impl Wide {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn exactly(value: i64) -> Self {
        Range::exactly(value).wide()
    }

    pub fn plus(self, other: Self) -> Self {
        let low = self.low.saturating_add(other.low);
        Self::new(low, self.high.saturating_add(other.high))
    }

    pub fn negated(self) -> Self {
        Self::new(self.high.saturating_neg(), self.low.saturating_neg())
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.negated())
    }

    pub fn times(self, other: Self) -> Self {
        self.corners(other, i128::saturating_mul)
    }

    /// The image under a function that is monotone in each argument.
    pub fn corners(self, other: Self, apply: impl Fn(i128, i128) -> i128) -> Self {
        let [a, b] = [other.low, other.high].map(|it| apply(self.low, it));
        let [c, d] = [other.low, other.high].map(|it| apply(self.high, it));
        Self::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }

    /// What two intervals that hold the same value say together.
    pub fn and(self, other: Self) -> Self {
        let common = Self::new(self.low.max(other.low), self.high.min(other.high));
        if common.low <= common.high {
            common
        } else {
            self
        }
    }

    pub fn is_within(self, range: Range) -> bool {
        i128::from(range.low) <= self.low && self.high <= i128::from(range.high)
    }

    pub fn clamped(self, range: Range) -> Range {
        let clamp = |end: i128| end.clamp(range.low.into(), range.high.into()) as i64;
        Range::new(clamp(self.low), clamp(self.high))
    }

    /// Moves both ends inward to multiples of `divisor`, if there is one between them.
    pub fn aligned(self, divisor: u64) -> Self {
        if divisor <= 1 {
            return self;
        }
        let divisor = i128::from(divisor);
        let low = self.low + (-self.low).rem_euclid(divisor);
        self.and(Self::new(low, self.high - self.high.rem_euclid(divisor)))
    }
}

/// The greatest power of two that stands for a divisor or an alignment.
pub(crate) const LARGEST_DIVISOR: u64 = 1 << 62;

/// The divisor of zero is 0, which every number divides.
pub(crate) fn gcd(mut a: u64, mut b: u64) -> u64 {
    if a == 1 || b == 1 {
        return 1;
    }
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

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
