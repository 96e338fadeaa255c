//! Lowers the ops that only compute values, from operands that are already lowered.
//!
//! Every vector is flattened to rank 1 in row-major order. One with no lanes is a placeholder, and
//! an op whose results all have no lanes never comes here.

mod bytes;
mod conversion;
mod dot;
mod fields;
mod float;
mod integer;
mod minifloat;
mod reduction;
mod shape;
mod table;

pub use conversion::{convert, integer_to_float, narrowable};
pub use dot::{
    by_fields as dot_by_fields, byte_factors, fields as dot_fields, floats_of_bytes,
    pairs as dot_pairs,
};
pub use fields::{field, unpack};
pub use float::{arithmetic as float_arithmetic, fma_by_doubles};
pub use minifloat::Minifloat;
pub use shape::{Extents, extents, lane_count, positions};
pub use table::lookup;

use crate::emit::Emitter;
use loom_dialects::{
    Diagnostic, Field, Flags, Kind, Lanewise, Literal, Op, Scalar, Type, Value, evaluate,
    words::IntPredicate::Slt,
};

/// The Loom element type of a value that is not yet lowered.
pub fn element(source: Value) -> Scalar {
    source.ty().element().expect("the value holds numbers")
}

/// The type that a scalar or vector is lowered to.
fn lowered_type(e: &Emitter, source: Value) -> Type {
    let lanes = source.ty().as_vector().map(|_| lane_count(source));
    e.shaped_ty(lanes, element(source))
}

/// The emitter for an op's arithmetic.
///
/// It leaves out `ninf`, which gains nothing. Real kernels put it on a subtraction from a running
/// maximum that starts at -inf, and LLVM would fold the first trip to poison.
pub fn flagged<'a>(e: &Emitter<'a>, op: Op) -> Emitter<'a> {
    e.with_flags(op.flags().without(Flags::NINF))
}

/// The results of an op that has a [`Lanewise`].
pub fn lanewise(e: &Emitter, op: Op, operands: &[Value]) -> Result<Vec<Value>, Diagnostic> {
    use Lanewise::*;
    // LLVM's code generators mishandle some ops on a vector of one lane.
    if e.lanes(operands[0]) == Some(1) {
        let scalars: Vec<_> = operands.iter().map(|it| e.extract(*it, 0)).collect();
        let results = lanewise(e, op, &scalars)?;
        return Ok(results.into_iter().map(|it| e.splat(it, 1)).collect());
    }
    let kind = op.lanewise().expect("the op works lane by lane");
    let (e, x) = (&flagged(e, op), operands[0]);
    let (from, to) = (element(op.operand(0)), element(op.result(0)));
    Ok(vec![match kind {
        Extf | Fptrunc => convert(e, x, from, to),
        Sitofp | Uitofp => integer_to_float(e, x, kind == Sitofp, to),
        Fptosi | Fptoui => conversion::float_to_integer(e, x, from, kind == Fptosi, to),
        Extsi | Extui => e.resize(x, to, kind == Extsi),
        Trunci => bytes::truncate(e, x, to),
        IndexCast => e.resize(x, to, from != Scalar::I1 && to != Scalar::Offset),
        Extractu | Extracts => fields::extract(e, op, x, kind == Extracts),
        _ if from.is_float() => return Ok(float::lower(e, op, kind, operands)),
        _ => return Ok(integer::lower(e, op, kind, operands)),
    }])
}

/// One step of a reduction, on lowered values of the Loom type `element`.
pub fn combine(e: &Emitter, kind: Lanewise, element: Scalar, a: Value, b: Value) -> Value {
    match element.is_float() {
        true => float::arithmetic(e, kind, element, &[a, b]),
        false => integer::arithmetic(e, kind, &[a, b]),
    }
}

/// The literal that stands for one of the Loom type `element` once lowered.
pub fn stored_literal(element: Scalar, literal: Literal) -> Literal {
    let number = || {
        literal
            .float()
            .or(literal.int().map(|it| it as f64))
            .unwrap_or_default()
    };
    match (element, Minifloat::of(element)) {
        (_, Some(format)) => Literal::Int(format.encode_constant(number()).into()),
        (Scalar::BF16, _) => {
            let single = evaluate::round(number(), element) as f32;
            Literal::Int((single.to_bits() >> 16).into())
        }
        _ => literal,
    }
}

/// The results of a pure `scalar` or `vector` op that has no [`Lanewise`].
pub fn vector(e: &Emitter, op: Op, operands: &[Value]) -> Result<Vec<Value>, Diagnostic> {
    use Kind::*;
    let unsupported = || op.error(format!("`{}` cannot be used in a kernel", op.name()));
    let (e, result) = (&flagged(e, op), op.result(0));
    let stored = |literal| stored_literal(element(result), literal);
    Ok(vec![match op.kind().ok_or_else(unsupported)? {
        ScalarConstant | VectorConstant | IndexConstant => {
            let literal = op
                .literal(Field::Value)
                .expect("a constant has its literal");
            e.constant(lowered_type(e, result), stored(literal))
        }
        VectorConstanti | VectorConstantf => {
            let lanes = op.attr(Field::Elements).and_then(|it| it.elements());
            let lanes = lanes.into_iter().flatten().filter_map(|it| it.literal());
            e.constants(element(result), &lanes.map(stored).collect::<Vec<_>>())
        }
        ScalarBitcast | VectorBitcast => e.bitcast(operands[0], lowered_type(e, result)),
        VectorRefine | VectorDuplicate => operands[0],
        VectorSplat => e.splat(operands[0], lane_count(result)),
        VectorFromElements => e.vector_of(operands),
        VectorIota => count(e, operands[0], operands[1], lane_count(result)),
        VectorMaskRange => {
            let counts = count(e, operands[0], operands[2], lane_count(result));
            e.cmpi(Slt, counts, e.splat_like(operands[1], counts))
        }
        VectorSelect => e.select(operands[0], operands[1], operands[2]),
        VectorExtract | VectorSlice => shape::extract(e, op, operands),
        VectorInsert => shape::insert(e, op, operands),
        VectorBroadcast => shape::broadcast(e, op, operands[0]),
        VectorConcat => shape::concat(e, op, operands),
        VectorTranspose => shape::transpose(e, op, operands[0]),
        VectorShuffle => {
            let order = op.ints(Field::Order).into_iter().map(|lane| lane as usize);
            e.shuffle(operands[0], operands[0], order)
        }
        VectorInterleave => shape::interleave(e, op, operands),
        VectorDeinterleave => return Ok(shape::deinterleave(e, op, operands[0])),
        VectorBitfieldInsert => fields::insert(e, op, operands[0], operands[1]),
        VectorBitpack => fields::pack(e, operands[0], fields::width(op), element(result)),
        VectorBitunpacku | VectorBitunpacks => {
            let signed = op.is(VectorBitunpacks);
            unpack(e, operands[0], fields::width(op), signed, element(result))
        }
        VectorTableLookup => lookup(e, operands[0], operands[1]),
        VectorTableQuantize => table::quantize(e, op, operands[0], operands[1]),
        VectorReduce | VectorReduceAxes => reduction::reduce(e, op, operands[0], operands[1]),
        VectorDotf => dot::sequential(e, op, operands),
        VectorDot2f => dot::pairs(
            e,
            element(op.operand(0)),
            [operands[0], operands[1]],
            operands[2],
        ),
        VectorDot4i => dot::fields(e, dot::signs(op), operands, 8),
        VectorDot8i4 => dot::fields(e, dot::signs(op), operands, 4),
        VectorDot4f8 => dot::bytes(e, op, operands),
        _ => return Err(unsupported()),
    }])
}

/// The vector whose lane `i` is `base + i * step`.
fn count(e: &Emitter, base: Value, step: Value, lanes: usize) -> Value {
    let numbers: Vec<_> = (0..lanes as i64).map(Literal::Int).collect();
    let distances = e.muli(e.constants(e.element(base), &numbers), e.splat(step, lanes));
    e.addi(e.splat(base, lanes), distances)
}
