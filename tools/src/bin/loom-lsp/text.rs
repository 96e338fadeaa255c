//! A document's text, and the three ways to name a place in it.
//!
//! The server counts bytes. The protocol counts units of UTF-16 in lines that a carriage return
//! also ends. The compiler counts characters, from 1, in lines that only a line feed ends, unless
//! the text has none.

use loom_dialects::{Ctx, Loc, Span};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// What the compiler is told that each document is called. No `loc(...)` is likely to say the same.
pub const FILE: &str = "this file";

pub type Bytes = std::ops::Range<usize>;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Position {
    line: usize,
    character: usize,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

pub struct Text {
    string: String,
    /// Where each of the protocol's lines starts.
    lines: Vec<usize>,
    /// Where each of the compiler's lines starts.
    fed_lines: Vec<usize>,
}

impl Text {
    pub fn new(string: String) -> Self {
        let mark = if string.starts_with('\u{feff}') { 3 } else { 0 };
        let (mut lines, mut fed_lines) = (vec![0], vec![mark]);
        for (at, ending) in string.match_indices(['\n', '\r']) {
            if !string[at..].starts_with("\r\n") {
                lines.push(at + 1);
            }
            if ending == "\n" {
                fed_lines.push(at + 1);
            }
        }
        if fed_lines.len() == 1 {
            fed_lines.extend(&lines[1..]);
        }
        Self {
            string,
            lines,
            fed_lines,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.string
    }

    /// The text as the compiler decodes it, but with each byte in its place: a byte-order mark
    /// becomes three spaces.
    pub fn source(&self) -> Cow<'_, str> {
        let text: Cow<str> = match self.string.strip_prefix('\u{feff}') {
            Some(rest) => format!("   {rest}").into(),
            None => self.as_str().into(),
        };
        match text.contains('\n') {
            true => text,
            false => text.replace('\r', "\n").into(),
        }
    }

    /// The line that holds a byte, without its ending.
    pub fn line_around(&self, offset: usize) -> Bytes {
        self.line(self.lines.partition_point(|start| *start <= offset) - 1)
    }

    fn line(&self, number: usize) -> Bytes {
        let start_of = |number| self.lines.get(number).copied().unwrap_or(self.string.len());
        let (start, next) = (start_of(number), start_of(number.saturating_add(1)));
        start
            ..start
                + self.string[start..next]
                    .trim_end_matches(['\n', '\r'])
                    .len()
    }

    /// A position past the end of its line is that end, and one within a character is its start.
    pub fn offset(&self, position: Position) -> usize {
        let (line, mut units) = (self.line(position.line), 0);
        let mut characters = self.string[line.clone()].char_indices();
        let found = characters.find(|(_, character)| {
            units += character.len_utf16();
            units > position.character
        });
        found.map_or(line.end, |(at, _)| line.start + at)
    }

    fn position(&self, offset: usize) -> Position {
        let line = self.lines.partition_point(|start| *start <= offset) - 1;
        let before = &self.string[self.lines[line]..offset];
        let character = match before.is_ascii() {
            true => before.len(),
            false => before.encode_utf16().count(),
        };
        Position { line, character }
    }

    pub fn range(&self, bytes: &Bytes) -> Range {
        Range {
            start: self.position(bytes.start),
            end: self.position(bytes.end),
        }
    }

    /// The bytes of a span of [`Text::source`], which is cut to fit.
    pub fn bytes_of(&self, span: &Span) -> Bytes {
        let offset = |line: u32, column: u32| {
            let Some(&start) = self.fed_lines.get(line.saturating_sub(1) as usize) else {
                return self.string.len();
            };
            let spaces = if line <= 1 { start } else { 0 };
            let before = (column.saturating_sub(1) as usize).saturating_sub(spaces);
            let characters = self.string[start..].chars().take_while(|it| *it != '\n');
            start + characters.take(before).map(char::len_utf8).sum::<usize>()
        };
        let start = offset(span.line, span.column);
        start..offset(span.end_line, span.end_column).max(start)
    }

    /// The compiler's line and column of a byte.
    pub fn place(&self, offset: usize) -> (u32, u32) {
        let line = (self.fed_lines.partition_point(|start| *start <= offset)).max(1);
        let start = self.fed_lines[line - 1];
        let spaces = if line == 1 { start } else { 0 };
        let before = self.string.get(start..offset).unwrap_or_default();
        (line as u32, (spaces + before.chars().count() + 1) as u32)
    }

    pub fn loc(&self, ctx: Ctx, bytes: &Bytes) -> Loc {
        ctx.range_loc(FILE, self.place(bytes.start), self.place(bytes.end))
    }

    /// The word or the mark at a line and a column of bytes, as MLIR's parser counts them.
    pub fn token_at(&self, line: u32, column: u32) -> Bytes {
        let start = match line {
            0 | 1 => 0,
            _ => (self.fed_lines.get(line as usize - 1)).map_or(self.string.len(), |it| *it),
        };
        let start = (self.string).floor_char_boundary(start + column.saturating_sub(1) as usize);
        let mut rest = self.string[start..].chars();
        let first = rest.next().filter(|it| !it.is_whitespace());
        let is_part = |it: &char| first.is_some() && (it.is_alphanumeric() || "_$.".contains(*it));
        let token = first.into_iter().chain(rest.take_while(is_part));
        start..start + token.map(char::len_utf8).sum::<usize>()
    }

    /// The text with a range replaced.
    pub fn edited(&self, range: Range, new: &str) -> Self {
        let start = self.offset(range.start);
        let end = self.offset(range.end).max(start);
        Self::new([&self.string[..start], new, &self.string[end..]].concat())
    }
}
