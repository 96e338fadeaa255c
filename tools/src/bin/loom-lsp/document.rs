//! A file that the editor has open, or one that lies beside it.

use super::{
    analysis::Analysis,
    text::{Bytes, Text},
};
use loom_frontend::{Definition, Name};
use loom_tools::Syntax;
use serde_json::{Value, json};
use std::cell::OnceCell;

pub struct Document {
    pub uri: String,
    pub version: Option<i64>,
    pub syntax: Syntax,
    pub text: Text,
    /// Made for the first request that needs it, so that typing pays only for diagnostics.
    analysis: OnceCell<Analysis>,
}

impl Document {
    pub fn new(uri: String, version: Option<i64>, syntax: Syntax, text: Text) -> Self {
        Self {
            uri,
            version,
            syntax,
            text,
            analysis: OnceCell::new(),
        }
    }

    pub fn analysis(&self) -> &Analysis {
        self.analysis
            .get_or_init(|| Analysis::of(&self.text, self.syntax))
    }

    pub fn spelling(&self, name: &Name) -> &str {
        &self.text.as_str()[name.range.clone()]
    }

    /// Each definition, with the name that it introduces.
    pub fn definitions(&self) -> impl DoubleEndedIterator<Item = (&Definition, &Name)> {
        let outline = &self.analysis().outline;
        (outline.definitions.iter()).map(|it| (it, outline.name_of(it)))
    }

    /// The names that mean the same as the one at `offset`, in order. None if that is undefined.
    pub fn uses(&self, offset: usize) -> impl Iterator<Item = &Name> {
        let definition = self.definition_at(offset);
        definition.into_iter().flat_map(|it| self.uses_of(it))
    }

    /// The position in the outline of what the name at `offset` means.
    pub fn definition_at(&self, offset: usize) -> Option<usize> {
        self.analysis().outline.name_at(offset)?.definition
    }

    pub fn uses_of(&self, definition: usize) -> impl Iterator<Item = &Name> {
        let names = self.analysis().outline.names.iter();
        names.filter(move |it| it.definition == Some(definition))
    }

    /// The protocol's `Location`.
    pub fn location(&self, bytes: &Bytes) -> Value {
        json!({"uri": self.uri, "range": self.text.range(bytes)})
    }

    /// The protocol's `TextEdit`.
    pub fn edit(&self, bytes: &Bytes, new: &str) -> Value {
        json!({"range": self.text.range(bytes), "newText": new})
    }
}
