//! The `check` dialect. What depends on a sample's values is the runner's to judge.

use super::{Checked, Checker, control::arguments, types::label};
use crate::{Attr, Field, Kind, Literal, Op, Scalar, ShapedKind, Ty, Value};

const ENTROPY: &str = "check.entropy";

impl Checker {
    pub(super) fn test(self) -> Checked {
        use Kind::*;
        let op = self.op;
        match self.kind {
            CheckLiteral
            | CheckGenerateFill
            | CheckGenerateIota
            | CheckGenerateRandomUniform
            | CheckParamRange => {
                let element = self.element_of(op.result(0));
                [
                    Field::Value,
                    Field::Offset,
                    Field::Step,
                    Field::Low,
                    Field::High,
                ]
                .into_iter()
                .try_for_each(|field| self.literal(field, element))
            }
            CheckParamChoice => {
                let element = self.element_of(op.result(0));
                let mut choices = op
                    .attr(Field::Choices)
                    .and_then(Attr::elements)
                    .into_iter()
                    .flatten();
                ensure!(
                    self,
                    !element.is_float()
                        && choices.all(|it| matches!(it.literal(), Some(Literal::Int(_)))),
                    "the choices and their type must be integers"
                );
                Ok(())
            }
            CheckExpectEqual | CheckExpectBitwise | CheckExpectClose => {
                self.compared(op.value(Field::Actual), |_| true)?;
                self.alike(op.value(Field::Actual), op.value(Field::Expected))
            }
            CheckExpectApproximate => self.each_compared(Scalar::is_float),
            CheckExpectCloseSigned | CheckExpectCloseUnsigned => {
                self.each_compared(|it| !it.is_float())
            }
            CheckEntropyFork => {
                self.is_handle(op.operand(0), ENTROPY)?;
                self.is_handle(op.result(0), ENTROPY)
            }
            CheckEntropyRead => {
                self.is_handle(op.operand(0), ENTROPY)?;
                self.counts("subscript", op.terms(Field::Indices).len(), 1)
            }
            CheckTrial => {
                let last = op.body().last().and_then(Op::kind);
                ensure!(
                    self,
                    op.parent().is_some_and(|it| it.is(CheckScenario)),
                    "must stand directly in a `check.scenario`"
                );
                ensure!(
                    self,
                    matches!(last, Some(CheckCompare | CheckInvoke)),
                    "must end in `check.compare` or `check.invoke`"
                );
                self.repetition()
            }
            CheckCompare | CheckInvoke => {
                ensure!(
                    self,
                    op.parent().is_some_and(|it| it.is(CheckTrial)) && op.next().is_none(),
                    "must be the last op of a `check.trial`"
                );
                let results = arguments(op.block(Field::Body));
                let (actual, expected) = results.split_at(results.len() / 2);
                self.supplies("expected result", expected, actual)
            }
            _ => Ok(()),
        }
    }

    /// Checks the count and the arguments of a trial, or of a scenario that is configured.
    pub(super) fn repetition(self) -> Checked {
        let arguments = arguments(self.op.block(Field::Body));
        let Some(count) = self.op.int(Field::Count) else {
            return self.takes_no_arguments();
        };
        ensure!(self, count > 0, "the count must be positive");
        self.counts("region argument", arguments.len(), 2)?;
        self.has_type(arguments[0], &Ty::INDEX)?;
        self.is_handle(arguments[1], ENTROPY)
    }

    fn compared(self, value: Value, admits: fn(Scalar) -> bool) -> Checked {
        let ty = value.ty();
        let is_data = ty.shaped().is_none_or(|it| it.kind != ShapedKind::Tile);
        ensure!(
            self,
            is_data && ty.element().is_some_and(admits),
            "cannot compare {} of type `{ty}`",
            label(value)
        );
        Ok(())
    }

    fn each_compared(self, admits: fn(Scalar) -> bool) -> Checked {
        let (actual, expected) = (self.op.value(Field::Actual), self.op.value(Field::Expected));
        self.compared(actual, admits)?;
        self.compared(expected, admits)?;
        let element = self.element_of(expected);
        match actual.ty() {
            Ty::Shaped(shape) => self.has_lanes(expected, &shape, element),
            _ => self.has_type(expected, &element.into()),
        }
    }
}
