//! Linking without compiling: all that `loom-link` does, from memory.
//!
//! ```
//! use loom_compiler::{Compiler, Source, Specialization, Target, link};
//!
//! let compiler = Compiler::for_target(&Target::new("gfx942")?)?;
//! let module = compiler.sources(vec![
//!     Source::loom("kernel.loom", include_str!("../../../docs/examples/command/kernel.loom")),
//!     Source::library("double.loom", include_str!("../../../docs/examples/command/double.loom")),
//! ])?;
//! let mut options = link::Options::default();
//! options.encoding = link::Encoding::Text;
//! options.pruning = link::Pruning::ThisTarget;
//! let linked = module.link(&Specialization::new("double_all"), &options)?;
//!
//! // The provider for subgroups of 32 cannot win on this target.
//! let text = String::from_utf8_lossy(linked.source().contents());
//! assert!(text.contains("@double_anywhere") && !text.contains("@double_wave32"));
//!
//! // The result is a source like any other.
//! let again = compiler.sources(vec![linked.source().clone()])?;
//! assert_eq!(again.compile(&Specialization::default())?.symbol(), "double_all");
//! # Ok::<(), loom_compiler::Error>(())
//! ```

mod inspect;

pub use inspect::{Dependency, PlanRow, Reason, Supply, Symbol};

use crate::{Diagnostic, Source};
use serde_json::Value;

/// How [`Module::link`](crate::Module::link) links. Start from the default, and assign the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Copies every symbol of the direct sources, and nothing from libraries. It takes no roots.
    pub merge: bool,
    /// Makes roots of the exports of the direct sources.
    pub include_input_exports: bool,
    /// Makes roots of their checks and benchmarks.
    pub include_input_tests: bool,
    /// Keeps the declarations that nothing defines, for a later link.
    pub allow_unresolved: bool,
    /// Drops checks and benchmarks.
    pub strip_checks: bool,
    /// Fails if a `config.decl` remains.
    pub require_resolved_config: bool,
    /// Which template providers go. A merge keeps them all.
    pub pruning: Pruning,
    /// Verifies the result. It is on by default.
    pub verify: bool,
    /// The form of the result.
    pub encoding: Encoding,
    /// The identifier of the result: `linked` by default.
    pub identifier: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            merge: false,
            include_input_exports: false,
            include_input_tests: false,
            allow_unresolved: false,
            strip_checks: false,
            require_resolved_config: false,
            pruning: Pruning::default(),
            verify: true,
            encoding: Encoding::default(),
            identifier: "linked".into(),
        }
    }
}

/// Which providers of the templates that the roots apply are left out of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pruning {
    /// None. This is the quickest, and what a provider alone needs may then stay undefined.
    Off,
    /// Those that can win on no target.
    #[default]
    AnyTarget,
    /// Those that cannot win on the compiler's target. Compile the result for that target.
    ThisTarget,
}

/// The two forms of a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// `.loombc`, whose diagnostics name the lines of the sources that were linked.
    #[default]
    Bytecode,
    /// Canonical `.loom`.
    Text,
}

/// The result of [`Module::link`](crate::Module::link).
#[derive(Clone, Debug)]
pub struct Linked {
    pub(crate) source: Source,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) plan: Vec<PlanRow>,
    pub(crate) config_schema: Value,
}

impl Linked {
    /// The one flat module, as a direct source.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The warnings of the link.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Each of its symbols, and why it is there.
    pub fn plan(&self) -> &[PlanRow] {
        &self.plan
    }

    /// Its configuration: `count`, and `configs` with the `name`, `state`, `required`, `type`,
    /// `default` and `constraints` of each.
    pub fn config_schema(&self) -> &Value {
        &self.config_schema
    }
}
