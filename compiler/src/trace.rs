//! Traces: the IR between the steps of a compile.

use crate::{Error, Result};
use loom_passes::trace::{Filter, Moment, Trace};
use serde_json::json;
use std::{
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc,
};

/// What [`Module::compile_traced`](crate::Module::compile_traced) writes. Start from the default,
/// and assign the fields.
///
/// A filter is the name of a pass or of a stage, or `*` for all. With no filter at all, the IR
/// after every pass is written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceOptions {
    /// The form of each event.
    pub format: TraceFormat,
    /// The most that the writer receives. A trace that needs more fails the compile.
    pub max_bytes: usize,
    /// The passes whose input is written.
    pub before: Vec<String>,
    /// The passes whose output is written.
    pub after: Vec<String>,
}

impl Default for TraceOptions {
    fn default() -> Self {
        Self {
            format: TraceFormat::JsonLines,
            max_bytes: 16 << 20,
            before: Vec::new(),
            after: Vec::new(),
        }
    }
}

/// The form of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TraceFormat {
    /// One JSON object a line, with the IR in `ir`.
    JsonLines,
    /// A comment line that names the event, and then the IR.
    Text,
}

/// The workspace's end of a trace. It sends rows to the caller's thread, which has the writer.
pub(crate) struct Tracer {
    trace: Trace,
    format: TraceFormat,
    input: String,
    symbol: String,
    /// `None` once the other end has failed.
    rows: Option<mpsc::SyncSender<String>>,
    /// The input of the pass that is running, if a filter may ask for it.
    last_ir: Option<String>,
}

/// The caller's end of a trace.
pub(crate) struct Rows {
    rows: mpsc::Receiver<String>,
    max_bytes: usize,
}

impl Tracer {
    pub fn new(options: &TraceOptions, input: &str, symbol: &str) -> (Self, Rows) {
        let (sender, rows) = mpsc::sync_channel(0);
        let filter = |passes: &[String]| match passes.iter().any(|it| it == "*") {
            true => Filter::All,
            false => Filter::Named(passes.to_vec()),
        };
        let after = match options.before.is_empty() && options.after.is_empty() {
            true => Filter::All,
            false => filter(&options.after),
        };
        let tracer = Self {
            trace: Trace::new(filter(&options.before), after),
            format: options.format,
            input: input.into(),
            symbol: symbol.into(),
            rows: Some(sender),
            last_ir: None,
        };
        let max_bytes = options.max_bytes;
        (tracer, Rows { rows, max_bytes })
    }

    /// Whether the trace has failed, so that the rest of the compile is of no use.
    pub fn is_broken(&self) -> bool {
        self.rows.is_none()
    }

    /// Notes that a pass has ended. `ir` prints what it left, which is also the next one's input.
    /// The stages that leave machine code have nothing to print.
    pub fn passed(&mut self, stage: &str, pass: &str, ir: Option<&mut dyn FnMut() -> String>) {
        let [before, after] = [Moment::Before, Moment::After].map(|it| self.trace.wants(it, pass));
        if let Some(input) = self.last_ir.take().filter(|_| before) {
            self.write(stage, pass, Moment::Before, input);
        }
        if let Some(print) = ir.filter(|_| after || self.trace.wants_any(Moment::Before))
            && !self.is_broken()
        {
            let output = print();
            if after {
                self.write(stage, pass, Moment::After, output.clone());
            }
            self.last_ir = Some(output);
        }
        self.trace.end_pass();
    }

    fn write(&mut self, stage: &str, pass: &str, moment: Moment, ir: String) {
        let row = json!({
            "tool": "loom-compiler",
            "input": self.input,
            "symbol": self.symbol,
            "stage": stage,
            "pass": pass,
        });
        let mut event = self.trace.event(moment, row, ir);
        event.row["invocation_ordinal"] = self.trace.invocation().into();
        let row = match self.format {
            TraceFormat::JsonLines => event.into_line(),
            TraceFormat::Text => {
                let (point, ir) = (event.point(), &event.ir);
                format!("// ---- IR {point} {pass} (stage {stage}) ----\n{ir}\n")
            }
        };
        self.rows.take_if(|rows| rows.send(row).is_err());
    }
}

impl Rows {
    /// Writes whole rows until the [`Tracer`] is dropped.
    pub fn write_to(self, writer: &mut dyn Write) -> Result<()> {
        let failed = |cause| Error::Trace(format!("cannot write the compiler trace: {cause}"));
        let write = || {
            let mut room = self.max_bytes;
            for row in self.rows {
                room = (room.checked_sub(row.len()))
                    .ok_or_else(|| Error::Trace("compiler trace byte limit exceeded".into()))?;
                writer.write_all(row.as_bytes()).map_err(failed)?;
            }
            writer.flush().map_err(failed)
        };
        catch_unwind(AssertUnwindSafe(write))
            .unwrap_or_else(|_| Err(Error::Trace("the compiler trace's writer panicked".into())))
    }
}
