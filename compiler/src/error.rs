//! Errors, and the diagnostics that they carry.

use crate::CompileReport;
use serde::{Deserialize, Serialize};
use std::{io, sync::Arc};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program is wrong, or cannot be compiled for the target. It displays as the
    /// [`Diagnostic::formatted_text`] of each diagnostic.
    #[error("{}", formatted(diagnostics))]
    #[non_exhaustive]
    Compile {
        /// At least one error, and the notes that came before it.
        diagnostics: Vec<Diagnostic>,
        /// The report, if the request asked for one.
        report: Option<Box<CompileReport>>,
    },
    /// An argument of the call is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The request is well formed, but this compiler or target cannot serve it.
    #[error("{0}")]
    Unsupported(String),
    /// A workload gives no legal launch.
    #[error("cannot launch '{kernel}': {reason}")]
    #[non_exhaustive]
    Launch {
        /// The export.
        kernel: String,
        /// What is wrong with the workload.
        reason: String,
    },
    /// A trace could not be written, or outgrew its limit.
    #[error("{0}")]
    Trace(String),
    /// The operating system refused something.
    #[error("{action}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What failed.
        action: String,
        /// The system's error.
        cause: Arc<io::Error>,
    },
    /// A fault in the compiler itself. The [`Compiler`](crate::Compiler) stays usable.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

impl Error {
    /// The diagnostics of [`Error::Compile`]. Other errors have none.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Compile { diagnostics, .. } => diagnostics,
            _ => &[],
        }
    }

    /// The report of a failed compile, if the request asked for one.
    pub fn compiler_report(&self) -> Option<&CompileReport> {
        match self {
            Self::Compile { report, .. } => report.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn io(action: impl Into<String>, cause: io::Error) -> Self {
        let (action, cause) = (action.into(), Arc::new(cause));
        Self::Io { action, cause }
    }
}

fn formatted(diagnostics: &[Diagnostic]) -> String {
    let texts = diagnostics.iter().map(|it| it.formatted_text.trim_end());
    texts.collect::<Vec<_>>().join("\n")
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// An explanation.
    Note,
    /// The compile goes on, but the result may not be what was meant.
    Warning,
    /// The compile fails.
    Error,
}

/// A message about a place in a source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The stage that raised it: `parse` (which also verifies), `link`, `specialize`, `prepare`,
    /// `codegen` or `cache`. Unlike the wording, it is stable.
    pub code: String,
    /// The cause, in one line.
    pub message: String,
    /// The place, the message, the source line with a caret, and the related places.
    pub formatted_text: String,
    /// A `symbol` for each `@name` and a `value` for each `%name` in the message, in order and
    /// without the sigil; then each `root` of the request, and its `target`.
    pub parameters: Vec<DiagnosticParameter>,
    /// The source's identifier. Empty if there is no place.
    pub source: String,
    /// From 1, or 0 if there is no place.
    pub line: u32,
    /// From 1, in code points.
    pub column: u32,
    /// The line on which the range ends.
    pub end_line: u32,
    /// The column after the range.
    pub end_column: u32,
    /// Other places that bear on it, such as an earlier definition.
    pub related_locations: Vec<RelatedLocation>,
    /// How many more were left out of that list. This version leaves none out.
    #[serde(default)]
    pub related_location_omitted_count: usize,
}

/// Something that a [`Diagnostic`] is about, for programs that would otherwise parse its message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiagnosticParameter {
    /// What kind of thing it is.
    pub name: String,
    /// Which one.
    pub value: String,
}

/// A second place in a [`Diagnostic`], whose fields these mirror.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RelatedLocation {
    /// Why the place matters.
    pub label: String,
    /// The source's identifier. Empty if there is no place.
    pub source: String,
    /// From 1, or 0 if there is no place.
    pub line: u32,
    /// From 1, in code points.
    pub column: u32,
    /// The line on which the range ends.
    pub end_line: u32,
    /// The column after the range.
    pub end_column: u32,
}

impl RelatedLocation {
    fn new(label: &str, span: Option<&loom_dialects::Span>) -> Self {
        let place = span.map_or_else(Self::default, |span| Self {
            label: String::new(),
            source: span.file.clone(),
            line: span.line,
            column: span.column,
            end_line: span.end_line,
            end_column: span.end_column,
        });
        let label = label.into();
        Self { label, ..place }
    }
}

impl Diagnostic {
    /// `request` holds the parameters that every diagnostic of a compile shares.
    #[doc(hidden)]
    pub fn new(
        raised: &loom_dialects::Diagnostic,
        code: &str,
        formatted_text: String,
        request: &[(&str, &str)],
    ) -> Self {
        let place = RelatedLocation::new(&raised.message, raised.span.as_deref());
        let parameters = (mentions(&raised.message).chain(request.iter().copied()))
            .map(|(name, value)| DiagnosticParameter {
                name: name.into(),
                value: value.into(),
            })
            .collect();
        Self {
            severity: match raised.severity {
                loom_dialects::Severity::Error => Severity::Error,
                loom_dialects::Severity::Warning => Severity::Warning,
                loom_dialects::Severity::Remark => Severity::Note,
            },
            code: code.into(),
            message: place.label,
            formatted_text,
            parameters,
            source: place.source,
            line: place.line,
            column: place.column,
            end_line: place.end_line,
            end_column: place.end_column,
            related_locations: (raised.notes.iter())
                .map(|note| RelatedLocation::new(&note.message, note.span.as_ref()))
                .collect(),
            related_location_omitted_count: 0,
        }
    }
}

/// The symbols and values that a message names.
fn mentions(message: &str) -> impl Iterator<Item = (&str, &str)> {
    message.match_indices(['@', '%']).filter_map(|(at, sigil)| {
        let outside = |c: char| !c.is_ascii_alphanumeric() && !"_.$-".contains(c);
        let name = message[at + 1..].split(outside).next()?;
        let name = name.trim_end_matches('.');
        let kind = if sigil == "@" { "symbol" } else { "value" };
        (!name.is_empty()).then_some((kind, name))
    })
}
