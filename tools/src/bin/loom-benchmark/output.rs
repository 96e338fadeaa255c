//! Where rows go: out at once as JSONL, or into one document at the end.

use super::{
    bundle::Bundle,
    flags::{Flags, Form},
};
use anyhow::{Context, Result};
use loom_tools::{check_json::merge, is_standard_stream, spare_inputs, write_output, write_stdout};
use serde_json::{Value, json};
use std::{
    collections::HashSet,
    env,
    fs::{self, File},
    io::{self, IsTerminal, Write},
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

const MANIFEST: &str = "manifest.json";

pub struct Output {
    run_id: String,
    form: Form,
    /// `None` if nobody wants the JSON.
    path: Option<PathBuf>,
    /// The file that JSONL rows are appended to.
    file: Option<File>,
    rows: Vec<Value>,
    pub bundle: Option<Bundle>,
}

fn command_line() -> Vec<String> {
    let words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    words.collect()
}

impl Output {
    pub fn open(flags: &Flags) -> Result<Self> {
        let (form, folder) = (flags.output_format, flags.artifact_bundle_dir.as_deref());
        let bundle = folder.map(Bundle::at).transpose()?;
        let name = if form == Form::Jsonl {
            "results.jsonl"
        } else {
            "results.json"
        };
        let path = (flags.output.as_ref().map(PathBuf::from))
            .or_else(|| folder.map(|folder| folder.join(name)))
            .or_else(|| (!io::stdout().is_terminal()).then(|| "-".into()));
        let manifest = folder.map(|it| it.join(MANIFEST));
        path.iter().chain(&manifest).try_for_each(spare_inputs)?;
        let file = (path
            .as_ref()
            .filter(|path| form == Form::Jsonl && !is_standard_stream(path)))
        .map(|path| {
            File::create(path).with_context(|| format!("cannot write `{}`", path.display()))
        });
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let mut output = Self {
            run_id: format!("{:x}-{:x}", now.as_millis(), std::process::id()),
            form,
            file: file.transpose()?,
            path,
            rows: Vec::new(),
            bundle,
        };
        let version = env!("CARGO_PKG_VERSION");
        output.row(
            "run",
            json!({"version": version, "command_line": command_line()}),
        )?;
        Ok(output)
    }

    pub fn row(&mut self, kind: &str, fields: Value) -> Result<()> {
        let mut row = merge([json!({"row": kind, "run_id": self.run_id}), fields]);
        if let Some(bundle) = self.bundle.as_mut().filter(|_| kind == "compile") {
            bundle.keep_reports(&mut row)?;
        }
        match &mut self.file {
            Some(file) => file
                .write_all(format!("{row}\n").as_bytes())
                .context("cannot write a row")?,
            None if self.form == Form::Jsonl && self.path.is_some() => {
                write_stdout(format!("{row}\n"))?
            }
            None => {}
        }
        self.rows.push(row);
        Ok(())
    }

    fn of_kind(&self, kind: &str) -> Vec<&Value> {
        self.rows.iter().filter(|row| row["row"] == kind).collect()
    }

    pub fn has(&self, kind: &str) -> bool {
        !self.of_kind(kind).is_empty()
    }

    /// The result of each work item, once.
    fn results(&self) -> Vec<&Value> {
        let mut seen = HashSet::new();
        let results = self
            .of_kind("benchmark")
            .into_iter()
            .map(|row| &row["benchmark_result"]);
        results
            .filter(|it| seen.insert(&it["work_item_index"]))
            .collect()
    }

    fn summary(&self) -> Value {
        let planned = self.of_kind("plan");
        let distinct = |key| {
            planned
                .iter()
                .map(|row| &row[key])
                .collect::<HashSet<_>>()
                .len()
        };
        let in_state = |state| {
            self.results()
                .iter()
                .filter(|it| it["state"] == state)
                .count()
        };
        merge([json!({
            "benchmark_count": distinct("candidate_id"),
            "work_item_count": distinct("work_item_index"),
            "measured_count": in_state("ok"),
            "estimated_count": Some(in_state("estimated")).filter(|it| *it > 0),
            "skipped_count": in_state("skipped"),
            "failed_count": in_state("failed"),
            "failure_count": self.of_kind("failure").len(),
        })])
    }

    fn snapshot(&self) -> Value {
        let some = |rows: Vec<&Value>| (!rows.is_empty()).then(|| json!(rows));
        let mut failed = [self.of_kind("sample"), self.of_kind("trial_result")].concat();
        failed.retain(|row| row["passed"] == false);
        merge([json!({
            "run_id": self.run_id,
            "summary": self.summary(),
            "device": self.of_kind("device").first(),
            "compiled_entries": self.of_kind("compile"),
            "work_items": self.results(),
            "benchmarks": self.of_kind("plan"),
            "failed_samples": some(failed),
            "failures": some(self.of_kind("failure")),
            "repetitions": some(self.of_kind("benchmark.repetition")),
            "comparisons": some(self.of_kind("comparison")),
        })])
    }

    /// Writes all that is left, and tells whether anything failed.
    pub fn finish(mut self) -> Result<bool> {
        let summary = self.summary();
        self.row("summary", summary.clone())?;
        if let (Form::Snapshot, Some(path)) = (self.form, &self.path) {
            write_output(path, format!("{}\n", self.snapshot()))?;
        }
        if let Some(Bundle { folder, files }) = &self.bundle {
            let files = self.path.iter().chain(files).filter_map(|path| {
                Some(
                    json!({"path": path.to_string_lossy(), "size": fs::metadata(path).ok()?.len()}),
                )
            });
            let manifest = merge([json!({
                "run_id": self.run_id,
                "command_line": command_line(),
                "device": self.of_kind("device").first(),
                "compile_requests": self.of_kind("compile"),
                "files": files.collect::<Vec<_>>(),
            })]);
            write_output(folder.join(MANIFEST), format!("{manifest:#}\n"))?;
        }
        Ok(summary["failed_count"] != 0 || summary["failure_count"] != 0)
    }
}
