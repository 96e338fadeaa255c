//! How messages look: as JSON, or in colour for a person.

use crate::stream::Stream;
use std::sync::atomic::{AtomicBool, Ordering};

static SPEAKS_JSON: AtomicBool = AtomicBool::new(false);

pub(crate) fn speak_json() {
    SPEAKS_JSON.store(true, Ordering::Relaxed);
}

/// Whether `--diagnostic-format=json` was given.
pub fn is_speaking_json() -> bool {
    SPEAKS_JSON.load(Ordering::Relaxed)
}

/// Whether what goes to standard error may have colour.
pub fn has_colour() -> bool {
    Stream::Error.is_coloured()
}

#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Colour {
    /// `text`, in this colour if standard error shows colour.
    pub fn paint(self, text: &str) -> String {
        match has_colour() {
            true => format!("\x1b[1;{}m{text}\x1b[0m", self as u8),
            false => text.to_owned(),
        }
    }
}

/// Colours the severities and the carets of rendered diagnostics, and leaves the quoted lines.
pub(crate) fn paint_diagnostics(text: &str) -> String {
    const SEVERITIES: [(&str, Colour); 4] = [
        ("error:", Colour::Red),
        ("warning:", Colour::Yellow),
        ("remark:", Colour::Cyan),
        ("note:", Colour::Cyan),
    ];
    let is_caret = |line: &str| line.trim_start().trim_end_matches('~') == "^";
    let headline = |line: &str| {
        let mut starts = [0]
            .into_iter()
            .chain(line.match_indices(": ").map(|it| it.0 + 2));
        starts.find_map(|at| {
            let (word, colour) = SEVERITIES.iter().find(|it| line[at..].starts_with(it.0))?;
            Some([&line[..at], &colour.paint(word), &line[at + word.len()..]].concat())
        })
    };
    let lines = Vec::from_iter(text.lines());
    let painted = lines.iter().enumerate().map(|(index, &line)| {
        let is_quoted = lines.get(index + 1).is_some_and(|next| is_caret(next));
        match is_caret(line) {
            true => Colour::Green.paint(line),
            false => (headline(line).filter(|_| !is_quoted)).unwrap_or_else(|| line.to_owned()),
        }
    });
    Vec::from_iter(painted).join("\n")
}
