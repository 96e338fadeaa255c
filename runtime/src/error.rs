//! Why something did not run.

use loom_dialects::{Diagnostic, Span};
use std::{io, path::Path};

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
        location: Option<Span>,
    },
    /// An argument, a file's contents or an option is wrong.
    #[error("{0}")]
    Input(String),
    #[error("{action}: {cause}")]
    Io { action: String, cause: io::Error },
}

impl Error {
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
}

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
pub(crate) use refuse;

impl From<loom_devices::Error> for Error {
    fn from(error: loom_devices::Error) -> Self {
        use loom_devices::Error::*;
        match error {
            Device(message) => Self::Device(message),
            Unsupported(message) => Self::Unsupported(message),
            Fault { message, location } => Self::Fault { message, location },
            Input(message) => Self::Input(message),
        }
    }
}

impl From<loom_replay::Error> for Error {
    fn from(error: loom_replay::Error) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<loom_timing::Error> for Error {
    fn from(error: loom_timing::Error) -> Self {
        Self::Device(error.to_string())
    }
}
