//! Moving through the tokens, reporting errors, and recovering from them.

use super::{Failed, MAX_ERRORS, Parsed, Parser};
use crate::{
    extras::Extra,
    lexer::{Class, Lexer, Position, Token},
};
use loom_dialects::{Diagnostic, Loc, Notes, Span};

/// A place to come back to.
#[derive(Clone, Copy)]
pub struct Mark<'s> {
    lexer: Lexer<'s>,
    token: Token<'s>,
    comments: usize,
}

impl<'s> Parser<'s> {
    pub(super) fn mark(&self) -> Mark<'s> {
        Mark {
            lexer: self.lexer,
            token: self.token,
            comments: self.comments.len(),
        }
    }

    pub(super) fn rewind(&mut self, mark: Mark<'s>) {
        (self.lexer, self.token) = (mark.lexer, mark.token);
        self.comments.truncate(mark.comments);
    }

    pub(super) fn bump(&mut self) -> Token<'s> {
        let next = self.lexer.next();
        self.advance_to(next)
    }

    /// Takes a token that a part of a dimension list follows.
    pub(super) fn bump_in_dimensions(&mut self) -> Token<'s> {
        let next = self.lexer.next_in_dimensions();
        self.advance_to(next)
    }

    fn advance_to(&mut self, next: Token<'s>) -> Token<'s> {
        self.gather_comments();
        self.previous_end = self.token.end;
        std::mem::replace(&mut self.token, next)
    }

    fn gather_comments(&mut self) {
        if self.token.trivia.len() > 2 && self.token.trivia.contains('/') {
            self.comments.extend(self.token.comments());
            self.token.trivia = "\n";
        }
    }

    /// Whether a blank line comes before the current token, and the comments that wait for it.
    pub(super) fn take_comments(&mut self) -> (bool, Vec<String>) {
        let is_blank = self.token.follows_blank_line();
        self.gather_comments();
        let comments = self.comments.drain(..).map(str::to_owned);
        (is_blank, comments.collect())
    }

    /// Keeps the comments that no op follows.
    pub(super) fn take_trailing_comments(&mut self, notes: &mut Notes) {
        let (is_blank, comments) = self.take_comments();
        if is_blank && !comments.is_empty() {
            Extra::TrailingBlank.add(notes, "");
        }
        for comment in comments {
            Extra::Trailing.add(notes, comment);
        }
    }

    /// The token after the current one.
    pub(super) fn peek(&self) -> Token<'s> {
        { self.lexer }.next()
    }

    pub(super) fn at(&self, text: &str) -> bool {
        self.token.text == text
    }

    pub(super) fn at_end(&self) -> bool {
        self.token.class == Class::End || self.errors.len() >= MAX_ERRORS
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let is_here = self.at(text);
        if is_here {
            self.bump();
        }
        is_here
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed {
        match self.eat(text) {
            true => Ok(()),
            false => self.expected(&format!("`{text}`")),
        }
    }

    pub(super) fn expect_class(&mut self, class: Class, what: &str) -> Parsed<Token<'s>> {
        match self.token.class == class {
            true => Ok(self.bump()),
            false => self.expected(what),
        }
    }

    /// One item, and more after commas. A comma may also come before a closing bracket.
    pub(super) fn list(&mut self, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        item(self)?;
        while self.eat(",") && !matches!(self.token.text, ")" | "]" | "}") {
            item(self)?;
        }
        Ok(())
    }

    /// A list, which may be empty, between two brackets.
    pub(super) fn enclosed(
        &mut self,
        (open, close): (&str, &str),
        item: impl FnMut(&mut Self) -> Parsed,
    ) -> Parsed {
        self.expect(open)?;
        if !self.at(close) {
            self.list(item)?;
        }
        match self.eat(close) {
            true => Ok(()),
            false => self.expected(&format!("`,` or `{close}`")),
        }
    }

    /// `(item)`
    pub(super) fn parenthesized<T>(
        &mut self,
        item: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.expect("(")?;
        let parsed = item(self)?;
        self.expect(")").map(|()| parsed)
    }

    /// The text of `<...>`, whatever it holds, with a space wherever the source has some.
    pub(super) fn angled_text(&mut self) -> Parsed<String> {
        let (mut text, mut depth) = (String::new(), 0);
        loop {
            if matches!(self.token.class, Class::End | Class::Invalid) {
                return self.expected("`>`");
            }
            depth += i32::from(self.at("<")) - i32::from(self.at(">"));
            if !text.is_empty() && !self.token.trivia.is_empty() {
                text.push(' ');
            }
            text.push_str(self.bump().text);
            if depth <= 0 {
                return Ok(text);
            }
        }
    }

    pub(super) fn span(&self, start: Position, end: Position) -> Span {
        Span {
            file: self.file.to_owned(),
            line: start.0,
            column: start.1,
            end_line: end.0,
            end_column: end.1,
        }
    }

    /// The location from `start` to the end of the last token taken.
    pub(super) fn loc_from(&self, start: Position) -> Loc {
        self.ctx.range_loc(self.file, start, self.previous_end)
    }

    pub(super) fn error_at(&self, token: Token, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Some(self.span(token.start, token.end)), message)
    }

    /// An error from `start` to the end of the last token taken.
    pub(super) fn error_from(&self, start: Position, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Some(self.span(start, self.previous_end)), message)
    }

    pub(super) fn fail<T>(&mut self, error: Diagnostic) -> Parsed<T> {
        if !self.is_unwinding {
            self.errors.push(error);
        }
        Err(Failed)
    }

    pub(super) fn fail_at<T>(&mut self, token: Token, message: impl Into<String>) -> Parsed<T> {
        self.fail(self.error_at(token, message))
    }

    pub(super) fn fail_from<T>(&mut self, start: Position, message: String) -> Parsed<T> {
        self.fail(self.error_from(start, message))
    }

    pub(super) fn fail_as_redefined(
        &mut self,
        what: &str,
        name: Token,
        first_start: Position,
        first_end: Position,
    ) -> Parsed {
        let error = self.error_at(name, format!("{what} `{}` is already defined", name.text));
        let first = self.span(first_start, first_end);
        self.fail(error.with_note(Some(first), "the first definition is here"))
    }

    pub(super) fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let token = self.token;
        let message = match token.class {
            Class::Invalid if token.text.starts_with('"') => {
                "the string has no closing `\"`".into()
            }
            Class::Invalid => format!("unexpected character `{}`", token.text.escape_default()),
            Class::End => format!("expected {what}, found the end of the file"),
            _ => format!("expected {what}, found `{}`", token.text),
        };
        // What is missing at the end of a line is reported there, and not on the next.
        let is_next_op = token.starts_line() && self.starts_op() || self.at("}");
        let is_on_later_line = token.start.0 > self.previous_end.0;
        if what != "an op" && is_on_later_line && (is_next_op || token.class == Class::End) {
            return self.fail_from(self.previous_end, message);
        }
        self.fail_at(token, message)
    }

    /// Whether the current token, which is first on its line, looks like the start of an op.
    fn starts_op(&self) -> bool {
        match self.token.class {
            Class::Value => {
                let mut lexer = self.lexer;
                lexer.next_after_names().text == "=" && lexer.next().class == Class::Word
            }
            Class::Word => self.token.text.contains('.') || self.at("return"),
            Class::Hash => self.peek().text == "=",
            Class::Label => true,
            _ => false,
        }
    }

    /// Runs `parse`. If it fails, skips to the next op after the point of failure.
    pub(super) fn recovering(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) {
        let start = self.mark();
        let known = self.trail.as_mut().map(|it| it.begin(start.token.text));
        if parse(self).is_ok() {
            return;
        }
        self.failures += 1;
        self.unbound.clear();
        if let Some((trail, known)) = self.trail.as_mut().zip(known) {
            trail.abandon(known);
        }
        if self.is_unwinding {
            return;
        }
        let failure = self.token.start;
        self.rewind(start);
        let mut open = 0usize;
        loop {
            let token = self.bump();
            match token.text {
                "{" => open += 1,
                "}" => open = open.saturating_sub(1),
                _ if token.class == Class::Symbol && self.depth == 0 && open == 0 => {
                    self.skipped_symbols.insert(token.name());
                }
                _ => {}
            }
            let is_past = self.token.start >= failure;
            let closes_region = self.at("}") && self.depth > 0;
            let starts_line = self.token.starts_line();
            let is_boundary = closes_region || starts_line && self.starts_op();
            let is_symbol = starts_line && self.at_symbol_op();
            if self.at_end() || is_past && (open == 0 && is_boundary || is_symbol) {
                return;
            }
        }
    }
}
