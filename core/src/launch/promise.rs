//! Predicates, checked on known values.

use crate::{Literal, Relation, Scalar, evaluate};
use serde::{Deserialize, Serialize};

/// One predicate of an `assume` or a `where`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Promise {
    pub relation: String,
    pub terms: Vec<Part>,
    /// That of the values.
    pub ty: Scalar,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Part {
    Literal(i64),
    /// A value, by its name.
    Value(String),
}

impl Promise {
    /// `values` has one for each term that is no literal. The error says what is false.
    pub fn check(&self, values: &[Literal]) -> Result<(), String> {
        let mut next = values.iter().copied();
        let operands = self.terms.iter().filter_map(|term| match term {
            Part::Literal(literal) => Some(Literal::Int(*literal)),
            Part::Value(_) => next.next(),
        });
        let operands: Vec<_> = operands.collect();
        if self.holds(&operands) == Some(true) {
            return Ok(());
        }
        let shown = (self.terms.iter().zip(&operands)).map(|(term, value)| match term {
            Part::Literal(literal) => literal.to_string(),
            Part::Value(name) => format!("%{name} = {}", show(*value)),
        });
        let shown = shown.collect::<Vec<_>>().join(", ");
        Err(format!("{}({shown}) does not hold", self.relation))
    }

    fn holds(&self, operands: &[Literal]) -> Option<bool> {
        let (_, relation) = (Relation::SPELLINGS.iter()).find(|it| it.0 == self.relation)?;
        let int = |index: usize| operands.get(index)?.int();
        let float = |index: usize| match *operands.get(index)? {
            Literal::Float(value) => Some(value),
            other => Some(other.int()? as f64),
        };
        let unsigned = |index| Some(evaluate::unsigned(int(index)?, self.ty));
        let is_float = self.ty.is_float();
        Some(match relation {
            Relation::Eq if is_float => float(0)? == float(1)?,
            Relation::Ne if is_float => float(0)? != float(1)?,
            Relation::Eq => int(0)? == int(1)?,
            Relation::Ne => int(0)? != int(1)?,
            Relation::Lt => int(0)? < int(1)?,
            Relation::Le => int(0)? <= int(1)?,
            Relation::Gt => int(0)? > int(1)?,
            Relation::Ge => int(0)? >= int(1)?,
            Relation::Ult => unsigned(0)? < unsigned(1)?,
            Relation::Ule => unsigned(0)? <= unsigned(1)?,
            Relation::Ugt => unsigned(0)? > unsigned(1)?,
            Relation::Uge => unsigned(0)? >= unsigned(1)?,
            Relation::Range => (int(1)?..=int(2)?).contains(&int(0)?),
            Relation::MultipleOf => (int(0)?.unsigned_abs()).is_multiple_of(int(1)?.unsigned_abs()),
            Relation::PowerOfTwo => u64::try_from(int(0)?).is_ok_and(u64::is_power_of_two),
            Relation::NotNan => !float(0)?.is_nan(),
            Relation::NotInf => !float(0)?.is_infinite(),
            Relation::Finite => float(0)?.is_finite(),
        })
    }
}

pub(super) fn show(value: Literal) -> String {
    match value {
        Literal::Bool(value) => value.to_string(),
        Literal::Int(value) => value.to_string(),
        Literal::Float(value) => format!("{value:?}"),
    }
}
