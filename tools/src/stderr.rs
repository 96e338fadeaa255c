//! Writing to standard error, around the line of progress.

use crate::{has_colour, is_speaking_json, progress, terminal::paint_diagnostics};
use std::io::{self, Write};

/// Writes text that was asked for, such as a trace, to standard error, and ends its last line.
/// Diagnostics go through [`crate::Message`], and words for people through [`tell`].
pub fn write_stderr(text: &str) {
    if !text.is_empty() {
        // There is nowhere left to report a failure.
        let text = text.strip_suffix('\n').unwrap_or(text);
        _ = progress::aside(|| writeln!(io::stderr(), "{text}"));
    }
}

/// Says something that is only for people, such as a summary. It may hold rendered diagnostics.
pub fn tell(text: &str) {
    match has_colour() {
        _ if is_speaking_json() => {}
        true => write_stderr(&paint_diagnostics(text)),
        false => write_stderr(text),
    }
}
