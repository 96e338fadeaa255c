//! Arithmetic on `index` and `offset`. It means what it would in 64 bits, and is done in 32 wherever
//! facts prove that the same comes out.

mod divisions;
mod linear;
mod materialize;
mod nonlinear;
mod quotients;
mod words;

pub use linear::{Atom, Linear, Summand};
pub use loom_passes::Interval;
pub use materialize::{Integers, Step};
pub use num_integer::gcd;

use super::{Lowered, Outcome, Walk};
use crate::emit::Emitter;
use loom_dialects::{
    Field, Kind, Lanewise, Op, Scalar, Term, Value,
    words::{IntPredicate, IntPredicate::Slt},
};
use loom_passes::Uniformity;

/// A longer sum is emitted and becomes one atom, which keeps the cost of each op bounded.
const MOST_SUMMANDS: usize = 12;

impl Walk<'_> {
    pub(super) fn is_uniform(&self, value: Value) -> bool {
        self.facts.uniformity(value) != Uniformity::Varying
    }

    /// The form of a scalar `index` or `offset`.
    pub(super) fn linear(&self, value: Value) -> Linear {
        match self.lowered(value) {
            Lowered::Index(form) => form.clone(),
            _ => unreachable!("the value is an index or an offset"),
        }
    }

    /// [`Walk::linear`], with what the branches around `user` add, if it could make a difference.
    pub(super) fn linear_at(&self, value: Value, user: Op) -> Linear {
        let form = self.linear(value);
        if form.range().within(Interval::new(0, 1 << 24)) {
            return form;
        }
        form.bounded(self.facts.range_at(value, user).into(), 1)
    }

    pub(super) fn term(&self, term: Term, user: Op) -> Linear {
        match term {
            Term::Literal(literal) => literal.into(),
            Term::Value(value) => self.linear_at(value, user),
        }
    }

    /// Binds an `index` or `offset` to a form, with its facts.
    pub(super) fn define_linear(&mut self, e: &Emitter, value: Value, form: Linear) {
        let range = Interval::from(self.facts.range(value));
        let divisor = self.facts.divisor(value);
        let mut form = self.integers.rejoined(form).bounded(range, divisor);
        // An offset is only added, and used as an address, for which the low bits are enough.
        let may_stay_modular = value.mlir_type().scalar() == Some(Scalar::Offset)
            && !range.is_narrow()
            && form.as_constant().is_none();
        let whole = if form.is_modular() {
            range
        } else {
            form.range()
        };
        let is_narrow = whole.is_narrow();
        // A narrow sum of unbounded parts is more useful as a whole.
        if (is_narrow && form.has_loose_parts())
            || form.summands().len() > MOST_SUMMANDS
            || (form.is_modular() && !may_stay_modular)
        {
            form = match form.as_constant() {
                Some(constant) => constant.into(),
                None => {
                    let word = self.integers.sized(e, &form, is_narrow);
                    let uniform = form.is_uniform() || self.is_uniform(value);
                    (self.integers.atom(word, whole, uniform)).bounded(range, divisor)
                }
            };
        }
        self.bind(value, Lowered::Index(form));
    }

    /// Binds an `index` or `offset` to an `i64`, or to an `i32` that its facts fit.
    pub(super) fn define_atom(&mut self, e: &Emitter, value: Value, held: Value) {
        let range = self.facts.range(value).into();
        let form = self.integers.atom(held, range, self.is_uniform(value));
        self.define_linear(e, value, form);
    }

    /// An op of the `index` dialect that has a lane-wise meaning.
    pub(super) fn index_op(&mut self, e: &Emitter, op: Op, meaning: Lanewise) -> Outcome {
        if meaning == Lanewise::IndexCast {
            self.index_cast(e, op);
            return Ok(());
        }
        let operands: Vec<_> = op
            .declared_operands()
            .map(|it| self.linear_at(it, op))
            .collect();
        let result = op.result(0);
        let constant = operands.get(1).and_then(Linear::as_constant);
        let power = constant
            .filter(|it| (0..63).contains(it))
            .map(|shift| Linear::from(1 << shift));
        let modulus = constant.and_then(|mask| mask.checked_add(1));
        let modulus = modulus
            .filter(|it| *it > 0 && it.count_ones() == 1)
            .map(Linear::from);
        let is_natural = operands[0].range().low >= 0;
        let form = match (meaning, &operands[..], power, modulus) {
            (Lanewise::Addi, [a, b], ..) => a.plus(b),
            (Lanewise::Subi, [a, b], ..) => a.minus(b),
            (Lanewise::Muli, [a, b], ..) if op.is(Kind::IndexScale) => {
                self.integers.wrapping_product(e, a, b)
            }
            (Lanewise::Muli, [a, b], ..) => self.integers.product(e, a, b),
            (Lanewise::Fmai, [a, b, c], ..) => self.integers.product(e, a, b).plus(c),
            (Lanewise::Divui, [a, b], ..) => self.integers.quotient(e, a, b),
            (Lanewise::Remui, [a, b], ..) => self.integers.remainder(e, a, b),
            (Lanewise::Divremui, [a, b], ..) => {
                let remainder = self.integers.remainder(e, a, b);
                self.define_linear(e, op.result(1), remainder);
                self.integers.quotient(e, a, b)
            }
            (Lanewise::Shli, [a, _], Some(power), _) => self.integers.product(e, a, &power),
            (Lanewise::Shrui | Lanewise::Shrsi, [a, _], Some(power), _) if is_natural => {
                self.integers.quotient(e, a, &power)
            }
            (Lanewise::Andi, [a, _], _, Some(modulus)) if is_natural => {
                self.integers.remainder(e, a, &modulus)
            }
            (Lanewise::Cmpi, [a, b], ..) => {
                let truth = self.integers.compare(e, IntPredicate::of(op), a, b);
                self.define(e, result, truth);
                return Ok(());
            }
            (Lanewise::Minsi, [a, b], ..) => self.integers.extremum(e, a, b, false),
            (Lanewise::Maxsi, [a, b], ..) => self.integers.extremum(e, a, b, true),
            (Lanewise::Andi | Lanewise::Ori | Lanewise::Xori, [a, b], ..) => {
                let narrow = Interval::from(self.facts.range(result)).is_narrow();
                let [a, b] = [a, b].map(|form| self.integers.sized(e, form, narrow));
                let bits = super::combine_numbers(e, meaning, a, b);
                self.define_atom(e, result, bits);
                return Ok(());
            }
            _ => return self.computed(e, op, crate::values::lanewise),
        };
        // Only the overflow of arithmetic on an `index` is undefined.
        let may_wrap =
            meaning == Lanewise::Shli || result.mlir_type().scalar() == Some(Scalar::Offset);
        let wraps = may_wrap && !form.range().within(Interval::I64);
        self.define_linear(e, result, form.wrapping_if(wraps));
        Ok(())
    }

    fn index_cast(&mut self, e: &Emitter, op: Op) {
        let (source, result) = (op.value(Field::Source), op.result(0));
        let [from, to] = [source, result].map(|it| it.mlir_type().scalar().expect("a scalar"));
        if !to.is_address() {
            let word = self
                .integers
                .sized(e, &self.linear(source), to.bits() <= 32);
            return self.define(e, result, e.trunci(word, to));
        }
        let form = if from.is_address() {
            self.linear(source)
        } else if from == Scalar::I32 {
            self.extended_word(e, source, to == Scalar::Index)
        } else {
            let signed = to == Scalar::Index && from != Scalar::I1;
            let width = if from == Scalar::I64 {
                from
            } else {
                Scalar::I32
            };
            let held = self.number(e, source);
            let held = e.resize(held, width, signed);
            let values = 1i128 << from.bits();
            let range = if signed {
                Interval::new(-values / 2, values / 2 - 1)
            } else {
                Interval::new(0, values - 1)
            };
            let range = range.meet(self.facts.range(result).into());
            self.integers.atom(held, range, self.is_uniform(source))
        };
        self.define_linear(e, result, form);
    }

    /// `vector.mask.range` over indices. Lanes that must agree get one comparison, so that a masked
    /// access can treat them together.
    pub(super) fn index_mask(&mut self, e: &Emitter, op: Op, lanes: usize) {
        let [lower, upper, step] =
            [Field::Lower, Field::Upper, Field::Step].map(|it| self.linear_at(op.value(it), op));
        let together = match step.as_constant() {
            Some(1) => gcd(lanes as u64, gcd(lower.divisor(), upper.divisor())) as usize,
            _ => 1,
        };
        let mut tests = Vec::with_capacity(lanes);
        for first in (0..lanes).step_by(together) {
            let position = lower.plus(&step.times(first as i64));
            let test = self.integers.compare(e, Slt, &position, &upper);
            tests.extend(std::iter::repeat_n(test, together));
        }
        self.define(e, op.result(0), e.vector_of(&tests));
    }
}
