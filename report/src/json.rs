//! Helpers for documents, in which a null stands for a field that is left out.

use serde_json::{Map, Value, json};

/// `json!`, which moves a [`Value`] that it is given instead of copying it, and drops nulls.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::from_fields([$(($key, serde_json::Value::from($value))),*])
    };
}
pub(crate) use object;

pub fn from_fields<K: Into<String>>(fields: impl IntoIterator<Item = (K, Value)>) -> Value {
    let known = fields.into_iter().filter(|it| !it.1.is_null());
    Value::Object(known.map(|(key, value)| (key.into(), value)).collect())
}

/// The fields of both objects.
pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

pub fn numbered(rows: impl IntoIterator<Item = Value>) -> Vec<Value> {
    (0..)
        .zip(rows)
        .map(|(index, row)| merged(json!({"index": index}), row))
        .collect()
}

pub fn table(rows: impl IntoIterator<Item = Value>) -> Value {
    let rows = numbered(rows);
    object! {"count": rows.len(), "rows": rows}
}

/// The items of an array. Anything else has none.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub fn rows(table: &Value) -> &[Value] {
    items(&table["rows"])
}

pub fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flat_map(Map::iter)
}

/// The value at a dotted path, or null.
pub fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, key| &value[key])
}

pub fn pick(object: &Value, keys: &[&str]) -> Value {
    from_fields(keys.iter().map(|key| (*key, object[key].clone())))
}

/// A count, or 0 if there is none. For tests such as "is it positive", never for display.
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A value as it stands in a sentence.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "unavailable".into(),
        other => other.to_string(),
    }
}

/// The leaves of nested objects, under dotted keys.
pub fn flattened(value: &Value) -> Value {
    let leaves = fields(value).flat_map(|(key, value)| match value {
        Value::Object(_) => fields(&flattened(value))
            .map(|(inner, leaf)| (format!("{key}.{inner}"), leaf.clone()))
            .collect(),
        leaf => vec![(key.clone(), leaf.clone())],
    });
    from_fields(leaves)
}

/// Items with equal keys, in the order in which the keys first appear.
pub fn grouped<K: std::hash::Hash + Eq, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (std::collections::HashMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(item);
    }
    groups
}
