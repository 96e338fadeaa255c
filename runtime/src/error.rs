//! Why something did not run.

use loom_dialects::{Diagnostic, Span};
use serde::{Deserialize, Serialize};
use std::{fmt, io, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The compiler, or a launch program, refused.
    #[error(transparent)]
    Compiler(#[from] loom_compiler::Error),
    /// Diagnostics about a source file, each with its rendering.
    #[error("{}", Vec::from_iter(.0.iter().map(|it| it.1.trim_end())).join("\n"))]
    Source(Vec<(Diagnostic, String)>),
    /// The device is missing, or cannot do what was asked.
    #[error("{0}")]
    Device(String),
    /// The kernel is not of the kind that the call is for.
    #[error("{0}")]
    Unsupported(String),
    /// A kernel's reports were asked for while it may still be running.
    #[error("the kernel has work pending")]
    Busy,
    /// A kernel or a function misbehaved as it ran.
    #[error("{message}")]
    Fault {
        message: String,
        /// The op at fault, if the device knows it.
        location: Option<Location>,
    },
    /// An argument, a file's contents or an option is wrong.
    #[error("{0}")]
    Input(String),
    #[error("{action}: {cause}")]
    Io { action: String, cause: io::Error },
}

impl Error {
    pub(crate) fn fault(message: impl Into<String>) -> Self {
        Self::Fault {
            message: message.into(),
            location: None,
        }
    }

    /// For `map_err`.
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io {
            action: action.into(),
            cause,
        }
    }

    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        Self::io(format!("cannot read `{}`", path.display()))
    }

    /// Says who was running, if this is a fault.
    pub(crate) fn blame(self, who: &str) -> Self {
        match self {
            Self::Fault { message, location } => Self::Fault {
                message: format!("{who} faulted: {message}"),
                location,
            },
            other => other,
        }
    }
}

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// A range of a source file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

impl From<Span> for Location {
    fn from(span: Span) -> Self {
        Self {
            file: span.file,
            line: span.line,
            column: span.column,
            end_line: span.end_line,
            end_column: span.end_column,
        }
    }
}

impl From<Location> for Span {
    fn from(location: Location) -> Self {
        Self {
            file: location.file,
            line: location.line,
            column: location.column,
            end_line: location.end_line,
            end_column: location.end_column,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
