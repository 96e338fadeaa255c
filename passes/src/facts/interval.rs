//! Intervals of mathematical integers, wide enough that sums and products of 64-bit values fit.

use super::range::Range;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const I32: Self = Self::new(i32::MIN as i128, i32::MAX as i128);
    pub const U32: Self = Self::new(0, u32::MAX as i128);
    pub const I64: Self = Self::new(i64::MIN as i128, i64::MAX as i128);

    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn exactly(value: i64) -> Self {
        Self::new(value.into(), value.into())
    }

    pub fn within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    /// Whether 32 bits, read as signed or as unsigned, hold every value.
    pub fn is_narrow(self) -> bool {
        self.within(Self::I32) || self.within(Self::U32)
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(
            self.low.saturating_add(other.low),
            self.high.saturating_add(other.high),
        )
    }

    pub fn minus(self, other: Self) -> Self {
        Self::new(
            self.low.saturating_sub(other.high),
            self.high.saturating_sub(other.low),
        )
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

    pub fn negated(self) -> Self {
        Self::new(self.high.saturating_neg(), self.low.saturating_neg())
    }

    pub fn scaled(self, factor: i64) -> Self {
        self.times(Self::exactly(factor))
    }

    /// The integers that lie here once they are multiplied by `factor`, which is not 0.
    pub fn unscaled(self, factor: i64) -> Self {
        let positive = if factor < 0 { self.scaled(-1) } else { self };
        let factor = i128::from(factor).abs();
        let low = positive
            .low
            .saturating_neg()
            .div_euclid(factor)
            .saturating_neg();
        Self::new(low, positive.high.div_euclid(factor))
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The common part. There is none only in code that never runs, and then this is `self`.
    pub fn meet(self, other: Self) -> Self {
        let common = Self::new(self.low.max(other.low), self.high.min(other.high));
        if common.low <= common.high {
            common
        } else {
            self
        }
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
        self.meet(Self::new(low, self.high - self.high.rem_euclid(divisor)))
    }
}

impl From<Range> for Interval {
    fn from(range: Range) -> Self {
        Self::new(range.low.into(), range.high.into())
    }
}

impl Range {
    pub(crate) fn wide(self) -> Interval {
        self.into()
    }
}
