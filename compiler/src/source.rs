//! The inputs of a compile.

use crate::{CxxSource, Error, Result, digest::Digest};
use std::{fmt, sync::Arc};

/// One module in memory: Loom text or bytecode, which the contents tell apart, or a C or C++ unit.
#[derive(Clone)]
pub struct Source {
    pub(crate) identifier: Arc<str>,
    pub(crate) contents: Arc<[u8]>,
    role: SourceRole,
    /// The texts that the locations of linked bytecode refer to.
    originals: Arc<[Source]>,
    /// Of the identifier and the contents.
    pub(crate) digest: Digest,
}

/// What a [`Source`] is to a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SourceRole {
    /// A part of the program, all of whose definitions satisfy declarations.
    #[default]
    Direct,
    /// It offers its exports and template providers. Only those that the roots reach are used.
    Library,
    /// A library whose exports are roots of [`Module::link`](crate::Module::link).
    RootLibrary,
    /// A library that the program has only through another one. It links like any other, and a
    /// build tool can tell it apart in [`Module::dependencies`](crate::Module::dependencies).
    TransitiveLibrary,
}

impl Source {
    /// A [direct](SourceRole::Direct) input, which diagnostics call `identifier`.
    pub fn loom(identifier: impl AsRef<str>, contents: impl AsRef<[u8]>) -> Self {
        let (identifier, contents) = (identifier.as_ref(), contents.as_ref());
        Self {
            identifier: identifier.into(),
            contents: contents.into(),
            role: SourceRole::Direct,
            originals: Arc::default(),
            digest: Digest::of([identifier.as_bytes(), contents]),
        }
    }

    /// A [library](SourceRole::Library).
    pub fn library(identifier: impl AsRef<str>, contents: impl AsRef<[u8]>) -> Self {
        Self::loom(identifier, contents).with_role(SourceRole::Library)
    }

    /// A C or C++ unit as a direct input. It fails if a path or a macro is malformed. Clang is not
    /// loaded before the first cache miss.
    pub fn cxx(unit: CxxSource) -> Result<Self> {
        let unit = loom_cxx::Unit::new(unit).map_err(Error::Invalid)?;
        Ok(Self::loom(unit.name(), unit.to_bytes()))
    }

    /// The same module in another role.
    pub fn with_role(self, role: SourceRole) -> Self {
        Self { role, ..self }
    }

    /// What it is to a link.
    pub fn role(&self) -> SourceRole {
        self.role
    }

    /// The name that diagnostics use.
    pub fn identifier(&self) -> &str {
        &self.identifier
    }

    /// The text or the bytecode. For C and C++ it is the unit with its headers, in a private form.
    pub fn contents(&self) -> &[u8] {
        &self.contents
    }

    /// Lets the diagnostics of linked bytecode quote the sources that it was made from.
    pub(crate) fn made_from(self, sources: &[Source]) -> Self {
        let originals = sources.iter().flat_map(Self::texts).cloned().collect();
        Self { originals, ..self }
    }

    /// All that a location in it can refer to.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &Source> {
        self.originals.iter().chain([self])
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Source")
            .field("identifier", &self.identifier)
            .field("role", &self.role)
            .finish_non_exhaustive()
    }
}
