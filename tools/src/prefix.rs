//! `--source-prefix-map`.

use crate::Input;

/// Reads one `OLD=NEW`.
pub fn prefix_map(text: &str) -> Result<(String, String), &'static str> {
    let (old, new) = text.split_once('=').ok_or("expected OLD=NEW")?;
    Ok((old.into(), new.into()))
}

impl Input {
    /// The same input under the name that the last matching map gives it.
    pub fn renamed(self, maps: &[(String, String)]) -> Self {
        let mut maps = maps.iter().rev();
        let mapped = maps.find_map(|(old, new)| Some(new.clone() + self.name.strip_prefix(old)?));
        Self {
            name: mapped.unwrap_or(self.name),
            bytes: self.bytes,
        }
    }
}
