//! `--format=loom-command`: the schedules of command programs, and their distinct kernels.

use super::{flags::Flags, plan::Plan};
use anyhow::{Context, Result, bail};
use loom_compiler::{Artifact, Error, Format, PreparedProgram, Root, Source};
use loom_tools::{Failure, Message, print_diagnostics, show_progress, spare_inputs, write_output};
use serde_json::{Value, json};
use std::{collections::HashMap, fs, path::Path, slice};

pub fn prepare(flags: &Flags, plan: &Plan) -> Result<()> {
    if flags.companions != <_>::default() || flags.trace != <_>::default() {
        bail!(
            "manifests, launch programs, listings, reports, timings and traces belong to a kernel: \
             name one with --root"
        );
    }
    let prepare = |root: &Root| {
        let request = plan.request(slice::from_ref(&root.symbol));
        let prepared = plan.module.prepare(&request, &values(flags, root)?)?;
        print_diagnostics(prepared.diagnostics());
        Ok(prepared)
    };
    let prepared: Vec<_> = plan
        .command_roots
        .iter()
        .map(prepare)
        .collect::<Result<_>>()?;

    // Nothing is written until every program is prepared and every kernel compiled.
    let mut set = CommandSet {
        flags,
        plan,
        files: Vec::new(),
        programs: Vec::new(),
        entries: Vec::new(),
        known: HashMap::new(),
    };
    prepared.iter().try_for_each(|program| set.add(program))?;
    (set.files.iter()).try_for_each(|(folder, name, _)| spare_inputs(folder.join(name)))?;
    for (folder, name, bytes) in set.files {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot make '{}'", folder.display()))?;
        write_output(folder.join(name), bytes)?;
    }
    let manifest = json!({
        "schema_version": 2,
        "format": "loom-command-set",
        "programs": set.programs,
        "entries": set.entries,
    });
    write_output(&flags.output, format!("{manifest:#}\n"))
}

/// The raw bits of `--workload`, read as the root's parameters.
fn values(flags: &Flags, root: &Root) -> Result<Vec<u64>> {
    let (given, wanted) = (&flags.command.workload, &root.parameters);
    let symbol = &root.symbol;
    if given.len() != wanted.len() {
        let (wanted, given) = (wanted.len(), given.len());
        bail!("'@{symbol}' takes {wanted} specialization values, and --workload gives {given}");
    }
    let value = |(text, ty): (&String, &Option<loom_compiler::ScalarType>)| {
        let ty = ty.with_context(|| format!("'@{symbol}' takes a value that is no scalar"))?;
        Ok(ty.parse(text)?)
    };
    given.iter().zip(wanted).map(value).collect()
}

struct CommandSet<'a> {
    flags: &'a Flags,
    plan: &'a Plan,
    files: Vec<(&'a Path, String, Vec<u8>)>,
    programs: Vec<Value>,
    entries: Vec<Value>,
    /// The position in `entries` of each symbol and source.
    known: HashMap<(&'a str, Option<&'a [u8]>), usize>,
}

impl<'a> CommandSet<'a> {
    fn add(&mut self, prepared: &'a PreparedProgram) -> Result<()> {
        let (program, folders) = (prepared.program(), &self.flags.command);
        let count = program.entries.len();
        show_progress(format!(
            "compiling the {count} kernels of @{}",
            program.symbol
        ));
        let artifacts = (folders.emit_kernels.as_ref()).map(|it| (it, prepared.compile_kernels()));
        let mut requirements = Vec::new();
        let mut failures = Vec::new();
        for (index, symbol) in program.entries.iter().enumerate() {
            let source = prepared.kernel_source(index).map(Source::contents);
            let next = self.entries.len();
            let position = *self.known.entry((symbol, source)).or_insert(next);
            requirements.push(position);
            if position != next {
                continue;
            }
            let mut entry = json!({"symbol": symbol});
            if let (Some(folder), Some(source)) = (&folders.emit_kernel_requests, source) {
                entry["source_request"] =
                    self.file(folder, format!("kernel-{next}.loombc"), source);
            }
            match (artifacts.as_ref().filter(|_| source.is_some()))
                .map(|(at, all)| (at, &all[index]))
            {
                Some((folder, Ok(artifact))) => {
                    print_diagnostics(artifact.diagnostics());
                    let name = format!("kernel-{next}.{}", artifact.format().extension());
                    entry["artifact"] = self.file(folder, name, artifact.bytes());
                    entry["export"] = json!(artifact.kernel(symbol).map(|it| &it.name));
                    let library = self.library(prepared, index)?;
                    if let Some(library) = &library {
                        entry["library"] =
                            self.file(folder, format!("kernel-{next}.so"), library.bytes());
                    }
                    let launch_file = library.as_ref().unwrap_or(artifact).launch_bytes();
                    entry["launch"] =
                        self.file(folder, format!("kernel-{next}.launch"), launch_file);
                }
                Some((_, Err(Error::Compile { diagnostics, .. }))) => {
                    failures.extend_from_slice(diagnostics)
                }
                Some((_, Err(error))) => return Err(error.clone().into()),
                None => {}
            }
            self.entries.push(entry);
        }
        if !failures.is_empty() {
            return Err(Failure::Diagnostics(failures.iter().map(Message::from).collect()).into());
        }

        let mut row = json!({"symbol": program.symbol});
        match &folders.emit_command_artifacts {
            Some(folder) => {
                let bytes = serde_json::to_vec(program)?;
                let name = format!("program-{}.loomcmd", self.programs.len());
                row["artifact"] = self.file(folder, name, &bytes);
                row["byte_length"] = bytes.len().into();
            }
            None => row["program"] = serde_json::to_value(program)?,
        }
        row["entry_requirements"] = requirements.into();
        self.programs.push(row);
        Ok(())
    }

    /// For the CPU, an entry as a shared library, which the launcher can load.
    fn library(&self, prepared: &PreparedProgram, entry: usize) -> Result<Option<Artifact>> {
        let compiler = self.plan.module.compiler();
        let Some(source) = (prepared.kernel_source(entry)).filter(|_| compiler.target().is_cpu())
        else {
            return Ok(None);
        };
        let symbol = slice::from_ref(&prepared.program().entries[entry]);
        let request = self.plan.request(symbol).with_format(Format::HostLibrary);
        Ok(Some(
            compiler.sources(vec![source.clone()])?.compile(&request)?,
        ))
    }

    fn file(&mut self, folder: &'a Path, name: String, bytes: &[u8]) -> Value {
        self.files.push((folder, name.clone(), bytes.to_vec()));
        name.into()
    }
}
