//! Configuration bindings that may not repeat a key, from text and from JSON.

use crate::{Error, Result, Specialization};
use loom_dialects::limits::ATTRIBUTE_NESTING;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::fmt;

impl Specialization {
    /// [`with_config`](Self::with_config) for input from a user. It fails if the key or the value
    /// is empty, or if the key is bound already.
    pub fn with_new_config(self, key: &str, value: &str) -> Result<Self> {
        let (key, value) = (key.trim(), value.trim());
        let key = key.strip_prefix('@').unwrap_or(key);
        Err(Error::Invalid(match (key, value) {
            ("", _) => "a config binding has an empty key".into(),
            (_, "") => format!("the config binding for '{key}' has an empty value"),
            _ if self.configuration().contains_key(key) => {
                format!("duplicate config binding for '{key}'")
            }
            _ => return Ok(self.with_config(key, value)),
        }))
    }

    /// [`with_new_config`](Self::with_new_config) for each member of a JSON object, which may have
    /// comments and trailing commas. Nested keys join with dots.
    pub fn with_config_json(self, json: impl AsRef<[u8]>) -> Result<Self> {
        let json = loom_frontend::decode("JSON", json.as_ref())
            .map_err(|refusal| Error::Invalid(refusal.message.clone()))?;
        self.with_members("", read(plain_json(json.as_bytes()))?, 0)
    }

    fn with_members(self, prefix: &str, object: Members, depth: usize) -> Result<Self> {
        let invalid = |message| Err(Error::Invalid(message));
        if depth as u64 == ATTRIBUTE_NESTING.most {
            return invalid(ATTRIBUTE_NESTING.exceeded("objects nest too deep"));
        }
        object
            .0
            .into_iter()
            .try_fold(self, |request, (name, value)| {
                let (key, value) = (format!("{prefix}{name}"), value.get());
                match value.as_bytes()[0] {
                    _ if name.is_empty() => request.with_new_config("", value),
                    b'{' => request.with_members(&(key + "."), read(value)?, depth + 1),
                    b'[' | b'n' => invalid(format!(
                        "'{key}' must be a number, a boolean, a string or an object"
                    )),
                    b'"' => request.with_new_config(&key, &read::<String>(value)?),
                    _ => request.with_new_config(&key, value),
                }
            })
    }
}

fn read<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Result<T> {
    serde_json::from_slice(json.as_ref()).map_err(|error| Error::Invalid(error.to_string()))
}

/// An object's members as written, so that repeated keys show and numbers keep their spelling.
struct Members(Vec<(String, Box<RawValue>)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// JSONC with its comments and trailing commas blanked out, so that errors keep their positions.
fn plain_json(jsonc: &[u8]) -> Vec<u8> {
    let mut json = jsonc.to_vec();
    let mut last_comma = None;
    let mut at = 0;
    while at < json.len() {
        let rest = &jsonc[at..];
        let comment_length = match rest {
            [b'/', b'/', ..] => Some(rest.iter().take_while(|it| **it != b'\n').count()),
            [b'/', b'*', inside @ ..] => {
                (inside.windows(2).position(|it| it == b"*/")).map(|length| length + 4)
            }
            _ => None,
        };
        if let Some(length) = comment_length {
            let comment = json[at..at + length].iter_mut();
            comment.filter(|it| **it != b'\n').for_each(|it| *it = b' ');
            at += length;
            continue;
        }
        if let (b'}', Some(comma)) = (rest[0], last_comma) {
            json[comma] = b' ';
        }
        if !rest[0].is_ascii_whitespace() {
            last_comma = (rest[0] == b',').then_some(at);
        }
        at += 1;
        if rest[0] == b'"' {
            while jsonc.get(at).is_some_and(|it| *it != b'"') {
                at += if jsonc[at] == b'\\' { 2 } else { 1 };
            }
            at += 1;
        }
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<String>> {
        let request = Specialization::new("k").with_config_json(text)?;
        let bindings = request.configuration().iter();
        Ok(bindings
            .map(|(key, value)| format!("{key}={value}"))
            .collect())
    }

    #[test]
    fn nested_keys_join_and_values_keep_their_spelling() {
        let text = "\u{feff}// Tiles\n{\"tile\": {\"rows\": 8, /* } */ \"scale\": 1.0,}, \
                    \"on\": true, \"e\": \"#a<\\\"//\\\">\", }";
        let expected = ["e=#a<\"//\">", "on=true", "tile.rows=8", "tile.scale=1.0"];
        assert_eq!(read(text).unwrap(), expected);
    }

    #[test]
    fn utf16_is_read() {
        let units = "\u{feff}{\"rows\": 8}".encode_utf16();
        let json: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
        let request = Specialization::default().with_config_json(json).unwrap();
        assert_eq!(request.configuration()["rows"], "8");
    }

    #[test]
    fn bad_files_say_why() {
        let deep = format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100));
        for (text, cause) in [
            (r#"{"a": null}"#, "'a' must be"),
            (r#"{"a": {"b": [1]}}"#, "'a.b' must be"),
            (r#"{"": 1}"#, "empty key"),
            (r#"{"a": ""}"#, "empty value"),
            (r#"{"a": 1, "a": 1}"#, "duplicate config binding for 'a'"),
            (r#"{"a.b": 1, "a": {"b": 2}}"#, "duplicate"),
            ("{} x", "trailing characters"),
            ("{} /* open", "trailing characters"),
            ("[]", "expected an object"),
            (&deep, "nest too deep"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
