//! The linker. It reads its inputs and copies what the roots reach into a new module.

mod compatible;
mod dependencies;
mod emit;
mod index;
mod metadata;
mod reach;

pub use compatible::declaration_of;
pub use dependencies::Dependency;
pub use index::{Linker, Symbol};

use crate::{Config, Profile, mark, symbols::unresolved, target::unknown_name};
use loom_dialects::{Context, Diagnostic, Diagnostics, Field, Kind, Module, Op, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputRole {
    /// Part of the program.
    Direct,
    /// Offers its exports and its providers.
    Library,
    /// A library whose exports are roots.
    RootLibrary,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub module: Op,
    /// For reports. It affects no result.
    pub name: String,
    pub role: InputRole,
}

#[derive(Clone, Debug, Default)]
pub struct LinkOptions {
    /// With or without their `@`.
    pub roots: Vec<String>,
    pub config: Config,
    /// Copies every symbol of the direct inputs, and nothing from libraries.
    pub merge: bool,
    pub include_input_exports: bool,
    pub include_input_tests: bool,
    /// Keeps a declaration that nothing defines, for a later link.
    pub allow_unresolved: bool,
    /// Drops tests and benchmarks.
    pub strip_checks: bool,
    /// Kernels that are not roots keep their launch regions alone.
    pub omit_kernel_bodies: bool,
    /// Drops the providers that can no longer win. [`crate::specialize`] does not need this.
    pub prune_providers: bool,
    /// The target that pruning may rely on.
    pub profile: Option<Profile>,
}

/// Why a symbol is in the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Merge,
    Root,
    Dependency,
    Provider,
}

#[derive(Clone, Debug)]
pub struct PlanRow {
    pub symbol: Symbol,
    /// The name in the output.
    pub name: String,
    pub reason: Reason,
    /// The row that made this one live.
    pub cause: Option<usize>,
}

pub struct Linked<'c> {
    pub module: Module<'c>,
    /// The names that the requested roots have in the module, in the order of the request.
    pub roots: Vec<String>,
    pub plan: Vec<PlanRow>,
    pub warnings: Vec<Diagnostic>,
}

impl Linker {
    /// `context` is that of the inputs.
    pub fn link<'c>(
        &self,
        context: &'c Context,
        options: &LinkOptions,
    ) -> Result<Linked<'c>, Diagnostics> {
        if self.inputs.is_empty() {
            return Err(Diagnostic::error(None, "there is nothing to link").into());
        }
        let reached = reach::Reach::from_roots(self, options)?;
        let mut linked = reached.emit(context);
        let output = Op::of_module(&linked.module);
        (self.inputs.iter()).try_for_each(|input| mark::inherit(output, input.module))?;
        metadata::copy(&self.inputs, output)?;
        // The linker reads the syntax of an encoding, and the verifier knows its keys.
        let mut definitions = output.body().ops().filter(|it| it.is(Kind::ConfigDef));
        definitions.try_for_each(|it| match it.literal(Field::Value) {
            Some(_) => Ok(()),
            None => it.verify(),
        })?;
        if options.prune_providers && !options.merge {
            linked.prune_providers(options)?;
        }
        Ok(linked)
    }
}

impl Linked<'_> {
    fn prune_providers(&mut self, options: &LinkOptions) -> Result<(), Diagnostics> {
        let module = Op::of_module(&self.module);
        let roots = self.plan.iter().filter(|row| row.reason == Reason::Root);
        let roots: Vec<String> = roots.map(|row| row.name.clone()).collect();
        let unknown = module.body().ops().filter_map(|record| {
            let error = unknown_name(record, options.profile.as_ref()?)?;
            Some((record.symbol_name()?, error))
        });
        let unknown = Vec::from_iter(unknown);
        if let Some(winners) = crate::specialize::survey(module, &roots, options.profile.as_ref()) {
            let may_win = |op: Op| op.symbol_name().is_some_and(|name| winners.contains(&name));
            crate::symbols::prune(module, &roots, may_win);
        }
        let kept = crate::symbols::Symbols::of(module);
        // No later compile can warn of a record that has gone with its providers.
        let gone = unknown.into_iter().filter(|it| kept.get(&it.0).is_none());
        self.warnings = Vec::from_iter(gone.map(|(_, error)| {
            (error.with_severity(Severity::Warning)).with_note(None, "its providers are left out")
        }));
        let mut rows: Vec<Option<usize>> = Vec::new();
        for mut row in std::mem::take(&mut self.plan) {
            // The row that first reached this one may have gone; its own cause then stands in.
            row.cause = row.cause.and_then(|cause| rows[cause]);
            match kept.get(&row.name) {
                Some(_) => {
                    rows.push(Some(self.plan.len()));
                    self.plan.push(row);
                }
                None => rows.push(row.cause),
            }
        }
        let open = (self.plan.iter())
            .filter(|row| !options.allow_unresolved && reach::needs_definition(row.symbol));
        Diagnostics(open.map(|row| unresolved(row.symbol.op)).collect()).into_result()
    }
}

/// The candidate that is fewest edits from `name`, if it is near.
fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.map(|it| (strsim::osa_distance(name, it), it));
    let (distance, best) = scored.min()?;
    (distance <= name.len().div_ceil(3)).then_some(best)
}
