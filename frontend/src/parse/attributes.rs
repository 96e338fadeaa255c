//! Literals, attributes and predicates.

use super::{Parsed, Parser, obsolete};
use crate::{did_you_mean, lexer::Class};
use loom_dialects::{
    Attr, AttrValue, Flags, Literal, Predicate, Relation, Terms,
    limits::ATTRIBUTE_NESTING,
    ops::{AttrDef, AttrShape},
};
use rustc_hash::FxHashSet;

/// How many parts an alias may have that is used inside another attribute.
const MAX_NESTED_ALIAS: usize = 1024;

type Entries = Vec<(String, AttrValue)>;

/// The text between the quotes of a string, with JSON's escapes undone.
fn unescape(quoted: &str) -> Option<String> {
    let mut pieces = String::with_capacity(quoted.len());
    let mut rest = &quoted[1..quoted.len() - 1];
    while let Some((plain, escaped)) = rest.split_once('\\') {
        pieces.push_str(plain);
        let letter = escaped.chars().next()?;
        rest = &escaped[letter.len_utf8()..];
        pieces.push(match letter {
            '"' | '\\' | '/' => letter,
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => unicode_escape(&mut rest)?,
            _ => return None,
        });
    }
    Some(pieces + rest)
}

/// Takes what follows a `\u`, with the second half of a surrogate pair.
fn unicode_escape(rest: &mut &str) -> Option<char> {
    let unit = |rest: &mut &str| {
        let digits;
        (digits, *rest) = rest.split_at_checked(4)?;
        let is_plain = digits.bytes().all(|it| it.is_ascii_hexdigit());
        u16::from_str_radix(digits, 16).ok().filter(|_| is_plain)
    };
    let first = unit(rest)?;
    char::from_u32(first.into()).or_else(|| {
        *rest = rest.strip_prefix("\\u")?;
        char::decode_utf16([first, unit(rest)?]).next()?.ok()
    })
}

fn unhex(digits: &str) -> Option<Vec<u8>> {
    let (pairs, odd) = digits.as_bytes().as_chunks::<2>();
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let bytes = (pairs.iter()).map(|[high, low]| Some((digit(*high)? << 4 | digit(*low)?) as u8));
    bytes.collect::<Option<_>>().filter(|_| odd.is_empty())
}

impl Parser<'_> {
    pub(super) fn integer(&mut self) -> Parsed<i64> {
        let token = self.expect_class(Class::Integer, "an integer")?;
        let parsed = match token.text.split_once("0x") {
            Some((sign, digits)) => i64::from_str_radix(&[sign, digits].concat(), 16),
            None => token.text.parse(),
        };
        parsed.or_else(|_| self.fail_at(token, "the integer does not fit in 64 signed bits"))
    }

    /// `u64(N)`
    fn unsigned(&mut self) -> Parsed<AttrValue> {
        self.bump();
        let token = self.parenthesized(|p| p.expect_class(Class::Integer, "an integer"))?;
        let parsed = match token.text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => token.text.parse(),
        };
        (parsed.map(AttrValue::of_unsigned))
            .or_else(|_| self.fail_at(token, "the integer does not fit in 64 unsigned bits"))
    }

    pub(super) fn string(&mut self) -> Parsed<String> {
        let token = self.expect_class(Class::String, "a string")?;
        match unescape(token.text) {
            Some(text) => Ok(text),
            None => self.fail_at(token, "the string has an invalid escape"),
        }
    }

    fn at_literal(&self) -> bool {
        matches!(self.token.class, Class::Integer | Class::Float)
            || matches!(self.token.text, "true" | "false" | "inf" | "nan")
    }

    fn literal(&mut self) -> Parsed<Literal> {
        if !self.at_literal() {
            return self.expected("a literal");
        }
        if self.token.class == Class::Integer {
            return self.integer().map(Literal::Int);
        }
        let token = self.bump();
        match token.text.parse::<f64>() {
            Ok(value) => Ok(Literal::Float(value)),
            Err(_) => Ok(Literal::Bool(token.text == "true")),
        }
    }

    /// The position in `words` of the word that comes next.
    pub(super) fn choice(&mut self, words: &[&str]) -> Parsed<usize> {
        if let Some(position) = words.iter().position(|word| self.at(word)) {
            self.bump();
            return Ok(position);
        }
        let quoted: Vec<_> = words.iter().map(|word| format!("`{word}`")).collect();
        match &quoted[..] {
            [only] => self.expected(only),
            _ => self.expected(&format!("one of {}", quoted.join(", "))),
        }
    }

    /// Whether the current token can start the attribute.
    pub(super) fn at_attribute(&self, def: &AttrDef) -> bool {
        match def.shape {
            AttrShape::Unit => self.at(def.field.name()),
            AttrShape::Enum => def.words.contains(&self.token.text),
            AttrShape::Dict => self.at("{"),
            AttrShape::String => self.token.class == Class::String,
            _ => true,
        }
    }

    /// Any attribute of an op but its predicates and its own name.
    pub(super) fn attribute(&mut self, def: &AttrDef) -> Parsed<Attr> {
        let ctx = self.ctx;
        let value = match def.shape {
            AttrShape::Unit => self.expect(def.field.name()).map(|()| AttrValue::Unit)?,
            AttrShape::Integer => self.integer()?.into(),
            AttrShape::Integers => AttrValue::Array(self.integers()?),
            AttrShape::Real if self.token.class == Class::Integer => {
                return self.expected("a float such as `1.0`");
            }
            AttrShape::Real | AttrShape::Literal => self.literal()?.into(),
            AttrShape::String => AttrValue::String(self.string()?),
            AttrShape::Word => self.expect_class(Class::Word, "a name")?.text.into(),
            AttrShape::Enum => return Ok(ctx.string(def.words[self.choice(def.words)?])),
            AttrShape::Flags => AttrValue::String(self.flags(def.words)?.to_string()),
            AttrShape::Symbol => {
                let name = self.expect_class(Class::Symbol, "a symbol such as `@name`")?;
                self.symbol_uses.push(name);
                return Ok(ctx.symbol(name.name()));
            }
            AttrShape::Bytes => self.bytes()?,
            AttrShape::Array => self.array(0)?,
            AttrShape::Dict => AttrValue::Dict(self.entries(("{", "}"), 0)?),
            AttrShape::Family => self.family(0)?,
            AttrShape::Any | AttrShape::Predicates => self.attribute_value(0)?,
        };
        Ok(ctx.attr(&value))
    }

    fn flags(&mut self, words: &[&str]) -> Parsed<Flags> {
        let mut flags = Flags::NONE;
        loop {
            flags = flags | Flags::parse(words[self.choice(words)?]).unwrap_or_default();
            if !self.eat("|") {
                return Ok(flags);
            }
        }
    }

    fn integers(&mut self) -> Parsed<Vec<AttrValue>> {
        let mut items = Vec::new();
        self.enclosed(("[", "]"), |p| p.integer().map(|it| items.push(it.into())))?;
        Ok(items)
    }

    fn bytes(&mut self) -> Parsed<AttrValue> {
        let is_text = self.choice(&["bytes", "utf8"])? == 1;
        let token = self.peek();
        let text = self.parenthesized(Self::string)?;
        let bytes = match is_text {
            true => Some(text.into_bytes()),
            false => unhex(&text),
        };
        match bytes {
            Some(bytes) => Ok(AttrValue::Bytes(bytes)),
            None => self.fail_at(token, "expected two hexadecimal digits for each byte"),
        }
    }

    fn array(&mut self, depth: usize) -> Parsed<AttrValue> {
        let mut items = Vec::new();
        self.enclosed(("[", "]"), |p| {
            p.attribute_value(depth + 1).map(|it| items.push(it))
        })?;
        Ok(AttrValue::Array(items))
    }

    /// `key = attribute`, whose key is not yet in `seen`.
    pub(super) fn entry(
        &mut self,
        seen: &mut FxHashSet<String>,
        depth: usize,
    ) -> Parsed<(String, AttrValue)> {
        let key = self.expect_class(Class::Word, "a key")?;
        if !seen.insert(key.text.to_owned()) {
            return self.fail_at(key, format!("`{}` is given twice", key.text));
        }
        self.expect("=")?;
        Ok((key.text.to_owned(), self.attribute_value(depth + 1)?))
    }

    /// Sorted by key. Between `<` and `>`, the first entry may leave out its key.
    pub(super) fn entries(&mut self, brackets: (&str, &str), depth: usize) -> Parsed<Entries> {
        let (mut entries, mut seen) = (Entries::new(), FxHashSet::default());
        self.enclosed(brackets, |p| {
            let is_positional = brackets.0 == "<" && entries.is_empty() && p.peek().text != "=";
            entries.push(match is_positional && seen.insert("_".to_owned()) {
                true => ("_".to_owned(), p.attribute_value(depth + 1)?),
                false => p.entry(&mut seen, depth)?,
            });
            Ok(())
        })?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// `#family`, `#family<...>` or an alias.
    pub(super) fn family(&mut self, depth: usize) -> Parsed<AttrValue> {
        let token = self.expect_class(Class::Hash, "an encoding such as `#ggml.q8_0`")?;
        let name = token.name();
        if let Some(aliased) = self.aliases.get(name) {
            // Aliases that name each other could otherwise double in size on each line.
            if depth > 0 && weight(aliased) > MAX_NESTED_ALIAS {
                return self.fail_at(token, "the alias is too large to be nested");
            }
            return Ok(aliased.clone());
        }
        if !name.contains('.') {
            let message = obsolete::encoding(name).unwrap_or_else(|| {
                let hint = did_you_mean("#", name, self.aliases.keys().copied());
                format!("undefined alias `#{name}`{hint}")
            });
            return self.fail_at(token, message);
        }
        let parameters = match self.at("<") {
            true => self.entries(("<", ">"), depth)?,
            false => Entries::new(),
        };
        Ok(AttrValue::Family(name.to_owned(), parameters))
    }

    /// An attribute of any kind, within `depth` others.
    pub(super) fn attribute_value(&mut self, depth: usize) -> Parsed<AttrValue> {
        if depth as u64 > ATTRIBUTE_NESTING.most {
            let message = ATTRIBUTE_NESTING.exceeded("attributes nest too deep");
            return self.fail_at(self.token, message);
        }
        match (self.token.class, self.token.text) {
            _ if self.at_literal() => self.literal().map(AttrValue::from),
            (_, "[") => self.array(depth),
            (_, "{") => self.entries(("{", "}"), depth).map(AttrValue::Dict),
            (_, "bytes" | "utf8") if self.peek().text == "(" => self.bytes(),
            (_, "u64") if self.peek().text == "(" => self.unsigned(),
            (Class::String, _) => self.string().map(AttrValue::String),
            (Class::Symbol, _) => Ok(AttrValue::Symbol(self.bump().name().to_owned())),
            (Class::Word, _) => Ok(AttrValue::Word(self.bump().text.to_owned())),
            (Class::Hash, _) => self.family(depth),
            _ => self.expected("an attribute"),
        }
    }

    pub(super) fn predicates(&mut self) -> Parsed<Vec<Predicate>> {
        let mut predicates = Vec::new();
        self.enclosed(("[", "]"), |p| p.predicate().map(|it| predicates.push(it)))?;
        Ok(predicates)
    }

    fn predicate(&mut self) -> Parsed<Predicate> {
        let name = self.expect_class(Class::Word, "a predicate such as `range(%x, 0, 7)`")?;
        let Some(mut predicate) = Predicate::new(name.text, Terms::new()) else {
            let hint = did_you_mean("", name.text, Relation::SPELLINGS.map(|it| it.0));
            return self.fail_at(name, format!("unknown predicate `{}`{hint}", name.text));
        };
        let arguments = &mut predicate.arguments;
        self.enclosed(("(", ")"), |p| p.term().map(|it| arguments.push(it)))?;
        let (wanted, given) = (predicate.relation.arity(), predicate.arguments.len());
        if wanted != given {
            let message = format!("`{}` takes {wanted} arguments, not {given}", name.text);
            return self.fail_from(name.start, message);
        }
        Ok(predicate)
    }
}

/// How many attributes this one is made of.
fn weight(value: &AttrValue) -> usize {
    1 + match value {
        AttrValue::Array(items) => items.iter().map(weight).sum(),
        AttrValue::Dict(entries) | AttrValue::Family(_, entries) => {
            entries.iter().map(|entry| weight(&entry.1)).sum()
        }
        _ => 0,
    }
}
