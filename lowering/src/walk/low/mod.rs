//! `low.invoke` and `low.kernel.def`: straight-line machine instructions on virtual registers.
//!
//! Each instruction becomes the arithmetic that it stands for. LLVM then sees the hazards, as it
//! would not in inline assembly, and the CPU can run the same function. A register is a vector of
//! `i32`. Under `schedule(locked)`, fences keep the written order.

mod floats;
mod forms;
mod integers;
mod masks;

use super::{Outcome, Walk, number_type};
use crate::{
    emit::Emitter,
    matrix::{Format, Operand, Product},
};
use loom_dialects::{Attr, Field, Kind, Op, Scalar, Term, Text, Ty, Type, Value};
use loom_processors::amd::contract_refusal;
use rustc_hash::FxHashMap;

/// What an instruction reads or writes.
#[derive(Clone, Copy)]
enum Register {
    Words(Value),
    /// This lane's bit of a mask, or the scalar unit's condition, as an `i1`.
    Flag(Value),
}

impl Register {
    fn words(self) -> Option<Value> {
        match self {
            Self::Words(words) => Some(words),
            Self::Flag(_) => None,
        }
    }

    /// The bits of a number of 32 or 64 of them.
    fn of(e: &Emitter, number: Value) -> Self {
        let bits = e.lanes(number).unwrap_or(1) * e.element(number).bits() as usize;
        Self::Words(match bits {
            32 => e.splat(e.bitcast(number, e.ty(Scalar::I32)), 1),
            _ => e.bitcast(number, e.vector_ty(bits / 32, Scalar::I32)),
        })
    }

    /// An `i32` or an `i64`.
    fn integer(self, e: &Emitter) -> Option<Value> {
        let register = self.words()?;
        match words(e, register) {
            1 => Some(e.extract(register, 0)),
            2 => Some(e.bitcast(register, e.ty(Scalar::I64))),
            _ => None,
        }
    }
}

type Registers = FxHashMap<Value, Register>;

fn words(e: &Emitter, register: Value) -> usize {
    e.lanes(register).unwrap_or(1)
}

/// The words of a type such as `reg<amdgpu.vgpr x8>`. `None` for a bare `reg`.
fn declared_words(register: Value) -> Option<usize> {
    match register.ty() {
        Ty::Opaque(spelling) => words_of_type(&spelling),
        _ => None,
    }
}

fn words_of_type(spelling: &str) -> Option<usize> {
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
                Register::Words(e.bitcast(number, e.vector_ty(count.unwrap_or(1), Scalar::I32))),
            );
        }

        self.run_instructions(e, function, Some(op), &mut registers)?;

        let end = function.body().last().expect("the body ends in `return`");
        for (result, returned) in op.results().zip(end.values(Field::Values)) {
            let register = registers[&returned].words().ok_or_else(|| misfit(result))?;
            let ty =
                fitting_type(e, result, Some(words(e, register))).ok_or_else(|| misfit(result))?;
            self.define(e, result, e.bitcast(register, ty));
        }
        Ok(())
    }

    /// The body of a `low.kernel.def`.
    pub(super) fn low_kernel(&mut self, e: &Emitter, kernel: Op) -> Outcome {
        self.run_instructions(e, kernel, None, &mut Registers::default())
    }

    fn run_instructions(
        &mut self,
        e: &Emitter,
        function: Op,
        invocation: Option<Op>,
        registers: &mut Registers,
    ) -> Outcome {
        let contract = function.word(Field::Isa);
        if let Some(cause) = contract_refusal(&contract, self.kernel.processor) {
            let name = function.word(Field::SymName);
            return Err(function.error(format!(
                "'@{name}' is written in the instruction set `{contract}`, {cause}"
            )));
        }
        let keep_order = |e: &Emitter| {
            if function.is_set(Field::Schedule) {
                e.machine().schedule_fence(e);
            }
        };
        for line in (function.body().ops()).filter(|it| it.is(Kind::LowInstruction)) {
            let loc = invocation.map_or(line.loc(), |op| line.loc().inlined_at(op.loc()));
            let (e, name) = (&e.with_loc(loc), forms::name_of(line));
            if name.starts_with("v_") || name.starts_with("s_") {
                keep_order(e);
            }
            let results = instruction(e, line, &name, registers).filter(|results| {
                let fits = |(new, written): (&Register, Value)| {
                    let sizes = declared_words(written).zip(new.words());
                    sizes.is_none_or(|(count, new)| count == words(e, new))
                };
                results.len() == line.result_count() && results.iter().zip(line.results()).all(fits)
            });
            let results = results.ok_or_else(|| {
                let processor = self.kernel.processor.name;
                e.loc().error(format!(
                    "`{name}` is not supported with these operands on this device ({processor})"
                ))
            })?;
            registers.extend(line.results().zip(results));
        }
        keep_order(e);
        Ok(())
    }
}

fn instruction(e: &Emitter, line: Op, name: &str, registers: &Registers) -> Option<Vec<Register>> {
    let terms = line.terms(Field::Arguments);
    if terms.is_empty()
        && let Some(results) = e.machine().control_instruction(e, name, line)
    {
        return Some(Vec::from_iter(
            results.iter().map(|it| Register::of(e, *it)),
        ));
    }
    if let Some(types) = line.attr(Field::OperandTypes).and_then(Attr::elements) {
        let read = terms.iter().filter_map(|term| match term {
            Term::Value(register) => Some(registers[register]),
            Term::Literal(_) => None,
        });
        let (types, read) = (
            Vec::from_iter(types.filter_map(Attr::text)),
            Vec::from_iter(read),
        );
        let fits = |(ty, register): (&Text, &Register)| {
            let sizes = words_of_type(ty).zip(register.words());
            ty.starts_with("reg") && sizes.is_none_or(|(count, it)| count == words(e, it))
        };
        if types.len() != read.len() || !types.iter().zip(&read).all(fits) {
            return None;
        }
    }
    if let ("slice", &[Term::Value(source), Term::Literal(start)]) = (name, &terms[..]) {
        let (source, start) = (registers[&source].words()?, usize::try_from(start).ok()?);
        let count = declared_words(line.results().next()?)?;
        let fits = count > 0 && start.checked_add(count)? <= words(e, source);
        return fits.then(|| vec![Register::Words(e.slice(source, start, count))]);
    }
    let (name, operands) = forms::plain_form(e, line, name, registers)?;
    if let ("copy", &[source]) = (name, &operands[..]) {
        return Some(vec![source]);
    }
    let unit_free = name.strip_prefix("v_").or(name.strip_prefix("s_"));
    if let Some(results) = unit_free.and_then(|name| masks::instruction(e, name, &operands)) {
        return Some(results);
    }
    let whole: Vec<_> = operands
        .iter()
        .map(|it| it.words())
        .collect::<Option<_>>()?;
    let number = match (name, &whole[..]) {
        ("concat", [_, ..]) => e.concat(&whole),
        (_, &[a, b, c]) if name.starts_with("v_wmma") || name.starts_with("v_mfma") => {
            matrix_product(e, name, [a, b, c])?
        }
        _ => {
            let numbers: Vec<_> = operands
                .iter()
                .map(|it| it.integer(e))
                .collect::<Option<_>>()?;
            integers::instruction(e, name, &numbers)
                .or_else(|| floats::instruction(e, unit_free?, &numbers))?
        }
    };
    Some(vec![Register::of(e, number)])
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
        (name == mnemonic.trim_end_matches("_w64")).then_some((it, element))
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
