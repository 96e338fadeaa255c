//! Looks ahead in MLIR text, without taking anything from it.

use crate::{Kind, Trait};
use std::iter::Peekable;

/// Whether MLIR reads the text as one keyword.
pub fn is_keyword(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(is_part)
}

fn is_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

/// Tokens as they are written. A name has its sigil, and a number its sign and its fraction.
pub struct Tokens<I: Iterator<Item = u8>>(Peekable<I>);

impl<I: Iterator<Item = u8>> Tokens<I> {
    pub fn new(source: I) -> Self {
        Self(source.peekable())
    }

    /// Empty at the end.
    pub fn next(&mut self) -> String {
        let source = &mut self.0;
        let first = loop {
            match source.next() {
                Some(b'/') => _ = source.find(|byte| *byte == b'\n'),
                Some(byte) if byte.is_ascii_whitespace() => {}
                Some(byte) => break byte,
                None => return String::new(),
            }
        };
        let mut token = vec![first];
        let has_sigil = b"%@^#!".contains(&first);
        if first == b'"' || first == b'@' && source.next_if_eq(&b'"').is_some() {
            while let Some(byte) = source.next().filter(|byte| *byte != b'"') {
                token.push(byte);
                token.extend(source.next_if(|_| byte == b'\\'));
            }
            token.push(b'"');
        } else if first == b'-' && source.peek() == Some(&b'>') {
            token.extend(source.next());
        } else if first == b'{' {
            // `{-#` starts a file's resources.
            token.extend(source.next_if_eq(&b'-'));
        } else if has_sigil || first == b'-' || is_part(first) {
            let continues = |byte: &u8| is_part(*byte) || has_sigil && *byte == b'-';
            token.extend(std::iter::from_fn(|| source.next_if(continues)));
        }
        String::from_utf8_lossy(&token).into_owned()
    }

    /// Skips to the end of the brackets that have just opened.
    fn skip_group(&mut self, open: &str, close: &str) {
        let mut depth = 1;
        while depth > 0 {
            match self.next().as_str() {
                "" => return,
                token => depth += i32::from(token == open) - i32::from(token == close),
            }
        }
    }

    /// Whether what follows an op's name is in the syntax of `shim/uniform.h`.
    pub fn are_uniform(mut self, kind: Kind) -> bool {
        let mut token = self.next();
        if kind.has(Trait::Symbol) {
            if !token.starts_with('@') {
                return false;
            }
            token = self.next();
        } else if token == "(" {
            // Only `scf.while(%x = ...)` is spelled so.
            return self.next() == ")" || self.next() != "=";
        } else if token == "[" {
            return self.next().starts_with('^');
        }
        let Some(region) = kind.def().regions.first() else {
            let is_dotted = |it: String| is_keyword(&it) && it.contains('.');
            return token == "{" || token == "->" && !is_dotted(self.next());
        };
        if token == "{" {
            self.skip_group("{", "}");
            token = self.next();
        }
        if token == "->" {
            while !["", "{", region.name()].contains(&token.as_str()) {
                token = self.next();
                if token == "<" {
                    self.skip_group("<", ">");
                }
            }
        }
        token == region.name()
    }
}
