//! Reduces an angle to within an eighth of a turn of an axis.

use super::{Bits, Real, coefficients::TURNS_PER_RADIAN};
use loom_dialects::{
    Scalar,
    words::{FloatPredicate, IntPredicate::Ne},
};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, TAU};

/// The angle `radians + quarters π/2`. Only the lowest two bits of `quarters`, an `i32`, count.
#[derive(Clone, Copy)]
pub struct Angle<'a> {
    pub radians: Real<'a>,
    pub quarters: Bits<'a>,
}

impl<'a> Angle<'a> {
    /// An infinity gives NaN radians.
    pub fn of_turns(turns: Real<'a>) -> Self {
        let fraction = turns - turns.round_even();
        let quarters = (fraction * 4.0).round_even();
        Self {
            radians: quarters.fma(-0.25, fraction) * TAU,
            quarters: quarters.max(-2.0).to_i32(),
        }
    }

    /// `size` is not negative. An infinity gives NaN radians.
    pub fn of_radians(size: Real<'a>) -> Self {
        let e = size.e;
        let is_large = size.is(FloatPredicate::Uge, size.pick(2f64.powi(17), 2f64.powi(30)));
        let reduce_lane = |(size, is_large)| {
            let values = |angle: Angle| vec![angle.radians.value, angle.quarters.value];
            let unlikely = e.intrinsic("llvm.expect", &[is_large, e.bool(false)], e.ty(Scalar::I1));
            e.branch(
                unlikely,
                &[e.ty(e.element(size)), e.ty(Scalar::I32)],
                |e| values(Angle::of_large(Real::new(e, size))),
                |e| values(Angle::of_moderate(Real::new(e, size))),
            )
        };
        let lanes = e
            .scalars(size.value)
            .into_iter()
            .zip(e.scalars(is_large.value));
        let lanes: Vec<_> = lanes.map(reduce_lane).collect();
        let [radians, quarters] = [0, 1].map(|part| match e.lanes(size.value) {
            Some(_) => e.vector_of(&lanes.iter().map(|it| it[part]).collect::<Vec<_>>()),
            None => lanes[0][part],
        });
        Self {
            radians: size.with(radians),
            quarters: Bits::new(&e, quarters),
        }
    }

    /// Cody and Waite's method: subtracts multiples of π/2, which is held in three floats.
    fn of_moderate(size: Real<'a>) -> Self {
        let parts = size.pick(
            [
                FRAC_PI_2,
                -4.371_138_828_673_793e-8,
                -1.715_124_510_005_882e-15,
            ],
            [
                FRAC_PI_2,
                6.123_233_995_736_766e-17,
                -1.497_384_904_859_169_8e-33,
            ],
        );
        let quarters = (size * FRAC_2_PI).round_even();
        Self {
            radians: parts
                .into_iter()
                .fold(size, |rest, part| quarters.fma(-part, rest)),
            quarters: quarters.to_i32(),
        }
    }

    /// Payne and Hanek's method: multiplies the significand by just those bits of 1 / 2π that bear
    /// on the fraction of a turn. It works in 32-bit words, each held in an `i64`.
    fn of_large(size: Real<'a>) -> Self {
        let (bits, shift) = (size.bits().unsigned(Scalar::I64), size.fraction_bits());
        let significand = (bits & ((1 << shift) - 1)) | (1 << shift);
        let exponent = (bits >> shift).unsigned(Scalar::I32) - (size.bias() + shift);
        let window = turns_per_power(size, exponent);

        // The product, from its least significant word, without its whole turns.
        let mut words = vec![bits.like(0); window.len()];
        let factors = [significand & 0xffff_ffff, significand >> 32];
        for (start, factor) in factors.into_iter().enumerate().take(size.pick(1, 2)) {
            let mut carry = bits.like(0);
            for (word, other) in words[start..].iter_mut().zip(window.iter().rev()) {
                let sum = factor * *other + *word + carry;
                (*word, carry) = (sum & 0xffff_ffff, sum >> 32);
            }
        }

        // The top word, less its nearest quarter, is signed. While the sum cancels it is exact.
        let top = words
            .pop()
            .expect("the window has words")
            .unsigned(Scalar::I32);
        let quarters = (top + (1 << 29)) >> 30;
        let mut turns = (top - (quarters << 30)).to_real(Scalar::F64);
        for word in words.iter().rev() {
            turns = turns.fma(2f64.powi(32), word.to_real(Scalar::F64));
        }
        let radians = (turns * (TAU * 2f64.powi(-32 * window.len() as i32))).to(size.element());
        Self {
            radians: radians + size * 0.0,
            quarters,
        }
    }
}

/// The leading words of the fraction of `2^exponent / 2π`, for the exponent of the last bit of a
/// float like `like`. Selects find them, so that the code needs no table in memory.
fn turns_per_power<'a>(like: Real<'a>, exponent: Bits<'a>) -> Vec<Bits<'a>> {
    let (length, stages) = like.pick((3, 3), (6, 5));
    // A word of zeros comes first, for exponents down to -32.
    let position = exponent + 32;
    let table = [0].into_iter().chain(TURNS_PER_RADIAN);
    let mut words: Vec<_> = table.map(|word| position.like(word.into())).collect();
    for stage in (0..stages).rev() {
        let (step, is_set) = (1 << stage, (position & (32 << stage)).is(Ne, 0));
        words = (0..length + step)
            .map(|at| words[at].unless(is_set, words[at + step]))
            .collect();
    }
    let join = |pair: &[Bits<'a>]| {
        let operands = [pair[0].value, pair[1].value, position.value];
        let word = like
            .e
            .intrinsic("llvm.fshl", &operands, position.value.mlir_type());
        position.with(word).unsigned(Scalar::I64)
    };
    words.windows(2).map(join).collect()
}
