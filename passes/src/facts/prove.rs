//! Decides comparisons and predicates.

use super::{
    Facts, element_of,
    fact::{Bound, Fact, marks},
    interval::Interval,
    range::Range,
};
use loom_dialects::{Predicate, Relation, Scalar, Term, words::IntPredicate};
use num_integer::gcd;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Proof {
    Disproven,
    Unknown,
    Proven,
}

impl Proof {
    pub fn new(is_proven: bool, is_disproven: bool) -> Self {
        match (is_proven, is_disproven) {
            (true, _) => Self::Proven,
            (_, true) => Self::Disproven,
            _ => Self::Unknown,
        }
    }

    pub fn negated(self) -> Self {
        Self::new(self == Self::Disproven, self == Self::Proven)
    }

    pub fn decided(self) -> Option<bool> {
        (self != Self::Unknown).then_some(self == Self::Proven)
    }
}

impl From<Option<bool>> for Proof {
    fn from(decided: Option<bool>) -> Self {
        Self::new(decided == Some(true), decided == Some(false))
    }
}

/// Beyond any difference of two 64-bit values, even after a few additions.
const FAR: i128 = 1 << 100;

impl Bound {
    /// The gap, with its open ends out of reach.
    pub(super) fn wide_gap(self) -> Interval {
        let widen = |end: i64| match end {
            i64::MIN => -FAR,
            i64::MAX => FAR,
            _ => end.into(),
        };
        Interval::new(widen(self.gap.low), widen(self.gap.high))
    }

    /// The bound on a value that lies `by` above the one that this bound is on.
    pub(super) fn shifted(self, by: Interval) -> Self {
        let exact = self.wide_gap().plus(by);
        let end = |end: i128, open: i64| match i64::try_from(end) {
            Ok(end) if end != i64::MIN && end != i64::MAX => end,
            _ => open,
        };
        let gap = Range::new(end(exact.low, i64::MIN), end(exact.high, i64::MAX));
        Self { gap, ..self }
    }
}

pub(super) fn at_most(limit: i128) -> Interval {
    Interval::new(-FAR, limit)
}

pub(super) fn at_least(limit: i128) -> Interval {
    Interval::new(limit, FAR)
}

/// The comparison that a relation makes, if it is one.
pub(super) fn comparison_of(relation: Relation) -> Option<IntPredicate> {
    Some(match relation {
        Relation::Eq => IntPredicate::Eq,
        Relation::Ne => IntPredicate::Ne,
        Relation::Lt => IntPredicate::Slt,
        Relation::Le => IntPredicate::Sle,
        Relation::Gt => IntPredicate::Sgt,
        Relation::Ge => IntPredicate::Sge,
        Relation::Ult => IntPredicate::Ult,
        Relation::Ule => IntPredicate::Ule,
        Relation::Ugt => IntPredicate::Ugt,
        Relation::Uge => IntPredicate::Uge,
        _ => return None,
    })
}

/// The type of the first value that a predicate names.
pub(super) fn subject_type(predicate: &Predicate) -> Scalar {
    let subject = predicate.arguments.iter().find_map(|it| it.value());
    subject.and_then(element_of).unwrap_or(Scalar::Index)
}

impl Facts {
    /// All that relates a value to others: its own bounds, and those that open branches have given
    /// to its anchor.
    pub(super) fn relations<'a>(&'a self, fact: &'a Fact) -> impl Iterator<Item = Bound> + 'a {
        let anchor = fact.anchor.filter(|_| !self.replaced.is_empty());
        let inherited = anchor.into_iter().flat_map(|(anchor, offset)| {
            let bounds = self.known.get(&anchor).map_or(&[][..], |it| &it.bounds);
            (bounds.iter()).map(move |bound| bound.shifted(Interval::exactly(offset)))
        });
        inherited.chain(fact.relations())
    }

    /// The values that `a - b` may have, with no wrapping.
    pub(crate) fn difference(&self, a: &Fact, b: &Fact) -> Interval {
        let mut difference = a.range.wide().minus(b.range.wide());
        for ours in self.relations(a) {
            for theirs in self.relations(b).filter(|it| it.other == ours.other) {
                difference = difference.meet(ours.wide_gap().minus(theirs.wide_gap()));
            }
        }
        difference.aligned(gcd(a.divisor, b.divisor))
    }

    pub(crate) fn compare(&self, comparison: IntPredicate, a: &Fact, b: &Fact) -> Proof {
        use IntPredicate::*;
        let is_signed = matches!(comparison, Eq | Ne | Slt | Sle | Sgt | Sge);
        let sign = |fact: &Fact| Proof::new(fact.range.high < 0, fact.range.low >= 0).decided();
        if !is_signed && (sign(a).is_none() || sign(a) != sign(b)) {
            // Nothing is below zero, and a negative number is above all others.
            let is_below = match (sign(a), sign(b)) {
                (Some(_), Some(b_is_negative)) => Some(b_is_negative),
                _ if b.constant() == Some(0) && matches!(comparison, Ult | Uge) => Some(false),
                _ if a.constant() == Some(0) && matches!(comparison, Ule | Ugt) => Some(true),
                _ => None,
            };
            return (is_below.map(|it| it == matches!(comparison, Ult | Ule))).into();
        }
        let Interval { low, high } = self.difference(a, b);
        match comparison {
            Eq => {
                let excludes = |fact: &Fact, other: &Fact| match other.constant() {
                    Some(0) => fact.marks & marks::NON_ZERO != 0,
                    Some(value) => !value.unsigned_abs().is_multiple_of(fact.divisor),
                    None => false,
                };
                let differ = low > 0 || high < 0 || excludes(a, b) || excludes(b, a);
                Proof::new(low == 0 && high == 0, differ)
            }
            Ne => self.compare(Eq, a, b).negated(),
            Slt | Ult => Proof::new(high < 0, low >= 0),
            Sle | Ule => Proof::new(high <= 0, low > 0),
            Sgt | Ugt => Proof::new(low > 0, high <= 0),
            Sge | Uge => Proof::new(low >= 0, high < 0),
        }
    }

    /// Whether a predicate holds where the walk stands.
    pub(crate) fn prove(&self, predicate: &Predicate) -> Proof {
        if subject_type(predicate).is_float() {
            return self.prove_of_float(predicate);
        }
        let argument = |index: usize| self.copy_of(predicate.arguments[index]);
        let subject = argument(0);
        if let Some(comparison) = comparison_of(predicate.relation) {
            return self.compare(comparison, &subject, &argument(1));
        }
        match predicate.relation {
            Relation::Range => (self.compare(IntPredicate::Sge, &subject, &argument(1)))
                .min(self.compare(IntPredicate::Sle, &subject, &argument(2))),
            Relation::MultipleOf => match argument(1).constant().map(i64::unsigned_abs) {
                Some(0) => self.compare(IntPredicate::Eq, &subject, &Fact::exactly(0)),
                Some(divisor) => {
                    let Interval { low, high } = subject.range.wide();
                    let has_none = high - high.rem_euclid(divisor.into()) < low;
                    Proof::new(subject.divisor.is_multiple_of(divisor), has_none)
                }
                None => Proof::new(subject.divisor == 0, false),
            },
            Relation::PowerOfTwo => Proof::new(
                subject.all_marks() & marks::POWER_OF_TWO != 0,
                subject.range.high < 1 || subject.constant().is_some(),
            ),
            _ => Proof::Unknown,
        }
    }

    fn prove_of_float(&self, predicate: &Predicate) -> Proof {
        let scalar = subject_type(predicate);
        let constant = |index: usize| match predicate.arguments[index] {
            Term::Literal(literal) => Some(literal as f64),
            Term::Value(value) => {
                let literal = value.constant()?.float()?;
                Some(loom_dialects::evaluate::round(literal, scalar))
            }
        };
        let has = |wanted: u8| {
            let is_proven = self.copy_of(predicate.arguments[0]).marks & wanted == wanted;
            Proof::new(is_proven, constant(0).is_some())
        };
        let equal = || Proof::from(constant(0).zip(constant(1)).map(|(a, b)| a == b));
        match predicate.relation {
            Relation::NotNan => has(marks::NOT_NAN),
            Relation::NotInf => has(marks::NOT_INF),
            Relation::Finite => has(marks::NOT_NAN | marks::NOT_INF),
            Relation::Eq => equal(),
            Relation::Ne => equal().negated(),
            _ => Proof::Unknown,
        }
    }
}
