//! Dumps of the IR around passes, and the record of the passes that ran.

use crate::{
    flags::{Flags, Form, Report},
    foreign::Point,
};
use anyhow::Result;
use loom_dialects::Op;
use loom_tools::{write_output, write_stderr};
use serde_json::{Value as Json, json};
use std::{path::Path, time::Instant};

pub struct Trace<'a> {
    flags: &'a Flags,
    input: &'a str,
    /// The passes that are running, innermost last: when each began, and the IR then.
    running: Vec<(Instant, Option<String>)>,
    passes: Vec<Json>,
    /// Each row has the text of its IR beside it.
    dumps: Vec<(Json, String)>,
}

/// The whole module: as Loom if it is that, and else as MLIR.
fn text_of(anchor: Op) -> String {
    let module = std::iter::successors(Some(anchor), |op| op.parent())
        .last()
        .unwrap_or(anchor);
    match loom_frontend::foreign_op(module).is_none() && module.verify().is_ok() {
        true => loom_frontend::print(module),
        false => module.to_string(),
    }
}

impl<'a> Trace<'a> {
    pub fn new(flags: &'a Flags, input: &'a str) -> Self {
        Self {
            flags,
            input,
            running: Vec::new(),
            passes: Vec::new(),
            dumps: Vec::new(),
        }
    }

    pub fn observe(&mut self, point: Point, pass: &str, anchor: Op) {
        let flags = self.flags;
        let is_listed = |list: &[String]| list.iter().any(|it| it == pass);
        let dumps_before = flags.dump_ir_before_all || is_listed(&flags.dump_ir_before);
        let dumps_after = flags.dump_ir_after_all || is_listed(&flags.dump_ir_after);
        let is_watched = dumps_before || dumps_after || flags.pass_report == Some(Report::Json);
        let now = Instant::now();
        let text = is_watched.then(|| text_of(anchor));
        let mut row = json!({
            "tool": "loom-opt",
            "input": self.input,
            "pass": pass,
            "pass_kind": if anchor.parent().is_none() { "module" } else { "func" },
            "anchor": anchor.name(),
            "symbol": anchor.symbol_name(),
            "invocation_ordinal": self.passes.len(),
        });
        let is_before = point == Point::Before;
        if is_before {
            self.running.push((Instant::now(), text.clone()));
        } else if let Some((start, earlier)) = self.running.pop() {
            row["status"] = json!(if point == Point::Failed {
                "failed"
            } else {
                "ok"
            });
            row["changed"] = json!(earlier != text);
            let mut record = row.clone();
            record["duration_ns"] = json!((now - start).as_nanos() as u64);
            self.passes.push(record);
        }
        if let Some(text) = text.filter(|_| if is_before { dumps_before } else { dumps_after }) {
            row["point"] = json!(if is_before { "before" } else { "after" });
            row["event_ordinal"] = json!(self.dumps.len());
            self.dumps.push((row, text));
        }
    }

    pub fn finish(self) -> Result<()> {
        if self.flags.pass_report == Some(Report::Json) {
            write_stderr(&json!({ "passes": self.passes }).to_string());
        }
        let place = self.flags.dump_ir_output.as_deref().unwrap_or("stderr");
        let folder = Some(Path::new(place)).filter(|it| it.is_dir());
        let mut written = String::new();
        for (number, (mut row, text)) in self.dumps.into_iter().enumerate() {
            let [point, pass] = ["point", "pass"].map(|key| row[key].as_str().unwrap_or_default());
            if let Some(folder) = folder {
                let name = format!("{number:04}-{point}-{pass}.txt");
                write_output(folder.join(&name), text)?;
                row["ir_path"] = json!(name);
            } else if self.flags.dump_ir_format == Some(Form::Json) {
                row["ir"] = json!(text);
            } else {
                written += &format!("// ----- IR dump {point} {pass} -----\n{text}\n");
                continue;
            }
            written += &format!("{row}\n");
        }
        match (folder, place) {
            (Some(folder), _) => write_output(folder.join("trace.jsonl"), written)?,
            (_, "stderr") if written.is_empty() => {}
            (_, "stderr") => write_stderr(&written),
            (_, "stdout") => write_output("-", written)?,
            _ => write_output(place, written)?,
        }
        Ok(())
    }
}
