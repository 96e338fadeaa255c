//! Links whose result is a module, and questions to the linker.

use super::{Job, Workspace};
use crate::{
    Error, Result, Source, SourceRole,
    link::{Dependency, Encoding, Linked, Options, PlanRow, Pruning, Symbol},
};
use loom_dialects::Op;
use loom_passes::LinkOptions;

impl Workspace<'_> {
    pub fn link_module(&mut self, job: &Job, options: &Options) -> Result<Linked> {
        let has_roots = !job.request.symbols().is_empty()
            || options.include_input_exports
            || options.include_input_tests
            || (job.sources.iter()).any(|it| it.role() == SourceRole::RootLibrary);
        if options.merge && has_roots {
            return Err(Error::Invalid("a merge takes no roots".into()));
        }
        self.parse(job)?;
        let failed = |errors| job.failure("link", errors);
        let context = self.context;
        let linked = self.linker(job).link(
            context,
            &LinkOptions {
                roots: job.request.symbols().to_vec(),
                config: job.request.configuration().clone(),
                merge: options.merge,
                include_input_exports: options.include_input_exports,
                include_input_tests: options.include_input_tests,
                allow_unresolved: options.allow_unresolved,
                strip_checks: options.strip_checks,
                prune_providers: options.pruning != Pruning::Off,
                profile: (options.pruning == Pruning::ThisTarget)
                    .then(|| job.machine.profile.clone()),
                ..LinkOptions::default()
            },
        );
        let linked = linked.map_err(failed)?;
        let module = Op::of_module(&linked.module);
        if options.require_resolved_config {
            (loom_frontend::unresolved_configs(module).into_result()).map_err(failed)?;
        }
        if options.verify {
            module.verify().map_err(failed)?;
        }
        let source = match options.encoding {
            Encoding::Text => Source::loom(&options.identifier, loom_frontend::print(module)),
            Encoding::Bytecode => {
                let bytecode = loom_frontend::to_bytecode(module);
                Source::loom(&options.identifier, bytecode).made_from(&job.sources)
            }
        };
        Ok(Linked {
            source,
            diagnostics: job.diagnostics("link", &linked.warnings),
            config_schema: loom_frontend::config_schema(module),
            plan: linked.plan.into_iter().map(PlanRow::of).collect(),
        })
    }

    pub fn symbols(&mut self, job: &Job) -> Result<Vec<Symbol>> {
        self.parse(job)?;
        let symbols = self.linker(job).symbols().iter().copied();
        Ok(symbols.map(Symbol::of).collect())
    }

    pub fn dependencies(&mut self, job: &Job) -> Result<Vec<Dependency>> {
        self.parse(job)?;
        let dependencies = self.linker(job).dependencies().into_iter();
        Ok(dependencies.map(Dependency::of).collect())
    }
}
