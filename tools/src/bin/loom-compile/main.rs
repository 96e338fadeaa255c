//! `loom-compile`: Loom sources to code, or to a prepared command program.

mod code;
mod command;
mod depfile;
mod flags;
mod plan;
mod report;
mod trace;

use anyhow::Result;
use flags::{CacheFlags, Flags};
use loom_compiler::{DiskCache, Source, SourceRole, Target};
use loom_tools::{Input, show_progress, spare_inputs, write_stdout};
use plan::Plan;
use std::{process::ExitCode, time::Duration};

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|mut flags: Flags| {
        flags.cxx.want(&mut flags.root);
        run(&flags)
    })
}

fn run(flags: &Flags) -> Result<()> {
    flags.unsupported.refuse()?;
    if flags.list_targets {
        let lines = Target::all().into_iter().map(|it| format!("{it}\n"));
        return write_stdout(lines.collect::<String>());
    }
    if let Some(days) = flags.cache.clean_cache {
        return clean(&disk_cache(&flags.cache)?, days);
    }
    let plan = Plan::new(flags, read_sources(flags)?)?;
    flags.outputs().try_for_each(spare_inputs)?;
    if let Some(depfile) = &flags.depfile {
        depfile::write(depfile, &flags.output)?;
    }
    let roots = String::from_iter(
        plan.symbols
            .iter()
            .map(|it| format!(" @{}", it.trim_start_matches('@'))),
    );
    show_progress(format!("compiling{roots}"));
    match plan.command_roots.is_empty() {
        true => code::compile(flags, &plan),
        false => command::prepare(flags, &plan),
    }
}

fn read_sources(flags: &Flags) -> Result<Vec<Source>> {
    let mut paths = flags.files.clone();
    if paths.is_empty() && flags.library.is_empty() {
        paths.push("-".into());
    }
    let direct = paths.len();
    paths.extend_from_slice(&flags.library);
    let source = |(index, input): (usize, Input)| {
        let source = flags.cxx.source(input, &flags.source_prefix_map)?;
        Ok(match index < direct {
            true => source,
            false => source.with_role(SourceRole::Library),
        })
    };
    (Input::read_all(&paths)?.into_iter().enumerate().map(source)).collect()
}

fn disk_cache(flags: &CacheFlags) -> Result<DiskCache> {
    let cache = match &flags.cache {
        Some(Some(folder)) => DiskCache::at(folder),
        _ => DiskCache::for_user()?,
    };
    Ok(flags
        .cache_limit
        .into_iter()
        .fold(cache, DiskCache::with_limit))
}

fn clean(cache: &DiskCache, days: u32) -> Result<()> {
    let removed = cache.clean(Duration::from_hours(24) * days)?;
    let kept = cache.usage()?;
    write_stdout(format!(
        "removed {} entries ({} bytes), kept {} ({} bytes)\n",
        removed.entries, removed.bytes, kept.entries, kept.bytes
    ))
}
