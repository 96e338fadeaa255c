//! Literals, attributes and predicates.

use super::Parser;
use crate::{
    Attr, AttrValue, Field, Flags, Literal, Predicate, Terms, Ty,
    ir::Parsed,
    limits::ATTRIBUTE_NESTING,
    mentions::Argument,
    ops::{AttrDef, AttrShape},
    syntax::tokens::is_keyword,
};

type Entries = Vec<(String, AttrValue)>;

fn is_number(token: &str) -> bool {
    (token.strip_prefix('-').unwrap_or(token)).starts_with(|it: char| it.is_ascii_digit())
}

fn is_literal(token: &str) -> bool {
    is_number(token) || matches!(token, "true" | "false" | "inf" | "-inf" | "nan" | "-nan")
}

fn unhex(digits: &str) -> Option<Vec<u8>> {
    let (pairs, odd) = digits.as_bytes().as_chunks::<2>();
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let bytes = (pairs.iter()).map(|[high, low]| Some((digit(*high)? << 4 | digit(*low)?) as u8));
    bytes.collect::<Option<_>>().filter(|_| odd.is_empty())
}

impl Parser {
    pub(super) fn set(&mut self, field: Field, value: Attr) -> Parsed {
        self.draft.attributes.push((field, value));
        Ok(())
    }

    /// An integer, or else an error that asks for `what`.
    pub(super) fn integer_or(&self, what: &str) -> Parsed<i64> {
        let token = self.peek();
        match is_number(&token) && !token.contains('.') {
            true => self.asm.integer(),
            false => self.expected(what),
        }
    }

    fn literal(&self) -> Parsed<Literal> {
        let token = self.peek();
        if !is_literal(&token) {
            self.expected("a literal")
        } else if !is_number(&token) {
            self.asm.eat("-");
            self.expect(token.trim_start_matches('-'))?;
            Ok((token.parse()).map_or(Literal::Bool(token == "true"), Literal::Float))
        } else if token.contains('.') {
            self.asm.float().map(Literal::Float)
        } else {
            self.asm.integer().map(Literal::Int)
        }
    }

    /// The text of the next token, if `is_wanted`.
    fn text(&self, is_wanted: bool, what: &str) -> Parsed<String> {
        let start = self.asm.position();
        let Some(stored) = is_wanted.then(|| self.asm.text()).flatten() else {
            return self.expected(what);
        };
        match stored.as_str().filter(|it| self.ctx.string(it) == stored) {
            Some(text) => Ok(text.to_owned()),
            None => self.asm.fail(start, "the string is not UTF-8"),
        }
    }

    /// A keyword, or a string where MLIR has no such keyword.
    pub(super) fn word(&self, what: &str) -> Parsed<String> {
        self.text(!self.at_sigil(b'@'), what)
    }

    pub(super) fn string(&self) -> Parsed<String> {
        self.text(self.at_sigil(b'"'), "a string")
    }

    fn symbol(&self) -> Parsed<String> {
        self.text(self.at_sigil(b'@'), "a symbol such as `@name`")
    }

    fn position_among(&self, words: &[&str]) -> Option<usize> {
        let token = self.peek();
        words.iter().position(|it| *it == token.trim_matches('"'))
    }

    /// The position in `words` of the word that comes next.
    pub(super) fn choice(&self, words: &[&str]) -> Parsed<usize> {
        match self.position_among(words) {
            Some(position) => self.word("a word").map(|_| position),
            None => self.expected(&format!("one of `{}`", words.join("`, `"))),
        }
    }

    /// Whether the next token can start the attribute.
    pub(super) fn at_attribute(&self, def: &AttrDef) -> bool {
        match def.shape {
            AttrShape::Unit => self.at(def.field.name()),
            AttrShape::Enum => self.position_among(def.words).is_some(),
            AttrShape::Dict => self.at("{"),
            AttrShape::String => self.at_sigil(b'"'),
            _ => true,
        }
    }

    pub(super) fn own_attribute(&mut self, def: &AttrDef) -> Parsed {
        let value = match def.shape {
            _ if def.field == Field::SymName => AttrValue::String(self.symbol()?),
            AttrShape::Predicates => return self.enclosed(("[", "]"), Self::predicate).map(drop),
            AttrShape::Unit => self.expect(def.field.name()).map(|()| AttrValue::Unit)?,
            AttrShape::Integer => self.integer_or("an integer")?.into(),
            AttrShape::Real | AttrShape::Literal => self.literal()?.into(),
            AttrShape::String => AttrValue::String(self.string()?),
            AttrShape::Word => AttrValue::String(self.word("a name")?),
            AttrShape::Enum => def.words[self.choice(def.words)?].into(),
            AttrShape::Flags => AttrValue::String(self.flags(def.words)?.to_string()),
            AttrShape::Symbol => AttrValue::Symbol(self.symbol()?),
            AttrShape::Family => self.family(0)?,
            // The verifier says if it is not of the op's shape.
            AttrShape::Integers
            | AttrShape::Bytes
            | AttrShape::Array
            | AttrShape::Dict
            | AttrShape::Any => self.attribute(0)?,
        };
        self.set(def.field, self.ctx.attr(&value))
    }

    fn flags(&self, words: &[&str]) -> Parsed<Flags> {
        let mut flags = Flags::NONE;
        loop {
            flags = flags | Flags::parse(words[self.choice(words)?]).unwrap_or_default();
            if !self.asm.eat("|") {
                return Ok(flags);
            }
        }
    }

    fn bytes(&mut self) -> Parsed<AttrValue> {
        let is_text = self.choice(&["bytes", "utf8"])? == 1;
        let start = self.asm.position();
        let text = self.parenthesized(|p| p.string())?;
        let bytes = match is_text {
            true => Some(text.into_bytes()),
            false => unhex(&text),
        };
        match bytes {
            Some(bytes) => Ok(AttrValue::Bytes(bytes)),
            None => (self.asm).fail(start, "expected two hexadecimal digits for each byte"),
        }
    }

    /// `key = attribute`
    pub(super) fn entry(&mut self, entries: &mut Entries, depth: usize) -> Parsed {
        let (start, key) = (self.asm.position(), self.word("a key")?);
        if entries.iter().any(|it| it.0 == key) {
            return self.asm.fail(start, format!("`{key}` is given twice"));
        }
        self.expect("=")?;
        entries.push((key, self.attribute(depth + 1)?));
        Ok(())
    }

    /// `family` or `family<...>`, whose first parameter may leave out its key. What starts with `#`
    /// is MLIR's to read.
    pub(super) fn family(&mut self, depth: usize) -> Parsed<AttrValue> {
        if self.at_sigil(b'#') {
            return self.asm.attribute().map(AttrValue::Foreign);
        }
        let name = self.word("an encoding such as `ggml.q8_0`")?;
        let mut entries = Entries::new();
        if self.at("<") {
            self.enclosed(("<", ">"), |p| {
                match entries.is_empty() && p.peek_second() != "=" {
                    true => (p.attribute(depth + 1)).map(|it| entries.push(("_".to_owned(), it))),
                    false => p.entry(&mut entries, depth),
                }
            })?;
        }
        Ok(AttrValue::Family(name, entries))
    }

    /// An attribute of any kind, within `depth` others.
    fn attribute(&mut self, depth: usize) -> Parsed<AttrValue> {
        if depth as u64 > ATTRIBUTE_NESTING.most {
            let message = ATTRIBUTE_NESTING.exceeded("attributes nest too deep");
            return self.asm.fail(self.asm.position(), message);
        }
        let token = self.peek();
        let is_word = is_keyword(&token) || self.at_sigil(b'"');
        match token.as_str() {
            token if is_literal(token) => self.literal().map(AttrValue::from),
            "[" => (self.enclosed(("[", "]"), |p| p.attribute(depth + 1))).map(AttrValue::Array),
            "{" => {
                let mut entries = Entries::new();
                self.enclosed(("{", "}"), |p| p.entry(&mut entries, depth))?;
                Ok(AttrValue::Dict(entries))
            }
            "bytes" | "utf8" if self.peek_second() == "(" => self.bytes(),
            _ if self.at_sigil(b'#') || is_word && self.peek_second() == "<" => self.family(depth),
            _ if self.at_sigil(b'"') => self.string().map(AttrValue::String),
            _ if self.at_sigil(b'@') => self.symbol().map(AttrValue::Symbol),
            _ => self.word("an attribute").map(AttrValue::Word),
        }
    }

    fn predicate(&mut self) -> Parsed {
        let start = self.asm.position();
        let name = self.word("a predicate such as `range(%x, 0, 7)`")?;
        let Some(predicate) = Predicate::new(&name, Terms::new()) else {
            return self.asm.fail(start, format!("unknown predicate `{name}`"));
        };
        let arguments = self.enclosed(("(", ")"), |p| match p.at_sigil(b'%') {
            true => p.mention(&Ty::INDEX).map(Argument::Value),
            false => p.integer_or("a value or an integer").map(Argument::Literal),
        })?;
        let (wanted, given) = (predicate.relation.arity(), arguments.len());
        if wanted != given {
            let message = format!("`{name}` takes {wanted} arguments, not {given}");
            return self.asm.fail(start, message);
        }
        self.predicates.push((predicate.spelling, arguments));
        Ok(())
    }
}
