//! The views of a report. Each is a struct, from which its JSON and its text are written.

mod advice;
mod bank_advice;
mod changes;
mod diff;
mod diff_text;
mod entry;
mod finding;
mod html;
mod identity;
mod main_cost;
mod page;
mod show;
mod show_text;
mod source_text;
mod suggest;

pub use diff::Comparison;
pub use page::duration;
pub(crate) use suggest::findings;

use crate::{
    Report, ReportError,
    json::to_json,
    schema::{KIND, SCHEMA_VERSION},
};
use serde::Serialize;
use serde_json::Value;

const MISSING_EVIDENCE: &str = "omitted_metrics_are_unavailable";

pub struct View {
    json: Value,
    text: String,
}

impl View {
    fn new<T: Serialize>(name: &str, body: T, write: fn(&T) -> String) -> Self {
        #[derive(Serialize)]
        struct Headed<T> {
            kind: String,
            schema_version: u64,
            #[serde(flatten)]
            body: T,
        }
        let text = write(&body);
        let mut json = to_json(Headed {
            kind: format!("{KIND}.{name}"),
            schema_version: SCHEMA_VERSION,
            body,
        });
        json.sort_all_objects();
        Self { json, text }
    }

    /// One line, with sorted keys.
    pub fn to_json(&self) -> String {
        format!("{}\n", self.json)
    }

    pub fn to_text(&self) -> String {
        self.text.clone()
    }
}

impl Report {
    pub fn show(&self) -> View {
        View::new("show", show::Show::of(self), show_text::write)
    }

    /// What changed from this report to `candidate`.
    pub fn diff(&self, candidate: &Report, comparison: Comparison) -> Result<View, ReportError> {
        let diff = diff::Diff::of([self, candidate], comparison)?;
        Ok(View::new("diff", diff, diff_text::write))
    }

    pub fn suggest(&self, include_experimental: bool) -> View {
        let queue = suggest::Queue::of(self, include_experimental);
        View::new("suggest", queue, suggest::write)
    }
}
