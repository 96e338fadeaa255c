//! `low.invoke` and `low.kernel.def`: machine instructions on virtual registers.
//!
//! Each instruction becomes the arithmetic or the access that it stands for. LLVM then sees the
//! hazards, as it would not in inline assembly, and the CPU can run the same code. All lanes follow
//! every jump, as a wave does, and the mask of active lanes is a value that guards what they write.

mod floats;
mod forms;
mod inputs;
mod integers;
mod jumps;
mod lanes;
mod masks;
mod matrices;
mod memory;
mod ordering;
mod registers;
mod wave;

use super::{Lowered, Outcome, Walk, number_type};
use crate::emit::{Emitter, machine::AddressSpace};
use loom_dialects::{Attr, Block, Field, Kind, Op, Scalar, Term, Type, Value};
use loom_processors::amd::contract_refusal;
use registers::{Register, declared_words, words, words_of_type};
use wave::Wave;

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
        let mut given = Vec::new();
        for (parameter, argument) in function.body().arguments().zip(op.values(Field::Arguments)) {
            let count = declared_words(parameter);
            let number = self.in_registers(e, argument, count);
            given.push((parameter, number.ok_or_else(|| misfit(argument))?));
        }
        let returned = self.run_instructions(e, function, Some(op), given)?;
        for (result, register) in op.results().zip(returned) {
            let register = register.words(e).ok_or_else(|| misfit(result))?;
            let ty =
                fitting_type(e, result, Some(words(e, register))).ok_or_else(|| misfit(result))?;
            self.define(e, result, e.bitcast(register, ty));
        }
        Ok(())
    }

    /// A buffer is its address, which in workgroup memory is one word.
    fn in_registers(&mut self, e: &Emitter, value: Value, count: Option<usize>) -> Option<Value> {
        match (self.lowered(value), count?) {
            (Lowered::Buffer(_) | Lowered::View(_), count) => {
                let buffer = match self.lowered(value) {
                    Lowered::View(view) => view.buffer.clone(),
                    _ => self.buffer(value),
                };
                let start = memory::address_of(e, self.start_of(e, &buffer));
                match (buffer.space, count) {
                    (AddressSpace::Global | AddressSpace::Constant, 2) => Some(start),
                    (AddressSpace::Workgroup, 1) => {
                        let base = memory::address_of(e, self.workgroup_memory(e));
                        Some(e.trunci(e.subi(start, base), Scalar::I32))
                    }
                    _ => None,
                }
            }
            (Lowered::Index(form), 1) if form.range().is_narrow() => {
                Some(self.integers.low_word(e, &self.linear(value)))
            }
            _ => fitting_type(e, value, count).map(|_| self.number(e, value)),
        }
    }

    /// The body of a `low.kernel.def`.
    pub(super) fn low_kernel(&mut self, e: &Emitter, kernel: Op) -> Outcome {
        let used = kernel.body().arguments().filter(|it| it.is_used());
        let given = Vec::from_iter(used.map(|it| (it, inputs::argument(e, it.position()))));
        self.run_instructions(e, kernel, None, given).map(drop)
    }

    fn run_instructions(
        &mut self,
        e: &Emitter,
        function: Op,
        invocation: Option<Op>,
        given: Vec<(Value, Value)>,
    ) -> Outcome<Vec<Register>> {
        let (contract, name) = (function.word(Field::Isa), function.word(Field::SymName));
        if let Some(cause) = contract_refusal(&contract, self.kernel.processor) {
            return Err(function.error(format!(
                "'@{name}' is written in the instruction set `{contract}`, {cause}"
            )));
        }
        if function.is_set(Field::EntryAbi) {
            return Err(function.error(format!(
                "'@{name}' has an `abi`, and only runs in line here"
            )));
        }
        let mut wave = Wave::new(self, e, function, invocation);
        for (parameter, number) in given {
            wave.define(e, parameter, Register::of(e, number));
        }
        let returned = wave.follow_jumps(e, Wave::run_block)?;
        wave.keep_order(e);
        Ok(returned)
    }
}

impl Wave<'_, '_> {
    /// Under a schedule, fences keep the written order.
    fn keep_order(&self, e: &Emitter) {
        if self.function.is_set(Field::Schedule) {
            e.machine().schedule_fence(e);
        }
    }

    /// All but the terminator.
    fn run_block(&mut self, e: &Emitter, block: Block) -> Outcome {
        for line in block.ops() {
            let e = &self.at(e, line);
            if line.is(Kind::LowAssume) {
                for (result, source) in line.results().zip(line.values(Field::Values)) {
                    let register = self.read(e, source);
                    self.define(e, result, register);
                }
            } else if line.is(Kind::LowInstruction) {
                self.run_line(e, line)?;
            }
        }
        Ok(())
    }

    fn run_line(&mut self, e: &Emitter, line: Op) -> Outcome {
        let name = forms::name_of(line);
        if name.contains('_') {
            self.keep_order(e);
        }
        let mut operands = line.values(Field::Arguments).into_iter();
        if name.starts_with("s_") && operands.any(|it| self.is_vector(e, it)) {
            return Err((e.loc()).error(format!("`{name}` cannot read a vector register")));
        }
        let results = self.instruction(e, line, &name);
        let results = results.and_then(|it| self.overwriting(e, line, &name, it));
        let results = results.filter(|results| {
            let fits = |(new, written): (&Register, Value)| new.fits(e, declared_words(written));
            results.len() == line.result_count() && results.iter().zip(line.results()).all(fits)
        });
        let results = results.ok_or_else(|| self.refusal(e, &name))?;
        if self.has_accessed_memory && self.walk.sanitizer.is_some() {
            return Err(e.loc().error(format!("a sanitizer cannot check `{name}`")));
        }
        for (result, register) in line.results().zip(results) {
            self.define(e, result, register);
        }
        Ok(())
    }

    /// What an instruction does not write of a tied operand stays in its first result.
    fn overwriting(
        &mut self,
        e: &Emitter,
        line: Op,
        name: &str,
        mut results: Vec<Register>,
    ) -> Option<Vec<Register>> {
        if let Some(place) = forms::tied_operand(name) {
            let old = self.read(e, *line.values(Field::Arguments).get(place)?);
            let (old, mut new) = (old.words(e)?, results.first()?.words(e)?);
            let written = words(e, new);
            let rest = words(e, old).checked_sub(written)?;
            if rest > 0 {
                name.contains("cmpswap").then_some(())?;
                new = e.concat(&[new, e.slice(old, written, rest)]);
            }
            if name == "v_fmac_f16" {
                new = e.ori(new, e.andi(old, e.int_like(old, -0x1_0000)));
            }
            results[0] = Register::Words(self.masked(e, new, old));
        }
        Some(results)
    }

    /// Operands that are one register stay one value. A fourth operand and a second result are masks.
    fn division_step(
        &mut self,
        e: &Emitter,
        name: &str,
        read: &[Register],
    ) -> Option<Vec<Register>> {
        let mut operands = Vec::new();
        for (place, register) in read.iter().enumerate() {
            operands.push(match read[..place].iter().position(|it| it == register) {
                _ if place == 3 => self.flag(e, *register)?,
                Some(earlier) => operands[earlier],
                None => e.reinterpret(register.word(e)?, Scalar::F32),
            });
        }
        let results = e.machine().division_step(e, name, &operands)?;
        let flag = results
            .get(1)
            .map(|it| Register::Flag(self.masked(e, *it, e.bool(false))));
        Some(
            [Register::of(e, results[0])]
                .into_iter()
                .chain(flag)
                .collect(),
        )
    }

    fn instruction(&mut self, e: &Emitter, line: Op, name: &str) -> Option<Vec<Register>> {
        let terms = line.terms(Field::Arguments);
        let read = terms.iter().filter_map(|it| it.value());
        let read = Vec::from_iter(read.map(|it| self.read(e, it)));
        if let Some(types) = line.attr(Field::OperandTypes).and_then(Attr::elements) {
            let types = Vec::from_iter(types.filter_map(Attr::text));
            let fits = |(ty, register): (&loom_dialects::Text, &Register)| match register {
                Register::Storage(_) => ty.starts_with("low.storage"),
                _ => ty.starts_with("reg") && register.fits(e, words_of_type(ty)),
            };
            if types.len() != read.len() || !types.iter().zip(&read).all(fits) {
                return None;
            }
        }
        if line.is_set(Field::Symbol) {
            return None;
        }
        if let ("slice", &[Term::Value(_), Term::Literal(start)]) = (name, &terms[..]) {
            let (source, start) = (read[0].words(e)?, usize::try_from(start).ok()?);
            let count = declared_words(line.results().next()?)?;
            let fits = count > 0 && start.checked_add(count)? <= words(e, source);
            return fits.then(|| vec![Register::Words(e.slice(source, start, count))]);
        }
        if read.len() == terms.len() && !line.is_set(Field::Constant) {
            let results = (self.input(e, line, name, &read))
                .or_else(|| self.order(e, line, name, &read))
                .or_else(|| self.access(e, line, name, &read));
            if results.is_some() {
                return results;
            }
        }
        let mut form = forms::plain_form(e, line, name, &read)?;
        self.exchange_first(e, &mut form)?;
        if let Some(result) = self.exchange(e, &form) {
            return Some(vec![result]);
        }
        if let Some(result) = matrices::product(e, &form) {
            return Some(vec![result]);
        }
        let (name, operands) = (form.name.as_str(), &form.operands[..]);
        match (name, operands) {
            _ if !form.fields.is_empty() => None,
            ("copy" | "move", &[source]) => Some(vec![source]),
            ("concat", [_, ..]) => {
                let whole = operands.iter().map(|it| it.words(e));
                Some(vec![Register::Words(
                    e.concat(&whole.collect::<Option<Vec<_>>>()?),
                )])
            }
            _ if name.starts_with("v_div_") => self.division_step(e, name, operands),
            _ => self.on_masks(e, name, operands).or_else(|| {
                let numbers = operands.iter().map(|it| it.integer(e));
                let numbers = numbers.collect::<Option<Vec<_>>>()?;
                let unit_free = name.strip_prefix("v_").or(name.strip_prefix("s_"))?;
                let number = integers::instruction(e, name, &numbers)
                    .or_else(|| floats::instruction(e, unit_free, &numbers))?;
                Some(vec![Register::of(e, number)])
            }),
        }
    }
}
