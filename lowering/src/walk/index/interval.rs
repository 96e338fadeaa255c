//! Intervals of mathematical integers, wide enough that sums and products of 64-bit values fit.

use loom_passes::Range;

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
        let by = |end: i128| {
            let (a, b) = (
                end.saturating_mul(other.low),
                end.saturating_mul(other.high),
            );
            Self::new(a.min(b), a.max(b))
        };
        by(self.low).hull(by(self.high))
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
}

impl From<Range> for Interval {
    fn from(range: Range) -> Self {
        Self::new(range.low.into(), range.high.into())
    }
}
