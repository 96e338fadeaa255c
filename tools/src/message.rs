//! What a tool says on standard error, as text for people or as lines of JSON.

use crate::{is_speaking_json, tell, write_stderr};
use loom_dialects::{Diagnostic, Span};
use loom_frontend::Sources;
use loom_runtime::{Location, check};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    fmt,
    sync::{Mutex, OnceLock, PoisonError},
};

static TOOL: OnceLock<String> = OnceLock::new();

pub(crate) fn name_the_tool(name: &str) {
    TOOL.get_or_init(|| name.to_owned());
}

pub fn print_diagnostics(diagnostics: &[loom_compiler::Diagnostic]) {
    for diagnostic in diagnostics {
        Message::from(diagnostic).print();
    }
}

/// Several compiles of one run may give the same warning.
pub(crate) fn print_once(warning: &loom_compiler::Diagnostic) {
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut printed = PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
    if printed.insert(warning.formatted_text.clone()) {
        Message::from(warning).print();
    }
}

/// A diagnostic in both its forms. The fields have the names that upstream's JSON gives them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    severity: String,
    message: String,
    source_location: Option<Place>,
    related_locations: Vec<Related>,
    related_location_omitted_count: usize,
    /// The stage of a compile, or the cause of a failed check.
    code: Option<String>,
    formatted_text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Place {
    filename: String,
    start_line: u32,
    start_column: u32,
    end_line: u32,
    end_column: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Related {
    label: String,
    source_location: Option<Place>,
}

impl Place {
    /// Line 0 is no place.
    fn new(file: &str, start: (u32, u32), end: (u32, u32)) -> Option<Self> {
        (start.0 > 0).then(|| Self {
            filename: file.to_owned(),
            start_line: start.0,
            start_column: start.1,
            end_line: end.0,
            end_column: end.1,
        })
    }

    fn of(span: &Span) -> Option<Self> {
        let end = (span.end_line, span.end_column);
        Self::new(&span.file, (span.line, span.column), end)
    }
}

impl Message {
    /// An error whose form for people is `text`.
    pub fn error(location: Option<&Location>, cause: &str, text: &str) -> Self {
        let span = location.cloned();
        Self::rendered(&Diagnostic::error(span, cause), text)
    }

    /// `TOOL: error: CAUSE`
    pub fn placeless(cause: &str) -> Self {
        let tool = TOOL.get().map_or("loom", String::as_str);
        Self::error(None, cause, &format!("{tool}: error: {cause}"))
    }

    /// `warning: CAUSE`
    pub fn warning(cause: &str) -> Self {
        Self {
            severity: "warning".into(),
            ..Self::error(None, cause, &format!("warning: {cause}"))
        }
    }

    /// A diagnostic, with its lines from `sources`.
    pub fn quoting(sources: &Sources, diagnostic: &Diagnostic) -> Self {
        Self::rendered(diagnostic, &sources.render_one(diagnostic))
    }

    pub(crate) fn rendered(diagnostic: &Diagnostic, text: &str) -> Self {
        let related = diagnostic.notes.iter().map(|note| Related {
            label: note.message.clone(),
            source_location: note.span.as_ref().and_then(Place::of),
        });
        Self {
            severity: diagnostic.severity.to_string(),
            message: diagnostic.message.clone(),
            source_location: diagnostic.span.as_deref().and_then(Place::of),
            related_locations: related.collect(),
            related_location_omitted_count: 0,
            code: None,
            formatted_text: text.trim_end().to_owned(),
        }
    }

    /// Why a sample of a check failed.
    pub fn of_failure(failure: &check::Failure) -> Vec<Self> {
        match &failure.diagnostics[..] {
            [] => vec![Self {
                code: Some(failure.cause.code()),
                ..Self::error(failure.location.as_ref(), &failure.message, &failure.text)
            }],
            diagnostics => diagnostics.iter().map(Self::from).collect(),
        }
    }

    /// Writes it to standard error, in the form that was asked for.
    pub fn print(&self) {
        match is_speaking_json() {
            true => write_stderr(&serde_json::json!(self).to_string()),
            false => tell(&self.formatted_text),
        }
    }
}

impl From<&loom_compiler::Diagnostic> for Message {
    fn from(it: &loom_compiler::Diagnostic) -> Self {
        let related = it.related_locations.iter().map(|it| Related {
            label: it.label.clone(),
            source_location: Place::new(
                &it.source,
                (it.line, it.column),
                (it.end_line, it.end_column),
            ),
        });
        Self {
            severity: match it.severity {
                loom_compiler::Severity::Error => "error",
                loom_compiler::Severity::Warning => "warning",
                loom_compiler::Severity::Note => "remark",
            }
            .to_owned(),
            message: it.message.clone(),
            source_location: Place::new(
                &it.source,
                (it.line, it.column),
                (it.end_line, it.end_column),
            ),
            related_locations: related.collect(),
            related_location_omitted_count: 0,
            code: Some(it.code.clone()),
            formatted_text: it.formatted_text.trim_end().to_owned(),
        }
    }
}

impl From<&check::PlanningIssue> for Message {
    fn from(issue: &check::PlanningIssue) -> Self {
        Self::error(issue.location.as_ref(), &issue.message, &issue.text)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.formatted_text)
    }
}
