//! The command line.

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use loom_compiler::{Specialization, Target, link};
use loom_tools::{ConfigFlags, Reading, Writing};
use std::path::PathBuf;

/// Links Loom modules into one, keeping what the roots reach.
#[derive(Parser)]
#[command(name = "loom-link", version)]
#[command(after_help = "Examples:
  loom-link axpy.loom --root=@axpy --output=linked.loom
  loom-link axpy.loom --list-symbols")]
pub struct Flags {
    /// The direct inputs, which together are the program. With no input or library, standard input
    pub files: Vec<PathBuf>,
    /// Offers its exports and its template providers (repeatable)
    #[arg(long, value_name = "FILE")]
    pub library: Vec<PathBuf>,
    /// A library whose exports are also roots (repeatable)
    #[arg(long, value_name = "FILE")]
    pub root_library: Vec<PathBuf>,
    /// A library that serves the link, and is no declared dependency (repeatable)
    #[arg(long, value_name = "FILE")]
    pub transitive_library: Vec<PathBuf>,
    /// `merge` copies the direct inputs whole; `link` starts at roots; `auto` links if there are any
    #[arg(long, default_value = "auto")]
    mode: Mode,
    /// A symbol to keep, with all that it reaches (repeatable)
    #[arg(long, value_name = "@SYMBOL")]
    root: Vec<String>,
    /// Makes roots of the exports of the direct inputs
    #[arg(long)]
    include_input_exports: bool,
    /// Makes roots of the tests and benchmarks of the direct inputs
    #[arg(long)]
    include_input_tests: bool,
    /// The encoding of the inputs. `auto` goes by the first bytes of each
    #[arg(long, default_value = "auto")]
    pub from: Reading,
    /// The encoding of the output
    #[arg(long, default_value = "text")]
    to: Writing,
    /// Where the result goes
    #[arg(short, long, default_value = "-")]
    pub output: String,
    /// The target that the result will be compiled for, which rules out more providers
    #[arg(long, alias = "target-profile")]
    pub target: Option<Target>,
    #[command(flatten)]
    config: ConfigFlags,
    /// Fails if a `config.decl` remains in the output
    #[arg(long)]
    require_resolved_config: bool,
    /// Keeps the declarations that nothing defines, for a later link
    #[arg(long)]
    allow_unresolved: bool,
    /// Drops tests and benchmarks
    #[arg(long)]
    strip_check: bool,
    /// Verifies the output
    #[arg(long, default_value_t = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", action = clap::ArgAction::Set)]
    verify: bool,
    /// Prints the symbols of the inputs instead of a module
    #[arg(long, group = "listing")]
    pub list_symbols: bool,
    /// Prints each symbol of the output, and why it is there, instead of a module
    #[arg(long, group = "listing")]
    pub print_plan: bool,
    /// Prints the configuration of the output, as JSON, instead of a module
    #[arg(long, group = "listing")]
    pub print_config_schema: bool,
    /// In a merge, fails unless a direct input or a `--library` defines each declaration
    #[arg(long)]
    strict_deps: bool,
    /// Writes that analysis as JSON, also on failure. Implies --strict-deps
    #[arg(long, value_name = "FILE")]
    pub dependency_report: Option<PathBuf>,
    /// The name that the analysis gives the program [default: the first input]
    #[arg(long, value_name = "NAME")]
    pub dependency_component: Option<String>,
    /// Rewrites the start of each input's path in diagnostics and locations (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = loom_tools::prefix_map)]
    pub source_prefix_map: Vec<(String, String)>,
    #[command(flatten)]
    pub cxx: loom_tools::CxxFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Auto,
    Merge,
    Link,
}

impl Flags {
    pub fn checks_dependencies(&self) -> bool {
        self.strict_deps || self.dependency_report.is_some()
    }

    pub fn request(&self) -> Result<Specialization> {
        Ok(Specialization::for_symbols(&self.root).with_configuration(self.config.bindings()?))
    }

    pub fn link_options(&self) -> Result<link::Options> {
        let has_roots = !self.root.is_empty()
            || !self.root_library.is_empty()
            || self.include_input_exports
            || self.include_input_tests;
        let merge = self.mode == Mode::Merge || (self.mode == Mode::Auto && !has_roots);
        ensure!(
            !(merge && has_roots),
            "--mode=merge takes no --root, --root-library, --include-input-exports or --include-input-tests"
        );
        ensure!(
            !(merge && self.target.is_some()),
            "--target needs a root: a merge keeps every provider"
        );
        ensure!(
            merge || !self.checks_dependencies(),
            "--strict-deps and --dependency-report need --mode=merge"
        );
        ensure!(
            self.dependency_component.is_none() || self.checks_dependencies(),
            "--dependency-component needs --strict-deps or --dependency-report"
        );
        let mut options = link::Options::default();
        options.merge = merge;
        options.include_input_exports = self.include_input_exports;
        options.include_input_tests = self.include_input_tests;
        options.allow_unresolved = self.allow_unresolved;
        options.strip_checks = self.strip_check;
        options.require_resolved_config = self.require_resolved_config;
        options.verify = self.verify;
        if self.target.is_some() {
            options.pruning = link::Pruning::ThisTarget;
        }
        if self.to == Writing::Text {
            options.encoding = link::Encoding::Text;
        }
        Ok(options)
    }
}
