//! Source text: decoding it, and quoting it in diagnostics.

use loom_dialects::{Diagnostic, Diagnostics, Span, limits::SOURCE_SIZE};
use rustc_hash::FxHashMap;
use std::{borrow::Cow, fmt::Write};

/// Refuses a file that is past the limit on source size. Its first bytes past the limit suffice.
pub fn check_size(name: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
    let Some((within, [_, ..])) = bytes.split_at_checked(SOURCE_SIZE.most as usize) else {
        return Ok(());
    };
    let (span, excess) = match crate::is_bytecode(bytes) {
        true => (None, format!("{name}: the file is too large")),
        false => (
            Some(span_after(name, within)),
            "the file grows too large here".into(),
        ),
    };
    Err(Diagnostic::error(span, SOURCE_SIZE.exceeded(excess)))
}

/// The place of the character that follows the start of a file.
fn span_after(name: &str, start: &[u8]) -> Span {
    let start = String::from_utf8_lossy(start);
    let last_line = start.rsplit('\n').next().unwrap_or_default();
    let line = start.matches('\n').count() as u32 + 1;
    let column = last_line.chars().count() as u32 + 1;
    Span {
        file: name.to_owned(),
        line,
        column,
        end_line: line,
        end_column: column + 1,
    }
}

/// The text of a file, without its byte-order mark. Its lines end in line feeds.
pub fn decode<'a>(name: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Diagnostic> {
    check_size(name, bytes)?;
    let text = unicode(name, bytes)?;
    // With carriage returns alone, the first comment would swallow the rest of the file.
    Ok(match !text.contains('\n') && text.contains('\r') {
        true => text.replace('\r', "\n").into(),
        false => text,
    })
}

/// What a file with this start is, if a clone without Git LFS has left it in the place of the real one.
pub fn lfs_pointer_refusal(start: &[u8]) -> Option<&'static str> {
    (start.starts_with(b"version https://git-lfs"))
        .then_some("a Git LFS pointer; `git lfs pull` fetches the file that it stands for")
}

fn unicode<'a>(name: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Diagnostic> {
    let refusal = |cause: &str| Diagnostic::error(None, format!("{name}: {cause}"));
    let utf16 = |units: &[u8], read: fn([u8; 2]) -> u16| {
        let (pairs, odd) = units.as_chunks();
        let text: Result<String, _> =
            char::decode_utf16(pairs.iter().map(|it| read(*it))).collect();
        let text = text.ok().filter(|_| odd.is_empty());
        text.map(Cow::Owned)
            .ok_or_else(|| refusal("the file starts as UTF-16, but is not valid UTF-16"))
    };
    if let Some(cause) = lfs_pointer_refusal(bytes) {
        return Err(refusal(&format!("the file is {cause}")));
    }
    let bytes = match bytes {
        [0x7f, b'E', b'L', b'F', ..] => {
            return Err(refusal("the file is compiled code; give its Loom source"));
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            return Err(refusal("the file is a NumPy array, and not Loom source"));
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(refusal("the file is UTF-32; save it as UTF-8"));
        }
        [0xff, 0xfe, units @ ..] => return utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => return utf16(units, u16::from_be_bytes),
        [1..0x80, 0, 1..0x80, 0, ..] | [0, 1..0x80, 0, 1..0x80, ..] => {
            return Err(refusal(
                "the file looks like UTF-16 with no byte-order mark; save it as UTF-8",
            ));
        }
        [0xef, 0xbb, 0xbf, rest @ ..] => rest,
        _ => bytes,
    };
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
        let span = span_after(name, &bytes[..error.valid_up_to()]);
        let byte = bytes[error.valid_up_to()];
        let message = format!("byte 0x{byte:02x} is not valid UTF-8; save the file as UTF-8");
        Diagnostic::error(Some(span), message)
    })
}

/// The files that diagnostics may quote, by name.
#[derive(Clone, Debug, Default)]
pub struct Sources(FxHashMap<String, String>);

impl Sources {
    /// Remembers a file as it was given to [`crate::load`]. Bytecode has no lines to quote.
    pub fn add(&mut self, name: &str, bytes: &[u8]) {
        if !crate::is_bytecode(bytes) {
            let text = decode(name, bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes));
            self.0.insert(name.to_owned(), text.into_owned());
        }
    }

    /// A line of a file, counted from 1, without its ending.
    pub fn line(&self, file: &str, line: u32) -> Option<&str> {
        let mut lines = self.0.get(file)?.split('\n');
        Some(lines.nth(line.checked_sub(1)? as usize)?.trim_end())
    }

    /// Each diagnostic and note as `file:line:column: severity: message`, then the source line and a
    /// caret. Every line of the result ends in a line feed.
    pub fn render(&self, diagnostics: &Diagnostics) -> String {
        diagnostics.0.iter().map(|it| self.render_one(it)).collect()
    }

    pub fn render_one(&self, diagnostic: &Diagnostic) -> String {
        let mut text = format!("{diagnostic}\n");
        self.quote(&mut text, diagnostic.span.as_deref());
        for note in &diagnostic.notes {
            if let Some(span) = &note.span {
                _ = write!(text, "{span}: ");
            }
            _ = writeln!(text, "note: {}", note.message);
            self.quote(&mut text, note.span.as_ref());
        }
        text
    }

    fn quote(&self, text: &mut String, span: Option<&Span>) {
        /// How much of a long, generated line is shown on each side of the caret.
        const REACH: usize = 160;
        let Some((span, line)) = span.and_then(|it| Some((it, self.line(&it.file, it.line)?)))
        else {
            return;
        };
        let caret = span.column.saturating_sub(1) as usize;
        let first = caret.saturating_sub(REACH);
        let printable = |it: char| match it.is_control() && it != '\t' {
            true => char::REPLACEMENT_CHARACTER,
            false => it,
        };
        let mut rest = line.chars().skip(first).map(printable);
        let shown: Vec<char> = rest.by_ref().take(caret - first + REACH).collect();
        let before = if first > 0 { "..." } else { "" };
        let after = if rest.next().is_some() { "..." } else { "" };
        _ = writeln!(text, "{before}{}{after}", String::from_iter(&shown));

        let start = (caret - first).min(shown.len());
        let end = match span.end_line > span.line {
            true => shown.len(),
            false => (span.end_column as usize).saturating_sub(1 + first),
        };
        let indent = before.chars().chain(shown[..start].iter().copied());
        text.extend(indent.map(|it| if it == '\t' { it } else { ' ' }));
        let tail = end.min(shown.len()).saturating_sub(start + 1);
        _ = writeln!(text, "^{}", "~".repeat(tail));
    }
}
