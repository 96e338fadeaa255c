//! How records are declared, built and read.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Map, Value};
use std::ops::{Deref, DerefMut};

/// Declares serde structs.
///
/// - `name: T` is an `Option<T>`, which is left out if it is `None`.
/// - `name..T` puts the fields of `T` in its place, and the struct dereferences to it.
/// - `..name`, at the end, holds the fields that are not declared.
macro_rules! records {
    ($(
        $(#[$attribute:meta])*
        pub struct $record:ident {
            $($(#[$own:meta])* $field:ident $(..$part:ty)? $(: $ty:ty)?,)*
            $(..$unknown:ident)?
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $record {
            $(
                $(#[$own])*
                $(#[serde(flatten)] pub $field: $part,)?
                $(#[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$ty>,)?
            )*
            $(#[serde(flatten)] pub $unknown: serde_json::Map<String, serde_json::Value>,)?
        }

        $($(impl std::ops::Deref for $record {
            type Target = $part;

            fn deref(&self) -> &$part {
                &self.$field
            }
        })?)*
    )*};
}

/// A record with these fields, each converted by [`IntoField`]. The others are absent.
macro_rules! new {
    ($record:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $crate::schema::new!($record { $($field: $value,)* ..Default::default() })
    };
    ($record:ident { $($field:ident: $value:expr,)* ..$others:expr }) => {{
        #[allow(clippy::needless_update)]
        let record = $record {
            $($field: $crate::schema::IntoField::into_field($value),)*
            ..$others
        };
        record
    }};
}

/// `get!(entry.workload.workgroup_size)` refers to that field, if it and all above it are present.
macro_rules! get {
    ($root:ident.$first:ident $(.$field:ident)*) => {
        $root.$first.as_ref()$(.and_then(|it| it.$field.as_ref()))*
    };
}

/// `key!(Entry, workload.workgroup_size)` is that path as a string, and compiles only if it exists.
macro_rules! key {
    ($record:ty, $first:ident $(.$field:ident)*) => {{
        let _ = |record: &$record| $crate::schema::get!(record.$first$(.$field)*).is_some();
        concat!(stringify!($first) $(, ".", stringify!($field))*)
    }};
}

pub(crate) use {get, key, new, records};

/// The items of an array. One that is absent has none.
pub fn items<T>(array: Option<&Vec<T>>) -> &[T] {
    array.map_or(&[], Vec::as_slice)
}

/// Whether a field holds this word.
pub fn is(field: &Option<String>, word: &str) -> bool {
    field.as_deref() == Some(word)
}

/// What can stand for a field of type `F` in [`new`].
pub trait IntoField<F> {
    fn into_field(self) -> F;
}

impl<T> IntoField<T> for T {
    fn into_field(self) -> T {
        self
    }
}

impl<T> IntoField<Option<T>> for T {
    fn into_field(self) -> Option<T> {
        Some(self)
    }
}

impl<T: Clone> IntoField<Option<T>> for &T {
    fn into_field(self) -> Option<T> {
        Some(self.clone())
    }
}

impl<T: Clone> IntoField<Option<T>> for Option<&T> {
    fn into_field(self) -> Option<T> {
        self.cloned()
    }
}

impl<T: Clone> IntoField<Option<T>> for &Option<T> {
    fn into_field(self) -> Option<T> {
        self.clone()
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ty, $convert:expr;)*) => {$(
        impl IntoField<Option<$to>> for $from {
            fn into_field(self) -> Option<$to> {
                Some(self).into_field()
            }
        }

        impl IntoField<Option<$to>> for Option<$from> {
            fn into_field(self) -> Option<$to> {
                self.map($convert)
            }
        }
    )*};
}

conversions! {
    u32 => u64, u64::from;
    usize => u64, |it| it as u64;
    &str => String, String::from;
}

/// A record that is written in the order in which it was read. Upstream orders some records in its
/// own way, and a view that lists their fields follows the report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct InOrder<T> {
    record: T,
    /// Empty unless it was read.
    keys: Vec<String>,
}

impl<T> From<T> for InOrder<T> {
    fn from(record: T) -> Self {
        let keys = Vec::new();
        Self { record, keys }
    }
}

impl<T> Deref for InOrder<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.record
    }
}

impl<T> DerefMut for InOrder<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.record
    }
}

impl<'de, T: de::DeserializeOwned> Deserialize<'de> for InOrder<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = Map::deserialize(deserializer)?;
        Ok(Self {
            keys: fields.keys().cloned().collect(),
            record: T::deserialize(&Value::Object(fields)).map_err(de::Error::custom)?,
        })
    }
}

impl<T: Serialize> Serialize for InOrder<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.keys.is_empty() {
            return self.record.serialize(serializer);
        }
        let record = serde_json::to_value(&self.record).map_err(ser::Error::custom)?;
        let fields = self.keys.iter();
        serializer.collect_map(fields.filter_map(|key| Some((key, record.get(key)?))))
    }
}
