//! A typed builder for each of Loom's ops, generated from ODS, on melior's types.
//!
//! An op's function takes its operands, its required attributes and its result types, in that order.
//! What is optional is a method, and `build` appends the op to a block. It gives the result of an op
//! that has just one, and otherwise the op.
//!
//! ```text
//! let sum = scalar::addf(x, y).flags(&[Flag::Nnan]).build(block, location)?;
//! let rows = Typed::new(dynamic_view, &[count]);
//! let view = buffer::view(data, start, rows).build(block, location)?;
//! ```
//!
//! Regions start with no block. Append one with melior, and give it arguments with [`add_argument`].
//! As with MLIR's own builders, an op is checked when its module is verified.
#![allow(
    clippy::too_many_arguments,
    reason = "an op has as many parts as ODS gives it"
)]

mod draft;
mod parts;

pub use draft::{add_argument, set_predicates};
pub use parts::{Literal, Predicate, Term, Typed};

use crate::{Error, handles};
use draft::Draft;
use loom_dialects::{AttrValue, Field, Kind};
use melior::ir::{Attribute, BlockRef, Location, OperationRef, Value};

include!(concat!(env!("OUT_DIR"), "/ops.rs"));
