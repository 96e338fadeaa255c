//! Loom's MLIR dialects.
//!
//! - [`ir`] has handles on MLIR's IR, over MLIR's C API and our shim.
//! - [`ops`] is the table generated from `ods/`. An op is recognised by its [`Kind`], and its parts
//!   are reached by their ODS names, the cases of [`Field`].
//! - [`words`] has an enum for each list of words in ODS, as in `Space::of(op)`.
//! - [`Ty`] is a Loom type, with the values that it mentions.
//! - [`Builder`] makes ops.
//! - [`spelling`] is the grammar of each op, in Loom text and in MLIR text.
//!
//! ```text
//! if op.is(Kind::ViewLoad) {
//!     let view = op.value(Field::View).ty();
//!     let indices = op.terms(Field::Indices);
//! }
//! let sum = b.op(Kind::ScalarAddf).value(Field::Lhs, x).value(Field::Rhs, y).finish_as(&x.ty());
//! ```
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

mod access;
mod builder;
mod diagnostic;
pub mod evaluate;
mod flags;
pub mod ir;
pub mod limits;
pub mod low;
mod mentions;
mod notes;
pub mod ops;
mod pass;
mod registry;
pub mod spelling;
mod syntax;
mod types;
pub mod verify;
pub mod words;

pub use builder::{Builder, OpBuilder};
pub use diagnostic::{Diagnostic, Diagnostics, Note, Severity, Span};
pub use flags::Flags;
pub use ir::{
    Attr, AttrValue, Block, Context, Ctx, Loc, Mapping, Module, Op, Region, Text, Type, Value,
};
pub use loom_core::Literal;
pub use loom_core::format;
pub use mentions::{Predicate, Relation};
pub use notes::Notes;
pub use ops::{Dialect, Field, Kind, Lanewise, Trait};
pub use pass::{Pass, PassOptions};
pub use registry::{insert_dialects, new_context, register_dialects};
pub use types::{
    Attachment, EncodingRole, Managed, ObjectType, Scalar, Shaped, ShapedKind, Term, Terms, Ty,
};

/// The version that bytecode is written with. Older files are read; newer ones are refused.
pub const BYTECODE_VERSION: u64 = 1;
