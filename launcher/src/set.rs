//! The files that `loom-compile --format=loom-command` writes.
#![allow(unsafe_code)]

use crate::{Device, Error, Kernel, Program, Result};
use serde::Deserialize;
use std::{fs, path::Path};

const FORMAT: (&str, u32) = ("loom-command-set", 2);

#[derive(Deserialize)]
struct Set {
    format: String,
    schema_version: u32,
    programs: Vec<Row>,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Row {
    symbol: String,
    /// The schedule is in one of these two.
    artifact: Option<String>,
    program: Option<serde_json::Value>,
    entry_requirements: Vec<usize>,
}

#[derive(Deserialize)]
struct Entry {
    symbol: String,
    artifact: Option<String>,
    /// For the CPU, whose artifact is an object that nothing has linked.
    library: Option<String>,
    launch: Option<String>,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path)
        .map_err(|cause| Error::input(format!("cannot read `{}`: {cause}", path.display())))
}

impl Program {
    /// Loads the program with this symbol from the output of `loom-compile --format=loom-command`.
    /// `folder` has the files of its `--emit-kernels` and, if that was given, `--emit-command-artifacts`.
    ///
    /// # Safety
    /// As for [`Kernel::load`].
    pub unsafe fn load(device: &Device, set: &Path, folder: &Path, symbol: &str) -> Result<Self> {
        let refuse = |cause: &str| Error::input(format!("`{}` {cause}", set.display()));
        let parsed = serde_json::from_slice::<Set>(&read(set)?).ok();
        let parsed = (parsed.filter(|it| (it.format.as_str(), it.schema_version) == FORMAT))
            .ok_or_else(|| refuse(&format!("is no {} of version {}", FORMAT.0, FORMAT.1)))?;
        let row = (parsed.programs.iter().find(|it| it.symbol == symbol))
            .ok_or_else(|| refuse(&format!("has no program `@{symbol}`")))?;
        let schedule = match (&row.program, &row.artifact) {
            (Some(program), _) => program.to_string().into_bytes(),
            (_, Some(name)) => read(&folder.join(name))?,
            _ => return Err(refuse(&format!("has no schedule of `@{symbol}`"))),
        };
        let kernel = |position: &usize| {
            let entry = (parsed.entries.get(*position)).ok_or_else(|| refuse("lacks an entry"))?;
            let (code, name) = (
                entry.library.as_ref().or(entry.artifact.as_ref()),
                &entry.symbol,
            );
            let Some((code, launch_file)) = code.zip(entry.launch.as_ref()) else {
                return Err(refuse(&format!(
                    "has no code of `@{name}`, which needs a body and --emit-kernels"
                )));
            };
            let (code, launch_file) = (read(&folder.join(code))?, read(&folder.join(launch_file))?);
            unsafe { Kernel::load(device, &code, &launch_file, name) }
        };
        let kernels = row.entry_requirements.iter().map(kernel);
        Self::new(device, &schedule, kernels.collect::<Result<_>>()?)
    }
}
