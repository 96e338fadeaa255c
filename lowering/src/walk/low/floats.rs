//! The instructions on floats. Each operand is an `i32` or an `i64`, and an `f16` is the low half of one.

use crate::{
    emit::Emitter,
    values::{convert, dot_pairs, float_arithmetic, integer_to_float},
};
use loom_dialects::{
    Flags,
    Lanewise::*,
    Scalar::{self, *},
    Value,
    words::FloatPredicate::{Oge, Uno},
};

pub fn format(name: &str) -> Option<Scalar> {
    [F16, F32, F64]
        .into_iter()
        .find(|it| it.to_string() == name)
}

pub fn read(e: &Emitter, bits: Value, format: Scalar) -> Option<Value> {
    match (format, e.element(bits)) {
        (F16, I32) => Some(e.reinterpret(e.trunci(bits, I16), F16)),
        (F32, I32) | (F64, I64) => Some(e.reinterpret(bits, format)),
        _ => None,
    }
}

fn read_pair(e: &Emitter, bits: Value, format: Scalar) -> Option<Value> {
    let fits = e.element(bits).bits() == 2 * format.bits();
    fits.then(|| e.bitcast(bits, e.vector_ty(2, format)))
}

/// `name` lacks its `v_` or `s_`.
pub fn instruction(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let result = match name.strip_prefix("cvt_") {
        Some(name) if operands.len() == 1 => conversion(e, name, operands[0])?,
        _ => mixed(e, name, operands).or_else(|| uniform(e, name, operands))?,
    };
    Some(match (e.element(result), e.lanes(result)) {
        (F16, None) => e.extui(e.reinterpret(result, I16), I32),
        _ => result,
    })
}

/// All operands and the result have one type.
fn uniform(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let (name, ty) = name.rsplit_once('_')?;
    let (format, packed) = (format(ty)?, name.strip_prefix("pk_"));
    let read = if packed.is_some() { read_pair } else { read };
    let operands: Vec<_> = operands
        .iter()
        .map(|it| read(e, *it, format))
        .collect::<Option<_>>()?;
    let plain = |kind, operands: &[Value]| float_arithmetic(e, kind, format, operands);
    let exact = |kind, operands: &[Value]| match (kind, operands) {
        // A GPU takes -0 to be less than +0, and a CPU may give either.
        (Minnumf | Maxnumf, &[a, b]) if e.machine().runs_in_turn() => {
            let ordered = plain(if kind == Minnumf { Minimumf } else { Maximumf }, operands);
            e.select(e.cmpf(Uno, a, b), plain(kind, operands), ordered)
        }
        _ => plain(kind, operands),
    };
    let rough = |kind, operands: &[Value]| {
        (format == F32 && packed.is_none())
            .then(|| float_arithmetic(&e.with_flags(Flags::AFN), kind, F32, operands))
    };
    let twice = |first, second, [a, b, c]: [Value; 3]| exact(second, &[exact(first, &[a, b]), c]);
    let name = packed.unwrap_or(name);
    Some(match (name.trim_end_matches("_num"), &operands[..]) {
        ("add", &[a, b]) => exact(Addf, &[a, b]),
        ("sub", &[a, b]) | ("subrev", &[b, a]) => exact(Subf, &[a, b]),
        ("mul", &[a, b]) => exact(Mulf, &[a, b]),
        ("fma" | "fmaak" | "fmamk", &[a, b, c]) | ("fmac", &[c, a, b]) => exact(Fmaf, &[a, b, c]),
        ("min" | "minnum", &[a, b]) => exact(Minnumf, &[a, b]),
        ("max" | "maxnum", &[a, b]) => exact(Maxnumf, &[a, b]),
        ("minimum", &[a, b]) => exact(Minimumf, &[a, b]),
        ("maximum", &[a, b]) => exact(Maximumf, &[a, b]),
        ("min3", &[a, b, c]) => twice(Minnumf, Minnumf, [a, b, c]),
        ("max3", &[a, b, c]) => twice(Maxnumf, Maxnumf, [a, b, c]),
        ("minmax", &[a, b, c]) => twice(Minnumf, Maxnumf, [a, b, c]),
        ("maxmin", &[a, b, c]) => twice(Maxnumf, Minnumf, [a, b, c]),
        ("minimum3", &[a, b, c]) => twice(Minimumf, Minimumf, [a, b, c]),
        ("maximum3", &[a, b, c]) => twice(Maximumf, Maximumf, [a, b, c]),
        ("minimummaximum", &[a, b, c]) => twice(Minimumf, Maximumf, [a, b, c]),
        ("maximumminimum", &[a, b, c]) => twice(Maximumf, Minimumf, [a, b, c]),
        ("med3", &[a, b, c]) => {
            let has_nan = e.ori(e.cmpf(Uno, a, b), e.cmpf(Uno, c, c));
            let (lesser, capped) = (exact(Minnumf, &[a, b]), twice(Maxnumf, Minnumf, [a, b, c]));
            e.select(
                has_nan,
                exact(Minnumf, &[lesser, c]),
                exact(Maxnumf, &[lesser, capped]),
            )
        }
        ("floor", &[a]) => exact(Floorf, &[a]),
        ("ceil", &[a]) => exact(Ceilf, &[a]),
        ("trunc", &[a]) => exact(Truncf, &[a]),
        ("rndne", &[a]) => exact(Roundevenf, &[a]),
        ("rcp", &[a]) => rough(Divf, &[e.float_like(a, 1.0), a])?,
        ("sqrt", &[a]) => rough(Sqrtf, &[a])?,
        ("rsq", &[a]) => rough(Rsqrtf, &[a])?,
        ("exp", &[a]) => rough(Exp2f, &[a])?,
        ("log", &[a]) => rough(Log2f, &[a])?,
        ("sin", &[a]) => rough(Sinturnsf, &[a])?,
        ("cos", &[a]) => rough(Costurnsf, &[a])?,
        _ => return None,
    })
}

/// Some operands are halves of their registers.
fn mixed(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    if let Some(parts) = (name.strip_prefix("fma_mix_f32_")).or(name.strip_prefix("mad_mix_f32_")) {
        let single = |(part, bits): (&str, &Value)| match part {
            "f32" => read(e, *bits, F32),
            "f16lo" => conversion(e, "f32_f16", *bits),
            "f16hi" => conversion(e, "hi_f32_f16", *bits),
            _ => None,
        };
        let singles: Vec<_> = parts
            .split('_')
            .zip(operands)
            .map(single)
            .collect::<Option<_>>()?;
        let fits = singles.len() == 3 && operands.len() == 3 && parts.split('_').count() == 3;
        return fits.then(|| float_arithmetic(e, Fmaf, F32, &singles));
    }
    let dot = |format, stored, [a, b, sum]: [Value; 3]| {
        let factors = [read_pair(e, a, stored)?, read_pair(e, b, stored)?];
        Some(dot_pairs(
            e,
            format,
            factors,
            e.splat(read(e, sum, F32)?, 1),
        ))
    };
    match (name, operands) {
        ("dot2_f32_f16", &[a, b, sum]) => dot(F16, F16, [a, b, sum]),
        ("dot2_f32_bf16", &[a, b, sum]) => dot(BF16, I16, [a, b, sum]),
        ("pack_b32_f16", &[a, b]) => Some(e.vector_of(&[read(e, a, F16)?, read(e, b, F16)?])),
        _ => None,
    }
}

/// `name` has the result's type, and then the operand's.
fn conversion(e: &Emitter, name: &str, bits: Value) -> Option<Value> {
    let word = (e.element(bits) == I32).then_some(bits);
    let (to, from) = name.rsplit_once('_')?;
    Some(match (to, from) {
        ("hi_f32", "f16") => conversion(e, "f32_f16", e.shrui(word?, e.i32(16)))?,
        ("f32", "i32" | "u32") => integer_to_float(e, word?, from == "i32", F32),
        ("f32", "ubyte0" | "ubyte1" | "ubyte2" | "ubyte3") => {
            let shift = 8 * from.strip_prefix("ubyte")?.parse::<i64>().ok()?;
            e.uitofp(e.andi(e.shrui(word?, e.i32(shift)), e.i32(255)), F32)
        }
        ("i32" | "u32", "f32") => saturated(e, read(e, bits, F32)?, to == "i32"),
        _ => {
            let from = format(from)?;
            convert(e, read(e, bits, from)?, from, format(to)?)
        }
    })
}

/// The integer nearest to the whole part of `x`, and zero for a NaN.
fn saturated(e: &Emitter, x: Value, signed: bool) -> Value {
    let (least, most) = match signed {
        true => (i64::from(i32::MIN), i64::from(i32::MAX)),
        false => (0, i64::from(u32::MAX)),
    };
    let number = |value: i64| e.float_like(x, value as f64);
    let (is_large, zero) = (e.cmpf(Oge, x, number(most + 1)), number(0));
    let is_apart = e.ori(is_large, e.cmpf(Uno, x, x));
    let within = e.select(is_apart, zero, e.maxnumf(x, number(least)));
    let whole = if signed {
        e.fptosi(within, I32)
    } else {
        e.fptoui(within, I32)
    };
    e.select(is_large, e.i32(most), whole)
}
