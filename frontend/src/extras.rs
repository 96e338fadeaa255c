//! What the text format keeps in [`Notes::extras`].
//!
//! A block has no location, so what belongs to one rides on its last op.

use loom_dialects::Notes;

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Extra {
    /// On a module: `name=encoding`, with the encoding in canonical text.
    Alias = b'a',
    /// The label of the block.
    Label = b'l',
    /// A blank line comes before the label.
    LabelBlank = b'k',
    /// A comment before the label.
    LabelComment = b'c',
    /// A blank line comes before the trailing comments.
    TrailingBlank = b'b',
    /// A comment at the end of a block, or of the module.
    Trailing = b't',
    /// `result operand`: the two positions of `%operand as type`.
    Tie = b's',
    /// The bytes were written as `utf8("...")`.
    Utf8 = b'u',
    /// A `low.kernel.def` states its `workgroup_count`, even if that is 1.
    Count = b'n',
    /// The op was written in the second of its spellings.
    Variant = b'v',
}

impl Extra {
    pub fn add(self, notes: &mut Notes, text: impl Into<String>) {
        notes.extras.push((char::from(self as u8), text.into()));
    }

    pub fn all(self, notes: &Notes) -> impl Iterator<Item = &str> {
        let entries = notes.extras.iter();
        entries.filter_map(move |(kind, text)| (*kind == char::from(self as u8)).then_some(&**text))
    }

    pub fn is_in(self, notes: &Notes) -> bool {
        self.all(notes).next().is_some()
    }
}
