//! The products of matrices, such as `v_wmma_f32_16x16x16_f16`.

use super::{
    forms::Form,
    registers::{Register, words, zeros},
};
use crate::{
    emit::Emitter,
    matrix::{Format, Operand, Product},
};
use loom_dialects::{Scalar, Value};

pub fn product(e: &Emitter, form: &Form) -> Option<Register> {
    let from_zero = form.name.strip_suffix("_acc_zero");
    let mnemonic = from_zero.unwrap_or(&form.name).trim_end_matches("_w64");
    if !mnemonic.starts_with("v_wmma") && !mnemonic.starts_with("v_mfma") {
        return None;
    }
    let instructions = e.machine().matrix_instructions();
    let (instruction, element) = instructions.iter().find_map(|it| {
        let (unit, sum) = (it.unit.mnemonic(), it.accumulator);
        let (spelled, element) = match (it.format, unit) {
            (Format::F16, _) => ("f16", Scalar::F16),
            (Format::BF16, _) => ("bf16", Scalar::BF16),
            (Format::I8, "wmma") => ("iu8", Scalar::I32),
            (Format::I4, "wmma") => ("iu4", Scalar::I32),
            _ => return None,
        };
        let name = format!("v_{unit}_{sum}_{}x{}x{}_{spelled}", it.m, it.n, it.k);
        (name == mnemonic).then_some((it, element))
    })?;
    let bits = |role: Operand, each: u32| instruction.layout(role).elements.len() * each as usize;
    let typed = |register: Value, bits: usize, element: Scalar| {
        let ty = e.vector_ty(bits / element.bits() as usize, element);
        (bits == 32 * words(e, register)).then(|| e.bitcast(register, ty))
    };
    let sum_bits = bits(Operand::Accumulator, instruction.accumulator.bits());
    let registers = form.operands.iter().map(|it| it.words(e));
    let (a, b, c) = match (&registers.collect::<Option<Vec<_>>>()?[..], from_zero) {
        (&[a, b, c], None) => (a, b, c),
        (&[a, b], Some(_)) => (a, b, zeros(e, sum_bits / 32)),
        _ => return None,
    };

    // For integers, the low two bits of `neg_lo` say which factors are signed.
    let mut fields = form.fields.clone();
    let (mut alternate, mut saturate) = ([false; 2], false);
    if element == Scalar::I32 {
        let signs = fields.take("neg_lo").unwrap_or(0);
        let repeats = fields
            .take("neg_hi")
            .is_none_or(|it| it == signs || it == 0);
        (repeats && (0..4).contains(&signs)).then_some(())?;
        alternate = [1, 2].map(|bit| signs & bit == 0);
        saturate = fields.take("clamp").is_some_and(|it| it != 0);
    }
    let factor = |register, role| typed(register, bits(role, instruction.format.bits()), element);
    let product = Product {
        instruction,
        factors: [factor(a, Operand::Lhs)?, factor(b, Operand::Rhs)?],
        alternate,
        accumulator: typed(c, sum_bits, instruction.accumulator)?,
        saturate,
    };
    let sum = fields
        .is_empty()
        .then(|| e.machine().multiply_matrices(e, &product))?;
    Some(Register::Words(e.bitcast(sum, c.mlir_type())))
}
