//! The values that a `check.param` op takes.

use crate::{Number, Result, Scalar, error::refuse};
use loom_devices::number::real;
use loom_dialects::{Attr, Field, Kind, Literal, Op, Value, words::RangeMode};

/// A sequence that is never stored, since a range may be vast.
#[derive(Clone)]
enum Values {
    Listed(Vec<Number>),
    Integers { first: i64, step: i64 },
    Floats { first: f64, step: f64 },
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub value: Value,
    /// The `name("...")`, or else the name of the value.
    pub name: String,
    pub count: u64,
    ty: Scalar,
    values: Values,
}

impl Parameter {
    pub fn is_defined_by(op: Op) -> bool {
        use Kind::{CheckParamChoice, CheckParamRange, CheckParamSeed};
        matches!(
            op.kind(),
            Some(CheckParamChoice | CheckParamRange | CheckParamSeed)
        )
    }

    pub fn of(op: Op) -> Result<Self> {
        let value = op.result(0);
        let ty = value.ty().scalar().expect("a parameter is a scalar");
        let (values, count) = match op.kind() {
            Some(Kind::CheckParamChoice) => {
                let choices = op.attr(Field::Choices).and_then(Attr::elements);
                let literals = choices.into_iter().flatten().filter_map(Attr::literal);
                listed(ty, literals)?
            }
            Some(Kind::CheckParamSeed) => {
                let [first, count] = [Field::Base, Field::Count].map(|it| op.int(it).unwrap_or(0));
                Number::integer(ty, i128::from(first) + i128::from(count) - 1)?;
                (Values::Integers { first, step: 1 }, count.max(0) as u64)
            }
            _ => range(op, ty)?,
        };
        if count == 0 {
            refuse!("the parameter takes no value");
        }
        let name = op.text(Field::Name).map(String::from).or(value.name());
        Ok(Self {
            value,
            name: name.unwrap_or_default(),
            count,
            ty,
            values,
        })
    }

    pub fn nth(&self, n: u64) -> Number {
        match self.values {
            Values::Listed(ref numbers) => numbers[n as usize],
            Values::Integers { first, step } => {
                let value = first.wrapping_add((n as i64).wrapping_mul(step));
                Number::from_bits(self.ty, value as u64)
            }
            Values::Floats { first, step } => Number::float(self.ty, first + n as f64 * step),
        }
    }

    /// The same parameter with only this value, which must be one that it takes.
    pub fn fixed(&self, literal: Literal) -> Result<Self> {
        let wanted = Number::of_literal(self.ty, literal)?;
        let position = match self.values {
            Values::Listed(ref numbers) => {
                numbers.iter().position(|it| *it == wanted).unwrap_or(0) as u64
            }
            Values::Integers { first, step } => wanted.to_i64().abs_diff(first) / step as u64,
            Values::Floats { first, step } => ((real(literal) - first) / step).round() as u64,
        };
        if position >= self.count || self.nth(position) != wanted {
            refuse!("the parameter `{}` never has the value {wanted}", self.name);
        }
        Ok(Self {
            count: 1,
            values: Values::Listed(vec![wanted]),
            ..self.clone()
        })
    }
}

fn listed(ty: Scalar, literals: impl Iterator<Item = Literal>) -> Result<(Values, u64)> {
    let numbers = literals.map(|literal| Number::of_literal(ty, literal));
    let numbers: Vec<_> = numbers.collect::<Result<_, _>>()?;
    let count = numbers.len() as u64;
    Ok((Values::Listed(numbers), count))
}

fn range(op: Op, ty: Scalar) -> Result<(Values, u64)> {
    let [low, high] = [Field::Low, Field::High].map(|it| op.literal(it).expect("it is required"));
    let step = op.literal(Field::Step);
    let powers = RangeMode::of(op) == RangeMode::Po2;
    if powers && step.is_some() {
        refuse!("a range of powers of two takes no step");
    }
    if ty.is_float() {
        let (first, last) = (real(low), real(high));
        if powers {
            let all = (-1022..1024).map(|exponent| 2f64.powi(exponent));
            let within = all.filter(|it| (first..=last).contains(it));
            return listed(ty, within.map(Literal::Float));
        }
        let Some(step) = step
            .map(real)
            .filter(|step| *step > 0.0 && step.is_finite())
        else {
            refuse!("a range of floats needs a positive step");
        };
        // Rounding may put the quotient one off.
        let estimate = ((last - first) / step) as u64;
        let mut near = estimate.saturating_sub(1)..=estimate.saturating_add(1);
        let final_one = near.rfind(|n| first + *n as f64 * step <= last);
        let count = final_one.map_or(0, |n| n.saturating_add(1));
        return Ok((Values::Floats { first, step }, count));
    }
    let whole = |literal| Number::of_literal(ty, literal).map(Number::to_i64);
    let (first, last) = (whole(low)?, whole(high)?);
    if powers {
        let within = (0..63)
            .map(|it| 1 << it)
            .filter(|it| (first..=last).contains(it));
        return listed(ty, within.map(Literal::Int));
    }
    let Some(step) = step.map_or(Some(1), Literal::int).filter(|step| *step > 0) else {
        refuse!("the step must be a positive integer");
    };
    let count = (last.abs_diff(first) / step as u64).saturating_add(1);
    Ok((
        Values::Integers { first, step },
        if last < first { 0 } else { count },
    ))
}
