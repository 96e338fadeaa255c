//! Passes written in Rust, for MLIR's registry.

use crate::{Diagnostic, Diagnostics, Op};

/// A pass on a module. [`Pass::register`] makes it known to textual pipelines.
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    /// The name and the help of each option.
    pub options: &'static [(&'static str, &'static str)],
    pub run: fn(module: Op, options: &PassOptions) -> Result<(), Diagnostics>,
}

/// The options that a pipeline gave to a pass, as names and values.
#[derive(Debug, Default)]
pub struct PassOptions(pub Vec<(String, String)>);

impl PassOptions {
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        (self.0.iter()).filter_map(move |(key, value)| (key == name).then_some(value.as_str()))
    }

    /// The value of an option that takes only one.
    pub fn get<'a>(&'a self, name: &'a str) -> Result<Option<&'a str>, Diagnostic> {
        let first = self.all(name).next();
        match first.zip(self.all(name).find(|it| Some(*it) != first)) {
            Some((first, second)) => {
                let message = format!(
                    "the pass option `{name}` takes one value, and has `{first}` and `{second}`"
                );
                Err(Diagnostic::error(None, message))
            }
            None => Ok(first),
        }
    }

    /// An option that is `true` or, by default, `false`.
    pub fn flag(&self, name: &str) -> Result<bool, Diagnostic> {
        let word = self.get(name)?.unwrap_or("false");
        word.parse().map_err(|_| {
            let message =
                format!("the pass option `{name}` is `{word}`, and must be false or true");
            Diagnostic::error(None, message)
        })
    }
}
