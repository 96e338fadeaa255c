//! A fused multiply-add in integers of twice the float's width.

use super::parts::{Layout, any, leading_zeros};
use crate::math::{Bits, Real};
use loom_dialects::words::IntPredicate::{Eq, Ne, Sge, Slt, Ult};

/// An integer in two halves of `width` bits.
#[derive(Clone, Copy)]
struct Wide<'a> {
    high: Bits<'a>,
    low: Bits<'a>,
    width: i64,
}

impl<'a> Wide<'a> {
    fn of(self, high: Bits<'a>, low: Bits<'a>) -> Self {
        Self { high, low, ..self }
    }

    /// The top bit of each factor is clear.
    fn product(a: Bits<'a>, b: Bits<'a>, width: i64) -> Self {
        let half = width / 2;
        let [[a1, a0], [b1, b0]] = [a, b].map(|it| [it >> half, it & ((1 << half) - 1)]);
        let (high, low, middle) = (a1 * b1, a0 * b0, a1 * b0 + a0 * b1);
        let outer = Self { high, low, width };
        outer.plus(outer.of(middle >> half, middle << half))
    }

    fn plus(self, other: Self) -> Self {
        let (low, high) = (self.low + other.low, self.high + other.high);
        self.of(high.unless(low.is(Ult, self.low), high + 1), low)
    }

    fn unless(self, condition: Bits<'a>, other: Self) -> Self {
        let high = self.high.unless(condition, other.high);
        self.of(high, self.low.unless(condition, other.low))
    }

    fn negated_where(self, condition: Bits<'a>) -> Self {
        let negated = self.of(0 - self.high - any(self.low), 0 - self.low);
        self.unless(condition, negated)
    }

    /// Shifts right. The last bit is then set if a bit was lost.
    fn lowered_by(self, count: Bits<'a>) -> Self {
        let (width, count) = (self.width, count.clamp(0, 2 * self.width - 1));
        let by_half = self.of(self.high.like(0), self.high | any(self.low));
        let Self { high, low, .. } = self.unless(count.is(Sge, width), by_half);
        let count = count & (width - 1);
        let lost = |bits: Bits<'a>| (bits << 1) << (width - 1 - count);
        self.of(high >> count, (low >> count) | lost(high) | any(lost(low)))
    }
}

/// `x * y + z`, rounded once.
pub fn fma<'a>(x: Real<'a>, y: Real<'a>, z: Real<'a>) -> Real<'a> {
    let layout = Layout::of(x);
    let Layout {
        width, precision, ..
    } = layout;
    let [a, b, c] = [x, y, z].map(|it| layout.split(it));
    // Both terms end two bits below the top, and have zeros at their low ends. So one loses bits only
    // if it is too small to cancel much of the other.
    let room = width - 1 - precision;
    let product = Wide::product(a.whole << room, b.whole << room, width);
    let own = a.exponent + b.exponent - 2 * room;
    let addend = product.of(c.whole << (room - 1), c.whole.like(0));
    let other = (c.exponent - (width + room - 1)).unless(c.is_zero, own);

    let (sign, is_less) = (a.sign ^ b.sign, own.is(Slt, other));
    let gap = (own - other).unless(is_less, other - own);
    let lesser = addend.unless(is_less, product).lowered_by(gap);
    let sum = (product.unless(is_less, addend)).plus(lesser.negated_where(sign.is(Ne, c.sign)));
    let flip = sum.high & (-1 << (width - 1));
    let sum = sum.negated_where(flip.is(Ne, 0));
    let (sum_sign, exponent) = (
        sign.unless(is_less, c.sign) ^ flip,
        own.unless(is_less, other),
    );

    // The high half gets the leading bits.
    let is_short = sum.high.is(Eq, 0);
    let sum = sum.unless(is_short, sum.of(sum.low >> 1, sum.low << (width - 1)));
    let exponent = (exponent + width).unless(is_short, exponent + 1);
    let lacking = leading_zeros(sum.high | 1) - 1;
    let whole = (sum.high << lacking) | ((sum.low >> 1) >> (width - 1 - lacking));
    let size = layout.round(whole, exponent - lacking, any(sum.low << lacking));
    let exact = (size | sum_sign).unless(whole.is(Eq, 0), 0);

    // A product with one of these is exact anyway.
    let is_plain = a.is_zero | b.is_zero | a.is_beyond | b.is_beyond;
    let exact = exact.as_real().unless(c.is_beyond, z);
    let is_idle = (a.is_zero | b.is_zero) & (a.is_beyond | b.is_beyond | c.is_zero).is(Eq, 0);
    exact.unless(is_plain, x * y + z).unless(is_idle, z)
}
