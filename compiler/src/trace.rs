//! Traces: the IR between the steps of a compile.

use crate::{Error, Result};
use serde::Serialize;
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

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Point {
    Before,
    After,
}

#[derive(Serialize)]
struct Event<'a> {
    tool: &'a str,
    input: &'a str,
    symbol: &'a str,
    stage: &'a str,
    pass: &'a str,
    point: Point,
    event_ordinal: usize,
    invocation_ordinal: usize,
    ir: &'a str,
}

/// The workspace's end of a trace. It sends rows to the caller's thread, which has the writer.
pub(crate) struct Tracer {
    options: TraceOptions,
    input: String,
    symbol: String,
    /// `None` once the other end has failed.
    rows: Option<mpsc::SyncSender<String>>,
    /// The input of the pass that is running, if a filter may ask for it.
    last_ir: Option<String>,
    events: usize,
    invocations: usize,
}

/// The caller's end of a trace.
pub(crate) struct Rows {
    rows: mpsc::Receiver<String>,
    max_bytes: usize,
}

impl Tracer {
    pub fn new(options: &TraceOptions, input: &str, symbol: &str) -> (Self, Rows) {
        let (sender, rows) = mpsc::sync_channel(0);
        let mut options = options.clone();
        if options.before.is_empty() && options.after.is_empty() {
            options.after.push("*".into());
        }
        let max_bytes = options.max_bytes;
        let tracer = Self {
            options,
            input: input.into(),
            symbol: symbol.into(),
            rows: Some(sender),
            last_ir: None,
            events: 0,
            invocations: 0,
        };
        (tracer, Rows { rows, max_bytes })
    }

    /// Whether the trace has failed, so that the rest of the compile is of no use.
    pub fn is_broken(&self) -> bool {
        self.rows.is_none()
    }

    /// Notes that a pass has ended. `ir` prints what it left, which is also the next one's input.
    /// The stages that leave machine code have nothing to print.
    pub fn passed(&mut self, stage: &str, pass: &str, ir: Option<&mut dyn FnMut() -> String>) {
        let wants = |filters: &[String]| (filters.iter()).any(|it| ["*", pass].contains(&&**it));
        let (before, after) = (wants(&self.options.before), wants(&self.options.after));
        if let Some(input) = self.last_ir.take().filter(|_| before) {
            self.write(stage, pass, Point::Before, &input);
        }
        if let Some(print) = ir.filter(|_| after || !self.options.before.is_empty())
            && !self.is_broken()
        {
            let output = print();
            if after {
                self.write(stage, pass, Point::After, &output);
            }
            self.last_ir = Some(output);
        }
        self.invocations += 1;
    }

    fn write(&mut self, stage: &str, pass: &str, point: Point, ir: &str) {
        let event = Event {
            tool: "loom-compiler",
            input: &self.input,
            symbol: &self.symbol,
            stage,
            pass,
            point,
            event_ordinal: self.events,
            invocation_ordinal: self.invocations,
            ir,
        };
        let word = ["before", "after"][point as usize];
        let row = match self.options.format {
            TraceFormat::JsonLines => serde_json::to_string(&event).expect("it is plain data"),
            TraceFormat::Text => format!("// ---- IR {word} {pass} (stage {stage}) ----\n{ir}"),
        };
        self.events += 1;
        self.rows.take_if(|rows| rows.send(row + "\n").is_err());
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
