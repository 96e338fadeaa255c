//! Links Loom modules into one.

mod flags;
mod listing;

use anyhow::{Result, bail};
use flags::Flags;
use loom_compiler::{Compiler, Module, Source, SourceRole};
use loom_tools::{
    Failure, Input, Message, Reading, print_diagnostics, show_progress, spare_inputs, write_output,
};
use std::{iter::repeat_n, process::ExitCode};

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|flags: Flags| run(&flags))
}

fn run(flags: &Flags) -> Result<()> {
    let (request, options) = (flags.request()?, flags.link_options()?);
    let compiler = Compiler::for_target(&flags.target.clone().unwrap_or_default())?;
    let module = compiler.sources(read(flags)?)?;
    spare_inputs(&flags.output)?;
    show_progress("linking");
    if flags.checks_dependencies() {
        check_dependencies(flags, &module)?;
    }
    if flags.list_symbols {
        let symbols = listing::symbols(module.sources(), &module.symbols()?);
        return write_output(&flags.output, symbols);
    }
    let linked = module.link(&request, &options)?;
    print_diagnostics(linked.diagnostics());
    if flags.print_plan {
        let plan = listing::plan(module.sources(), linked.plan(), options.merge);
        write_output(&flags.output, plan)
    } else if flags.print_config_schema {
        write_output(&flags.output, format!("{:#}\n", linked.config_schema()))
    } else {
        write_output(&flags.output, linked.source().contents())
    }
}

fn read(flags: &Flags) -> Result<Vec<Source>> {
    let groups = [
        (&flags.files, SourceRole::Direct),
        (&flags.library, SourceRole::Library),
        (&flags.root_library, SourceRole::RootLibrary),
        (&flags.transitive_library, SourceRole::TransitiveLibrary),
    ];
    let paths: Vec<_> = groups.iter().flat_map(|it| it.0).cloned().collect();
    let roles = groups
        .iter()
        .flat_map(|(paths, role)| repeat_n(*role, paths.len()));
    let source = |(file, role): (Input, SourceRole)| {
        let source = flags.cxx.source(file, &flags.source_prefix_map)?;
        let name = source.identifier();
        match (flags.from, loom_frontend::is_bytecode(source.contents())) {
            (Reading::Text, true) => bail!("{name}: the file is bytecode, and not Loom text"),
            (Reading::Bc, false) => bail!("{name}: the file is not Loom bytecode"),
            _ => Ok(source.with_role(role)),
        }
    };
    let files = Input::read_all_or_stdin(&paths)?.into_iter();
    (files.zip(roles.chain([SourceRole::Direct])).map(source)).collect()
}

fn check_dependencies(flags: &Flags, module: &Module) -> Result<()> {
    let (sources, dependencies) = (module.sources(), module.dependencies()?);
    let component = (flags.dependency_component.as_deref()).unwrap_or(sources[0].identifier());
    if let Some(path) = &flags.dependency_report {
        let report = listing::dependency_report(sources, component, &dependencies);
        write_output(path, report)?;
    }
    let violations = dependencies
        .iter()
        .filter_map(|it| listing::violation(sources, component, it));
    let lines: Vec<_> = violations
        .map(|(code, text)| Message::error(None, &text, &format!("loom-link: {code}: {text}")))
        .collect();
    match lines.is_empty() {
        true => Ok(()),
        false => Err(Failure::Diagnostics(lines).into()),
    }
}
