//! Works on the four bytes of a word at once, where LLVM would give each byte a register of its own.
//!
//! A function gives `None` unless the lanes come in fours, and the machine has what it takes.

use crate::{emit::Emitter, math::Bits, native::Native};
use loom_dialects::{Lanewise, Scalar, Value};

/// The words that a vector of bytes fills.
pub fn words(e: &Emitter, bytes: Value) -> Option<Vec<Value>> {
    let lanes = e
        .lanes(bytes)
        .filter(|lanes| lanes % 4 == 0 && e.element(bytes) == Scalar::I8)?;
    Some(e.scalars(e.bitcast(bytes, e.vector_ty(lanes / 4, Scalar::I32))))
}

fn join(e: &Emitter, words: &[Value], element: Scalar) -> Value {
    let lanes = words.len() * 32 / element.bits() as usize;
    e.bitcast(e.vector_of(words), e.vector_ty(lanes, element))
}

/// Each byte of `picks` names a byte of `low`, from 0, or of `high`, from 4.
fn permute(e: &Emitter, high: Value, low: Value, picks: i64) -> Option<Value> {
    e.machine()
        .native(e, Native::PermuteBytes, &[high, low, e.i32(picks)])
}

/// Alternates the bytes of two words, starting with `even`.
fn interleave(e: &Emitter, even: Value, odd: Value) -> Option<[Value; 2]> {
    Some([
        permute(e, odd, even, 0x0501_0400)?,
        permute(e, odd, even, 0x0703_0602)?,
    ])
}

/// Truncates each lane to `element`.
pub fn truncate(e: &Emitter, value: Value, element: Scalar) -> Value {
    let fits = element == Scalar::I8 && e.element(value) == Scalar::I32;
    let packed = || {
        e.lanes(value).filter(|lanes| fits && lanes % 4 == 0)?;
        let word = |lanes: &[Value]| {
            let [low, high] = [0, 2].map(|at| permute(e, lanes[at + 1], lanes[at], 0x0400));
            permute(e, high?, low?, 0x0504_0100)
        };
        let words: Option<Vec<_>> = e.scalars(value).chunks(4).map(word).collect();
        Some(join(e, &words?, element))
    };
    packed().unwrap_or_else(|| e.trunci(value, element))
}

/// Each byte as the high half of an `i16`.
pub fn raise(e: &Emitter, bytes: Value) -> Option<Value> {
    let raised = words(e, bytes)?
        .into_iter()
        .map(|word| interleave(e, e.i32(0), word));
    Some(join(
        e,
        raised.collect::<Option<Vec<_>>>()?.as_flattened(),
        Scalar::I16,
    ))
}

/// Each byte as an `f16`. The float 1024 + n has n in its low byte, and 0x64 in its high one.
pub fn to_halves(e: &Emitter, bytes: Value, signed: bool) -> Option<Value> {
    let excess = i64::from(signed) * 128;
    let spread = |word| {
        interleave(
            e,
            e.xori(word, e.i32(excess * 0x0101_0101)),
            e.i32(0x6464_6464),
        )
    };
    let pairs: Option<Vec<_>> = words(e, bytes)?.into_iter().map(spread).collect();
    let halves = join(e, pairs?.as_flattened(), Scalar::F16);
    Some(e.subf(halves, e.float_like(halves, (1024 + excess) as f64)))
}

/// Extends each nibble of some words to a byte.
pub fn from_nibbles(e: &Emitter, words: &[Value], signed: bool) -> Option<Value> {
    let spread = |word: &Value| {
        let [even, odd] = [0, 4].map(|shift| {
            let nibbles = (Bits::new(e, *word) >> shift) & 0x0f0f_0f0f;
            let extended = || ((nibbles ^ 0x0808_0808) + 0x7878_7878) ^ 0x8080_8080;
            if signed { extended() } else { nibbles }
        });
        interleave(e, even.value, odd.value)
    };
    let pairs: Option<Vec<_>> = words.iter().map(spread).collect();
    Some(join(e, pairs?.as_flattened(), Scalar::I8))
}

/// The integer ops whose carries can be kept inside each byte.
pub fn arithmetic(e: &Emitter, kind: Lanewise, operands: &[Value]) -> Option<Value> {
    use Lanewise::*;
    let &[a, b] = operands else { return None };
    let lanes = e
        .lanes(a)
        .filter(|lanes| lanes % 4 == 0 && e.element(a) == Scalar::I8)?;
    let count = match kind {
        Shli | Shrui => e.literal(b)?.int().filter(|count| (0..8).contains(count))?,
        Andi | Ori | Xori | Addi | Subi => 0,
        _ => return None,
    };
    let e = e.with_flags(Default::default());
    let each_byte = |byte: i64| e.i32((byte & 0xff) * 0x0101_0101);
    let (high, low) = (each_byte(0x80), each_byte(0x7f));
    let words = [a, b].map(|bytes| e.bitcast(bytes, e.vector_ty(lanes / 4, Scalar::I32)));
    let result = e.map_lanes(&words, |words| {
        let (a, b) = (words[0], words[1]);
        match kind {
            Andi => e.andi(a, b),
            Ori => e.ori(a, b),
            Xori => e.xori(a, b),
            Shli => e.andi(e.shli(a, e.i32(count)), each_byte(0xff << count)),
            Shrui => e.andi(e.shrui(a, e.i32(count)), each_byte(0xff >> count)),
            // The low seven bits cannot carry or borrow out of their byte.
            Addi => e.xori(
                e.addi(e.andi(a, low), e.andi(b, low)),
                e.andi(e.xori(a, b), high),
            ),
            _ => e.xori(
                e.subi(e.ori(a, high), e.andi(b, low)),
                e.andi(e.not(e.xori(a, b)), high),
            ),
        }
    });
    Some(e.bitcast(result, a.mlir_type()))
}
