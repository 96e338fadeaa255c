//! Tables, their rows, and the places that rows name.

use super::record::records;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::ops::Deref;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Table<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<T>>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl<T> FromIterator<T> for Table<T> {
    fn from_iter<I: IntoIterator<Item = T>>(rows: I) -> Self {
        let rows = Vec::from_iter(rows);
        Self {
            count: Some(rows.len() as u64),
            rows: Some(rows),
            unknown: Map::new(),
        }
    }
}

/// A row that belongs to a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Row<T> {
    /// Its position among the rows of all functions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(flatten)]
    pub fields: T,
}

impl<T> Deref for Row<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.fields
    }
}

pub type Rows<T> = Vec<Row<T>>;
pub type RowTable<T> = Table<Row<T>>;

records! {
    pub struct Location {
        file: String,
        line: u64,
        column: u64,
        ..unknown
    }
}
