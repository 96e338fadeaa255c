//! Handles on the objects of a host: `ref<@T>` and `ptr<@T>`.
//!
//! A type holds the two strings of its `type.decl`, and not that symbol. So the types of two modules
//! are equal whatever those call them, and a link renames nothing.

use crate::{Attr, AttrValue, Ctx, Field, Op};
use std::fmt;

/// The family of the attachment that makes a view of `i64` one of pointers.
const CELLS: &str = "ref.pointers";

/// What a `type.decl` imports.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectType {
    pub provider: String,
    pub name: String,
}

impl ObjectType {
    /// Of a verified `type.decl`.
    pub fn declared_by(declaration: Op) -> Self {
        Self {
            provider: declaration.word(Field::Provider).into(),
            name: declaration.word(Field::Name).into(),
        }
    }

    pub fn is_valid(&self) -> bool {
        ([&self.provider, &self.name].iter()).all(|it| !it.is_empty() && !it.contains('\0'))
    }

    /// The attachment of a view whose elements are pointers to such objects.
    pub fn cells(&self, ctx: Ctx) -> Attr {
        ctx.attr(&self.cells_value())
    }

    fn cells_value(&self) -> AttrValue {
        let entries = [("name", &self.name), ("provider", &self.provider)];
        let entries = entries.map(|(key, text)| (key.to_owned(), text.as_str().into()));
        AttrValue::Family(CELLS.to_owned(), entries.into())
    }

    /// The inverse of [`Self::cells`].
    pub(super) fn of_cells(attachment: Attr) -> Option<Self> {
        let decoded = attachment.decode();
        let text = |key| Some(decoded.get(key)?.text()?.to_owned());
        let object = Self {
            provider: text("provider")?,
            name: text("name")?,
        };
        (object.cells_value() == decoded).then_some(object)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Managed {
    /// Whether it is a `ref`, and not a `ptr`.
    pub is_owner: bool,
    pub object: ObjectType,
}

impl Managed {
    pub fn keyword(&self) -> &'static str {
        if self.is_owner { "ref" } else { "ptr" }
    }

    /// Reads what [`fmt::Display`] writes.
    pub(super) fn from_spelling(spelling: &str) -> Option<Self> {
        let (is_owner, rest) = match spelling.split_once('<')? {
            ("ref", rest) => (true, rest),
            ("ptr", rest) => (false, rest),
            _ => return None,
        };
        let (provider, rest) = unquote(rest)?;
        let (name, rest) = unquote(rest.strip_prefix(", ")?)?;
        let object = ObjectType { provider, name };
        (rest == ">").then_some(Self { is_owner, object })
    }
}

/// The string that starts the text, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut characters, mut string) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match characters.next()? {
            '"' => return Some((string, characters.as_str())),
            '\\' => string.push(characters.next().filter(|it| matches!(it, '"' | '\\'))?),
            other => string.push(other),
        }
    }
}

/// `ref<"provider", "name">`
impl fmt::Display for Managed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [provider, name] = [&self.object.provider, &self.object.name]
            .map(|it| it.replace('\\', "\\\\").replace('"', "\\\""));
        write!(f, "{}<\"{provider}\", \"{name}\">", self.keyword())
    }
}
