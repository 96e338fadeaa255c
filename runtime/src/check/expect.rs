//! The `check.expect` ops.

use super::{
    Cause, Difference, Element, Failure, Suite,
    frame::{Datum, Frame},
};
use crate::{Result, Scalar, error::refuse};
use loom_devices::{
    compare::{Miss, Misses, Rule, compare},
    number::real,
};
use loom_dialects::{
    Field, Kind, Op,
    words::{NanMatching, Subnormals},
};

/// Upstream's number for the kind of expectation.
fn cause(op: Op) -> Cause {
    Cause::Expectation(match op.kind() {
        Some(Kind::CheckExpectEqual) => 1,
        Some(Kind::CheckExpectBitwise) => 2,
        Some(Kind::CheckExpectClose) => 3,
        Some(Kind::CheckExpectShape) => 4,
        Some(Kind::CheckExpectEvent) => 5,
        Some(Kind::CheckExpectApproximate) => 6,
        Some(Kind::CheckExpectCloseSigned) => 7,
        _ => 8,
    })
}

fn rule(op: Op, of_scalars: bool) -> Rule {
    // A recording is JSON, which has no infinity.
    let tolerance = |field| op.literal(field).map_or(0.0, real).min(f64::MAX);
    match op.kind() {
        Some(Kind::CheckExpectEqual) if of_scalars => Rule::Numeric,
        Some(Kind::CheckExpectEqual | Kind::CheckExpectBitwise) => Rule::Bitwise,
        Some(Kind::CheckExpectClose | Kind::CheckExpectApproximate) => Rule::Close {
            absolute: tolerance(Field::Atol),
            relative: tolerance(Field::Rtol),
            nans_match: NanMatching::of(op) == NanMatching::Same,
            flush: Subnormals::find(op) == Some(Subnormals::Flush),
        },
        _ => Rule::Within {
            distance: op.int(Field::MaxDistance).map_or(0, |it| it.max(0) as u64),
            signed: op.is(Kind::CheckExpectCloseSigned),
        },
    }
}

/// Evaluates an expectation, whose `actual` and `expected` operands may be of different frames.
pub(super) fn evaluate(
    suite: &Suite,
    op: Op,
    actual: &Frame,
    expected: &Frame,
) -> Result<Option<Box<Failure>>> {
    let fail = |diagnostic| {
        let mut failure = suite.failure(cause(op), diagnostic);
        failure.op = Some(op.name().into());
        Ok(Some(failure))
    };
    let same_shape = |found: &[usize], wanted: &[usize]| match found == wanted {
        true => Ok(None),
        false => fail(op.error(format!(
            "the shape is {found:?}, but {wanted:?} is expected"
        ))),
    };
    if op.is(Kind::CheckExpectEvent) {
        let miss = actual.events.judge(op, actual.device_kind())?;
        return miss.map_or(Ok(None), |why| fail(op.error(why)));
    }
    if op.is(Kind::CheckExpectShape) {
        let wanted = actual.extents(&op.terms(Field::Shape))?;
        return same_shape(actual.tensor(op.value(Field::Value))?.shape(), &wanted);
    }
    let frame = actual;
    let sides = (
        actual.get(op.value(Field::Actual))?,
        expected.get(op.value(Field::Expected))?,
    );
    match sides {
        (Datum::Scalar(actual), Datum::Scalar(expected)) => {
            let bytes = [actual, expected].map(|it| it.bits().to_le_bytes());
            let side = |ty: Scalar, index: usize| (ty, &bytes[index][..ty.bytes() as usize]);
            match compare(rule(op, true), side(actual.ty(), 0), side(expected.ty(), 1)) {
                Some(Misses { first, .. }) => fail(op.error(contrast(first))),
                None => Ok(None),
            }
        }
        (Datum::Tensor(actual), Datum::Tensor(expected)) => {
            if let Some(failure) = same_shape(actual.shape(), expected.shape())? {
                return Ok(Some(failure));
            }
            frame.record(op, |tape, place| {
                tape.expect(place, rule(op, false), [actual, expected])
            })?;
            let Some(misses) = compare(
                rule(op, false),
                (actual.element(), &actual.buffer().bytes()?),
                (expected.element(), &expected.buffer().bytes()?),
            ) else {
                return Ok(None);
            };
            let difference = Difference::new(misses, actual.shape());
            let note = |which, at: &Element, miss| {
                format!("{which} at {:?}: {}", at.index, contrast(miss))
            };
            let (count, total) = (misses.count, difference.element_count);
            let verb = if count == 1 { "differs" } else { "differ" };
            let diagnostic = (op.error(format!("{count} of {total} elements {verb}")))
                .with_note(None, note("first", &difference.first, misses.first))
                .with_note(None, note("worst", &difference.worst, misses.worst));
            let difference = Some(difference);
            Ok(fail(diagnostic)?.map(|it| Box::new(Failure { difference, ..*it })))
        }
        _ => refuse!("only two scalars or two tensors can be compared"),
    }
}

/// Both values, with their bits if nothing else tells them apart.
fn contrast(
    Miss {
        actual, expected, ..
    }: Miss,
) -> String {
    if actual.to_string() == expected.to_string() {
        let (a, e) = (actual.bits(), expected.bits());
        return format!("actual {actual} ({a:#x}), expected {expected} ({e:#x})");
    }
    format!("actual {actual}, expected {expected}")
}
