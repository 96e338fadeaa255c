//! The manifest: an artifact's interface as JSON.

use crate::{Argument, Artifact, Kernel, Target};
use serde_json::{Value, json};

/// How much a manifest says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ManifestMode {
    /// The target, and each kernel's counts and sizes.
    Summary,
    /// Also the target's limits, and each parameter.
    Details,
}

impl Artifact {
    /// The interface as a `loom.artifact_manifest` document, in [`ManifestMode::Details`].
    pub fn manifest(&self) -> Value {
        self.manifest_with(ManifestMode::Details)
    }

    /// The same in a chosen mode.
    pub fn manifest_with(&self, mode: ManifestMode) -> Value {
        let details = mode == ManifestMode::Details;
        let (format, name) = (
            self.format().container(),
            format!("module.{}", self.format().extension()),
        );
        let functions = self.kernels().iter();
        let functions = functions.map(|kernel| function(kernel, self.target(), details));
        without_gaps(json!({
            "kind": "loom.artifact_manifest",
            "schema_version": 1,
            "mode": if details { "details" } else { "summary" },
            "artifact": {"format": format, "name": name, "byte_length": self.bytes().len()},
            "targets": [target(self.target(), details)],
            "functions": functions.collect::<Vec<_>>(),
        }))
    }
}

fn target(target: &Target, details: bool) -> Value {
    let profile = target.profile();
    let family = target.lowered.generator();
    let mut described = json!({
        "name": target.to_string(),
        "family": family.name,
        "selector": target.as_str(),
        "processor": profile.processor,
        "code_object_target": (family.code_object_target)(&target.lowered),
    });
    if details {
        let axes = |[x, y, z]: [u32; 3]| json!({"x": x, "y": y, "z": z});
        described["default_pointer_bitwidth"] = target.lowered.pointer_bits().into();
        described["index_bitwidth"] = 64.into();
        described["offset_bitwidth"] = 64.into();
        described["max_workgroup_size"] = axes([profile.max_workgroup_size; 3]);
        described["max_flat_workgroup_size"] = profile.max_workgroup_size.into();
        described["max_workgroup_storage_bytes"] = target.max_workgroup_storage_bytes().into();
        described["subgroup_size"] = profile.subgroup_size.into();
        described["max_grid_size"] = axes(profile.max_grid_size);
        described["max_workgroup_count"] = axes(profile.max_workgroup_count);
        for &(space, number) in family.address_spaces {
            described["address_spaces"][space] = number.into();
        }
    }
    described
}

fn function(kernel: &Kernel, target: &Target, details: bool) -> Value {
    let constants = kernel.arguments.iter().filter(|it| it.ty.is_some());
    let parameters = kernel.arguments.iter().enumerate().map(parameter);
    json!({
        "name": kernel.name,
        "source": (kernel.symbol != kernel.name).then_some(&kernel.symbol),
        "targets": [target.to_string()],
        "interface": {
            "parameter_count": kernel.arguments.len(),
            "binding_count": kernel.arguments.len() - constants.clone().count(),
            "constant_byte_length": constants.map(|it| it.size).sum::<u32>(),
            "parameters": details.then(|| parameters.collect::<Vec<_>>()),
        },
        "sanitizer": kernel.instrumentation,
        "prints": kernel.prints,
        "execution": {
            "workgroup_size": kernel.workgroup_size,
            "subgroup_size": kernel.subgroup_size,
        },
    })
}

fn parameter((index, argument): (usize, &Argument)) -> Value {
    json!({
        "name": argument.name,
        "kind": if argument.ty.is_some() { "constant" } else { "binding" },
        "type": argument.ty.map_or("buffer".into(), |ty| ty.to_string()),
        "index": index,
        "byte_offset": argument.offset,
        "byte_length": argument.size,
        "byte_alignment": if argument.ty.is_some() { 4 } else { 8 },
    })
}

/// The schema leaves out what is absent or empty.
fn without_gaps(value: Value) -> Value {
    let is_gap = |it: &Value| it.is_null() || it.as_array().is_some_and(Vec::is_empty) || it == "";
    match value {
        Value::Array(items) => items.into_iter().map(without_gaps).collect(),
        Value::Object(members) => (members.into_iter())
            .filter(|(_, value)| !is_gap(value))
            .map(|(key, value)| (key, without_gaps(value)))
            .collect(),
        other => other,
    }
}
