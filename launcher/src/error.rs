//! Why a call failed.

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It displays as the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What a caller can do about an [`Error`] depends on this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is wrong, or a file is missing or damaged.
    Input,
    /// The code is sound, but not for this device or this crate.
    Unsupported,
    /// The device is missing, or refused.
    Device,
    /// A kernel misbehaved as it ran. A GPU is then lost until the process ends.
    Fault,
}

impl Error {
    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn input(message: String) -> Self {
        let kind = ErrorKind::Input;
        Self { kind, message }
    }
}

#[doc(hidden)]
impl From<loom_devices::Error> for Error {
    fn from(error: loom_devices::Error) -> Self {
        use loom_devices::Error::*;
        let (kind, message) = match error {
            Input(message) => (ErrorKind::Input, message),
            Unsupported(message) => (ErrorKind::Unsupported, message),
            Device(message) => (ErrorKind::Device, message),
            Fault { message, location } => {
                let place = location.map_or(String::new(), |it| format!("{it}: "));
                (ErrorKind::Fault, place + &message)
            }
        };
        Self { kind, message }
    }
}
