//! Tells a NaN that an op makes from one that it passes on.

use super::failure::is_number;
use crate::{
    emit::Emitter,
    encoding,
    matrix::Format,
    values,
    walk::{Walk, element_of, fragment::format_of},
};
use loom_dialects::{
    Field, Kind, Op, Scalar, Trait, Value,
    words::{FloatPredicate::Uno, IntPredicate::Ne},
};

impl Walk<'_> {
    /// The padding of a fragment is no element, whatever it holds.
    fn is_nan(&mut self, e: &Emitter, check: Op, value: Value) -> Value {
        let (number, element) = (self.number(e, value), element_of(value));
        let number = match element.bits() < 32 {
            true => values::convert(e, number, element, Scalar::F32),
            false => number,
        };
        let is_nan = e.cmpf(Uno, number, number);
        if self.kernel.host.is_none()
            && let Ok(layout) = self.layout_of(check, value)
            && layout.elements.contains(&None)
        {
            let is_element = layout.elements.iter().map(|it| e.bool(it.is_some()));
            return e.andi(is_nan, e.vector_of(&Vec::from_iter(is_element)));
        }
        is_nan
    }

    /// The floats that `op` takes as codes, which may be packed into integers.
    fn coded_operands(&mut self, e: &Emitter, op: Op) -> Option<Vec<Value>> {
        let lowered =
            |walk: &mut Self| Vec::from_iter(op.declared_operands().map(|it| walk.number(e, it)));
        match op.kind()? {
            Kind::VectorDecode | Kind::VectorEncode => {
                encoding::coded_operands(e, op, &lowered(self)).ok()
            }
            Kind::VectorDot4f8 => Some(values::byte_factors(e, op, &lowered(self)).into()),
            Kind::VectorMma => {
                let widened = [Field::Lhs, Field::Rhs].map(|field| {
                    let factor = op.value(field);
                    let (fragment, element) = (self.facts.fragment(factor)?, element_of(factor));
                    let format = match format_of(op, &fragment, element).ok()? {
                        (Format::F8, false) => Scalar::F8E4M3,
                        (Format::F8, true) => Scalar::F8E5M2,
                        _ => return None,
                    };
                    Some(values::floats_of_bytes(e, self.number(e, factor), format))
                });
                widened.into_iter().collect()
            }
            _ => None,
        }
    }

    /// An `i1` for each lane of the first value of `check`, which an op of the kind `origin` has made of
    /// the others: whether it is a number, or else may have its NaN from one of those.
    pub(super) fn makes_no_nan(&mut self, e: &Emitter, check: Op, origin: Kind) -> Option<Value> {
        let values = check.values(Field::Values);
        let (&made, given) = values.split_first()?;
        let is_float = |it: &Value| is_number(*it) && element_of(*it).is_float();
        given.iter().all(is_float).then_some(())?;
        let maker = made.defining_op().filter(|it| it.is(origin));
        let result = match (origin, maker) {
            (Kind::VectorEncode, Some(op)) => {
                let numbers = encoding::encoded_numbers(e, op, self.number(e, made)).ok()?;
                e.cmpf(Uno, numbers, numbers)
            }
            // Only the op's schema says what a payload means.
            (Kind::VectorEncode, None) => return Some(e.bool(true)),
            _ if is_float(&made) => self.is_nan(e, check, made),
            _ => return None,
        };
        let mut operands = Vec::from_iter(given.iter().map(|it| self.is_nan(e, check, *it)));
        let coded = maker.and_then(|op| self.coded_operands(e, op));
        operands.extend(coded.into_iter().flatten().map(|it| e.cmpf(Uno, it, it)));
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
