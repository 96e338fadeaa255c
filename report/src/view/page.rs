//! Lines of text for a terminal.

use crate::{
    json::text,
    schema::{Location, PacketIdentity},
};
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

    /// A heading and what `write` adds, if there is such a part.
    pub fn section<T>(&mut self, title: &str, part: Option<T>, write: impl Fn(&mut Self, T)) {
        if let Some(part) = part {
            self.heading(title);
            write(self, part);
        }
    }

    pub fn fields<'a>(
        &mut self,
        depth: usize,
        fields: impl IntoIterator<Item = (&'a String, &'a Value)>,
    ) {
        for (key, value) in fields {
            self.line(depth, format!("{key}: {}", text(value)));
        }
    }

    pub fn list<T>(
        &mut self,
        depth: usize,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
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

/// `format!`, whose arguments are fields, such as `row.summary.action_count`. One that is absent
/// reads "unavailable".
macro_rules! say {
    ($template:literal, $($root:ident $(.$field:ident)+),+ $(,)?) => {
        format!($template, $($crate::json::text($crate::schema::get!($root$(.$field)+))),+)
    };
}
pub(super) use say;

/// ` at file:line:column`, or nothing.
pub fn place(location: &Option<Location>) -> String {
    match location {
        Some(it) => say!(" at {}:{}:{}", it.file, it.line, it.column),
        None => String::new(),
    }
}

/// Those that are known, with spaces between them.
pub fn words(words: &[&Option<String>]) -> String {
    Vec::from_iter(words.iter().filter_map(|it| it.as_deref())).join(" ")
}

/// The function, the source op and the buffer of a group of packets.
pub fn access(function: &Option<String>, packets: &PacketIdentity) -> String {
    words(&[function, &packets.source_op, &packets.source_root])
}

/// With its unit, as `1.25 ms`.
pub fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let (size, unit) = (units.into_iter().find(|it| nanoseconds >= it.0)).unwrap_or((1.0, "ns"));
    format!("{:.2} {unit}", nanoseconds / size)
}
