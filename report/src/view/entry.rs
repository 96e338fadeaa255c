//! One kernel, in terms that need no knowledge of the schema.

use super::page::say;
use crate::{
    json::{Named, fields, text, to_json},
    schema::{
        ConstraintRow, Document, Emission, Entry, EntryNames, InOrder, InstructionMix, MoveCauses,
        PressureOrigin, Rows, WaitGroup, Workload, get, is, items, new, records,
    },
};
use serde::Serialize;
use serde_json::{Map, Value};

/// How many origins of register pressure an entry shows.
const MOST_ORIGINS: usize = 6;

#[derive(Serialize)]
pub struct EntryView {
    pub identity: EntryIdentity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pressure_origins: Vec<PressureOrigin>,
}

#[derive(Serialize)]
pub struct EntryIdentity {
    pub name: String,
    aliases: EntryNames,
}

/// What a diff compares.
#[derive(Serialize)]
pub struct Figures {
    pub artifact_facts: ArtifactFacts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_economics: Option<Execution>,
    pub compiler_analysis: CompilerAnalysis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residency: Option<ResidencyView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub move_causes: Option<InOrder<MoveCauses>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wait_reasons: Vec<WaitGroup>,
}

#[derive(Serialize)]
pub struct ResidencyView {
    pub resources: Named<ConstraintRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_tier_requirements: Option<Named<Requirement>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable_reasons: Option<Vec<String>>,
}

records! {
    pub struct ArtifactFacts {
        emission..Emission,
        local_memory_bytes: u64,
        private_memory_bytes: u64,
        scalar_alu_count: u64,
        vector_alu_count: u64,
        matrix_count: u64,
        mfma_count: u64,
        smfmac_count: u64,
        wmma_count: u64,
        swmmac_count: u64,
        dot_count: u64,
        global_load_count: u64,
        global_store_count: u64,
        buffer_load_count: u64,
        buffer_store_count: u64,
        local_memory_count: u64,
        conversion_count: u64,
        register_move_count: u64,
        barrier_count: u64,
        branch_count: u64,
        unclassified_instruction_count: u64,
    }

    pub struct CompilerAnalysis {
        scalar_register_count: u64,
        vector_register_count: u64,
        scalar_pressure_peak: u64,
        vector_pressure_peak: u64,
        occupancy..Occupancy,
        allocation_spill_count: u64,
        allocation_scalar_spill_count: u64,
        materialized_spill_storage_bytes: u64,
        materialized_reload_bytes: u64,
        wait_action_count: u64,
        explicit_wait_action_count: u64,
        planned_wait_action_count: u64,
        full_drain_count: u64,
        partial_wait_count: u64,
        wait_drained_packet_count: u64,
        wait_maximum_drained_packet_count: u64,
        wait_maximum_outstanding_packet_count: u64,
        wait_maximum_full_drain_outstanding_packet_count: u64,
        target_insertion_static_packet_count: u64,
        target_insertion_exact_dynamic_packet_count: u64,
        target_insertion_unknown_dynamic_packet_count: u64,
        target_insertion_dynamic_packet_count: u64,
    }

    pub struct Occupancy {
        resident_subgroups_per_simd: u64,
        occupancy_percent: u64,
        limiting_resource: String,
        residency_current_tier: u64,
        residency_next_better_tier: u64,
        residency_limiting_resource: String,
        residency_reduction_to_next_better_tier: u64,
        residency_additional_units_to_next_worse_tier: u64,
    }

    pub struct Execution {
        fixed_trip_multiplicity_coverage: String,
        reason: String,
        control_flow_basis: String,
        operation_unit: String,
        issued_byte_coverage: String,
        issued_byte_basis: String,
        primary_scope: String,
        scopes: Scopes,
    }

    pub struct Scopes {
        workitem: Scope,
        workgroup: Scope,
    }

    pub struct Scope {
        workitem_count: u64,
        /// Every count that the report's mix has, and the [`IssuedBytes`].
        metrics: Map<String, Value>,
    }

    pub struct IssuedBytes {
        issued_read_bytes: u64,
        issued_write_bytes: u64,
        issued_total_bytes: u64,
    }

    pub struct Requirement {
        reduction: u64,
        maximum_units: u64,
        unit: String,
        allocation_scope: String,
    }
}

fn artifact_facts(entry: &Entry) -> ArtifactFacts {
    let mix = entry.static_instruction_mix.clone().unwrap_or_default();
    new!(ArtifactFacts {
        emission: entry.emission.clone(),
        local_memory_bytes: entry.local_memory_bytes,
        private_memory_bytes: entry.private_memory_bytes,
        scalar_alu_count: mix.scalar_alu_count,
        vector_alu_count: mix.vector_alu_count,
        matrix_count: mix.matrix_count,
        mfma_count: mix.mfma_count,
        smfmac_count: mix.smfmac_count,
        wmma_count: mix.wmma_count,
        swmmac_count: mix.swmmac_count,
        dot_count: mix.dot_count,
        global_load_count: mix.global_load_count,
        global_store_count: mix.global_store_count,
        buffer_load_count: mix.buffer_load_count,
        buffer_store_count: mix.buffer_store_count,
        local_memory_count: mix.local_memory_count,
        conversion_count: mix.conversion_count,
        register_move_count: mix.register_move_count,
        barrier_count: mix.barrier_count,
        branch_count: mix.branch_count,
        unclassified_instruction_count: mix.unknown_count,
    })
}

fn occupancy(entry: &Entry) -> Occupancy {
    let resources = entry.target_resources.clone().unwrap_or_default();
    let tiers = resources.residency.unwrap_or_default();
    if !items(tiers.unavailable_reasons.as_ref()).is_empty() {
        return Occupancy::default();
    }
    let limiter = tiers.unique_limiting_resource.unwrap_or_default();
    let headroom = get!(limiter.next_worse.additional_units);
    new!(Occupancy {
        resident_subgroups_per_simd: resources.resident_subgroups_per_simd,
        occupancy_percent: resources.occupancy_percent,
        limiting_resource: resources.limiting_resource,
        residency_current_tier: tiers.current_tier,
        residency_next_better_tier: tiers.next_better_tier,
        residency_limiting_resource: limiter.name,
        residency_reduction_to_next_better_tier: limiter.reduction_units_to_next_better_tier,
        residency_additional_units_to_next_worse_tier: headroom,
    })
}

fn analysis(entry: &Entry) -> CompilerAnalysis {
    let resources = entry.target_resources.clone().unwrap_or_default();
    let waits = entry.wait_plan.clone().unwrap_or_default();
    let insertions = entry.target_insertions.clone().unwrap_or_default();
    let most_drained = waits.max_full_drain_outstanding_before;
    new!(CompilerAnalysis {
        scalar_register_count: get!(resources.scalar.r#final.register_count),
        vector_register_count: get!(resources.vector.r#final.register_count),
        scalar_pressure_peak: get!(resources.scalar.scheduled_pressure.peak_live_units),
        vector_pressure_peak: get!(resources.vector.scheduled_pressure.peak_live_units),
        occupancy: occupancy(entry),
        allocation_spill_count: entry.allocation_spill_count,
        allocation_scalar_spill_count: entry.allocation_scalar_spill_count,
        materialized_spill_storage_bytes: entry.allocation_materialized_spill_storage_bytes,
        materialized_reload_bytes: entry.allocation_materialized_reload_bytes,
        wait_action_count: waits.action_count,
        explicit_wait_action_count: waits.explicit_action_count,
        planned_wait_action_count: waits.planned_action_count,
        full_drain_count: waits.full_drain_count,
        partial_wait_count: waits.partial_wait_count,
        wait_drained_packet_count: waits.drained_count,
        wait_maximum_drained_packet_count: waits.max_drained_count,
        wait_maximum_outstanding_packet_count: waits.max_outstanding_before,
        wait_maximum_full_drain_outstanding_packet_count: most_drained,
        target_insertion_static_packet_count: insertions.static_packet_count,
        target_insertion_exact_dynamic_packet_count: insertions.exact_dynamic_packet_count,
        target_insertion_unknown_dynamic_packet_count: insertions.unknown_dynamic_packet_count,
        target_insertion_dynamic_packet_count: insertions.dynamic_packet_count,
    })
}

fn workitem_metrics(mix: &InOrder<InstructionMix>) -> Map<String, Value> {
    let mut counts = mix.clone();
    let read = counts.memory_read_byte_count.take();
    let written = counts.memory_write_byte_count.take();
    counts.memory_read_unknown_width_count = None;
    counts.memory_write_unknown_width_count = None;
    let bytes = new!(IssuedBytes {
        issued_read_bytes: read,
        issued_write_bytes: written,
        issued_total_bytes: read.zip(written).and_then(|(a, b)| a.checked_add(b)),
    });
    let parts = [to_json(counts), to_json(bytes)];
    let known = parts.iter().flat_map(fields).filter(|it| !it.1.is_null());
    known.map(|(key, it)| (key.clone(), it.clone())).collect()
}

fn execution(entry: &Entry) -> Execution {
    let Some(mix) = &entry.dynamic_instruction_mix else {
        return new!(Execution {
            fixed_trip_multiplicity_coverage: "unavailable",
            reason: "exact_fixed_trip_multiplicities_unavailable",
        });
    };
    let metrics = workitem_metrics(mix);
    let workgroup = get!(entry.workload.workgroup_size.flat).map(|&workitems| {
        let scaled = metrics.iter().filter_map(|(key, count)| {
            Some((key.clone(), count.as_u64()?.checked_mul(workitems)?.into()))
        });
        new!(Scope {
            workitem_count: workitems,
            metrics: Map::from_iter(scaled)
        })
    });
    let has_all_widths = mix.memory_read_unknown_width_count == Some(0)
        && mix.memory_write_unknown_width_count == Some(0);
    new!(Execution {
        fixed_trip_multiplicity_coverage: "exact",
        control_flow_basis: "statically_reachable_block_envelope",
        operation_unit: "final_machine_instructions",
        issued_byte_coverage: if has_all_widths { "exact" } else { "partial" },
        issued_byte_basis: "declared_instruction_widths",
        primary_scope: workgroup.as_ref().map_or("workitem", |_| "workgroup"),
        scopes: new!(Scopes {
            workitem: new!(Scope { metrics: metrics }),
            workgroup: workgroup
        }),
    })
}

/// The rows that belong to an entry, without the fields that only say where they stand.
pub fn rows_of<'a, T>(rows: Option<&'a Rows<T>>, entry: &'a Entry) -> impl Iterator<Item = &'a T> {
    let own = items(rows).iter().filter(|row| entry.owns(row));
    own.map(|row| &row.fields)
}

fn requirement(row: &ConstraintRow) -> Option<Requirement> {
    let reduction = row.reduction_units_to_next_better_tier?;
    Some(new!(Requirement {
        reduction: reduction,
        maximum_units: row.units?.checked_sub(reduction)?,
        unit: &row.unit,
        allocation_scope: &row.allocation_scope,
    }))
}

impl ResidencyView {
    pub fn of(document: &Document, entry: &Entry) -> Option<Self> {
        let constraints = || rows_of(get!(document.residency_constraints.rows), entry);
        constraints().next()?;
        let reasons = get!(entry.target_resources.residency.unavailable_reasons);
        let has_next = get!(entry.target_resources.residency.next_better_tier).is_some()
            && items(reasons).is_empty();
        let requirements: Option<Named<_>> = constraints()
            .filter(|row| row.is_limiting())
            .map(|row| Some((text(&row.name), requirement(row)?)))
            .collect();
        Some(Self {
            resources: constraints()
                .map(|row| (text(&row.name), row.clone()))
                .collect(),
            next_tier_requirements: requirements.filter(|it| has_next && !it.0.is_empty()),
            unavailable_reasons: reasons.cloned(),
        })
    }

    /// `amdgpu.lds by 256 bytes/workgroup to at most 21504`, for every limiter.
    pub fn requirements(&self) -> Option<String> {
        let each = |(name, it): &(String, Requirement)| {
            say!(
                "{name} by {} {}/{} to at most {}",
                it.reduction,
                it.unit,
                it.allocation_scope,
                it.maximum_units
            )
        };
        let parts = self.next_tier_requirements.as_ref()?.0.iter().map(each);
        Some(Vec::from_iter(parts).join(" and "))
    }
}

impl EntryView {
    pub fn of(document: &Document, entry: &Entry) -> Self {
        let waits = rows_of(get!(document.wait_reason_summary_rows.rows), entry);
        let origins = rows_of(get!(document.pressure_origin_rows.rows), entry)
            .filter(|it| !is(&it.register_class, "amdgpu.sgpr"));
        let has_code = entry.static_instruction_mix.is_some();
        Self {
            identity: EntryIdentity {
                name: entry.name().into(),
                aliases: entry.names(),
            },
            workload: entry.workload.clone(),
            figures: Figures {
                artifact_facts: artifact_facts(entry),
                execution_economics: has_code.then(|| execution(entry)),
                compiler_analysis: analysis(entry),
                residency: ResidencyView::of(document, entry),
                move_causes: entry.move_causes.clone(),
                wait_reasons: waits.cloned().collect(),
            },
            pressure_origins: origins.take(MOST_ORIGINS).cloned().collect(),
        }
    }
}
