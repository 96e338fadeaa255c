//! Lines of text for a terminal.

use crate::json::{fields, text};
use serde_json::Value;

/// A longer list is cut short. The report has all of it.
const MOST_ITEMS: usize = 48;

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    /// Names come from a file, so control characters are escaped.
    pub fn line(&mut self, depth: usize, line: impl AsRef<str>) {
        self.0.push_str(&"  ".repeat(depth));
        for character in line.as_ref().chars() {
            match character.is_control() {
                true => self.0.extend(character.escape_default()),
                false => self.0.push(character),
            }
        }
        self.0.push('\n');
    }

    pub fn heading(&mut self, title: impl AsRef<str>) {
        self.0.push('\n');
        self.line(0, title);
    }

    pub fn fields(&mut self, depth: usize, object: &Value) {
        for (key, value) in fields(object) {
            self.line(depth, format!("{key}: {}", text(value)));
        }
    }

    pub fn list<'a>(
        &mut self,
        depth: usize,
        items: impl IntoIterator<Item = &'a Value>,
        mut write: impl FnMut(&mut Self, &Value),
    ) {
        let mut items = items.into_iter();
        items
            .by_ref()
            .take(MOST_ITEMS)
            .for_each(|item| write(self, item));
        if let more @ 1.. = items.count() {
            self.line(depth, format!("and {more} more"));
        }
    }
}

/// Replaces each `{path}` in a template with the value at that path of `row`.
pub fn fill(template: &str, row: &Value) -> String {
    let mut pieces = template.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces
        .filter_map(|piece| piece.split_once('}'))
        .fold(start, |line, (path, rest)| {
            line + &text(crate::json::at(row, path)) + rest
        })
}

/// ` at file:line:column`, or nothing.
pub fn place(row: &Value) -> String {
    match row["location"].is_object() {
        true => fill(" at {file}:{line}:{column}", &row["location"]),
        false => String::new(),
    }
}

/// `key=value` for each field.
pub fn pairs(object: &Value) -> String {
    fields(object)
        .map(|(key, value)| format!("{key}={}", text(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The function, the source op and the buffer of a group of packets.
pub fn access(group: &Value) -> String {
    let parts = ["function", "source_op", "source_root"]
        .into_iter()
        .filter_map(|key| group[key].as_str());
    parts.collect::<Vec<_>>().join(" ")
}
