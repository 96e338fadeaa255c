//! A finding, and the fields of the document that it rests on.

use crate::json::to_json;
use serde::Serialize;
use serde_json::{Map, Value};
use std::ops::Deref;

/// An item of an array of the document, and its path there.
pub struct Cited<'a, T> {
    path: String,
    pub item: &'a T,
}

impl<T> Deref for Cited<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.item
    }
}

impl<'a, T> Cited<'a, T> {
    pub fn all(path: &'static str, items: &'a [T]) -> impl Iterator<Item = Self> {
        items.iter().enumerate().map(move |(index, item)| Self {
            path: format!("{path}[{index}]"),
            item,
        })
    }

    /// `path` is as Rust spells it.
    pub fn field(&self, path: &str, value: Option<impl Serialize>) -> Evidence {
        let path = format!("{}{}", self.path, path.replace("r#", ""));
        Some((path, to_json(value?)))
    }
}

/// The path and the value of a field, if it is known.
pub type Evidence = Option<(String, Value)>;

/// `cited!(document.entries.rows)` gives each item of that array as a [`Cited`].
macro_rules! cited {
    ($document:ident.$first:ident $(.$field:ident)*) => {
        $crate::view::finding::Cited::all(
            concat!(stringify!($first) $(, ".", stringify!($field))*),
            $crate::schema::items($crate::schema::get!($document.$first$(.$field)*)),
        )
    };
}

/// `cite!(finding, row.depth, entry.code_byte_count)` adds fields of [`Cited`] items to a finding.
macro_rules! cite {
    ($finding:ident, $($cited:ident $(.$field:ident)+),+ $(,)?) => {
        $finding.evidence.extend([$($cited.field(
            concat!($(".", stringify!($field)),+),
            $crate::schema::get!($cited$(.$field)+),
        )),+].into_iter().flatten())
    };
}

pub(super) use {cite, cited};

/// How many rows of one kind a finding cites.
pub const MOST_CITED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    High,
    /// It rests on no validated model.
    Experimental,
}

#[derive(Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub entry: String,
    pub confidence: Confidence,
    pub action: String,
    /// Values of the document, by their paths.
    pub evidence: Map<String, Value>,
}

impl Finding {
    pub fn new(id: &'static str, entry: impl Into<String>, action: impl Into<String>) -> Self {
        Self {
            id,
            entry: entry.into(),
            confidence: Confidence::High,
            action: action.into(),
            evidence: Map::new(),
        }
    }

    pub fn is_experimental(&self) -> bool {
        self.confidence == Confidence::Experimental
    }
}
