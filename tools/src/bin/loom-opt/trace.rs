//! Dumps of the IR around passes, and the record of the passes that ran.

use super::{
    flags::{Flags, Form, Report},
    foreign::Point,
};
use anyhow::Result;
use loom_dialects::Op;
use loom_passes::trace::{Event, Filter, Moment, Trace};
use loom_tools::{write_output, write_stderr, write_trace_folder};
use serde_json::{Value as Json, json};
use std::{path::Path, time::Instant};

pub struct Tracer<'a> {
    flags: &'a Flags,
    input: &'a str,
    trace: Trace,
    /// The passes that are running, innermost last: when each began, and the IR then.
    running: Vec<(Instant, Option<String>)>,
    passes: Vec<Json>,
    dumps: Vec<Event>,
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

impl<'a> Tracer<'a> {
    pub fn new(flags: &'a Flags, input: &'a str) -> Self {
        let filter = |all, passes: &[String]| match all {
            true => Filter::All,
            false => Filter::Named(passes.to_vec()),
        };
        let before = filter(flags.dump_ir_before_all, &flags.dump_ir_before);
        let after = filter(flags.dump_ir_after_all, &flags.dump_ir_after);
        Self {
            flags,
            input,
            trace: Trace::new(before, after),
            running: Vec::new(),
            passes: Vec::new(),
            dumps: Vec::new(),
        }
    }

    pub fn observe(&mut self, point: Point, pass: &str, anchor: Op) {
        let moment = match point {
            Point::Before => Moment::Before,
            Point::After | Point::Failed => Moment::After,
        };
        let wants = |moment| self.trace.wants(moment, pass);
        let is_reported = self.flags.pass_report == Some(Report::Json);
        let is_watched = wants(Moment::Before) || wants(Moment::After) || is_reported;
        let now = Instant::now();
        let text = is_watched.then(|| text_of(anchor));
        let mut row = json!({
            "tool": "loom-opt",
            "input": self.input,
            "pass": pass,
            "pass_kind": if anchor.parent().is_none() { "module" } else { "func" },
            "anchor": anchor.name(),
            "symbol": anchor.symbol_name(),
            "invocation_ordinal": self.trace.invocation(),
        });
        if moment == Moment::Before {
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
            self.trace.end_pass();
        }
        if let Some(text) = text.filter(|_| self.trace.wants(moment, pass)) {
            self.dumps.push(self.trace.event(moment, row, text));
        }
    }

    pub fn finish(self) -> Result<()> {
        if self.flags.pass_report == Some(Report::Json) {
            write_stderr(&json!({ "passes": self.passes }).to_string());
        }
        let place = self.flags.dump_ir_output.as_deref().unwrap_or("stderr");
        if Path::new(place).is_dir() {
            return write_trace_folder(Path::new(place), "trace.jsonl", self.dumps);
        }
        let form = |event: Event| match self.flags.dump_ir_format {
            Some(Form::Json) => event.into_line(),
            _ => {
                let (point, pass, ir) = (event.point(), event.pass(), &event.ir);
                format!("// ----- IR dump {point} {pass} -----\n{ir}\n")
            }
        };
        let written = String::from_iter(self.dumps.into_iter().map(form));
        match place {
            "stderr" => write_stderr(&written),
            "stdout" => write_output("-", written)?,
            _ => write_output(place, written)?,
        }
        Ok(())
    }
}
