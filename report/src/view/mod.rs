//! The views of a report. Each is made as JSON, and its text is written from that.

mod advice;
mod diff;
mod diff_text;
mod html;
mod page;
mod show;
mod show_text;
pub(crate) mod suggest;

pub use diff::Comparison;

use crate::{
    document::{KIND, SCHEMA_VERSION},
    json::{merged, object},
};
use serde_json::Value;

const MISSING_EVIDENCE: &str = "omitted_metrics_are_unavailable";

pub struct View {
    json: Value,
    text: fn(&Value) -> String,
}

impl View {
    fn new(name: &str, body: Value, text: fn(&Value) -> String) -> Self {
        let head = object! {"kind": format!("{KIND}.{name}"), "schema_version": SCHEMA_VERSION};
        Self {
            json: merged(head, body),
            text,
        }
    }

    /// One line, with sorted keys.
    pub fn to_json(&self) -> String {
        let mut sorted = self.json.clone();
        sorted.sort_all_objects();
        format!("{sorted}\n")
    }

    pub fn to_text(&self) -> String {
        (self.text)(&self.json)
    }
}
