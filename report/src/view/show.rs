//! One report, in terms that need no knowledge of the schema.

use super::{MISSING_EVIDENCE, View, show_text};
use crate::{
    Report,
    document::{ENTRY_NAMES, entry_name},
    json::{at, fields, from_fields, items, merged, object, pick, rows, text},
};
use serde_json::Value;

/// What two reports must share for their differences to mean something.
pub const IDENTITY: [&str; 13] = [
    "mode",
    "artifact_kind",
    "artifact_format",
    "backend",
    "module",
    "function",
    "target_family",
    "target_key",
    "target_bundle",
    "target_snapshot",
    "target_config",
    "target_export",
    "target_export_symbol",
];

const EMISSION: [&str; 9] = [
    "instruction_count",
    "body_instruction_count",
    "entry_instruction_count",
    "coissued_instruction_count",
    "coissued_component_count",
    "code_byte_count",
    "code_storage_byte_count",
    "local_memory_bytes",
    "private_memory_bytes",
];

const FAMILIES: [&str; 17] = [
    "scalar_alu_count",
    "vector_alu_count",
    "matrix_count",
    "mfma_count",
    "smfmac_count",
    "wmma_count",
    "swmmac_count",
    "dot_count",
    "global_load_count",
    "global_store_count",
    "buffer_load_count",
    "buffer_store_count",
    "local_memory_count",
    "conversion_count",
    "register_move_count",
    "barrier_count",
    "branch_count",
];

/// Each key of the analysis, and its path in an entry.
const ANALYSIS: [(&str, &str); 29] = [
    (
        "scalar_register_count",
        "target_resources.scalar.final.register_count",
    ),
    (
        "vector_register_count",
        "target_resources.vector.final.register_count",
    ),
    (
        "scalar_pressure_peak",
        "target_resources.scalar.scheduled_pressure.peak_live_units",
    ),
    (
        "vector_pressure_peak",
        "target_resources.vector.scheduled_pressure.peak_live_units",
    ),
    (
        "resident_subgroups_per_simd",
        "target_resources.resident_subgroups_per_simd",
    ),
    ("occupancy_percent", "target_resources.occupancy_percent"),
    ("limiting_resource", "target_resources.limiting_resource"),
    (
        "residency_current_tier",
        "target_resources.residency.current_tier",
    ),
    (
        "residency_next_better_tier",
        "target_resources.residency.next_better_tier",
    ),
    (
        "residency_limiting_resource",
        "target_resources.residency.unique_limiting_resource.name",
    ),
    (
        "residency_reduction_to_next_better_tier",
        "target_resources.residency.unique_limiting_resource.reduction_units_to_next_better_tier",
    ),
    (
        "residency_additional_units_to_next_worse_tier",
        "target_resources.residency.unique_limiting_resource.next_worse.additional_units",
    ),
    ("allocation_spill_count", "allocation_spill_count"),
    (
        "allocation_scalar_spill_count",
        "allocation_scalar_spill_count",
    ),
    (
        "materialized_spill_storage_bytes",
        "allocation_materialized_spill_storage_bytes",
    ),
    (
        "materialized_reload_bytes",
        "allocation_materialized_reload_bytes",
    ),
    ("wait_action_count", "wait_plan.action_count"),
    (
        "explicit_wait_action_count",
        "wait_plan.explicit_action_count",
    ),
    (
        "planned_wait_action_count",
        "wait_plan.planned_action_count",
    ),
    ("full_drain_count", "wait_plan.full_drain_count"),
    ("partial_wait_count", "wait_plan.partial_wait_count"),
    ("wait_drained_packet_count", "wait_plan.drained_count"),
    (
        "wait_maximum_drained_packet_count",
        "wait_plan.max_drained_count",
    ),
    (
        "wait_maximum_outstanding_packet_count",
        "wait_plan.max_outstanding_before",
    ),
    (
        "wait_maximum_full_drain_outstanding_packet_count",
        "wait_plan.max_full_drain_outstanding_before",
    ),
    (
        "target_insertion_static_packet_count",
        "target_insertions.static_packet_count",
    ),
    (
        "target_insertion_exact_dynamic_packet_count",
        "target_insertions.exact_dynamic_packet_count",
    ),
    (
        "target_insertion_unknown_dynamic_packet_count",
        "target_insertions.unknown_dynamic_packet_count",
    ),
    (
        "target_insertion_dynamic_packet_count",
        "target_insertions.dynamic_packet_count",
    ),
];

/// How many origins of register pressure an entry shows.
const MOST_ORIGINS: usize = 6;

fn artifact_facts(entry: &Value) -> Value {
    let mix = &entry["static_instruction_mix"];
    merged(
        merged(pick(entry, &EMISSION), pick(mix, &FAMILIES)),
        object! {"unclassified_instruction_count": mix["unknown_count"].clone()},
    )
}

fn economics(entry: &Value) -> Value {
    let mix = &entry["dynamic_instruction_mix"];
    if !mix.is_object() {
        return object! {"fixed_trip_multiplicity_coverage": "unavailable", "reason": "exact_fixed_trip_multiplicities_unavailable"};
    }
    let [read, written] =
        ["memory_read_byte_count", "memory_write_byte_count"].map(|key| mix[key].as_u64());
    let counts = from_fields(
        fields(mix)
            .filter(|it| !it.0.starts_with("memory_"))
            .map(|(key, value)| (key, value.clone())),
    );
    let metrics = merged(
        counts,
        object! {
            "issued_read_bytes": read,
            "issued_write_bytes": written,
            "issued_total_bytes": read.zip(written).and_then(|(a, b)| a.checked_add(b)),
        },
    );
    let workgroup = at(entry, "workload.workgroup_size.flat")
        .as_u64()
        .map(|workitems| {
            let scaled = fields(&metrics).map(|(key, value)| {
                (
                    key,
                    value
                        .as_u64()
                        .and_then(|it| it.checked_mul(workitems))
                        .into(),
                )
            });
            object! {"workitem_count": workitems, "metrics": from_fields(scaled)}
        });
    let has_all_widths =
        mix["memory_read_unknown_width_count"] == 0 && mix["memory_write_unknown_width_count"] == 0;
    object! {
        "fixed_trip_multiplicity_coverage": "exact",
        "control_flow_basis": "statically_reachable_block_envelope",
        "operation_unit": "final_machine_instructions",
        "issued_byte_coverage": if has_all_widths { "exact" } else { "partial" },
        "issued_byte_basis": "declared_instruction_widths",
        "primary_scope": if workgroup.is_some() { "workgroup" } else { "workitem" },
        "scopes": object! {"workitem": object! {"metrics": metrics}, "workgroup": workgroup},
    }
}

/// A row without the fields that only say where it stands.
pub fn without(row: &Value, keys: &[&str]) -> Value {
    from_fields(
        fields(row)
            .filter(|it| !keys.contains(&it.0.as_str()))
            .map(|(key, value)| (key, value.clone())),
    )
}

impl Report {
    pub(crate) fn identity(&self) -> Value {
        merged(
            pick(&self.document, &IDENTITY),
            object! {"config_bindings": self.config()},
        )
    }

    pub(crate) fn residency_view(&self, entry: &Value) -> Option<Value> {
        let constraints: Vec<_> = self
            .rows_of("residency_constraints", entry)
            .map(|it| it.1)
            .collect();
        let summary = at(entry, "target_resources.residency");
        let requirement = |row: &&Value| {
            let reduction = row["reduction_units_to_next_better_tier"].as_u64()?;
            let amounts = object! {"reduction": reduction, "maximum_units": row["units"].as_u64()? - reduction};
            Some((
                text(&row["name"]),
                merged(amounts, pick(row, &["unit", "allocation_scope"])),
            ))
        };
        let limiters = constraints.iter().filter(|row| row["limiting"] == true);
        let has_next = summary["next_better_tier"].is_u64()
            && items(&summary["unavailable_reasons"]).is_empty();
        let requirements = limiters
            .map(requirement)
            .collect::<Option<Vec<_>>>()
            .filter(|it| has_next && !it.is_empty());
        (!constraints.is_empty()).then(|| object! {
            "resources": from_fields(constraints.iter().map(|row| (text(&row["name"]), without(row, &["index", "function"])))),
            "next_tier_requirements": requirements.map(from_fields),
            "unavailable_reasons": summary["unavailable_reasons"].clone(),
        })
    }

    pub(crate) fn entry_view(&self, entry: &Value) -> Value {
        let is_unavailable =
            !items(at(entry, "target_resources.residency.unavailable_reasons")).is_empty();
        let is_shown = |key: &str| {
            !(is_unavailable
                && ["residen", "occupancy", "limiting"]
                    .iter()
                    .any(|it| key.starts_with(it)))
        };
        let analysis = ANALYSIS
            .iter()
            .filter(|it| is_shown(it.0))
            .map(|(key, path)| (*key, at(entry, path).clone()));
        let own_rows = |table| {
            self.rows_of(table, entry)
                .map(|it| without(it.1, &["index", "function"]))
        };
        let origins =
            own_rows("pressure_origin_rows").filter(|it| it["register_class"] != "amdgpu.sgpr");
        let some = |rows: Vec<Value>| Some(rows).filter(|it| !it.is_empty());
        object! {
            "identity": object! {"name": entry_name(entry), "aliases": pick(entry, &ENTRY_NAMES)},
            "workload": entry["workload"].clone(),
            "artifact_facts": artifact_facts(entry),
            "execution_economics": entry["static_instruction_mix"].is_object().then(|| economics(entry)),
            "compiler_analysis": from_fields(analysis),
            "residency": self.residency_view(entry),
            "move_causes": entry["move_causes"].clone(),
            "wait_reasons": some(own_rows("wait_reason_summary_rows").collect()),
            "pressure_origins": some(origins.take(MOST_ORIGINS).collect()),
        }
    }

    /// The groups of `bank_service` or of `subgroup_access`.
    pub(crate) fn groups(&self, name: &str) -> &[Value] {
        items(&self.document["source_low"]["memory"][format!("{name}_groups")])
    }

    fn memory_view(&self, name: &str) -> Option<Value> {
        let groups: Vec<_> = self
            .groups(name)
            .iter()
            .map(|it| without(it, &["conflict"]))
            .collect();
        (!groups.is_empty()).then(|| object! {"summary": self.document["source_low"]["memory"][name].clone(), "groups": groups})
    }

    pub(crate) fn native_layouts(&self) -> impl Iterator<Item = &Value> {
        rows(&self.document["source_low"]).iter().filter(|it| {
            it["native_contraction"].is_object() || it["native_transition"].is_object()
        })
    }

    pub(crate) fn show_json(&self) -> Value {
        let source = &self.document["source_low"];
        let layouts: Vec<_> = self.native_layouts().cloned().collect();
        let diagnostics = items(&self.document["diagnostics"])
            .iter()
            .map(|it| pick(it, &["severity", "message", "source", "line", "column"]));
        object! {
            "missing_evidence": MISSING_EVIDENCE,
            "source": &*self.source,
            "container_kind": self.container_kind,
            "envelope_context": self.envelope_context.clone(),
            "status": self.document["status"].clone(),
            "diagnostics": (!self.has_succeeded()).then(|| diagnostics.collect::<Value>()),
            "identity": self.identity(),
            "workload": self.document["workload"].clone(),
            "entries": self.entries().iter().map(|it| self.entry_view(it)).collect::<Value>(),
            "template_selections": source["template_selections"].clone(),
            "loop_pipelines": source["loop_pipelines"].clone(),
            "boundary_projections": source["boundary_projections"].clone(),
            "native_layouts": Some(layouts).filter(|it| !it.is_empty()),
            "subgroup_access": self.memory_view("subgroup_access"),
            "bank_service": self.memory_view("bank_service"),
        }
    }

    pub fn show(&self) -> View {
        View::new("show", self.show_json(), show_text::write)
    }
}
