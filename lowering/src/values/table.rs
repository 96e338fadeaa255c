//! Tables that are held in vectors.

use super::{conversion::wide, convert, element, lane_count, shape::pick};
use crate::{
    emit::Emitter,
    math::{Bits, native_lanes},
    native::Native,
};
use loom_dialects::{
    Op, Scalar, Value,
    words::{FloatPredicate, IntPredicate, NanBin, Tie},
};

/// The lane of `table` that each of `indices` names.
pub fn lookup(e: &Emitter, table: Value, indices: Value) -> Value {
    lookup_bytes(e, table, indices).unwrap_or_else(|| {
        let indices = e.resize(indices, Scalar::I32, false);
        e.map_lanes(&[indices], |index| pick(e, table, index[0]))
    })
}

/// Looks up four lanes at once in a table of up to 16 bytes.
fn lookup_bytes(e: &Emitter, table: Value, indices: Value) -> Option<Value> {
    let entries = e
        .lanes(table)
        .filter(|it| *it <= 16 && e.element(table) == Scalar::I8)?;
    let lanes = e.lanes(indices).filter(|lanes| lanes % 4 == 0)?;
    let words = |bytes, lanes: usize| e.bitcast(bytes, e.vector_ty(lanes / 4, Scalar::I32));
    let table = words(e.shuffle(table, table, (0..16).map(|at| at % entries)), 16);
    let indices = Bits::new(e, words(e.resize(indices, Scalar::I8, false), lanes));
    let permute =
        |high, low, picks: Bits| native_lanes(e, Native::PermuteBytes, &[high, low, picks.value]);
    let word = |index| e.splat(e.extract(table, index), lanes / 4);
    let picks = indices & 0x0707_0707;
    let mut found = permute(word(1), word(0), picks)?;
    if entries > 8 {
        let halves = ((indices >> 1) & 0x0404_0404) | 0x0302_0100;
        found = permute(permute(word(3), word(2), picks)?, found, halves)?;
    }
    Some(e.bitcast(found, e.vector_ty(lanes, Scalar::I8)))
}

pub fn quantize(e: &Emitter, op: Op, values: Value, thresholds: Value) -> Value {
    let (format, code) = (element(op.operand(0)), element(op.result(0)));
    let mut counts = e.constant(
        e.ty_like(values, Scalar::I32),
        loom_dialects::Literal::Int(0),
    );
    // An unordered comparison counts every threshold for a NaN, and an ordered one none.
    let (of_floats, of_integers) = match (NanBin::of(op), Tie::of(op)) {
        (NanBin::Zero, Tie::Lower) => (FloatPredicate::Ogt, IntPredicate::Sgt),
        (NanBin::Zero, Tie::Upper) => (FloatPredicate::Oge, IntPredicate::Sge),
        (NanBin::Max, Tie::Lower) => (FloatPredicate::Ugt, IntPredicate::Sgt),
        (NanBin::Max, Tie::Upper) => (FloatPredicate::Uge, IntPredicate::Sge),
    };
    let compared = if format.is_float() {
        wide(format)
    } else {
        format
    };
    let values = convert(e, values, format, compared);
    let thresholds = convert(e, thresholds, element(op.operand(1)), compared);
    for index in 0..lane_count(op.operand(1)) {
        let threshold = e.splat_like(e.extract(thresholds, index), values);
        let is_above = match format.is_float() {
            true => e.cmpf(of_floats, values, threshold),
            false => e.cmpi(of_integers, values, threshold),
        };
        counts = e.addi(counts, e.extui(is_above, Scalar::I32));
    }
    e.resize(counts, code, false)
}
