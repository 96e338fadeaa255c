//! What hrx-rs names of `hf-hub`. No client can be made.

use std::{fmt, path::PathBuf};

pub mod progress {
    pub trait ProgressHandler {
        fn on_progress(&self, event: &ProgressEvent);
    }

    #[non_exhaustive]
    pub enum ProgressEvent {
        Download(DownloadEvent),
    }

    pub enum DownloadEvent {
        Start {
            total_bytes: u64,
        },
        AggregateProgress {
            bytes_completed: u64,
            total_bytes: u64,
        },
        Progress {},
        Complete,
    }
}

#[non_exhaustive]
pub enum HFError {
    LocalEntryNotFound {},
}

impl fmt::Display for HFError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the tests are offline")
    }
}

pub enum HFClientSync {}

macro_rules! unreachable_methods {
    ($($name:ident($($ty:ty),*) -> $result:ty;)*) => {$(
        pub fn $name(&self, $(_: $ty),*) -> $result {
            match *self {}
        }
    )*};
}

impl HFClientSync {
    pub fn new() -> Result<Self, HFError> {
        Err(HFError::LocalEntryNotFound {})
    }

    unreachable_methods! {
        model(&str, &str) -> Self;
        download_file() -> Self;
        filename(&str) -> Self;
        maybe_revision(Option<String>) -> Self;
        maybe_progress(Option<impl progress::ProgressHandler>) -> Self;
        local_files_only(bool) -> Self;
        send() -> Result<PathBuf, HFError>;
    }
}
