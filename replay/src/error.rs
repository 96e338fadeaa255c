//! Why a recording cannot be written or replayed.

use std::{io, path::Path, path::PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the recording is damaged: `{}` {cause}", .file.display())]
    Damaged { file: PathBuf, cause: String },
    #[error("cannot {action} `{}`: {cause}", .file.display())]
    Io {
        action: &'static str,
        file: PathBuf,
        cause: io::Error,
    },
    #[error(transparent)]
    Launcher(#[from] loom_launcher::Error),
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn damaged(file: &Path, cause: impl Into<String>) -> Self {
        let (file, cause) = (file.into(), cause.into());
        Self::Damaged { file, cause }
    }

    /// For `map_err`.
    pub(crate) fn io(action: &'static str, file: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            file: file.into(),
            cause,
        }
    }
}
