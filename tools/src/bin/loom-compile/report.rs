//! The compile report: which one is asked for, and where it goes.

use super::flags::{Companions, Detail, ReportForm};
use anyhow::{Result, bail};
use loom_compiler::{CompileReport, ReportMode};
use loom_tools::{is_standard_stream, write_output, write_stderr};

enum Form {
    Document,
    Text,
    /// The document with the compiler's identity, as the library serializes it.
    Wrapped,
}

pub struct ReportRequest<'a> {
    pub mode: ReportMode,
    form: Form,
    /// `None` for standard error.
    path: Option<&'a str>,
}

impl<'a> ReportRequest<'a> {
    /// `artifact` is where the code goes.
    pub fn of(flags: &'a Companions, artifact: &str) -> Result<Self> {
        let (mode, form) = match (flags.compile_report, flags.report) {
            (Some(ReportForm::Summary), _) => (ReportMode::Summary, Form::Document),
            (Some(ReportForm::Details), _) => (ReportMode::Details, Form::Document),
            (Some(ReportForm::TextSummary), _) => (ReportMode::Summary, Form::Text),
            (Some(ReportForm::TextDetails), _) => (ReportMode::Details, Form::Text),
            (_, Some(Detail::Summary)) => (ReportMode::Summary, Form::Wrapped),
            (_, Some(Detail::Details)) => (ReportMode::Details, Form::Wrapped),
            _ => (ReportMode::None, Form::Document),
        };
        let path = flags.compile_report_output.as_deref();
        if mode == ReportMode::None && path.is_some() {
            bail!("there is no report to write; ask for one with --compile-report=summary");
        }
        if path.is_some_and(|path| is_standard_stream(path) && is_standard_stream(artifact)) {
            bail!("the report and the artifact cannot both go to standard output");
        }
        Ok(Self {
            mode,
            form,
            path: path.filter(|path| *path != "stderr"),
        })
    }

    pub fn write(&self, report: Option<&CompileReport>) -> Result<()> {
        let Some(report) = report else { return Ok(()) };
        let text = match self.form {
            Form::Document => format!("{}\n", report.json()),
            Form::Text => report.to_text(),
            Form::Wrapped => serde_json::to_string(report)? + "\n",
        };
        match self.path {
            Some(path) => write_output(path, text)?,
            None => write_stderr(&text),
        }
        Ok(())
    }
}
