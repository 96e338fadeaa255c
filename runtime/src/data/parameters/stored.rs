//! A tensor in a file, and the views that may stand for it.

use crate::Scalar;
use loom_compiler::ParameterView;
use std::{collections::BTreeSet, fmt};

#[derive(Clone, Copy, Debug)]
pub(super) enum Elements {
    Numbers(Scalar),
    /// Complex numbers.
    Pairs(Scalar),
    /// Unsigned 16-bit integers, as which NumPy saves `bf16` too.
    Halves,
    /// Bytes or quantized blocks, which a program may view as it likes.
    Packed,
    /// Of a type that Loom lacks, so that only integers can carry them.
    Foreign,
}

#[derive(Clone, Debug)]
pub(super) struct Stored {
    /// As the format spells it.
    pub type_name: String,
    pub elements: Elements,
    /// The outermost axis comes first.
    pub shape: Vec<u64>,
    pub start: u64,
    /// `None` if the type is unknown, and the file does not say.
    pub length: Option<u64>,
}

/// The number of elements in each axis together with those before it.
fn boundaries(shape: &[u64]) -> BTreeSet<u64> {
    let products = shape.iter().scan(1, |count: &mut u64, extent| {
        *count = count.saturating_mul(*extent);
        Some(*count)
    });
    products.chain([1]).collect()
}

/// Whether one shape comes from the other by joining axes, and by adding or dropping axes of 1.
fn is_regrouping(a: &[u64], b: &[u64]) -> bool {
    let (a, b) = (boundaries(a), boundaries(b));
    a.is_subset(&b) || b.is_subset(&a)
}

impl Stored {
    /// The floats that it holds, if any.
    pub fn float(&self) -> Option<Scalar> {
        match self.elements {
            Elements::Numbers(own) | Elements::Pairs(own) => Some(own).filter(|it| it.is_float()),
            Elements::Halves | Elements::Packed | Elements::Foreign => None,
        }
    }

    /// The first of a program's views, all of its size, that reads it as what it is not. Integers may
    /// carry its bits, if a view that is not of bytes shows that the program knows its type.
    pub fn contradicted<'v>(&self, views: &[&'v ParameterView]) -> Option<&'v ParameterView> {
        let is_known = (views.iter()).any(|it| it.element != Scalar::I8 && self.suits(it));
        let is_carrier = |view: &ParameterView| is_known && !view.element.is_float();
        (views.iter().copied()).find(|it| !self.suits(it) && !is_carrier(it))
    }

    fn suits(&self, view: &ParameterView) -> bool {
        use Scalar::{BF16, I8, I16, I64};
        let element = match view.element.is_address() {
            true => I64,
            false => view.element,
        };
        let order = view.axes_in_memory.as_deref();
        let has_shape = |shape: &[u64]| order.is_none_or(|it| is_regrouping(it, shape));
        match (self.elements, element) {
            (Elements::Numbers(own), _) if own == element => has_shape(&self.shape),
            (Elements::Pairs(own), _) if own == element => {
                has_shape(&[&self.shape[..], &[2]].concat())
            }
            (Elements::Halves, I16 | BF16) | (Elements::Numbers(BF16), I16) => {
                has_shape(&self.shape)
            }
            (Elements::Packed | Elements::Numbers(I8), _) | (_, I8) => {
                let is_transposed = order.is_some_and(|it| it.iter().rev().eq(&self.shape));
                !is_transposed || has_shape(&self.shape)
            }
            (Elements::Foreign, _) => !element.is_float(),
            _ => false,
        }
    }
}

/// Such as `BF16[576, 1536]`.
impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.type_name, self.shape)
    }
}
