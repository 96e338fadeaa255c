//! The tokens of MLIR's syntax, for what has to be known of a text without MLIR's parser.

use super::text::Bytes;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    pub starts_line: bool,
}

impl Token<'_> {
    pub fn bytes(&self) -> Bytes {
        self.start..self.start + self.text.len()
    }

    /// Whether it is a name with this sigil.
    pub fn has(&self, sigil: char) -> bool {
        self.text.len() > 1 && self.text.starts_with(sigil)
    }

    /// The name of an op is a word, or in the generic form a string.
    pub fn is_word(&self) -> bool {
        (self.text).starts_with(|it: char| it.is_ascii_alphabetic() || "_\"".contains(it))
    }
}

/// Those in `part` of `source`, without comments.
pub fn of<'a>(source: &'a str, part: &Bytes) -> Vec<Token<'a>> {
    let (mut tokens, mut start) = (Vec::new(), part.start);
    for line in source[part.clone()].split_inclusive('\n') {
        let (mut rest, count) = (line.trim_start(), tokens.len());
        while !rest.is_empty() && !rest.starts_with("//") {
            let (text, after) = rest.split_at(length(rest));
            tokens.push(Token {
                text,
                start: start + line.len() - rest.len(),
                starts_line: tokens.len() == count,
            });
            rest = after.trim_start();
        }
        start += line.len();
    }
    tokens
}

/// That of the token which `rest` starts with.
fn length(rest: &str) -> usize {
    let run = |from: usize, marks: &str| {
        let is_part = |it: char| it.is_ascii_alphanumeric() || marks.contains(it);
        rest.len() - rest[from..].trim_start_matches(is_part).len()
    };
    match rest.as_bytes() {
        [b'"', ..] => string_length(rest),
        [b'@', b'"', ..] => 1 + string_length(&rest[1..]),
        [b'@', ..] => run(1, "_$."),
        [b'%' | b'^' | b'#' | b'!', ..] => run(1, "_$.-"),
        [b'-', b'>', ..] | [b'<' | b'>', b'=', ..] => 2,
        _ => run(0, "_$.").max(rest.ceil_char_boundary(1)),
    }
}

/// A string that is not closed ends with its line.
fn string_length(rest: &str) -> usize {
    let mut is_escaped = true;
    let end = rest.bytes().position(|byte| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    end.map_or(rest.len(), |it| it + 1)
}

/// The first token that is inside more than `most` brackets and signs.
pub fn deeper_than(tokens: &[Token], most: usize) -> Option<Bytes> {
    let (mut open, mut signs) = (Vec::new(), 0);
    let found = tokens.iter().find(|token| {
        signs = if token.text == "-" { signs + 1 } else { 0 };
        match token.text {
            "{" | "[" | "(" | "<" => open.push(token.text),
            ">" | ">=" => _ = open.pop_if(|it| *it == "<"),
            "}" | "]" | ")" => while open.pop() == Some("<") {},
            _ => {}
        }
        open.len() + signs > most
    });
    found.map(Token::bytes)
}
