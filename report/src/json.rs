//! Helpers for JSON whose keys do not matter: what is listed, compared or measured as a whole.

use serde::Serialize;
use serde_json::{Map, Value};

/// Nothing in this crate can fail to serialize.
pub fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// The fields of an object. Anything else has none.
pub fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flat_map(Map::iter)
}

/// A value as it stands in a sentence.
pub fn text(value: impl Serialize) -> String {
    match to_json(value) {
        Value::String(text) => text,
        Value::Null => "unavailable".into(),
        other => other.to_string(),
    }
}

/// The leaves of nested objects that are not null, under dotted keys.
pub fn flattened(value: impl Serialize) -> Value {
    fn add_leaves(prefix: &str, object: &Value, leaves: &mut Map<String, Value>) {
        for (key, value) in fields(object) {
            match value {
                Value::Object(_) => add_leaves(&format!("{prefix}{key}."), value, leaves),
                Value::Null => {}
                leaf => _ = leaves.insert(format!("{prefix}{key}"), leaf.clone()),
            }
        }
    }
    let mut leaves = Map::new();
    add_leaves("", &to_json(value), &mut leaves);
    leaves.into()
}

/// Items that serialize as an object, in their order.
pub struct Named<T>(pub Vec<(String, T)>);

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, item)| (name, item)))
    }
}

impl<T> FromIterator<(String, T)> for Named<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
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
