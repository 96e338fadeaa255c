//! Splits Loom text into tokens, one at a time.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// With or without dots.
    Word,
    Value,
    Symbol,
    Hash,
    Label,
    Integer,
    Float,
    String,
    Punctuation,
    /// A stray character, or a string with no end.
    Invalid,
    End,
}

/// A line and a column.
pub type Position = (u32, u32);

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub class: Class,
    /// As written, with its sigil or its quotes.
    pub text: &'s str,
    /// The white space and the comments before it.
    pub trivia: &'s str,
    pub start: Position,
    pub end: Position,
}

impl<'s> Token<'s> {
    /// The text without its sigil.
    pub fn name(&self) -> &'s str {
        &self.text[1..]
    }

    pub fn starts_line(&self) -> bool {
        self.trivia.contains('\n')
    }

    /// The comments before the token, without their `//`.
    pub fn comments(&self) -> impl Iterator<Item = &'s str> + use<'s> {
        comments_in(self.trivia)
    }

    /// Whether a blank line comes before the token and its comments.
    pub fn follows_blank_line(&self) -> bool {
        let space = self.trivia.bytes().take_while(|byte| *byte != b'/');
        space.filter(|byte| *byte == b'\n').count() > 1
    }
}

pub fn comments_in(trivia: &str) -> impl Iterator<Item = &str> {
    (trivia.split('\n')).filter_map(|line| line.trim_ascii().strip_prefix("//"))
}

/// Whether a byte may be part of a name.
pub fn is_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'-')
}

fn is_dotted_part(byte: u8) -> bool {
    is_part(byte) || byte == b'.'
}

#[derive(Clone, Copy)]
pub struct Lexer<'s> {
    text: &'s str,
    offset: usize,
    line: u32,
    /// Where the line would start if each character so far were one byte.
    line_start: usize,
}

impl<'s> Lexer<'s> {
    pub fn new(text: &'s str) -> Self {
        Self {
            text,
            offset: 0,
            line: 1,
            line_start: 0,
        }
    }

    pub fn next(&mut self) -> Token<'s> {
        self.token(Self::scan)
    }

    /// Skips the `, %name` pairs that follow the name of a result, and returns the next token. It
    /// gives up after a few lines, since recovery asks again on each line.
    pub fn next_after_names(&mut self) -> Token<'s> {
        const MAX_LINES: u32 = 8;
        let (first, mut next) = (self.line, self.next());
        while next.text == "," && self.line - first < MAX_LINES && self.next().class == Class::Value
        {
            next = self.next();
        }
        next
    }

    /// The next token of a dimension list, where `x` is a separator and never starts a hexadecimal.
    pub fn next_in_dimensions(&mut self) -> Token<'s> {
        self.token(|lexer| match lexer.peek(0) {
            b'x' => {
                lexer.offset += 1;
                Class::Punctuation
            }
            b'0'..=b'9' => {
                lexer.skip(|byte| byte.is_ascii_digit());
                Class::Integer
            }
            _ => lexer.scan(),
        })
    }

    fn token(&mut self, scan: impl FnOnce(&mut Self) -> Class) -> Token<'s> {
        let before = self.offset;
        self.skip_trivia();
        let (first, start) = (self.offset, self.position());
        let class = scan(self);
        Token {
            class,
            text: &self.text[first..self.offset],
            trivia: &self.text[before..first],
            start,
            end: self.position(),
        }
    }

    fn position(&self) -> Position {
        (self.line, (self.offset - self.line_start) as u32 + 1)
    }

    /// Zero past the end.
    fn peek(&self, ahead: usize) -> u8 {
        *self.text.as_bytes().get(self.offset + ahead).unwrap_or(&0)
    }

    /// Whether anything was skipped.
    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let rest = &self.text.as_bytes()[self.offset..];
        let length = rest.iter().position(|byte| !wanted(*byte));
        let length = length.unwrap_or(rest.len());
        self.offset += length;
        length > 0
    }

    fn skip_character(&mut self) {
        let next = self.text[self.offset..].chars().next();
        let length = next.map_or(0, char::len_utf8);
        self.offset += length;
        self.line_start += length.saturating_sub(1);
    }

    fn skip_trivia(&mut self) {
        loop {
            match self.peek(0) {
                b' ' | b'\t' | b'\r' => self.offset += 1,
                b'\n' => {
                    self.offset += 1;
                    self.line += 1;
                    self.line_start = self.offset;
                }
                b'/' if self.peek(1) == b'/' => _ = self.skip(|byte| byte != b'\n'),
                _ => return,
            }
        }
    }

    fn scan(&mut self) -> Class {
        match self.peek(0) {
            b'%' => self.named(Class::Value, is_part),
            b'(' | b')' | b'{' | b'}' | b'[' | b']' | b'<' | b'>' | b'=' | b':' | b',' | b'|' => {
                self.offset += 1;
                Class::Punctuation
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => {
                self.skip(is_dotted_part);
                Class::Word
            }
            b'@' => self.named(Class::Symbol, is_dotted_part),
            b'#' => self.named(Class::Hash, is_dotted_part),
            b'^' => self.named(Class::Label, is_part),
            b'-' if self.peek(1) == b'>' => {
                self.offset += 2;
                Class::Punctuation
            }
            b'-' | b'0'..=b'9' => self.number(),
            b'"' => self.string(),
            _ if self.offset == self.text.len() => Class::End,
            _ => {
                self.skip_character();
                Class::Invalid
            }
        }
    }

    fn named(&mut self, class: Class, is_wanted: impl Fn(u8) -> bool) -> Class {
        self.offset += 1;
        match self.skip(is_wanted) {
            true => class,
            false => Class::Invalid,
        }
    }

    fn number(&mut self) -> Class {
        let is_digit = |byte: u8| byte.is_ascii_digit();
        self.offset += usize::from(self.peek(0) == b'-');
        let rest = &self.text[self.offset..];
        if rest.starts_with("inf") || rest.starts_with("nan") {
            self.offset += 3;
            return Class::Float;
        }
        if rest.starts_with("0x") && self.peek(2).is_ascii_hexdigit() {
            self.offset += 2;
            self.skip(|byte| byte.is_ascii_hexdigit());
            return Class::Integer;
        }
        if !self.skip(is_digit) {
            return Class::Invalid;
        }
        let mut class = Class::Integer;
        if self.peek(0) == b'.' && is_digit(self.peek(1)) {
            self.offset += 1;
            self.skip(is_digit);
            class = Class::Float;
        }
        let sign = usize::from(matches!(self.peek(1), b'+' | b'-'));
        if matches!(self.peek(0), b'e' | b'E') && is_digit(self.peek(1 + sign)) {
            self.offset += 1 + sign;
            self.skip(is_digit);
            class = Class::Float;
        }
        class
    }

    fn string(&mut self) -> Class {
        self.offset += 1;
        while self.offset < self.text.len() {
            match self.peek(0) {
                b'"' => {
                    self.offset += 1;
                    return Class::String;
                }
                b'\n' | b'\r' => break,
                b'\\' if matches!(self.peek(1), b'"' | b'\\') => self.offset += 2,
                _ => self.skip_character(),
            }
        }
        Class::Invalid
    }
}
