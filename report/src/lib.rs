//! Compile reports, as plain data.
//!
//! - [`evidence`] is what a compile hands over, and [`Report::of`] writes the document from it,
//!   with the help of `isa`, which reads machine code, and of [`model`].
//! - `schema` has the fields of a document, as types that the writers and the readers share.
//! - [`Report`] reads a document back, and has its views: show, diff and suggest.
//! - [`CompileReport`] is the form in which the compiler's library returns one.
//!
//! What is not known is left out of a document, and never written as 0. Only what `loom-compiler`
//! exports again is a promise.

mod document;
pub mod evidence;
pub mod isa;
mod json;
mod library;
pub mod model;
mod schema;
mod view;
mod write;

pub use document::{Report, ReportError};
pub use library::{
    CompileReport, Delta, EntryChange, EntryReport, Expansion, Guidance, Suggestion, WaitReason,
    WaitReasonChange, add_time_estimates, footprint,
};
pub use view::{Comparison, View, duration};
