//! `--config` and `--config-file`.

use crate::Input;
use anyhow::{Context, Result, bail};
use loom_compiler::Specialization;
use loom_passes::BOUND_TWICE;
use std::{collections::BTreeMap, path::PathBuf};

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
        let mut request = Specialization::default();
        for flag in &self.config {
            let Some((key, value)) = flag.split_once('=') else {
                bail!("the config binding '{flag}' is not of the form KEY=VALUE");
            };
            request = request.with_new_config(key, value)?;
        }
        // Two files of a model share keys, which matters only if one of those is declared.
        let mut stored = BTreeMap::new();
        for path in &self.config_file {
            let input = Input::read(path)?;
            let context = || format!("in the config file '{}'", input.name);
            let own = Specialization::default().with_config_json(&input.bytes);
            for (key, value) in own.with_context(context)?.configuration() {
                if request.configuration().contains_key(key) {
                    bail!("{}: duplicate config binding for '{key}'", context());
                }
                let entry = stored.entry(key.clone());
                (entry.and_modify(|it| *it = BOUND_TWICE.to_owned())).or_insert(value.clone());
            }
        }
        let request = request.with_configuration(stored);
        Ok(request.configuration().clone())
    }
}
