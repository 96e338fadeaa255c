//! Conversions to and from floats. Each rounds once, and none calls a run-time library.

use super::{Minifloat, bytes, unpack};
use crate::{
    emit::Emitter,
    math::{Bits, Real},
    native::Native,
};
use loom_dialects::{
    Flags, Scalar, Value,
    words::{
        FloatPredicate::{Ogt, One, Uno},
        IntPredicate::Ult,
    },
};

/// Converts between two of Loom's float types. Equal types, of any kind, give the value back.
pub fn convert(e: &Emitter, value: Value, from: Scalar, to: Scalar) -> Value {
    if from == to {
        return value;
    }
    let e = &e.with_flags(Flags::NONE);
    if (from, to) == (Scalar::F64, Scalar::F32) {
        return e.truncf(value, to);
    }
    if to == Scalar::BF16
        && let Some(format) = Minifloat::of(from)
    {
        return match widen_bytes(e, value, from) {
            Some(single) => {
                (Real::new(e, single).bits() >> 16)
                    .unsigned(Scalar::I16)
                    .value
            }
            None => format.decode_to_bf16(e, value),
        };
    }
    let single = narrowable(e, value, from);
    match (to, Minifloat::of(to)) {
        (_, Some(format)) => format.encode(Real::new(e, single)),
        (Scalar::BF16, _) => narrow_to_bf16(e, single, false),
        (Scalar::F16, _) => e.truncf(single, to),
        _ => e.extf(single, to),
    }
}

/// An `f32` that any narrower format rounds as it would round `value`. It is exact unless `from` is
/// `f64`.
pub fn narrowable(e: &Emitter, value: Value, from: Scalar) -> Value {
    match from {
        Scalar::F64 => single_rounded_to_odd(Real::new(e, value)).value,
        Scalar::F32 | Scalar::F16 => e.extf(value, Scalar::F32),
        Scalar::BF16 => widen_bf16(e, value),
        _ => widen_bytes(e, value, from).unwrap_or_else(|| {
            let format = Minifloat::of(from).expect("the format has 8 bits");
            format.decode(e, value).value
        }),
    }
}

/// Narrows the result of one instruction whose operands were widened from `format`.
pub fn narrow_result(e: &Emitter, value: Value, format: Scalar) -> Value {
    match format {
        Scalar::BF16 => narrow_to_bf16(e, value, true),
        _ => convert(e, value, e.element(value), format),
    }
}

/// Moves `nearest`, where it is inexact, to whichever neighbour of the true value has an odd last
/// bit. Rounding that again, to two or more bits fewer, is the same as rounding once.
pub fn to_odd<'a>(nearest: Real<'a>, is_inexact: Bits<'a>, overshoots: Bits<'a>) -> Real<'a> {
    let bits = nearest.bits();
    let toward_zero = bits.unless(overshoots, bits - 1);
    bits.unless(is_inexact, toward_zero | 1).as_real()
}

fn single_rounded_to_odd(double: Real) -> Real {
    let nearest = double.to(Scalar::F32);
    let back = nearest.to(Scalar::F64);
    to_odd(
        nearest,
        back.is(One, double),
        back.abs().is(Ogt, double.abs()),
    )
}

fn widen_bf16(e: &Emitter, value: Value) -> Value {
    let Some(lanes) = e.lanes(value).filter(|lanes| lanes % 2 == 0) else {
        let bits = Bits::new(e, e.reinterpret(value, Scalar::I16));
        return (bits.unsigned(Scalar::I32) << 16).as_real().value;
    };
    let words = e.scalars(e.bitcast(value, e.vector_ty(lanes / 2, Scalar::I32)));
    let halves = words
        .into_iter()
        .map(|it| Bits::new(e, it))
        .flat_map(|it| [it << 16, it & !0xffff]);
    e.vector_of(&halves.map(|it| it.as_real().value).collect::<Vec<_>>())
}

/// `nan_is_safe` promises that a NaN has its low 16 bits clear, so that rounding it as a number
/// leaves a NaN.
fn narrow_to_bf16(e: &Emitter, single: Value, nan_is_safe: bool) -> Value {
    if let Some(native) = e.machine().native(e, Native::NarrowToBf16, &[single]) {
        return native;
    }
    let single = Real::new(e, single);
    let bits = single.bits();
    let mut rounded = bits + ((bits >> 16) & 1) + 0x7fff;
    if !nan_is_safe {
        rounded = rounded.unless(single.is(Uno, single), -1);
    }
    (rounded >> 16).unsigned(Scalar::I16).value
}

/// `None` if the machine has no instruction for it.
fn widen_bytes(e: &Emitter, value: Value, format: Scalar) -> Option<Value> {
    let native = |word, byte| {
        e.machine()
            .native(e, Native::WidenByte { format, byte }, &[word])
    };
    let lanes: Option<Vec<_>> = match bytes::words(e, value) {
        Some(words) => (0..4 * words.len())
            .map(|lane| native(words[lane / 4], lane % 4))
            .collect(),
        None => (e.scalars(value).iter())
            .map(|it| native(e.extui(*it, Scalar::I32), 0))
            .collect(),
    };
    lanes.map(|lanes| match e.lanes(value) {
        Some(_) => e.vector_of(&lanes),
        None => lanes[0],
    })
}

pub fn integer_to_float(e: &Emitter, value: Value, signed: bool, to: Scalar) -> Value {
    let nearest = |value, to| {
        if signed {
            e.sitofp(value, to)
        } else {
            e.uitofp(value, to)
        }
    };
    let width = e.element(value).bits();
    if to == Scalar::F16
        && let Some(halves) = bytes::to_halves(e, value, signed)
    {
        return halves;
    }
    let value = match bytes::words(e, value) {
        // LLVM would extend some of the bytes through 16 bits.
        Some(_) if signed && to != Scalar::F16 => unpack(e, value, 8, signed, Scalar::I32),
        _ => value,
    };
    match to {
        Scalar::F32 | Scalar::F64 => nearest(value, to),
        Scalar::F16 if width <= 16 => nearest(value, to),
        // An integer that `f32` would round is in range only for this narrow format.
        Scalar::BF16 if width == 32 => convert(e, nearest(value, Scalar::F64), Scalar::F64, to),
        Scalar::BF16 if width == 64 => {
            // Where an `f64` has no room for the low 11 bits, they are gathered into the next one.
            let bits = Bits::new(e, value);
            let sticky = (bits | ((bits & 0x7ff) + 0x7ff)) & !0x7ff;
            let fits = (bits + (1 << 53)).is(Ult, 1 << 54);
            convert(
                e,
                nearest(sticky.unless(fits, bits).value, Scalar::F64),
                Scalar::F64,
                to,
            )
        }
        Scalar::BF16 => narrow_to_bf16(e, nearest(value, Scalar::F32), true),
        _ => convert(e, nearest(value, Scalar::F32), Scalar::F32, to),
    }
}

pub fn float_to_integer(
    e: &Emitter,
    value: Value,
    from: Scalar,
    signed: bool,
    to: Scalar,
) -> Value {
    let value = convert(e, value, from, working(from));
    // Machines convert to 32 bits. A result that does not fit the narrow type then wraps.
    let through = if to == Scalar::I64 { to } else { Scalar::I32 };
    bytes::truncate(
        e,
        if signed {
            e.fptosi(value, through)
        } else {
            e.fptoui(value, through)
        },
        to,
    )
}

/// The type in which a format's plain arithmetic and comparisons are done.
pub fn working(format: Scalar) -> Scalar {
    match format {
        Scalar::F16 => Scalar::F16,
        _ => wide(format),
    }
}

/// The type in which a format's functions are computed.
pub fn wide(format: Scalar) -> Scalar {
    match format {
        Scalar::F64 => Scalar::F64,
        _ => Scalar::F32,
    }
}
