//! The inputs of a compile.

use crate::digest::Digest;
use std::{fmt, sync::Arc};

/// One Loom module in memory, as text or as bytecode. The contents decide which.
#[derive(Clone)]
pub struct Source {
    pub(crate) identifier: Arc<str>,
    pub(crate) contents: Arc<[u8]>,
    pub(crate) is_library: bool,
    /// Of the identifier and the contents.
    pub(crate) digest: Digest,
}

impl Source {
    /// A direct input: a part of the program, all of whose definitions satisfy declarations.
    /// Diagnostics call it `identifier`.
    pub fn loom(identifier: impl AsRef<str>, contents: impl AsRef<[u8]>) -> Self {
        let (identifier, contents) = (identifier.as_ref(), contents.as_ref());
        Self {
            identifier: identifier.into(),
            contents: contents.into(),
            is_library: false,
            digest: Digest::of([identifier.as_bytes(), contents]),
        }
    }

    /// A library: it offers its exports and template providers, and only those that the roots
    /// reach are used.
    pub fn library(identifier: impl AsRef<str>, contents: impl AsRef<[u8]>) -> Self {
        Self {
            is_library: true,
            ..Self::loom(identifier, contents)
        }
    }

    /// The name that diagnostics use.
    pub fn identifier(&self) -> &str {
        &self.identifier
    }

    /// The text or the bytecode.
    pub fn contents(&self) -> &[u8] {
        &self.contents
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Source")
            .field("identifier", &self.identifier)
            .field("is_library", &self.is_library)
            .finish_non_exhaustive()
    }
}
