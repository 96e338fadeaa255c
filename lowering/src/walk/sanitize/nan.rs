//! Tells a NaN that an op makes from one that it passes on.

use super::failure::is_number;
use crate::{
    emit::Emitter,
    values,
    walk::{Walk, element_of},
};
use loom_dialects::{
    Field, Kind, Op, Scalar, Trait, Value,
    words::{FloatPredicate::Uno, IntPredicate::Ne},
};

impl Walk<'_> {
    fn is_nan(&mut self, e: &Emitter, value: Value) -> Value {
        let (number, element) = (self.number(e, value), element_of(value));
        let number = match element.bits() < 32 {
            true => values::convert(e, number, element, Scalar::F32),
            false => number,
        };
        e.cmpf(Uno, number, number)
    }

    /// An `i1` for each lane of the first value of `check`, which an op of the kind `origin` has made of
    /// the others: whether it is a number, or else may have its NaN from one of those.
    pub(super) fn makes_no_nan(&mut self, e: &Emitter, check: Op, origin: Kind) -> Option<Value> {
        let values = check.values(Field::Values);
        let is_float = |it: &Value| is_number(*it) && element_of(*it).is_float();
        values.iter().all(is_float).then_some(())?;
        let tests = Vec::from_iter(values.iter().map(|it| self.is_nan(e, *it)));
        let (&result, operands) = tests.split_first()?;
        let is_alike = |it: &Value| e.lanes(*it) == e.lanes(result);
        if origin.def().lanewise.is_some() && operands.iter().all(is_alike) {
            return Some((operands.iter()).fold(e.not(result), |all, it| e.ori(all, *it)));
        }
        let lanes = operands.iter().flat_map(|it| e.scalars(*it));
        let mut is_given = lanes.fold(e.bool(false), |any, it| e.ori(any, it));
        if origin.has(Trait::Convergent) && self.kernel.host.is_some() {
            return None;
        } else if origin.has(Trait::WorkgroupCollective) {
            is_given = self.holds_in_workgroup(e, check, is_given);
        } else if origin.has(Trait::Convergent) {
            is_given = e.cmpi(Ne, e.machine().ballot(e, is_given), e.i64(0));
        }
        Some(e.ori(e.not(result), e.splat_like(is_given, result)))
    }
}
