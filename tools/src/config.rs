//! `--config` and `--config-file`.

use crate::Input;
use anyhow::{Context, Result, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::{collections::BTreeMap, fmt, path::PathBuf};

const MAX_NESTING: usize = 64;

/// The flags that bind configuration values. Use it with `#[command(flatten)]`.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct ConfigFlags {
    /// Binds the `config.decl` named KEY (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub config: Vec<String>,
    /// Binds the keys of a JSON or JSONC object; nested keys join with dots (repeatable)
    #[arg(long, value_name = "FILE")]
    pub config_file: Vec<PathBuf>,
}

impl ConfigFlags {
    /// Each key, without `@`, and the spelling of its value.
    pub fn bindings(&self) -> Result<BTreeMap<String, String>> {
        let mut bindings = Bindings::default();
        for flag in &self.config {
            let Some((key, value)) = flag.split_once('=') else {
                bail!("the config binding '{flag}' is not of the form KEY=VALUE");
            };
            bindings.bind(key, value)?;
        }
        for path in &self.config_file {
            let input = Input::read(path)?;
            (bindings.read(&input.bytes))
                .with_context(|| format!("in the config file '{}'", input.name))?;
        }
        Ok(bindings.0)
    }
}

#[derive(Default)]
struct Bindings(BTreeMap<String, String>);

impl Bindings {
    fn bind(&mut self, key: &str, value: &str) -> Result<()> {
        let (key, value) = (key.trim(), value.trim());
        let key = key.strip_prefix('@').unwrap_or(key);
        if key.is_empty() {
            bail!("a config binding has an empty key");
        }
        if value.is_empty() {
            bail!("the config binding for '{key}' has an empty value");
        }
        if self.0.insert(key.into(), value.into()).is_some() {
            bail!("duplicate config binding for '{key}'");
        }
        Ok(())
    }

    fn read(&mut self, bytes: &[u8]) -> Result<()> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        self.flatten("", serde_json::from_slice(&plain_json(bytes))?, 0)
    }

    fn flatten(&mut self, prefix: &str, object: Members, depth: usize) -> Result<()> {
        if depth == MAX_NESTING {
            bail!("objects are nested more than {MAX_NESTING} deep");
        }
        for (name, value) in object.0 {
            if name.is_empty() {
                bail!("a config binding has an empty key");
            }
            let (key, value) = (format!("{prefix}{name}"), value.get());
            match value.as_bytes()[0] {
                b'{' => self.flatten(&(key + "."), serde_json::from_str(value)?, depth + 1)?,
                b'[' | b'n' => bail!("'{key}' must be a number, a boolean, a string or an object"),
                b'"' => self.bind(&key, &serde_json::from_str::<String>(value)?)?,
                _ => self.bind(&key, value)?,
            }
        }
        Ok(())
    }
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
        let mut bindings = Bindings::default();
        bindings.read(text.as_bytes())?;
        Ok(bindings.0.iter().map(|(k, v)| format!("{k}={v}")).collect())
    }

    #[test]
    fn nested_keys_join_and_values_keep_their_spelling() {
        let text = "\u{feff}// Tiles\n{\"tile\": {\"rows\": 8, /* } */ \"scale\": 1.0,}, \
                    \"on\": true, \"e\": \"#a<\\\"//\\\">\", }";
        let expected = ["e=#a<\"//\">", "on=true", "tile.rows=8", "tile.scale=1.0"];
        assert_eq!(read(text).unwrap(), expected);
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
            (&deep, "nested"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
