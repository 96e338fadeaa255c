//! Dot products. The operands of each are two factors and the sums so far.

use super::{convert, element, fields::field, float, lane_count};
use crate::{emit::Emitter, math::native_lanes, native::Native};
use loom_dialects::{
    Lanewise, Op, Scalar, Value,
    words::{ByteFormats, ByteSigns, NibbleSigns},
};

/// `vector.dotf`
pub fn sequential(e: &Emitter, op: Op, operands: &[Value]) -> Value {
    let format = element(op.result(0));
    (0..lane_count(op.operand(0))).fold(operands[2], |sum, lane| {
        let [a, b] = [0, 1].map(|side| e.extract(operands[side], lane));
        float::arithmetic(e, Lanewise::Fmaf, format, &[a, b, sum])
    })
}

/// Adds each run of consecutive products to one lane of `sums`, by fused multiply-adds.
fn accumulate(e: &Emitter, factors: [Value; 2], run: usize, sums: Value) -> Value {
    let lanes = e.lanes(sums).expect("the sums are a vector");
    (0..run).fold(sums, |sums, term| {
        let [a, b] = factors.map(|it| e.shuffle(it, it, (0..lanes).map(|lane| lane * run + term)));
        e.fma(a, b, sums)
    })
}

/// `vector.dot2f`
pub fn pairs(e: &Emitter, format: Scalar, factors: [Value; 2], sums: Value) -> Value {
    let native = |(lane, sum)| {
        let [a, b] = factors.map(|it| e.slice(it, 2 * lane, 2));
        e.machine().native(e, Native::Dot2, &[a, b, sum])
    };
    match e
        .scalars(sums)
        .into_iter()
        .enumerate()
        .map(native)
        .collect::<Option<Vec<_>>>()
    {
        Some(sums) => e.vector_of(&sums),
        None => accumulate(
            e,
            factors.map(|it| convert(e, it, format, Scalar::F32)),
            2,
            sums,
        ),
    }
}

/// `vector.dot4f8`
pub fn bytes(e: &Emitter, op: Op, operands: &[Value]) -> Value {
    let formats = byte_formats(op);
    native_lanes(e, Native::DotBytes { formats }, operands)
        .unwrap_or_else(|| accumulate(e, byte_factors(e, op, operands), 4, operands[2]))
}

fn byte_formats(op: Op) -> [Scalar; 2] {
    let (fp8, bf8) = (Scalar::F8E4M3, Scalar::F8E5M2);
    match ByteFormats::of(op) {
        ByteFormats::Fp8fp8 => [fp8, fp8],
        ByteFormats::Fp8bf8 => [fp8, bf8],
        ByteFormats::Bf8fp8 => [bf8, fp8],
        ByteFormats::Bf8bf8 => [bf8, bf8],
    }
}

/// The elements of both factors of `vector.dot4f8`, in `f32`.
pub fn byte_factors(e: &Emitter, op: Op, operands: &[Value]) -> [Value; 2] {
    [0, 1].map(|side| floats_of_bytes(e, operands[side], byte_formats(op)[side]))
}

/// An `f32` for each byte of `words`, which is a float of that format.
pub fn floats_of_bytes(e: &Emitter, words: Value, format: Scalar) -> Value {
    let count = e.lanes(words).unwrap_or(1) * e.element(words).bits() as usize / 8;
    let bytes = e.bitcast(words, e.vector_ty(count, Scalar::I8));
    convert(e, bytes, format, Scalar::F32)
}

/// Whether the fields of each factor are signed.
pub fn signs(op: Op) -> [bool; 2] {
    match (ByteSigns::find(op), NibbleSigns::find(op)) {
        (Some(ByteSigns::S8s8), _) | (_, Some(NibbleSigns::S4s4)) => [true, true],
        (Some(ByteSigns::U8s8), _) | (_, Some(NibbleSigns::U4s4)) => [false, true],
        (Some(ByteSigns::S8u8), _) | (_, Some(NibbleSigns::S4u4)) => [true, false],
        (Some(ByteSigns::U8u8), _) | (_, Some(NibbleSigns::U4u4)) => [false, false],
        (None, None) => unreachable!("the op is a product of fields"),
    }
}

/// `vector.dot4i` and `vector.dot8i4`, whose fields have `bits` bits.
pub fn fields(e: &Emitter, signed: [bool; 2], operands: &[Value], bits: u32) -> Value {
    let sums = operands[2];
    let [a, b] = [0, 1].map(|side| e.bitcast(operands[side], sums.mlir_type()));
    let native =
        |signed, a, b, sums| native_lanes(e, Native::DotFields { bits, signed }, &[a, b, sums]);
    // Flipping the top bit of a signed field adds that bit's value, and makes it unsigned.
    let by_unsigned = || {
        let (plain, other) = if signed[0] { (b, a) } else { (a, b) };
        let top_bits = e.int_like(a, if bits == 8 { 0x8080_8080 } else { 0x8888_8888 });
        let excess = native([false; 2], plain, top_bits, e.int_like(a, 0))?;
        Some(e.subi(
            native([false; 2], plain, e.xori(other, top_bits), sums)?,
            excess,
        ))
    };
    (e.machine().dot_words(e, bits, signed, [a, b, sums]))
        .or_else(|| native(signed, a, b, sums))
        .or_else(|| (signed[0] != signed[1]).then(by_unsigned)?)
        .unwrap_or_else(|| by_fields(e, signed, [a, b, sums], bits))
}

/// [`fields`] on words, with no instruction for it.
pub fn by_fields(e: &Emitter, signed: [bool; 2], [a, b, sums]: [Value; 3], bits: u32) -> Value {
    (0..32).step_by(bits as usize).fold(sums, |sums, offset| {
        let [a, b] = [(a, signed[0]), (b, signed[1])].map(|it| field(e, it.0, offset, bits, it.1));
        e.addi(sums, e.muli(a, b))
    })
}
