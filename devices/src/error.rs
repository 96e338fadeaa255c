//! Why something did not run.

use loom_core::Span;
use serde::{Deserialize, Serialize};
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// The device is missing, or cannot do what was asked.
    #[error("{0}")]
    Device(String),
    /// The code is not of the kind that the call or the device is for.
    #[error("{0}")]
    Unsupported(String),
    /// A kernel or a function misbehaved as it ran.
    #[error("{message}")]
    Fault {
        message: String,
        /// The op at fault, if the device knows it.
        location: Option<Span>,
    },
    /// An argument or a file's contents is wrong, or too large for the machine.
    #[error("{0}")]
    Input(String),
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
        |cause| Self::Input(format!("{}: {cause}", action.into()))
    }

    /// Says who was running, if this is a fault that does not say so yet.
    pub fn blame(self, who: &str) -> Self {
        match self {
            Self::Fault { message, location } if !message.starts_with(who) => Self::Fault {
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
