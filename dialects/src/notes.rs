//! Names, comments, blank lines and spellings.
//!
//! They ride on locations, as the metadata of a `FusedLoc`: an attribute would block CSE. The
//! metadata is one string, with a line for each entry and a first character that says its kind.

use crate::{Loc, Value};

/// What the source says about an op or a block argument, beyond its meaning.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// The name of each result, or of the argument, without its `%`. Empty where there is none.
    pub names: Vec<String>,
    /// The comments before the op, without their `//`.
    pub comments: Vec<String>,
    /// Whether a blank line comes before the op and its comments.
    pub blank_before: bool,
    /// The alias that the op was written with.
    pub spelling: Option<String>,
    /// Further entries of the text format, each with an ASCII letter for its kind.
    pub extras: Vec<(char, String)>,
}

impl Loc {
    pub fn notes(self) -> Notes {
        let mut notes = Notes::default();
        for entry in self.note_text().split('\n') {
            let mut characters = entry.chars();
            let (kind, text) = (characters.next(), characters.as_str().to_owned());
            match kind {
                Some('%') => notes.names.push(text),
                Some('/') => notes.comments.push(text),
                Some('_') => notes.blank_before = true,
                Some('=') => notes.spelling = Some(text),
                Some(letter) => notes.extras.push((letter, text)),
                None => {}
            }
        }
        notes
    }

    /// The same position with these notes in the place of any that it had.
    pub fn with_notes(self, notes: &Notes) -> Self {
        let entries = (notes.names.iter().map(|name| ('%', name.as_str())))
            .chain(notes.comments.iter().map(|text| ('/', text.as_str())))
            .chain(notes.blank_before.then_some(('_', "")))
            .chain(notes.spelling.as_deref().map(|alias| ('=', alias)))
            .chain(
                notes
                    .extras
                    .iter()
                    .map(|(kind, text)| (*kind, text.as_str())),
            );
        let mut encoded = String::new();
        for (kind, text) in entries {
            if !encoded.is_empty() {
                encoded.push('\n');
            }
            encoded.push(kind);
            encoded.push_str(text);
        }
        self.with_note_text(&encoded)
    }
}

impl Value {
    /// The name in the source, without its `%`. It need not be unique.
    pub fn name(self) -> Option<String> {
        let position = self.defining_op().map_or(0, |_| self.position());
        let loc = self.loc();
        let entries = loc.note_text().split('\n');
        let name = entries
            .filter_map(|it| it.strip_prefix('%'))
            .nth(position)?;
        (!name.is_empty()).then(|| name.to_owned())
    }
}
