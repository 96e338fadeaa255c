//! `vector.decode`, `vector.encode` and `vector.transform`.
//!
//! The schemas are a vocabulary, much of which has no settled meaning. What has none is refused by
//! name: docs/encodings.md lists the rest.

mod format;
mod hadamard;
mod operands;
mod schema;

pub use hadamard::transform;

use crate::{
    emit::Emitter,
    values::{self, combine, convert, element},
};
use format::Format;
use loom_dialects::{AttrValue, Diagnostic, Field, Kind, Lanewise, Op, Scalar, Value};
use operands::Operands;
use schema::{Packing, Schema};

/// The attribute that an op's encoding operand stands for.
fn attribute(op: Op) -> Result<AttrValue, Diagnostic> {
    let mut source = op.value(Field::Encoding).defining_op();
    while let Some(definition) = source {
        match (definition.kind(), definition.attr(Field::Spec)) {
            (Some(Kind::EncodingAssumeMatch), _) => source = definition.operand(0).defining_op(),
            (Some(Kind::EncodingDefine), _) if !definition.values(Field::Named).is_empty() => break,
            (Some(Kind::EncodingDefine | Kind::EncodingAssumeSpec), Some(spec)) => {
                return Ok(spec.decode());
            }
            _ => break,
        }
    }
    Err(op.error(format!(
        "`{}` needs an encoding that is known at compile time",
        op.name()
    )))
}

fn refusal(op: Op, reason: impl std::fmt::Display) -> Diagnostic {
    op.error(format!("`{}` {reason}", op.name()))
}

/// `(q - zero_point) * scale + offset`, where each step rounds to the type of the arithmetic.
pub fn decode(e: &Emitter, op: Op, lowered: &[Value]) -> Result<Value, Diagnostic> {
    let schema = Schema::of(op)?;
    let result = element(op.result(0));
    let mut operands = Operands::new(e, op, lowered, &schema, op.result(0))?;
    check_payload(op, &schema, op.operand(0))?;
    let codes = unpack(e, &schema, lowered[0]);
    if !result.is_float() {
        let Format::Integer { signed, .. } = schema.format else {
            return Err(refusal(op, format!("cannot decode floats to `{result}`")));
        };
        if schema.scale.is_some() || schema.has_codebook {
            return Err(refusal(
                op,
                format!("cannot scale or look up to `{result}`"),
            ));
        }
        return operands.finish(e.resize(codes, result, signed));
    }
    let working = operands.working;
    let mut numbers = match schema.has_codebook {
        true => values::lookup(e, operands.codebook()?, codes),
        false => schema.format.to_float(e, codes, working),
    };
    for (kind, operand) in operands.affine_steps()? {
        numbers = combine(e, kind, working, numbers, operand);
    }
    operands.finish(convert(e, numbers, working, result))
}

/// Undoes the steps of [`decode`], and rounds to nearest even.
pub fn encode(e: &Emitter, op: Op, lowered: &[Value]) -> Result<Value, Diagnostic> {
    let schema = Schema::of(op)?;
    let (source, result) = (element(op.operand(0)), element(op.result(0)));
    let mut operands = Operands::new(e, op, lowered, &schema, op.operand(0))?;
    let saturates = matches!(schema.format, Format::Small(format) if format.saturates());
    match schema.rounding.as_str() {
        "none" | "nearest_even" | "preserve_subnormal" | "finite_only" => {}
        "satfinite" if saturates => {}
        other => return Err(refusal(op, format!("does not support `rounding={other}`"))),
    }
    if !source.is_float() {
        return Err(refusal(
            op,
            format!("does not support a source of `{source}`"),
        ));
    }
    let working = operands.working;
    let mut numbers = convert(e, lowered[0], source, working);
    for (kind, operand) in operands.affine_steps()?.into_iter().rev() {
        let inverse = match kind {
            Lanewise::Addf => Lanewise::Subf,
            Lanewise::Subf => Lanewise::Addf,
            _ => Lanewise::Divf,
        };
        numbers = combine(e, inverse, working, numbers, operand);
    }
    let codes = match schema.format {
        Format::Float(format) => convert(e, numbers, working, format),
        Format::Small(format) if format.has_nan() => format.encode(crate::math::Real::new(
            e,
            values::narrowable(e, numbers, working),
        )),
        _ => return Err(refusal(op, format!("does not support `{}`", schema.name))),
    };
    check_payload(op, &schema, op.result(0))?;
    operands.finish(e.bitcast(codes, e.vector_ty(values::lane_count(op.result(0)), result)))
}

/// What the codes of `payload` stand for before any scale, in `f32`. The op has been lowered.
pub fn encoded_numbers(e: &Emitter, op: Op, payload: Value) -> Result<Value, Diagnostic> {
    let schema = Schema::of(op)?;
    let codes = unpack(e, &schema, payload);
    Ok(schema.format.to_float(e, codes, Scalar::F32))
}

/// The same for all the codes of floats that it takes: its scales, and a payload that it decodes.
pub fn coded_operands(e: &Emitter, op: Op, lowered: &[Value]) -> Result<Vec<Value>, Diagnostic> {
    let (schema, decodes) = (Schema::of(op)?, op.is(Kind::VectorDecode));
    let plain = if decodes { op.result(0) } else { op.operand(0) };
    let mut operands = Operands::new(e, op, lowered, &schema, plain)?;
    operands.working = Scalar::F32;
    let scales = schema.scale.map(|it| operands.scales(it.format));
    let has_floats = decodes && !matches!(schema.format, Format::Integer { .. });
    let payload = has_floats.then(|| encoded_numbers(e, op, lowered[0]));
    scales.into_iter().chain(payload).collect()
}

/// The payload must hold just the schema's elements, as lanes of their own type or as integers.
fn check_payload(op: Op, schema: &Schema, payload: Value) -> Result<(), Diagnostic> {
    let (lane, format) = (element(payload), schema.format);
    let bits = schema.elements * format.bits() as usize;
    let holds_format = lane.is_integer() || format.holders().contains(&lane);
    if holds_format && values::lane_count(payload) * lane.bits() as usize == bits {
        return Ok(());
    }
    let (count, name, ty) = (schema.elements, &schema.name, payload.ty());
    Err(refusal(
        op,
        format!("needs a payload of {count} `{name}` in {bits} bits, but has `{ty}`"),
    ))
}

/// One lane for each element, extended to 32 bits if it has fewer than 8.
fn unpack(e: &Emitter, schema: &Schema, payload: Value) -> Value {
    let (format, count) = (schema.format, schema.elements);
    if format.bits() == format.storage().bits() {
        return e.bitcast(payload, e.vector_ty(count, format.storage()));
    }
    let signed = matches!(format, Format::Integer { signed: true, .. });
    let fields = |payload| values::unpack(e, payload, format.bits(), signed, Scalar::I32);
    match schema.packing {
        Packing::Stream => fields(payload),
        Packing::HighNibbleFirst => {
            let fields = fields(payload);
            e.shuffle(fields, fields, (0..count).map(|lane| lane ^ 1))
        }
        Packing::SplitExcessNibbles => {
            // Flipping the top bit of a nibble takes 8 off it, and makes it signed.
            let words = e.bitcast(payload, e.vector_ty(count / 8, Scalar::I32));
            let fields = fields(e.xori(words, e.int_like(words, 0x8888_8888)));
            e.shuffle(fields, fields, values::positions(&[2, count / 2], &[1, 2]))
        }
    }
}

/// `vector.transform`, `vector.decode` or `vector.encode`.
pub fn lower(e: &Emitter, op: Op, operands: &[Value]) -> Result<Vec<Value>, Diagnostic> {
    let e = &values::flagged(e, op);
    Ok(vec![match op.kind() {
        Some(Kind::VectorTransform) => transform(e, op, operands[0])?,
        Some(Kind::VectorDecode) => decode(e, op, operands)?,
        _ => encode(e, op, operands)?,
    }])
}
