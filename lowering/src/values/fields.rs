//! Bit fields, and little-endian streams of them.

use super::{bytes, element, integer::arithmetic};
use crate::{emit::Emitter, math::Bits};
use loom_dialects::{Field, Lanewise, Op, Scalar, Value};

pub fn width(op: Op) -> u32 {
    op.int(Field::Width).expect("the op has a width") as u32
}

fn offset(op: Op) -> i64 {
    op.int(Field::Offset).expect("the op has an offset")
}

/// The lowest `width` bits.
fn mask(width: u32) -> i64 {
    (u64::MAX.checked_shr(64 - width).unwrap_or(0)).cast_signed()
}

/// A field of each lane, extended to the lane's own width.
pub fn field(e: &Emitter, value: Value, offset: i64, width: u32, signed: bool) -> Value {
    let apply = |kind, value, literal| arithmetic(e, kind, &[value, e.int_like(value, literal)]);
    if signed {
        let spare = i64::from(e.element(value).bits() - width);
        apply(
            Lanewise::Shrsi,
            apply(Lanewise::Shli, value, spare - offset),
            spare,
        )
    } else {
        apply(
            Lanewise::Andi,
            apply(Lanewise::Shrui, value, offset),
            mask(width),
        )
    }
}

pub fn extract(e: &Emitter, op: Op, value: Value, signed: bool) -> Value {
    e.resize(
        field(e, value, offset(op), width(op), signed),
        element(op.result(0)),
        signed,
    )
}

pub fn insert(e: &Emitter, op: Op, field: Value, into: Value) -> Value {
    let (offset, mask) = (offset(op), mask(width(op)));
    let field = Bits::new(e, field).unsigned(e.element(into));
    ((Bits::new(e, into) & !(mask << offset)) | ((field & mask) << offset)).value
}

/// The widest unit, up to a word, that a stream of `bits` can be cut into. No unit is narrower than
/// the stream's own `element`.
fn unit_of(bits: usize, element: Scalar) -> Scalar {
    match element.bits() < 32 && bits.is_multiple_of(32) {
        true => Scalar::I32,
        false => element,
    }
}

/// The type in which fields and units are shifted.
fn carrier(width: u32, unit: Scalar) -> Scalar {
    if width.max(unit.bits()) > 32 {
        Scalar::I64
    } else {
        Scalar::I32
    }
}

/// Joins the low `width` bits of the lanes into a vector of `element`, which they fill exactly.
pub fn pack(e: &Emitter, vector: Value, width: u32, element: Scalar) -> Value {
    let fields = e.scalars(vector);
    let total = fields.len() * width as usize;
    let unit = unit_of(total, element);
    let (size, step, carrier) = (unit.bits() as usize, width as usize, carrier(width, unit));
    let unit_at = |start: usize| {
        let part = |index: usize| {
            let field = Bits::new(e, fields[index]).unsigned(carrier) & mask(width);
            match (index * step).checked_sub(start) {
                Some(shift) => field << shift as i64,
                None => field >> (start - index * step) as i64,
            }
        };
        let parts = (start / step..(start + size).div_ceil(step)).map(part);
        parts
            .reduce(|a, b| a | b)
            .expect("a unit holds a field")
            .unsigned(unit)
            .value
    };
    let units: Vec<_> = (0..total).step_by(size).map(unit_at).collect();
    e.bitcast(
        e.vector_of(&units),
        e.vector_ty(total / element.bits() as usize, element),
    )
}

/// Cuts the bits of a vector into fields of `width` bits, and extends each to `element`.
pub fn unpack(e: &Emitter, vector: Value, width: u32, signed: bool, element: Scalar) -> Value {
    let own = e.element(vector);
    let total = e.lanes(vector).unwrap_or(1) * own.bits() as usize;
    let unit = unit_of(total, own);
    let (size, step, carrier) = (unit.bits() as usize, width as usize, carrier(width, unit));
    let units = e.scalars(e.bitcast(vector, e.vector_ty(total / size, unit)));
    if (width, unit, element) == (4, Scalar::I32, Scalar::I8)
        && let Some(bytes) = bytes::from_nibbles(e, &units, signed)
    {
        return bytes;
    }
    let field_at = |start: usize| {
        let unit = |index: usize| Bits::new(e, units[index]).unsigned(carrier);
        let (first, offset) = (start / size, start % size);
        let (holder, offset) = if offset + step <= size {
            (unit(first), offset)
        } else {
            let later = first + 1..(start + step).div_ceil(size);
            let later = later.map(|index| unit(index) << (index * size - start) as i64);
            (later.fold(unit(first) >> offset as i64, |a, b| a | b), 0)
        };
        e.resize(
            field(e, holder.value, offset as i64, width, signed),
            element,
            signed,
        )
    };
    e.vector_of(
        &(0..total / step)
            .map(|index| field_at(index * step))
            .collect::<Vec<_>>(),
    )
}
