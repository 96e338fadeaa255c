//! The compiler's own choices, which a configuration may make in its place.

use crate::{Target, arrangement::Arrangement, targets::SCHEDULERS};
use std::collections::BTreeMap;

/// What the keys of choices start with.
pub const CHOICE_PREFIX: &str = "loom.compiler.";

/// A key, and the values that a target has for it.
pub struct Choice {
    pub key: String,
    /// Each with the mode of the target that it stands for.
    pub values: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChoiceError {
    #[error("the config key '{0}' is none of the compiler's choices, which are {1}")]
    Key(String, String),
    #[error("the config value '{key}' cannot be {value} for {processor}, {known}")]
    Value {
        key: String,
        value: String,
        processor: &'static str,
        known: String,
    },
}

impl Target {
    pub fn choices(&self) -> [Choice; 7] {
        let choice = |name: &str, values: Vec<(String, String)>| Choice {
            key: format!("{CHOICE_PREFIX}{name}"),
            values,
        };
        let sizes = self.processor.subgroup_sizes.iter();
        let modes = [("false", "wgpmode"), ("true", "cumode")].into_iter();
        let modes = modes.filter(|_| self.processor.has_wgp_mode);
        let schedulers = SCHEDULERS
            .into_iter()
            .filter(|_| self.most_waves().is_some());
        let waves = 1..=self.most_waves().unwrap_or(0);
        let [pitch, band, buffers] = Arrangement::choices()
            .map(|(name, values)| choice(name, if self.is_gpu() { values } else { Vec::new() }));
        [
            choice(
                "wave_size",
                sizes
                    .map(|it| (it.to_string(), format!("wave{it}")))
                    .collect(),
            ),
            choice(
                "cu_mode",
                modes.map(|it| (it.0.into(), it.1.into())).collect(),
            ),
            choice(
                "scheduler",
                schedulers.map(|it| (it.into(), it.into())).collect(),
            ),
            choice(
                "occupancy",
                waves
                    .map(|it| (it.to_string(), format!("occupancy{it}")))
                    .collect(),
            ),
            pitch,
            band,
            buffers,
        ]
    }

    /// The target with the choices that a configuration makes.
    pub fn with_choices(mut self, config: &BTreeMap<String, String>) -> Result<Self, ChoiceError> {
        for (key, value) in config.iter().filter(|it| it.0.starts_with(CHOICE_PREFIX)) {
            let choices = self.choices();
            let Some(Choice { values, .. }) = choices.iter().find(|it| it.key == *key) else {
                return Err(ChoiceError::Key(
                    key.clone(),
                    choices.map(|it| it.key).join(", "),
                ));
            };
            let mode = values.iter().find(|it| it.0 == *value);
            let chosen = mode.and_then(|it| self.with_mode(&it.1).ok());
            self = chosen.ok_or_else(|| ChoiceError::Value {
                key: key.clone(),
                value: value.clone(),
                processor: self.processor.name,
                known: match Vec::from_iter(values.iter().map(|it| it.0.as_str())).join(", ") {
                    none if none.is_empty() => "which has no such choice".into(),
                    all => format!("which has {all}"),
                },
            })?;
        }
        Ok(self)
    }
}
