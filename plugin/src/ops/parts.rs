//! What builders take, beside melior's own values, types and attributes.

use crate::{Error, handles};
use loom_dialects::{self as loom, AttrValue, Ty};
use melior::ir::{Type, Value};

/// A type, with the values that its `?` stand for.
#[derive(Clone, Debug)]
pub struct Typed<'c, 'a> {
    ty: Type<'c>,
    values: Vec<Value<'c, 'a>>,
}

impl<'c, 'a> Typed<'c, 'a> {
    /// The values are the dynamic extents in order, and then the layout or the encoding.
    pub fn new(ty: Type<'c>, values: &[Value<'c, 'a>]) -> Self {
        let values = values.into();
        Self { ty, values }
    }

    pub(super) fn bound(&self) -> Result<Ty, Error> {
        let (ty, given) = (handles::ty(self.ty), self.values.len());
        let needed = ty.slot_count();
        if needed != given {
            let ty = ty.to_string();
            return Err(Error::Slots { ty, needed, given });
        }
        let mut values = self.values.iter().copied().map(handles::value);
        Ok(ty.to_loom(|| values.next().expect("each slot has a value")))
    }
}

impl<'c> From<Type<'c>> for Typed<'c, '_> {
    fn from(ty: Type<'c>) -> Self {
        Self::new(ty, &[])
    }
}

/// An entry of a list that mixes both, such as the subscripts of `%v[%row, 0]`.
#[derive(Clone, Copy, Debug)]
pub enum Term<'c, 'a> {
    /// Any but `i64::MIN`.
    Literal(i64),
    /// An `index`, or in a predicate any number.
    Value(Value<'c, 'a>),
}

impl Term<'_, '_> {
    pub(super) fn handle(&self) -> loom::Term {
        match *self {
            Self::Literal(literal) => loom::Term::Literal(literal),
            Self::Value(value) => loom::Term::Value(handles::value(value)),
        }
    }
}

impl From<i64> for Term<'_, '_> {
    fn from(literal: i64) -> Self {
        Self::Literal(literal)
    }
}

impl<'c, 'a> From<Value<'c, 'a>> for Term<'c, 'a> {
    fn from(value: Value<'c, 'a>) -> Self {
        Self::Value(value)
    }
}

/// The value of a constant. Its op's result type gives the width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// For an `i1`.
    Bool(bool),
    /// For any other integer, an `index` or an `offset`.
    Int(i64),
    /// For any float.
    Float(f64),
}

impl Literal {
    pub(super) fn value(self) -> AttrValue {
        match self {
            Self::Bool(value) => AttrValue::Bool(value),
            Self::Int(value) => AttrValue::Int(value),
            Self::Float(value) => AttrValue::Float(value),
        }
    }
}

impl From<bool> for Literal {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Literal {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<f64> for Literal {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

/// A fact about a value, as in a `where` clause or an `assume`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Predicate<'c, 'a> {
    /// `eq(a, b)`
    Eq(Value<'c, 'a>, Term<'c, 'a>),
    /// `ne(a, b)`
    Ne(Value<'c, 'a>, Term<'c, 'a>),
    /// `lt(a, b)`
    Lt(Value<'c, 'a>, Term<'c, 'a>),
    /// `le(a, b)`
    Le(Value<'c, 'a>, Term<'c, 'a>),
    /// `gt(a, b)`
    Gt(Value<'c, 'a>, Term<'c, 'a>),
    /// `ge(a, b)`
    Ge(Value<'c, 'a>, Term<'c, 'a>),
    /// `ult(a, b)`
    Ult(Value<'c, 'a>, Term<'c, 'a>),
    /// `ule(a, b)`
    Ule(Value<'c, 'a>, Term<'c, 'a>),
    /// `ugt(a, b)`
    Ugt(Value<'c, 'a>, Term<'c, 'a>),
    /// `uge(a, b)`
    Uge(Value<'c, 'a>, Term<'c, 'a>),
    /// `range(a, low, high)`, which includes both ends
    Range(Value<'c, 'a>, Term<'c, 'a>, Term<'c, 'a>),
    /// `mul(a, b)`
    MultipleOf(Value<'c, 'a>, Term<'c, 'a>),
    /// `pow2(a)`
    PowerOfTwo(Value<'c, 'a>),
    /// `not_nan(a)`
    NotNan(Value<'c, 'a>),
    /// `not_inf(a)`
    NotInf(Value<'c, 'a>),
    /// `finite(a)`
    Finite(Value<'c, 'a>),
}

impl Predicate<'_, '_> {
    pub(super) fn handle(&self) -> loom::Predicate {
        let (spelling, subject, others) = match *self {
            Self::Eq(a, b) => ("eq", a, vec![b]),
            Self::Ne(a, b) => ("ne", a, vec![b]),
            Self::Lt(a, b) => ("lt", a, vec![b]),
            Self::Le(a, b) => ("le", a, vec![b]),
            Self::Gt(a, b) => ("gt", a, vec![b]),
            Self::Ge(a, b) => ("ge", a, vec![b]),
            Self::Ult(a, b) => ("ult", a, vec![b]),
            Self::Ule(a, b) => ("ule", a, vec![b]),
            Self::Ugt(a, b) => ("ugt", a, vec![b]),
            Self::Uge(a, b) => ("uge", a, vec![b]),
            Self::Range(a, low, high) => ("range", a, vec![low, high]),
            Self::MultipleOf(a, b) => ("mul", a, vec![b]),
            Self::PowerOfTwo(a) => ("pow2", a, vec![]),
            Self::NotNan(a) => ("not_nan", a, vec![]),
            Self::NotInf(a) => ("not_inf", a, vec![]),
            Self::Finite(a) => ("finite", a, vec![]),
        };
        let arguments = [subject.into()].into_iter().chain(others);
        loom::Predicate::new(spelling, arguments.map(|it| it.handle()).collect())
            .expect("the language has the relation")
    }
}
