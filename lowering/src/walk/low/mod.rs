//! `low.invoke`: straight-line machine instructions on virtual registers.
//!
//! Each instruction becomes the arithmetic that it stands for. LLVM then sees the hazards, as it
//! would not in inline assembly, and the CPU can run the same function. A register is a vector of
//! `i32`. Under `schedule(locked)`, fences keep the written order.

use super::{Outcome, Walk, number_type};
use crate::{
    emit::Emitter,
    matrix::{Format, Operand, Product},
};
use loom_dialects::{Field, Kind, Op, Scalar, Term, Ty, Type, Value};
use loom_processors::amd::contract_refusal;
use rustc_hash::FxHashMap;

fn words(e: &Emitter, register: Value) -> usize {
    e.lanes(register).unwrap_or(1)
}

/// The words of a type such as `reg<amdgpu.vgpr x8>`. `None` for a bare `reg`.
fn declared_words(register: Value) -> Option<usize> {
    let Ty::Opaque(spelling) = register.ty() else {
        return None;
    };
    let class = spelling.strip_prefix("reg<")?.strip_suffix('>')?;
    class
        .split_once(" x")
        .map_or(Some(1), |(_, count)| count.parse().ok())
}

/// The lowered type of a Loom value, if it fills `count` words exactly.
fn fitting_type(e: &Emitter, value: Value, count: Option<usize>) -> Option<Type> {
    let ty = value.ty();
    let lanes = if ty.scalar().is_some() {
        1
    } else {
        super::lanes_of(&ty)?
    };
    let element = ty.element().filter(|it| *it != Scalar::I1)?;
    (Some(lanes * element.bits() as usize) == count.map(|it| it * 32)).then(|| number_type(e, &ty))
}

impl Walk<'_> {
    pub(super) fn invoke_low(&mut self, e: &Emitter, op: Op) -> Outcome {
        let function = self.kernel.symbols.source[&op.word(Field::Callee)];
        let contract = function.word(Field::Isa);
        if let Some(cause) = contract_refusal(&contract, self.kernel.processor) {
            let name = function.word(Field::SymName);
            return Err(function.error(format!(
                "'@{name}' is written in the instruction set `{contract}`, {cause}"
            )));
        }
        let misfit = |value: Value| {
            op.error(format!(
                "`{}` does not fill its registers exactly",
                value.ty()
            ))
        };
        let mut registers = FxHashMap::default();
        for (parameter, argument) in function.body().arguments().zip(op.values(Field::Arguments)) {
            let count = declared_words(parameter);
            let number = match (argument.mlir_type().scalar(), count) {
                (Some(Scalar::Index), Some(1)) if self.linear(argument).range().is_narrow() => {
                    self.integers.low_word(e, &self.linear(argument))
                }
                _ => fitting_type(e, argument, count)
                    .map(|_| self.number(e, argument))
                    .ok_or_else(|| misfit(argument))?,
            };
            registers.insert(
                parameter,
                e.bitcast(number, e.vector_ty(count.unwrap_or(1), Scalar::I32)),
            );
        }

        let keep_order = |e: &Emitter| {
            if function.is_set(Field::Schedule) {
                e.machine().schedule_fence(e);
            }
        };
        for line in function
            .body()
            .ops()
            .filter(|it| it.is(Kind::LowInstruction))
        {
            let e = &e.with_loc(line.loc().inlined_at(op.loc()));
            let operand = |term: &Term| match *term {
                Term::Literal(literal) => e.splat(e.i32(literal), 1),
                Term::Value(register) => registers[&register],
            };
            let operands: Vec<_> = line.terms(Field::Arguments).iter().map(operand).collect();
            if line.word(Field::Mnemonic).contains('_') {
                keep_order(e);
            }
            let results = self.machine_instruction(e, line, &operands).filter(|it| {
                let fits = |(new, written): (&Value, Value)| {
                    declared_words(written).is_none_or(|it| it == words(e, *new))
                };
                it.len() == line.result_count() && it.iter().zip(line.results()).all(fits)
            });
            let results = results.ok_or_else(|| {
                let (mnemonic, processor) =
                    (line.word(Field::Mnemonic), self.kernel.processor.name);
                e.loc().error(format!(
                    "`{mnemonic}` is not supported with these operands on this device ({processor})"
                ))
            })?;
            registers.extend(line.results().zip(results));
        }
        keep_order(e);

        let end = function.body().last().expect("the body ends in `return`");
        for (result, returned) in op.results().zip(end.values(Field::Values)) {
            let register = registers[&returned];
            let ty =
                fitting_type(e, result, Some(words(e, register))).ok_or_else(|| misfit(result))?;
            self.define(e, result, e.bitcast(register, ty));
        }
        Ok(())
    }

    fn machine_instruction(
        &mut self,
        e: &Emitter,
        line: Op,
        operands: &[Value],
    ) -> Option<Vec<Value>> {
        if line
            .attr(Field::Options)
            .as_ref()
            .and_then(|it| it.entries())
            .is_some_and(|it| it.len() > 0)
        {
            let results = operands
                .is_empty()
                .then(|| e.machine().control_instruction(e, line))??;
            return Some(results.into_iter().map(|word| e.splat(word, 1)).collect());
        }
        let constant = |operand: &Value| usize::try_from(e.literal(*operand)?.int()?).ok();
        let result = match (line.word(Field::Mnemonic).as_str(), operands) {
            ("copy", [source]) => *source,
            ("concat", [_, ..]) => e.concat(operands),
            ("slice", [source, start]) => {
                let (start, count) = (constant(start)?, declared_words(line.results().next()?)?);
                (count > 0 && start + count <= words(e, *source))
                    .then(|| e.slice(*source, start, count))?
            }
            (mnemonic, [a, b, c])
                if mnemonic.starts_with("v_wmma") || mnemonic.starts_with("v_mfma") =>
            {
                matrix_product(e, mnemonic, [*a, *b, *c])?
            }
            _ if operands.iter().any(|it| words(e, *it) != 1) => return None,
            (mnemonic, _) => {
                let scalars: Vec<_> = operands.iter().map(|it| e.extract(*it, 0)).collect();
                let name = mnemonic
                    .strip_prefix("v_")
                    .or(mnemonic.strip_prefix("s_"))?;
                let word = integer(e, name, &scalars).or_else(|| float(e, name, &scalars))?;
                e.splat(e.bitcast(word, e.ty(Scalar::I32)), 1)
            }
        };
        Some(vec![result])
    }
}

/// The products of floats, such as `v_wmma_f32_16x16x16_f16`. The others have modifiers.
fn matrix_product(e: &Emitter, mnemonic: &str, [a, b, c]: [Value; 3]) -> Option<Value> {
    let instructions = e.machine().matrix_instructions();
    let (instruction, element) = instructions.iter().find_map(|it| {
        let element = match it.format {
            Format::F16 => Scalar::F16,
            Format::BF16 => Scalar::BF16,
            _ => return None,
        };
        let name = format!(
            "v_{}_{}_{}x{}x{}_{element}",
            it.unit.mnemonic(),
            it.accumulator,
            it.m,
            it.n,
            it.k
        );
        (name == mnemonic).then_some((it, element))
    })?;
    let typed = |register: Value, role: Operand, element: Scalar| {
        let count = instruction.layout(role).elements.len();
        let fits = count * element.bits() as usize == 32 * words(e, register);
        fits.then(|| e.bitcast(register, e.vector_ty(count, element)))
    };
    let product = Product {
        instruction,
        factors: [
            typed(a, Operand::Lhs, element)?,
            typed(b, Operand::Rhs, element)?,
        ],
        alternate: [false; 2],
        accumulator: typed(c, Operand::Accumulator, instruction.accumulator)?,
        saturate: false,
    };
    Some(e.bitcast(e.machine().multiply_matrices(e, &product), c.mlir_type()))
}

fn integer(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let count = |word| e.andi(word, e.i32(31));
    let low_24 = |word| e.andi(word, e.i32(0xff_ffff));
    let joined = |high, low| e.bitcast(e.vector_of(&[low, high]), e.ty(Scalar::I64));
    let down = |wide, bits| e.trunci(e.shrui(wide, e.extui(bits, Scalar::I64)), Scalar::I32);
    Some(match (name, operands) {
        ("mov_b32", &[a]) => a,
        ("readfirstlane_b32", &[a]) => e.machine().broadcast_first(e, a),
        ("add_u32", &[a, b]) => e.addi(a, b),
        ("sub_u32", &[a, b]) => e.subi(a, b),
        ("add3_u32", &[a, b, c]) => e.addi(e.addi(a, b), c),
        ("mul_lo_u32" | "mul_i32", &[a, b]) => e.muli(a, b),
        ("mul_hi_u32", &[a, b]) => down(
            e.muli(e.extui(a, Scalar::I64), e.extui(b, Scalar::I64)),
            e.i32(32),
        ),
        ("mul_u32_u24", &[a, b]) => e.muli(low_24(a), low_24(b)),
        ("mad_u32_u24", &[a, b, c]) => e.addi(e.muli(low_24(a), low_24(b)), c),
        ("and_b32", &[a, b]) => e.andi(a, b),
        ("or_b32", &[a, b]) => e.ori(a, b),
        ("xor_b32", &[a, b]) => e.xori(a, b),
        ("bfi_b32", &[mask, a, b]) => e.ori(e.andi(mask, a), e.andi(e.not(mask), b)),
        ("bfe_u32", &[a, start, width]) => e.andi(
            e.shrui(a, count(start)),
            e.not(e.shli(e.i32(-1), count(width))),
        ),
        ("lshlrev_b32", &[by, a]) | ("lshl_b32", &[a, by]) => e.shli(a, count(by)),
        ("lshrrev_b32", &[by, a]) | ("lshr_b32", &[a, by]) => e.shrui(a, count(by)),
        ("ashrrev_i32", &[by, a]) | ("ashr_i32", &[a, by]) => e.shrsi(a, count(by)),
        ("lshl_add_u32", &[a, by, b]) => e.addi(e.shli(a, count(by)), b),
        ("alignbit_b32", &[high, low, by]) => down(joined(high, low), count(by)),
        ("min_i32", &[a, b]) => e.minsi(a, b),
        ("max_i32", &[a, b]) => e.maxsi(a, b),
        ("min_u32", &[a, b]) => e.minui(a, b),
        ("max_u32", &[a, b]) => e.maxui(a, b),
        ("perm_b32", &[high, low, selectors]) => {
            e.machine().permute_bytes(e, [high, low, selectors])
        }
        _ => return None,
    })
}

fn float(e: &Emitter, name: &str, words: &[Value]) -> Option<Value> {
    let (name, ty) = match name.strip_prefix("pk_") {
        Some(name) => (name.strip_suffix("_f16")?, e.vector_ty(2, Scalar::F16)),
        None => (name.strip_suffix("_f32")?, e.ty(Scalar::F32)),
    };
    let operands: Vec<_> = words.iter().map(|word| e.bitcast(*word, ty)).collect();
    Some(match (name, &operands[..]) {
        ("add", &[a, b]) => e.addf(a, b),
        ("sub", &[a, b]) | ("subrev", &[b, a]) => e.subf(a, b),
        ("mul", &[a, b]) => e.mulf(a, b),
        ("fma", &[a, b, c]) => e.fma(a, b, c),
        ("min" | "minnum", &[a, b]) => e.minnumf(a, b),
        ("max" | "maxnum", &[a, b]) => e.maxnumf(a, b),
        ("floor", &[a]) => e.floor(a),
        ("ceil", &[a]) => e.ceil(a),
        ("trunc", &[a]) => e.trunc(a),
        ("rndne", &[a]) => e.roundeven(a),
        _ => return None,
    })
}
