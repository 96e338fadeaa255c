//! `--trace-*` and `--dump-ir-*`.

use super::flags::{TraceFlags, TraceForm};
use anyhow::{Context, Result, bail};
use loom_compiler::{Artifact, Module, Specialization, TraceFormat, TraceOptions};
use loom_passes::trace::Event;
use loom_tools::{is_standard_stream, write_output, write_stderr, write_trace_folder};
use std::{fs, path::Path};

/// The trace is written even if the compile fails, which is when it is most wanted.
pub fn compile(flags: &TraceFlags, module: &Module, request: &Specialization) -> Result<Artifact> {
    let place = match flags.trace_output.as_deref().unwrap_or("stderr") {
        "stdout" => "-",
        place => place,
    };
    let is_stream = place == "stderr" || is_standard_stream(place);
    let is_folder = !is_stream && (place.ends_with('/') || Path::new(place).is_dir());
    let filters = |named: &[String], all: bool| {
        (named.iter().cloned().chain(all.then(|| "*".into()))).collect()
    };
    let mut options = TraceOptions::default();
    options.format = match flags.trace_format {
        Some(TraceForm::Text) if !is_folder => TraceFormat::Text,
        None if is_stream => TraceFormat::Text,
        _ => TraceFormat::JsonLines,
    };
    options.max_bytes = flags.trace_max_bytes.unwrap_or(usize::MAX);
    options.before = filters(&flags.trace_before, flags.dump_ir_before_all);
    options.after = filters(&flags.trace_after, flags.dump_ir_after_all);
    let mut trace = Vec::new();
    let artifact = module.compile_traced(request, &options, &mut trace);
    match place {
        "stderr" => write_stderr(&String::from_utf8_lossy(&trace)),
        _ if is_folder => write_folder(Path::new(place), &trace)?,
        _ => write_output(place, &trace)?,
    }
    let artifact = artifact?;
    if trace.is_empty() {
        bail!("no pass that ran matches the trace's filters; --dump-ir-after-all shows them all");
    }
    Ok(artifact)
}

fn write_folder(folder: &Path, trace: &[u8]) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make '{}'", folder.display()))?;
    let events = str::from_utf8(trace)?.lines().map(Event::from_line);
    write_trace_folder(folder, "index.jsonl", events.collect::<Result<_, _>>()?)
}
