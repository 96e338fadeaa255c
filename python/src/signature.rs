//! What a root takes, and Python's values as that.

use crate::{
    failure::Misuse,
    foreign::{Queue, Tensor},
};
use loom_compiler::Demands;
use loom_runtime::{Number, Scalar};
use pyo3::{
    prelude::*,
    types::{PyInt, PyTuple},
};
use smallvec::SmallVec;
use std::fmt;

/// A workload, or the specialization values of a command program.
pub type Values = SmallVec<[Number; 4]>;

/// What a call must know of a root.
pub struct Signature {
    pub formals: Vec<Formal>,
    pub prints: bool,
}

/// A launch parameter that a call gives.
pub struct Formal {
    pub name: String,
    /// `None` for a buffer.
    pub ty: Option<Scalar>,
    /// Among all of the root's, with those that hold a program's parameters.
    pub position: usize,
    /// What the code asks of a buffer.
    pub demands: Demands,
}

impl fmt::Display for Formal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.name)
    }
}

impl Formal {
    pub fn type_name(&self) -> &'static str {
        self.ty.map_or("buffer", Scalar::name)
    }
}

/// What a call passes for a [`Formal`].
pub enum Given {
    Scalar(Number),
    Tensor(Tensor),
    Null,
}

/// An integer may be given as signed or as unsigned.
fn number(value: &Bound<PyAny>, ty: Scalar, name: impl fmt::Display) -> PyResult<Number> {
    let wrong = |wanted: &str| {
        if value.is_instance_of::<PyInt>() {
            return Err(Misuse::Value(format!("{name} is out of range for {ty}")).into());
        }
        let kind = value.get_type().name()?;
        Err(Misuse::Type(format!("{name} must be {wanted}, as {ty}, and not {kind}")).into())
    };
    if ty.is_float() {
        return (value.extract())
            .map_or_else(|_| wrong("a number"), |it| Ok(Number::float(ty, it)));
    }
    let small = value.extract::<i64>().map(i128::from);
    let whole = small.or_else(|_| value.extract::<bool>().map(i128::from));
    let Ok(whole) = whole.or_else(|_| value.extract::<i128>()) else {
        return wrong("an integer");
    };
    Number::integer(ty, whole)
        .or_else(|_| Number::parse(ty, &whole.to_string()))
        .map_err(|_| Misuse::Value(format!("{name} is {whole}, which is no {ty}")).into())
}

/// Reads what stands between the brackets of `root[...]`.
pub fn values(symbol: &str, types: &[Scalar], key: &Bound<PyAny>) -> PyResult<Values> {
    let read = |(value, ty): (&Bound<PyAny>, &Scalar)| number(value, *ty, "a value in brackets");
    match (key.cast::<PyTuple>(), types) {
        (Err(_), [ty]) => read((key, ty)).map(|it| Values::from_slice(&[it])),
        (Ok(all), _) if all.len() == types.len() => {
            (all.iter().zip(types).map(|(it, ty)| read((&it, ty)))).collect()
        }
        (all, _) => Err(wrong_values(symbol, types, all.map_or(1, |it| it.len())).into()),
    }
}

pub fn wrong_values(symbol: &str, types: &[Scalar], given: usize) -> Misuse {
    let types = Vec::from_iter(types.iter().map(|it| it.name())).join(", ");
    Misuse::Type(format!(
        "`@{symbol}` takes [{types}] in brackets, and has {given} values"
    ))
}

pub fn arguments(
    (symbol, formals): (&str, &[Formal]),
    values: &Bound<PyTuple>,
    queue: Option<Queue>,
) -> PyResult<Vec<Given>> {
    if values.len() != formals.len() {
        let spelt = formals.iter().map(|it| format!("{it}: {}", it.type_name()));
        let (spelt, given) = (Vec::from_iter(spelt).join(", "), values.len());
        let message = format!("`@{symbol}` takes ({spelt}), and has {given} arguments");
        return Err(Misuse::Type(message).into());
    }
    let mut given = Vec::with_capacity(formals.len());
    for (formal, value) in formals.iter().zip(values.iter_borrowed()) {
        given.push(match formal.ty {
            Some(ty) => Given::Scalar(number(&value, ty, formal)?),
            None if value.is_none() => Given::Null,
            None => Given::Tensor(Tensor::of(&value, formal, queue)?),
        });
    }
    Ok(given)
}

/// Refuses an array that is shorter than a view of it whose size the other arguments give.
pub fn check_sizes(symbol: &str, formals: &[Formal], given: &[Given]) -> Result<(), Misuse> {
    let scalar = |position: usize| match &given[position] {
        Given::Scalar(number) => number.to_i64().max(0).cast_unsigned(),
        _ => 0,
    };
    for (formal, given) in formals.iter().zip(given) {
        let length = match given {
            Given::Tensor(tensor) => Some(tensor.addresses().len() as u64),
            Given::Null if !formal.demands.tests_for_null => None,
            _ => continue,
        };
        for view in &formal.demands.views {
            let (needed, ty) = (view.end(scalar), &view.ty);
            if needed > length.unwrap_or(0) {
                let found = length.map_or("is None".into(), |it| format!("has {it} bytes"));
                return Err(Misuse::Value(format!(
                    "{formal} {found}, but `@{symbol}` needs {needed} bytes for a {ty}; if it does \
                     not reach them all, load it with `check_sizes=False`"
                )));
            }
        }
    }
    Ok(())
}
