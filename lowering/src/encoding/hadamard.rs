//! The fast Walsh-Hadamard transform.

use super::{attribute, refusal};
use crate::{
    emit::Emitter,
    values::{combine, element, extents, positions, stored_literal},
};
use loom_dialects::{AttrValue, Diagnostic, Lanewise, Literal, Op, Value};

/// Butterflies between neighbours first, with each sum rounded to the element type.
pub fn transform(e: &Emitter, op: Op, mut vector: Value) -> Result<Value, Diagnostic> {
    let spec = attribute(op)?;
    if !matches!(&spec, AttrValue::Family(name, _) if name == "transform.hadamard") {
        return Err(refusal(op, format!("does not support `{spec}`")));
    }
    let (format, shape) = (element(op.result(0)), extents(op.result(0)));
    let (length, lanes): (_, usize) = (shape[shape.len() - 1], shape.iter().product());
    if !length.is_power_of_two() || !format.is_float() {
        return Err(refusal(
            op,
            "needs floats, and a last extent that is a power of two",
        ));
    }
    for distance in (0..length.ilog2()).map(|stage| 1 << stage) {
        let pairs = lanes / (2 * distance);
        let firsts = positions(&[pairs, distance], &[2 * distance, 1]);
        let [a, b] =
            [0, distance].map(|to| e.shuffle(vector, vector, firsts.iter().map(|it| it + to)));
        let [sums, differences] =
            [Lanewise::Addf, Lanewise::Subf].map(|it| combine(e, it, format, a, b));
        let order = positions(&[pairs, 2, distance], &[distance, lanes / 2, 1]);
        vector = e.shuffle(sums, differences, order);
    }
    if spec.get("normalization").and_then(AttrValue::text) == Some("orthonormal") {
        let factor = stored_literal(format, Literal::Float((length as f64).recip().sqrt()));
        vector = combine(
            e,
            Lanewise::Mulf,
            format,
            vector,
            e.constant(vector.mlir_type(), factor),
        );
    }
    Ok(vector)
}
