//! `--config` and `--config-file`.

use crate::Input;
use anyhow::{Context, Result, bail};
use loom_compiler::Specialization;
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
        for path in &self.config_file {
            let input = Input::read(path)?;
            request = (request.with_config_json(&input.bytes))
                .with_context(|| format!("in the config file '{}'", input.name))?;
        }
        Ok(request.configuration().clone())
    }
}
