//! Learns from predicates and branch conditions.

use super::{
    Facts, element_of,
    fact::{Detail, Fact, marks},
    interval::Interval,
    prove::{at_least, at_most, comparison_of, subject_type},
    range::Range,
};
use loom_dialects::{
    Field, Kind, Lanewise, Predicate, Relation, Scalar, Term, Value, words::IntPredicate,
};
use smallvec::SmallVec;

/// How many `and`s and `or`s of a condition are taken apart.
const CONDITION_BUDGET: usize = 32;

impl Facts {
    /// The fact of `subject`, given that it stands in `comparison` to `other`.
    fn constrained(&self, mut subject: Fact, comparison: IntPredicate, other: &Fact) -> Fact {
        use IntPredicate::*;
        let gap = match comparison {
            Eq => Interval::exactly(0),
            Ne => return excluding(subject, other),
            Slt => at_most(-1),
            Sle => at_most(0),
            Sgt => at_least(1),
            Sge => at_least(0),
            // Below a number that is not negative, unsigned order is signed order from zero.
            Ult | Ule if other.range.is_non_negative() => {
                subject.range = subject.range.narrowed(Range::NON_NEGATIVE);
                at_most(if comparison == Ult { -1 } else { 0 })
            }
            Ugt | Uge if subject.range.is_non_negative() => {
                let floor = i128::from(comparison == Ugt);
                let least = Interval::new(floor, i64::MAX.into()).clamped(Range::FULL);
                subject.range = subject.range.narrowed(least);
                at_least(floor)
            }
            _ => return subject,
        };
        subject.range = (subject.range).narrowed(other.range.wide().plus(gap).clamped(Range::FULL));
        if other.constant().is_none() {
            for bound in self.relations(other) {
                subject.add_bound(bound.shifted(gap));
            }
        }
        if comparison == Eq {
            subject.marks |= other.marks;
            subject = subject.divided_by(other.divisor);
        }
        subject.tightened()
    }

    /// Gives each of `results` the fact of its operand, and what the predicates add. They are
    /// written in terms of the operands, which learn nothing.
    pub(crate) fn assume(&mut self, operands: &[Value], results: &[Value], list: &[Predicate]) {
        let mut facts: SmallVec<[Fact; 2]> = operands.iter().map(|it| self.copy_of(*it)).collect();
        // A second round lets `lt(%i, %n)` profit from a later `range(%n, ...)`.
        let rounds = if operands.len() > 1 { 2 } else { 1 };
        for predicate in std::iter::repeat_n(list, rounds).flatten() {
            for (position, argument) in predicate.arguments.iter().enumerate() {
                for subject in
                    (0..operands.len()).filter(|it| Term::Value(operands[*it]) == *argument)
                {
                    let fact_of = |index: usize| {
                        let term = predicate.arguments[index];
                        let own = operands.iter().position(|it| Term::Value(*it) == term);
                        own.map_or_else(|| self.copy_of(term), |it| facts[it].clone())
                    };
                    facts[subject] = self.learn(predicate, position, fact_of);
                }
            }
        }
        for (result, mut fact) in results.iter().zip(facts) {
            if fact.anchor == Some((*result, 0)) {
                fact.anchor = None;
            }
            if let Some(scalar) = element_of(*result) {
                fact.range = fact.range.narrowed(Range::of_type(scalar));
            }
            self.define(*result, fact);
        }
    }

    /// The fact of one argument of a predicate that holds.
    fn learn(&self, predicate: &Predicate, position: usize, fact: impl Fn(usize) -> Fact) -> Fact {
        let mut subject = fact(position);
        let is_float = subject_type(predicate).is_float();
        match (predicate.relation, position) {
            (Relation::NotNan, _) => subject.marks |= marks::NOT_NAN,
            (Relation::NotInf, _) => subject.marks |= marks::NOT_INF,
            (Relation::Finite, _) => subject.marks |= marks::NOT_NAN | marks::NOT_INF,
            _ if is_float => {}
            (Relation::Range, 0) => {
                subject = self.constrained(subject, IntPredicate::Sge, &fact(1));
                subject = self.constrained(subject, IntPredicate::Sle, &fact(2));
            }
            (Relation::Range, 1) => {
                subject = self.constrained(subject, IntPredicate::Sle, &fact(0))
            }
            (Relation::Range, _) => {
                subject = self.constrained(subject, IntPredicate::Sge, &fact(0))
            }
            (Relation::MultipleOf, 0) => subject = subject.divided_by(fact(1).divisor),
            (Relation::PowerOfTwo, _) => {
                subject.marks |= marks::POWER_OF_TWO;
                subject.range = subject.range.narrowed(Range::new(1, 1 << 62));
                let least = (subject.range.low as u64).next_power_of_two();
                subject = subject.divided_by(least);
            }
            (relation, _) => match comparison_of(relation) {
                Some(it) if position == 0 => subject = self.constrained(subject, it, &fact(1)),
                Some(it) => subject = self.constrained(subject, it.swapped(), &fact(0)),
                None => {}
            },
        }
        subject
    }

    /// Learns, until the open branch closes, that `value` stands in `comparison` to `other`.
    pub(crate) fn learn_comparison(
        &mut self,
        value: Value,
        comparison: IntPredicate,
        other: &Fact,
    ) {
        let fact = self.fact(value);
        if fact.constant().is_some() {
            return;
        }
        let mut narrower = self.constrained(fact, comparison, other);
        if let Some(scalar) = element_of(value) {
            narrower.range = narrower.range.narrowed(Range::of_type(scalar));
        }
        self.learn_fact(value, narrower);
    }

    /// Refines a value and its anchor, through which the values that share the anchor learn too.
    fn learn_fact(&mut self, value: Value, narrower: Fact) {
        if let Some((anchor, offset)) = narrower.anchor {
            let mut fact = self.fact(anchor);
            let back = Interval::exactly(offset).negated();
            let shifted = narrower.range.wide().plus(back);
            fact.range = fact.range.wide().meet(shifted).clamped(fact.range);
            for bound in narrower.bounds.iter().filter(|it| it.other != anchor) {
                fact.add_bound(bound.shifted(back));
            }
            self.refine(anchor, fact.tightened());
        }
        self.refine(value, narrower);
    }

    /// Learns, until the open branch closes, that an `i1` has this value.
    pub(crate) fn learn_condition(&mut self, condition: Value, holds: bool) {
        let mut pending: SmallVec<[_; 4]> = smallvec::smallvec![(condition, holds)];
        for _ in 0..CONDITION_BUDGET {
            let Some((condition, holds)) = pending.pop() else {
                break;
            };
            self.learn_comparison(condition, IntPredicate::Eq, &Fact::exactly(holds.into()));
            let Some(op) = condition.defining_op() else {
                continue;
            };
            match (op.lanewise(), op.kind()) {
                (Some(Lanewise::Andi), _) if holds => {
                    pending.extend([(op.operand(1), true), (op.operand(0), true)]);
                }
                (Some(Lanewise::Ori), _) if !holds => {
                    pending.extend([(op.operand(1), false), (op.operand(0), false)]);
                }
                (Some(Lanewise::Xori), _) => {
                    if let Some(flips) = self.constant(op.operand(1)) {
                        pending.push((op.operand(0), holds != (flips != 0)));
                    }
                }
                (Some(Lanewise::Cmpi), _) => {
                    let comparison = IntPredicate::find(op);
                    let comparison = comparison.map(|it| if holds { it } else { it.negated() });
                    if let Some(comparison) = comparison {
                        self.learn_both(op.operand(0), comparison, op.operand(1));
                    }
                }
                (_, Some(Kind::EncodingIsa)) if holds => {
                    let (source, spec) = (op.operand(0), op.attr(Field::Spec));
                    let detail = spec.map_or(Detail::None, Detail::Encoding);
                    self.refine(source, self.fact(source).with_detail(detail));
                }
                _ => {}
            }
        }
    }

    fn learn_both(&mut self, lhs: Value, comparison: IntPredicate, rhs: Value) {
        // `true` is held as 1 and orders as -1.
        if element_of(lhs) == Some(Scalar::I1) {
            return;
        }
        self.learn_comparison(lhs, comparison, &self.copy_of(rhs));
        self.learn_comparison(rhs, comparison.swapped(), &self.copy_of(lhs));
        if comparison == IntPredicate::Eq
            && self.constant(rhs) == Some(0)
            && let Some(remainder) = lhs.defining_op()
            && remainder.lanewise() == Some(Lanewise::Remui)
        {
            let (dividend, divisor) = (remainder.operand(0), self.fact(remainder.operand(1)));
            let fact = self.fact(dividend);
            if fact.range.is_non_negative() || remainder.is(Kind::IndexRem) {
                let is_exact = divisor.range.is_non_negative() || remainder.is(Kind::IndexRem);
                self.refine(
                    dividend,
                    fact.divided_by(if is_exact { divisor.divisor } else { 1 }),
                );
            }
        }
    }
}

/// The fact of a value that differs from `other`.
fn excluding(mut subject: Fact, other: &Fact) -> Fact {
    let Some(excluded) = other.constant().filter(|_| subject.constant().is_none()) else {
        return subject;
    };
    if excluded == 0 {
        subject.marks |= marks::NON_ZERO;
    }
    subject.range.low += i64::from(subject.range.low == excluded);
    subject.range.high -= i64::from(subject.range.high == excluded);
    subject.tightened()
}
