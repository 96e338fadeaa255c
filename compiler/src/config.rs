//! Configuration bindings that may not repeat a key, from text and from JSON.

use crate::{Error, Result, Specialization};
use loom_dialects::limits::ATTRIBUTE_NESTING;
use loom_passes::BOUND_TWICE;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::{collections::BTreeMap, fmt};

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
    /// comments and trailing commas. Nested keys join with dots. A key that nothing declares may have any
    /// value, as those of a model's `config.json` do. If it is declared, an array, a `null` or a second
    /// value fails the compile.
    pub fn with_config_json(self, json: impl AsRef<[u8]>) -> Result<Self> {
        let json = loom_frontend::decode("JSON", json.as_ref())
            .map_err(|refusal| Error::Invalid(refusal.message.clone()))?;
        let mut bindings = BTreeMap::new();
        flatten("", read(plain_json(json.as_bytes()))?, 0, &mut bindings);
        (bindings.iter()).try_fold(self, |request, (key, value)| {
            request.with_new_config(key, value)
        })
    }
}

/// What is no config value gets a spelling that no type reads.
fn flatten(prefix: &str, object: Members, depth: u64, bindings: &mut BTreeMap<String, String>) {
    for (name, value) in object.0 {
        let (key, json) = (format!("{prefix}{name}"), value.get());
        let spelling = match json.as_bytes()[0] {
            b'{' if depth < ATTRIBUTE_NESTING.most
                && let Ok(inner) = read(json) =>
            {
                flatten(&(key + "."), inner, depth + 1, bindings);
                continue;
            }
            b'{' => "{...}".into(),
            b'[' => "[...]".into(),
            b'"' => (read::<String>(json).ok().filter(|it| !it.trim().is_empty()))
                .unwrap_or(json.into()),
            _ => json.into(),
        };
        let key = key
            .trim()
            .trim_start_matches(|it: char| it == '@' || it.is_whitespace());
        if !key.is_empty() {
            let entry = bindings.entry(key.into());
            (entry.and_modify(|it| *it = BOUND_TWICE.into())).or_insert(spelling);
        }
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

/// JSONC with its comments and trailing commas blanked out, so that errors keep their positions. The
/// words that Python writes for floats that are not finite become strings.
fn plain_json(jsonc: &[u8]) -> Vec<u8> {
    const FLOATS: [(&str, &str); 3] = [
        ("Infinity", "\"inf\"   "),
        ("-Infinity", "\"-inf\"   "),
        ("NaN", "\"NaN\""),
    ];
    let (mut json, mut rest) = (Vec::new(), jsonc);
    let mut last_comma = None;
    while let [first, ..] = *rest {
        let comment_length = match rest {
            [b'/', b'/', ..] => Some(rest.iter().take_while(|it| **it != b'\n').count()),
            [b'/', b'*', inside @ ..] => {
                (inside.windows(2).position(|it| it == b"*/")).map(|length| length + 4)
            }
            _ => None,
        };
        if let Some(length) = comment_length {
            let blank = |it: &u8| if *it == b'\n' { b'\n' } else { b' ' };
            json.extend(rest[..length].iter().map(blank));
            rest = &rest[length..];
            continue;
        }
        if let (b'}' | b']', Some(comma)) = (first, last_comma) {
            json[comma] = b' ';
        }
        if !first.is_ascii_whitespace() {
            last_comma = (first == b',').then_some(json.len());
        }
        if let Some((word, string)) = FLOATS.iter().find(|it| rest.starts_with(it.0.as_bytes())) {
            json.extend(string.bytes());
            rest = &rest[word.len()..];
            continue;
        }
        let mut length = 1;
        if first == b'"' {
            while rest.get(length).is_some_and(|it| *it != b'"') {
                length += if rest[length] == b'\\' { 2 } else { 1 };
            }
            length = rest.len().min(length + 1);
        }
        json.extend(&rest[..length]);
        rest = &rest[length..];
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
    fn any_value_is_read() {
        let text = r#"{"a": null, "b": [1, {"c": NaN},], "": 1, "d": "", "e": -Infinity, "f": "NaN x",
            "g.h": 1, "g": {"h": 1}, "i": "\ud800"}"#;
        let expected = r#"a=null; b=[...]; d=""; e=-inf; f=NaN x; g.h=<bound twice>; i="\ud800""#;
        assert_eq!(read(text).unwrap().join("; "), expected);
        let deep = format!("{}1{}", "{\"a\":".repeat(300), "}".repeat(300));
        assert!(read(&deep).unwrap()[0].ends_with("a.a={...}"));
    }

    #[test]
    fn bad_files_say_why() {
        for (text, cause) in [
            (r#"{"a": "b"#, "EOF"),
            ("{} x", "trailing characters"),
            ("{} /* open", "trailing characters"),
            ("[]", "expected an object"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
