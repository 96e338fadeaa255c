//! Constant evaluation, against Rust's own arithmetic.

use crate::random::Random;
use loom_dialects::{
    Flags, Lanewise, Literal, Scalar,
    evaluate::{Operation, pack, round},
};

fn apply(
    lanewise: Lanewise,
    operand: Scalar,
    result: Scalar,
    operands: &[Literal],
) -> Option<Literal> {
    let (lanewise, variant, field, flags) = (Some(lanewise), None, (0, 0), Flags::NONE);
    Operation {
        lanewise,
        operand,
        result,
        variant,
        field,
        flags,
    }
    .apply(operands)
}

#[test]
fn bytes_wrap_and_undefined_results_have_no_value() {
    use Lanewise::*;
    for (a, b) in
        (i8::MIN..=i8::MAX).flat_map(|a| [-128, -7, -1, 0, 1, 3, 7, 8, 127].map(|b| (a, b)))
    {
        let (ua, ub) = (a as u8, b as u8);
        let exact = f64::from(a) / f64::from(b);
        for (lanewise, expected) in [
            (Addi, Some(a.wrapping_add(b))),
            (Subi, Some(a.wrapping_sub(b))),
            (Muli, Some(a.wrapping_mul(b))),
            (Divsi, a.checked_div(b)),
            (Remsi, (b != 0).then(|| a.wrapping_rem(b))),
            (Floordivsi, a.checked_div(b).map(|_| exact.floor() as i8)),
            (Ceildivsi, a.checked_div(b).map(|_| exact.ceil() as i8)),
            (Divui, ua.checked_div(ub).map(|it| it as i8)),
            (Remui, ua.checked_rem(ub).map(|it| it as i8)),
            (Shli, a.checked_shl(ub.into())),
            (Shrsi, a.checked_shr(ub.into())),
            (Shrui, ua.checked_shr(ub.into()).map(|it| it as i8)),
            (Rotli, Some(a.rotate_left(ub.into()))),
            (Rotri, Some(a.rotate_right(ub.into()))),
            (Minui, Some(ua.min(ub) as i8)),
            (Absi, Some(a.wrapping_abs())),
            (Ctlzi, Some(a.leading_zeros() as i8)),
            (Cttzi, Some(a.trailing_zeros() as i8)),
        ] {
            let found = apply(
                lanewise,
                Scalar::I8,
                Scalar::I8,
                &[a, b].map(|it| Literal::Int(it.into())),
            );
            assert_eq!(
                found,
                expected.map(|it| Literal::Int(it.into())),
                "{lanewise:?} {a}, {b}"
            );
        }
    }
}

#[test]
fn floats_round_once_in_their_own_format() {
    let mut random = Random(1);
    for _ in 0..20_000 {
        let [a, b] = [(); 2].map(|()| f32::from_bits(random.next() as u32));
        let literals = [a, b].map(|it| Literal::Float(it.into()));
        for (lanewise, expected) in [
            (Lanewise::Addf, a + b),
            (Lanewise::Mulf, a * b),
            (Lanewise::Divf, a / b),
        ] {
            let found =
                apply(lanewise, Scalar::F32, Scalar::F32, &literals).and_then(Literal::float);
            assert_eq!(
                found.map(f64::to_bits),
                (!expected.is_nan()).then(|| f64::from(expected).to_bits())
            );
        }
        // Halfway between two floats, and a little beyond.
        let integer = (random.next() as i64 >> 39 << 39 | 1 << 38) + random.below(2) as i64;
        let converted = apply(
            Lanewise::Sitofp,
            Scalar::I64,
            Scalar::F32,
            &[Literal::Int(integer)],
        );
        assert_eq!(converted, Some(Literal::Float((integer as f32).into())));
    }
    for (value, scalar, expected) in [
        (65519.0, Scalar::F16, 65504.0),
        (65520.0, Scalar::F16, f64::INFINITY),
        (2049.0, Scalar::F16, 2048.0),
        (3e-8, Scalar::F16, 2f64.powi(-24)),
        (259.0, Scalar::BF16, 260.0),
        (f64::NEG_INFINITY, Scalar::F8E4M3, -448.0),
        (61440.0, Scalar::F8E5M2, f64::INFINITY),
    ] {
        assert_eq!(round(value, scalar), expected, "{value} as {scalar}");
    }
}

#[test]
fn packing_aligns_each_range_and_the_total() {
    assert_eq!(pack(&[10, 3, 20], &[4, 16, 8]), Some(vec![48, 0, 16, 24]));
    assert_eq!(pack(&[i64::MAX, 1], &[1, 2]), None);
}
