//! `--trace-*` and `--dump-ir-*`.

use crate::flags::{TraceFlags, TraceForm};
use anyhow::{Context, Result, bail};
use loom_compiler::{Artifact, Module, Specialization, TraceFormat, TraceOptions};
use loom_tools::{is_standard_stream, write_output, write_stderr};
use serde_json::Value;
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

/// One file for each event's IR, and `index.jsonl`, whose rows have `ir_path` for `ir`.
fn write_folder(folder: &Path, trace: &[u8]) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make '{}'", folder.display()))?;
    let mut index = String::new();
    for (number, row) in serde_json::Deserializer::from_slice(trace)
        .into_iter()
        .enumerate()
    {
        let mut row: serde_json::Map<String, Value> = row?;
        let ir = row.remove("ir").unwrap_or_default();
        let word = |key| row[key].as_str().unwrap_or_default();
        let name = format!("{number:04}-{}-{}.txt", word("point"), word("pass"));
        write_output(folder.join(&name), ir.as_str().unwrap_or_default())?;
        row.insert("ir_path".into(), name.into());
        index += &format!("{}\n", Value::Object(row));
    }
    write_output(folder.join("index.jsonl"), index)
}
