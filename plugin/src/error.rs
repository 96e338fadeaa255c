//! The errors of this crate.

use loom_compiler::Diagnostic;
use loom_dialects::Diagnostics;
use loom_frontend::Sources;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source or the module is not valid Loom. There is at least one diagnostic.
    #[error("{}", Vec::from_iter(.0.iter().map(|it| it.formatted_text.trim_end())).join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// A type was given another number of values than it has `?`.
    #[error("`{ty}` needs {needed} values, and was given {given}")]
    #[non_exhaustive]
    Slots {
        /// In MLIR's syntax.
        ty: String,
        /// One for each `?`.
        needed: usize,
        /// The length of the list.
        given: usize,
    },
    /// A builder was used where it cannot work, which this names.
    #[error("{0}")]
    Misplaced(&'static str),
    /// The compiler refused, with its diagnostics.
    #[error(transparent)]
    Compile(#[from] loom_compiler::Error),
}

impl Error {
    /// The diagnostics of an invalid module or a failed compile. Other errors have none.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Invalid(diagnostics) => diagnostics,
            Self::Compile(error) => error.diagnostics(),
            Self::Slots { .. } | Self::Misplaced(_) => &[],
        }
    }

    pub(crate) fn invalid(raised: &Diagnostics, sources: &Sources) -> Self {
        let public = |it| Diagnostic::new(it, "parse", sources.render_one(it), &[]);
        Self::Invalid(raised.0.iter().map(public).collect())
    }
}
