//! Links Loom modules into one.

mod flags;
mod listing;

use anyhow::Result;
use flags::{Flags, Reading, Writing};
use loom_dialects::{Diagnostics, Op, new_context};
use loom_frontend::Sources;
use loom_passes::{InputRole, LinkOptions, Linker};
use loom_tools::{Failure, Input, Message, show_progress, write_output};
use std::{iter::repeat_n, process::ExitCode};

fn main() -> ExitCode {
    loom_tools::run(|flags: Flags| {
        let options = flags.link_options()?;
        let files = read(&flags)?;
        let render = |diagnostics: Diagnostics| {
            let mut sources = Sources::default();
            files
                .iter()
                .for_each(|(file, _)| sources.add(&file.name, &file.bytes));
            Failure::quoting(&sources, &diagnostics)
        };
        let load = match flags.from {
            Reading::Auto => loom_frontend::load,
            Reading::Text => loom_frontend::load_text,
            Reading::Bc => loom_frontend::load_bytecode,
        };
        let context = new_context();
        let (mut modules, mut inputs, mut errors) =
            (Vec::new(), Vec::new(), Diagnostics::default());
        for (index, (file, role)) in files.iter().enumerate() {
            show_progress(format!("[{}/{}] {}", index + 1, files.len(), file.name));
            match load(&context, &file.name, &file.bytes) {
                Ok(module) => {
                    let (name, role) = (file.name.clone(), *role);
                    inputs.push(loom_passes::Input {
                        module: Op::of_module(&module),
                        name,
                        role,
                    });
                    modules.push(module);
                }
                Err(more) => errors.0.extend(more.0),
            }
        }
        errors.into_result().map_err(render)?;
        show_progress("linking");
        let linker = Linker::new(&inputs);
        if flags.checks_dependencies() {
            check_dependencies(&flags, &linker)?;
        }
        write_output(
            &flags.output,
            product(&flags, &linker, &options).map_err(render)?,
        )
    })
}

fn read(flags: &Flags) -> Result<Vec<(Input, InputRole)>> {
    let groups = [
        (&flags.files, InputRole::Direct),
        (&flags.library, InputRole::Library),
        (&flags.root_library, InputRole::RootLibrary),
        (&flags.transitive_library, InputRole::TransitiveLibrary),
    ];
    let paths: Vec<_> = groups.iter().flat_map(|it| it.0).cloned().collect();
    let roles = groups
        .iter()
        .flat_map(|(paths, role)| repeat_n(*role, paths.len()));
    let files = Input::read_all_or_stdin(&paths)?
        .into_iter()
        .map(|it| it.renamed(&flags.source_prefix_map));
    Ok(files.zip(roles.chain([InputRole::Direct])).collect())
}

fn check_dependencies(flags: &Flags, linker: &Linker) -> Result<()> {
    let component = flags
        .dependency_component
        .as_ref()
        .unwrap_or(&linker.inputs()[0].name);
    let dependencies = linker.dependencies();
    if let Some(path) = &flags.dependency_report {
        write_output(
            path,
            listing::dependency_report(linker, component, &dependencies),
        )?;
    }
    let violations = dependencies
        .iter()
        .filter_map(|it| listing::violation(linker, component, it));
    let lines: Vec<_> = violations
        .map(|(code, text)| Message::error(None, &text, &format!("loom-link: {code}: {text}")))
        .collect();
    match lines.is_empty() {
        true => Ok(()),
        false => Err(Failure::Diagnostics(lines).into()),
    }
}

fn product(flags: &Flags, linker: &Linker, options: &LinkOptions) -> Result<Vec<u8>, Diagnostics> {
    if flags.list_symbols {
        return Ok(listing::symbols(linker).into());
    }
    let linked = linker.link(options)?;
    let module = Op::of_module(&linked.module);
    if flags.require_resolved_config {
        loom_tools::unresolved_configs(module).into_result()?;
    }
    if flags.verify {
        module.verify()?;
    }
    Ok(match flags.to {
        _ if flags.print_plan => listing::plan(linker, &linked.plan, options.merge).into(),
        _ if flags.print_config_schema => loom_tools::config_schema(module).into(),
        Writing::Text => loom_frontend::print(module).into(),
        Writing::Bc => loom_frontend::to_bytecode(module),
    })
}
