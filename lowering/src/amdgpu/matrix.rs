//! LLVM's intrinsic for each matrix instruction.

use crate::{
    emit::Emitter,
    matrix::{Format, Product},
};
use loom_dialects::{Scalar, Value};
use loom_processors::MatrixUnit;

pub fn multiply(e: &Emitter, product: &Product) -> Value {
    match product.instruction.unit.mnemonic() {
        "wmma" => wmma(e, product),
        _ => mfma(e, product),
    }
}

/// `f32.16x16x16`, say.
fn stem(product: &Product) -> String {
    let it = product.instruction;
    format!("{}.{}x{}x{}", it.accumulator, it.m, it.n, it.k)
}

fn eight_bit_floats(product: &Product) -> String {
    product
        .alternate
        .map(|is_e5m2| if is_e5m2 { "bf8" } else { "fp8" })
        .join(".")
}

/// The older intrinsics take one lane as a scalar.
fn legacy_form(e: &Emitter, value: Value) -> Value {
    match e.lanes(value) {
        Some(1) => e.extract(value, 0),
        _ => value,
    }
}

/// The newer ones take `bf16` as LLVM's own type.
fn current_form(e: &Emitter, value: Value) -> Value {
    match e.element(value) {
        Scalar::I16 => e.bitcast(value, e.bfloat_like(value)),
        _ => value,
    }
}

fn wmma(e: &Emitter, product: &Product) -> Value {
    let instruction = product.instruction;
    let formats = match instruction.format {
        Format::F16 => "f16".into(),
        Format::BF16 => "bf16".into(),
        Format::I8 => "iu8".into(),
        Format::I4 => "iu4".into(),
        Format::F8 => eight_bit_floats(product),
        Format::F32 => "f32".into(),
    };
    let name = format!("llvm.amdgcn.wmma.{}.{formats}", stem(product));
    let no = e.bool(false);
    if instruction.unit == MatrixUnit::Wmma125 {
        let [a, b] = product.factors.map(|factor| current_form(e, factor));
        let c = product.accumulator;
        let operands = [no, a, no, b, e.int(Scalar::I16, 0), c, no, no];
        return e.intrinsic(&name, &operands, c.mlir_type());
    }
    let [a, b] = product.factors.map(|factor| legacy_form(e, factor));
    let c = legacy_form(e, product.accumulator);
    let operands = match instruction.accumulator {
        Scalar::I32 => {
            let [signed_a, signed_b] = product.alternate.map(|unsigned| e.bool(!unsigned));
            vec![signed_a, a, signed_b, b, c, e.bool(product.saturate)]
        }
        Scalar::F32 => vec![a, b, c],
        // The sums go to the low halves.
        _ => vec![a, b, c, no],
    };
    e.reinterpret(
        e.intrinsic(&name, &operands, c.mlir_type()),
        instruction.accumulator,
    )
}

fn mfma(e: &Emitter, product: &Product) -> Value {
    let lanes = e.lanes(product.factors[0]).unwrap_or(1);
    let format = product.instruction.format;
    let formats = match (format, lanes) {
        (Format::F32, _) => "f32".into(),
        (Format::F16, 4) => "f16".into(),
        (Format::F16, _) => ".f16".into(),
        (Format::BF16, 4) => "bf16.1k".into(),
        (Format::BF16, _) => ".bf16".into(),
        (Format::F8, _) => format!(".{}", eight_bit_floats(product)),
        (Format::I8 | Format::I4, 1) => "i8".into(),
        (Format::I8 | Format::I4, _) => ".i8".into(),
    };
    let [a, b] = product
        .factors
        .map(|factor| match (e.element(factor), lanes) {
            (Scalar::I32, 2) => e.bitcast(factor, e.ty(Scalar::I64)),
            (Scalar::I16, 8) => current_form(e, factor),
            _ => legacy_form(e, factor),
        });
    let (c, zero) = (product.accumulator, e.i32(0));
    let name = format!("llvm.amdgcn.mfma.{}{formats}", stem(product));
    e.intrinsic(&name, &[a, b, c, zero, zero, zero], c.mlir_type())
}
