//! The symbols that a request can name.

use crate::{RootKind, ScalarType};

/// A symbol that a [`Specialization`](crate::Specialization) can name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Root {
    /// The name, without `@`.
    pub symbol: String,
    /// What it is.
    pub kind: RootKind,
    /// Whether it is compiled when a request names no root: it is defined in a direct source, and
    /// it is a kernel, or `public`, or `retain`.
    pub is_default: bool,
    /// The processor or family that its `target(...)` names.
    pub authored_target: Option<String>,
    /// The types of a kernel's workload, or of a command program's specialization values. `None`
    /// stands for one that is no scalar.
    pub parameters: Vec<Option<ScalarType>>,
}
