//! Values, types, attributes and predicates.

use super::{Held, Printer, require};
use crate::{
    Attachment, AttrValue, Field, Flags, Kind, Managed, Shaped, Term, Ty, Value,
    ir::Printed,
    limits::ATTRIBUTE_NESTING,
    ops::{AttrDef, AttrShape},
    syntax::{draft::LAYOUT, tokens::is_keyword},
};
use std::fmt::{Display, Write};

/// The shortest text that MLIR reads as this float. A NaN with a payload has none.
fn float_text(value: f64) -> Option<String> {
    if value.is_nan() {
        require(value.abs().to_bits() == f64::NAN.to_bits())?;
        return Some(
            if value.is_sign_negative() {
                "-nan"
            } else {
                "nan"
            }
            .to_owned(),
        );
    }
    let text = format!("{value:?}");
    Some(match text.contains('.') {
        true => text,
        false => text.replace('e', ".0e"),
    })
}

/// Whether the parser reads a handle's own spelling back.
fn is_bare_handle(spelling: &str) -> bool {
    let register = spelling.strip_prefix("reg<");
    match register.and_then(|it| it.strip_suffix('>')) {
        Some(inner) => inner.splitn(2, ' ').all(is_keyword) && !inner.ends_with(" x1"),
        None => {
            matches!(spelling, "pool" | "reg") || is_keyword(spelling) && spelling.contains('.')
        }
    }
}

impl Printer {
    pub(super) fn text(&mut self, text: impl Display) -> Held {
        write!(self.out, "{text}").ok()
    }

    /// Prints the items with commas between them.
    pub(super) fn joined<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> Held,
    ) -> Held {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.out += ", ";
            }
            print(self, item)?;
        }
        Some(())
    }

    pub(super) fn enclosed<T>(
        &mut self,
        (open, close): (&str, &str),
        items: impl IntoIterator<Item = T>,
        print: impl FnMut(&mut Self, T) -> Held,
    ) -> Held {
        self.out += open;
        self.joined(items, print)?;
        self.text(close)
    }

    /// MLIR would name the results of a signature as it names the parameters.
    pub(super) fn name(&mut self, value: Value) -> Held {
        if self.op.returns().contains(&value) {
            return self.text(format_args!("%result{}", value.position()));
        }
        self.item(Printed::Value(value));
        Some(())
    }

    /// A value in a type or a predicate, where `implied` is the type that the place implies.
    fn mention(&mut self, value: Value, implied: &Ty) -> Held {
        require(match self.own.contains(&value) {
            true => {
                let signature = self.signature.and_then(|it| self.op.region(it).entry());
                let visible = [signature, self.op.block(Field::Returns)];
                let is_result = value.defining_op().is_some();
                is_result || self.kind == Kind::CfgBind || visible.contains(&value.block())
            }
            false => self.can_look_up(value, implied),
        })?;
        self.name(value)?;
        match self.unplaced.iter().position(|it| *it == value) {
            Some(position) => {
                self.unplaced.remove(position);
                self.place(value)
            }
            None => Some(()),
        }
    }

    pub(super) fn type_of(&mut self, value: Value) -> Held {
        let ty = value.ty();
        match &ty {
            Ty::Shaped(shaped) => self.shaped(shaped),
            Ty::Scalar(_) | Ty::Buffer | Ty::Encoding(_) => self.text(&ty),
            Ty::Opaque(spelling) if is_bare_handle(spelling) => self.text(spelling),
            Ty::Opaque(_) if let Some(managed) = ty.managed() => self.managed(&managed),
            Ty::Opaque(_) => {
                self.item(Printed::Type(value.mlir_type()));
                Some(())
            }
            // It is not valid, and MLIR's `vector` would be read back as Loom's.
            Ty::Foreign(_) => None,
        }
    }

    fn managed(&mut self, managed: &Managed) -> Held {
        self.out += managed.keyword();
        let identity = [&managed.object.provider, &managed.object.name];
        self.enclosed(("<", ">"), identity, |p, it| p.string(it))
    }

    fn shaped(&mut self, shaped: &Shaped) -> Held {
        self.text(format_args!("{}<", shaped.kind.name()))?;
        for dim in &shaped.dims {
            match *dim {
                Term::Literal(extent) => require(extent >= 0).and(self.text(extent))?,
                Term::Value(value) => {
                    self.enclosed(("[", "]"), [value], |p, it| p.mention(it, &Ty::INDEX))?;
                }
            }
            self.out.push('x');
        }
        match shaped.pointers() {
            Some(managed) => self.managed(&managed)?,
            None => self.out += shaped.element.name(),
        }
        if let Some(attachment) = shaped.encoding() {
            self.out += ", ";
            match attachment {
                Attachment::Value(value) => self.mention(value, &LAYOUT)?,
                Attachment::Static(encoding) => {
                    let decoded = encoding.decode();
                    require(self.op.ctx().attr(&decoded) == encoding)?;
                    self.encoding(&decoded)?;
                }
            }
        }
        if let Some(align) = shaped.align {
            require(align.is_power_of_two() && i64::try_from(align).is_ok())?;
            self.text(format_args!(", align({align})"))?;
        }
        self.text(">")
    }

    pub(super) fn predicate_list(&mut self) -> Held {
        self.enclosed(("[", "]"), self.predicates.clone(), |p, predicate| {
            require(predicate.arguments.len() == predicate.relation.arity())?;
            p.text(predicate.spelling)?;
            p.enclosed(("(", ")"), predicate.arguments, |p, term| match term {
                Term::Literal(literal) => p.text(literal),
                Term::Value(value) => p.mention(value, &Ty::INDEX),
            })
        })
    }

    fn string(&mut self, text: &str) -> Held {
        self.out.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => self.text(format_args!("\\{character}"))?,
                '\n' => self.out += "\\n",
                '\0'..' ' => self.text(format_args!("\\{:02X}", u32::from(character)))?,
                _ => self.out.push(character),
            }
        }
        self.text('"')
    }

    /// A keyword, or a string where MLIR has no such keyword.
    pub(super) fn word(&mut self, text: &str) -> Held {
        match is_keyword(text) {
            true => self.text(text),
            false => self.string(text),
        }
    }

    fn symbol(&mut self, name: &str) -> Held {
        self.out.push('@');
        self.word(name)
    }

    /// An attribute that the text is about to give. The draft gets what the parser would make of it.
    pub(super) fn take(&mut self, field: Field) -> Option<AttrValue> {
        let value = self.op.attr(field)?.decode();
        (self.draft.attributes).push((field, self.op.ctx().attr(&value)));
        Some(value)
    }

    pub(super) fn own_attribute(&mut self, def: &AttrDef) -> Held {
        let value = self.take(def.field)?;
        match def.shape {
            _ if def.field == Field::SymName => self.symbol(value.text()?),
            AttrShape::Unit => self.text(def.field.name()),
            AttrShape::Word | AttrShape::Enum => self.word(value.text()?),
            AttrShape::Flags => {
                let flags = Flags::parse(value.text()?)?;
                require(flags.to_string() == value.text()?).and(self.text(flags))
            }
            AttrShape::Family => self.encoding(&value),
            _ => self.attribute(&value, 0),
        }
    }

    /// `key = attribute`
    pub(super) fn entry(&mut self, (key, value): &(String, AttrValue), depth: usize) -> Held {
        self.word(key)?;
        self.out += " = ";
        self.attribute(value, depth + 1)
    }

    /// A family where nothing else may stand, so that it needs no `<>` to tell it from a word.
    fn encoding(&mut self, value: &AttrValue) -> Held {
        match value {
            AttrValue::Family(name, _) if name == "align" => None,
            AttrValue::Family(name, parameters) if parameters.is_empty() => self.word(name),
            AttrValue::Family(..) => self.attribute(value, 0),
            _ => None,
        }
    }

    fn attribute(&mut self, value: &AttrValue, depth: usize) -> Held {
        require(depth as u64 <= ATTRIBUTE_NESTING.most)?;
        let is_literal = |word: &str| matches!(word, "true" | "false" | "inf" | "nan");
        match value {
            AttrValue::Bool(_) | AttrValue::Int(_) => self.text(value),
            AttrValue::Float(value) => self.text(float_text(*value)?),
            AttrValue::String(text) => self.string(text),
            AttrValue::Word(word) if is_keyword(word) && !is_literal(word) => self.text(word),
            AttrValue::Word(_) => self.text(self.op.ctx().attr(value)),
            AttrValue::Symbol(name) => self.symbol(name),
            AttrValue::Bytes(bytes) => {
                self.out += "bytes(\"";
                (bytes.iter()).try_for_each(|it| self.text(format_args!("{it:02x}")))?;
                self.text("\")")
            }
            AttrValue::Array(items) => {
                self.enclosed(("[", "]"), items, |p, it| p.attribute(it, depth + 1))
            }
            AttrValue::Dict(entries) => {
                self.enclosed(("{", "}"), entries, |p, it| p.entry(it, depth))
            }
            AttrValue::Family(name, parameters) => {
                require(!is_literal(name)).and(self.word(name))?;
                let (positional, named): (Vec<_>, Vec<_>) =
                    parameters.iter().partition(|it| it.0 == "_");
                self.enclosed(
                    ("<", ">"),
                    positional.into_iter().chain(named),
                    |p, it| match it.0 == "_" {
                        true => p.attribute(&it.1, depth + 1),
                        false => p.entry(it, depth),
                    },
                )
            }
            AttrValue::Unit | AttrValue::Foreign(_) => None,
        }
    }
}
