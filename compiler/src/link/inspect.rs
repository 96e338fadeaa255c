//! What the linker tells of its inputs and its choices.

use loom_dialects::Field;

/// A top-level symbol of one source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// The name, without `@`.
    pub name: String,
    /// An index into [`Module::sources`](crate::Module::sources).
    pub source: usize,
    /// Whether the name means the same in every source.
    pub is_global: bool,
    /// Whether it is marked `public`.
    pub is_public: bool,
    /// Whether the run time supplies it, and never another source.
    pub is_import: bool,
    /// Whether a library would offer it to other sources.
    pub is_export: bool,
    /// Whether it is declared, and not defined.
    pub is_declaration: bool,
    /// Whether it is a configuration value.
    pub is_config: bool,
    /// Whether it is a check or a benchmark.
    pub is_test: bool,
}

/// A symbol of a linked module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanRow {
    /// Its name there. A private name that clashed has a suffix, such as `$link1`.
    pub name: String,
    /// What it is a copy of.
    pub symbol: Symbol,
    /// Why it is there.
    pub reason: Reason,
    /// The row that reached it.
    pub cause: Option<usize>,
}

/// Why a symbol is in a linked module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// A merge copies it.
    Merge,
    /// It is a root.
    Root,
    /// Another symbol refers to it.
    Dependency,
    /// It may implement a template that is applied.
    Provider,
}

/// A name that the direct sources declare, and that a closed program must define.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dependency {
    /// The first declaration of it.
    pub declaration: Symbol,
    /// What defines it.
    pub supply: Supply,
}

/// Where the definition of a [`Dependency`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Supply {
    /// In the source with this index, whose [role](crate::Source::role) says what kind of
    /// dependency it is.
    Source(usize),
    /// Nowhere.
    Missing,
    /// Definitions compete, or the only one does not match, as the message says.
    Invalid(String),
}

impl Symbol {
    pub(crate) fn of(symbol: loom_passes::Symbol) -> Self {
        Self {
            name: symbol.name().into(),
            source: symbol.input,
            is_global: symbol.is_global(),
            is_public: symbol.op.is_set(Field::Public),
            is_import: symbol.is_import(),
            is_export: symbol.is_export(),
            is_declaration: symbol.is_declaration(),
            is_config: symbol.is_config(),
            is_test: symbol.is_test(),
        }
    }
}

impl PlanRow {
    pub(crate) fn of(row: loom_passes::PlanRow) -> Self {
        Self {
            name: row.name,
            symbol: Symbol::of(row.symbol),
            reason: match row.reason {
                loom_passes::Reason::Merge => Reason::Merge,
                loom_passes::Reason::Root => Reason::Root,
                loom_passes::Reason::Dependency => Reason::Dependency,
                loom_passes::Reason::Provider => Reason::Provider,
            },
            cause: row.cause,
        }
    }
}

impl Dependency {
    pub(crate) fn of(dependency: loom_passes::Dependency) -> Self {
        Self {
            declaration: Symbol::of(dependency.declaration),
            supply: match dependency.supplier {
                Ok(Some(source)) => Supply::Source(source),
                Ok(None) => Supply::Missing,
                Err(error) => Supply::Invalid(error.to_string()),
            },
        }
    }
}
