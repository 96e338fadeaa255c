//! Emits the arithmetic of linear forms.

use super::{Atom, Interval, Linear, Summand, quotients::Divisions};
use crate::emit::Emitter;
use loom_dialects::{Block, Flags, Scalar, Value};
use num_integer::gcd;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::iter::successors;

/// One instruction, which is emitted once wherever an earlier copy is in reach.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    Add(Value, Value),
    Subtract(Value, Value),
    Multiply(Value, Value),
    ShiftLeft(Value, Value),
    ShiftRight(Value, Value),
    And(Value, Value),
    Divide(Value, Value),
    Remainder(Value, Value),
    Truncate(Value),
    Extend(Value, bool),
    Offset(Value, Value),
}

/// The integer arithmetic of one function.
#[derive(Default)]
pub struct Integers {
    emitted: FxHashMap<Step, SmallVec<[Value; 1]>>,
    atoms: FxHashMap<(Value, bool), u32>,
    pub(super) divisions: Divisions,
    /// How many loops surround the op that is being lowered.
    pub depth: u32,
}

/// Ops are emitted in order, so whatever stands in an enclosing block dominates the current point.
fn is_in_reach(value: Value, e: &Emitter) -> bool {
    let outer = |block: &Block| block.parent_op()?.parent_block();
    successors(Some(e.builder().block()), outer).any(|block| Some(block) == value.block())
}

impl Integers {
    /// A new form of one atom. An `i32` is read as unsigned if `range` needs that or allows it.
    pub fn atom(&mut self, value: Value, range: Interval, uniform: bool) -> Linear {
        let is_narrow = value.mlir_type().scalar() == Some(Scalar::I32);
        let signed = !(is_narrow && range.within(Interval::U32));
        let held = match (is_narrow, signed) {
            (false, _) => Interval::I64,
            (true, true) => Interval::I32,
            (true, false) => Interval::U32,
        };
        let next = self.atoms.len() as u32;
        Linear::from(Atom {
            id: *self.atoms.entry((value, signed)).or_insert(next),
            value,
            uniform,
            depth: self.depth,
            divisor: 1,
            range: held.meet(range),
        })
    }

    pub fn step(&mut self, e: &Emitter, step: Step) -> Value {
        let copies = self.emitted.entry(step).or_default();
        copies.retain(|value| is_in_reach(*value, e));
        if let Some(value) = copies.first() {
            return *value;
        }
        let value = match step {
            Step::Add(a, b) => e.addi(a, b),
            Step::Subtract(a, b) => e.subi(a, b),
            Step::Multiply(a, b) => e.muli(a, b),
            Step::ShiftLeft(a, b) => e.shli(a, b),
            Step::ShiftRight(a, b) => e.shrui(a, b),
            Step::And(a, b) => e.andi(a, b),
            Step::Divide(a, b) => e.divui(a, b),
            Step::Remainder(a, b) => e.remui(a, b),
            Step::Truncate(a) => e.trunci(a, Scalar::I32),
            Step::Extend(a, signed) => e.resize(a, Scalar::I64, signed),
            Step::Offset(pointer, bytes) => e.offset(pointer, bytes),
        };
        copies.push(value);
        value
    }

    /// The value as an `i32` if `narrow`, and else as an `i64`.
    pub fn sized(&mut self, e: &Emitter, form: &Linear, narrow: bool) -> Value {
        if narrow {
            self.low_word(e, form)
        } else {
            self.wide(e, form)
        }
    }

    /// The low 32 bits of the value.
    pub fn low_word(&mut self, e: &Emitter, form: &Linear) -> Value {
        // What changes least comes first, so that loops and neighbours share the partial sums.
        let mut summands: SmallVec<[Summand; 4]> = form.summands().into();
        summands.sort_by_key(|it| (it.atom.depth, !it.atom.uniform, it.factor < 0));
        let mut sum: Option<(Value, Interval)> = None;
        for Summand { atom, factor } in summands {
            let word = self.atom_word(e, atom);
            let subtracts = factor < 0 && sum.is_some();
            let factor = if subtracts {
                factor.wrapping_neg()
            } else {
                factor
            };
            let range = atom.range.scaled(factor);
            let exact = no_wrap(e, [atom.range, Interval::exactly(factor), range]);
            let part = self.scale(&exact, word, factor);
            sum = Some(match sum {
                None => (part, range),
                Some((sum, before)) => {
                    let (step, after) = match subtracts {
                        true => (Step::Subtract(sum, part), before.minus(range)),
                        false => (Step::Add(sum, part), before.plus(range)),
                    };
                    (self.step(&no_wrap(e, [before, range, after]), step), after)
                }
            });
        }
        let constant = form.constant_part();
        match sum {
            None => e.i32(constant),
            Some((sum, _)) if constant == 0 => sum,
            Some((sum, _)) => {
                let ranges = [
                    form.with_constant(0).range(),
                    Interval::exactly(constant),
                    form.range(),
                ];
                self.step(&no_wrap(e, ranges), Step::Add(sum, e.i32(constant)))
            }
        }
    }

    fn atom_word(&mut self, e: &Emitter, atom: Atom) -> Value {
        match e.element(atom.value) {
            Scalar::I32 => atom.value,
            _ => self.step(e, Step::Truncate(atom.value)),
        }
    }

    fn scale(&mut self, e: &Emitter, value: Value, factor: i64) -> Value {
        let bits = e.element(value).bits();
        match u64::try_from(factor)
            .ok()
            .filter(|it| it.is_power_of_two())
            .map(u64::ilog2)
        {
            Some(0) => value,
            Some(shift) if shift < bits - 1 => {
                self.step(e, Step::ShiftLeft(value, e.int_like(value, shift.into())))
            }
            _ => self.step(e, Step::Multiply(value, e.int_like(value, factor))),
        }
    }

    /// The value as an `i64`, with as much of the work in 32 bits as the ranges allow.
    pub fn wide(&mut self, e: &Emitter, form: &Linear) -> Value {
        let (range, constant) = (form.range(), form.constant_part());
        match form.summands() {
            [] => return e.i64(constant),
            [Summand { atom, factor: 1 }]
                if constant == 0 && e.element(atom.value) == Scalar::I64 =>
            {
                return atom.value;
            }
            _ => {}
        }
        if range.is_narrow() {
            let word = self.low_word(e, form);
            return self.step(e, Step::Extend(word, range.low < 0));
        }
        if constant != 0 {
            let variable = self.wide(e, &form.with_constant(0));
            return self.step(e, Step::Add(variable, e.i64(constant)));
        }
        if let [Summand { atom, factor }] = form.summands() {
            let whole = self.wide(e, &Linear::from(*atom));
            return self.scale(e, whole, *factor);
        }
        let common = form
            .summands()
            .iter()
            .map(|it| it.factor.unsigned_abs())
            .fold(0, gcd);
        if let Ok(common @ 2..) = i64::try_from(common)
            && form.divided_exactly(common).range().is_narrow()
        {
            let reduced = self.wide(e, &form.divided_exactly(common));
            return self.scale(e, reduced, common);
        }
        let (mut first, mut rest) = form.partition(|it| it.atom.uniform);
        if first.summands().is_empty() || rest.summands().is_empty() {
            let widest = form.summands().iter().max_by_key(|it| it.range().high);
            (first, rest) =
                form.partition(|it| widest.is_some_and(|widest| widest.atom.id == it.atom.id));
        }
        let step = Step::Add(self.wide(e, &first), self.wide(e, &rest));
        self.step(e, step)
    }
}

/// An emitter with the overflow flags that hold for 32-bit operands and a result in these ranges.
fn no_wrap<'a>(e: &Emitter<'a>, ranges: [Interval; 3]) -> Emitter<'a> {
    let holds = |bound, flag| match ranges.iter().all(|range| range.within(bound)) {
        true => flag,
        false => Flags::NONE,
    };
    e.with_flags(holds(Interval::I32, Flags::NSW) | holds(Interval::U32, Flags::NUW))
}
