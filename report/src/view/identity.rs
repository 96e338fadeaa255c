//! What two reports must share for their differences to mean something.

use crate::schema::{Document, get, items, new, records};
use serde_json::{Map, Value};

records! {
    pub struct Identity {
        mode: String,
        artifact_kind: String,
        artifact_format: String,
        backend: String,
        module: String,
        function: String,
        target_family: String,
        target..Specialization,
        target_export: String,
        target_export_symbol: String,
        config_bindings: Map<String, Value>,
    }

    /// The processor and its modes.
    pub struct Specialization {
        target_key: String,
        target_bundle: String,
        target_snapshot: String,
        target_config: String,
    }
}

impl Identity {
    pub fn of(document: &Document) -> Self {
        let bindings = items(get!(document.config_bindings.rows)).iter();
        let bindings = bindings.filter_map(|it| Some((it.key.clone()?, it.value.clone()?.into())));
        new!(Identity {
            mode: &document.mode,
            artifact_kind: &document.artifact_kind,
            artifact_format: &document.artifact_format,
            backend: &document.backend,
            module: &document.module,
            function: &document.function,
            target_family: &document.target_family,
            target: new!(Specialization {
                target_key: &document.target_key,
                target_bundle: &document.target_bundle,
                target_snapshot: &document.target_snapshot,
                target_config: &document.target_config,
            }),
            target_export: &document.target_export,
            target_export_symbol: &document.target_export_symbol,
            config_bindings: Map::from_iter(bindings),
        })
    }

    pub fn on_any_processor(self) -> Self {
        let target = Specialization::default();
        Self { target, ..self }
    }
}
