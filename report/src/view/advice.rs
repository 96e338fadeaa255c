//! The findings for AMD GPUs.

use super::{
    bank_advice::{bank_conflicts, unknown_banks},
    entry::ResidencyView,
    finding::{Cited, Confidence, Finding, MOST_CITED, cite, cited},
    page::{place, say},
    source_text::variant,
};
use crate::{
    json::{grouped, text},
    model::residency::Limits,
    schema::{
        AccessGroup, Document, Entry, MissingFact, ORDERED_LOAD, Row, WaitGroup, get, is, items,
    },
};

pub fn amdgpu_findings(document: &Document, limits: &Limits) -> Vec<Finding> {
    let mut findings = Vec::new();
    for entry in cited!(document.entries.rows) {
        findings.extend(copy_waits(document, &entry));
        let waits = cited!(document.wait_reason_summary_rows.rows).filter(|row| entry.owns(row));
        findings.extend(waits.filter_map(|row| serial_waits(&row, &entry)));
    }
    for entry in cited!(document.entries.rows) {
        let own = [
            spills(document, &entry).or_else(|| private_memory(&entry)),
            residency_cliff(document, &entry),
            lone_subgroup(&entry),
            wave_size(&entry, limits),
        ];
        findings.extend(own.into_iter().flatten());
    }
    findings.extend(fragment_expansions(document));
    findings.extend(bank_conflicts(document));
    findings.extend(unknown_banks(document));
    findings.extend(missing_facts(document));
    findings
}

fn copy_waits(document: &Document, entry: &Entry) -> Option<Finding> {
    let mut loops = items(get!(document.source_low.loop_pipelines.rows)).iter();
    loops.find(|it| it.reads_ahead() && entry.owns(it))?;
    let waits = cited!(document.wait_action_rows.rows).filter(|wait| {
        entry.owns(wait)
            && is(&wait.counter, "vmem_load")
            && wait.target_count == Some(0)
            && is(&wait.consumer_move_cause, "branch_edge")
            && wait.in_loop == Some(true)
    });
    let waits: Vec<_> = waits.take(MOST_CITED).collect();
    let action = "A loop that reads ahead waits for all of its loads before it copies the values that it carries, so the source's depth does not prove overlap. Check that the back edge is steady, then vary the unroll factor and the recurrence schedule at a fixed depth, and measure. outstanding_before counts within the block: a wait with 0 may still be needed.";
    let mut finding = Finding::new("amdgpu.pipeline_copy_waits", entry.name(), action);
    for wait in &waits {
        cite!(
            finding,
            wait.reason,
            wait.outstanding_before,
            wait.consumer_descriptor_key,
            wait.producer_value
        );
    }
    (!waits.is_empty()).then_some(finding)
}

fn serial_waits(row: &Cited<Row<WaitGroup>>, entry: &Cited<Entry>) -> Option<Finding> {
    let (id, share, change) = match (row.counter.as_deref()?, row.reason.as_deref()?) {
        ("vmem_load", "amdgpu.memory_source_reuse") => (
            "amdgpu.vmem_source_reuse_serialization",
            4,
            "Stage the loads and keep their addresses independent",
        ),
        ("lds", "amdgpu.ssa_use") => (
            "amdgpu.lds_ssa_use_serialization",
            5,
            "Issue independent reads of workgroup memory before using any of them",
        ),
        _ => return None,
    };
    let drains = *get!(row.summary.full_drain_count)?;
    let is_dominant = drains >= get!(row.summary.action_count).map_or(0, |it| it.div_ceil(2))
        && drains >= get!(entry.wait_plan.full_drain_count).map_or(0, |it| it.div_ceil(share));
    let action = format!(
        "{drains} waits drain the whole counter. {change}, then compare the waits, the registers and the measured time."
    );
    let mut finding = Finding::new(id, entry.name(), action);
    cite!(
        finding,
        row.summary.full_drain_count,
        row.summary.action_count,
        entry.wait_plan.full_drain_count
    );
    (drains >= 8 && is_dominant).then_some(finding)
}

fn spills(document: &Document, entry: &Cited<Entry>) -> Option<Finding> {
    let signs = [
        entry.allocation_spill_count,
        entry.allocation_materialized_spill_storage_bytes,
        entry.allocation_materialized_reload_bytes,
    ];
    signs.into_iter().flatten().find(|it| *it > 0)?;
    let largest = cited!(document.pressure_origin_rows.rows)
        .find(|row| entry.owns(row) && is(&row.register_class, "amdgpu.vgpr"));
    let hint = largest.as_ref().map_or(String::new(), |group| {
        let place = place(&group.location);
        say!(
            " The largest group at the peak is {} registers from {}{place}.",
            group.live_units,
            group.semantic_tag
        )
    });
    let action = format!(
        "Registers are spilt to scratch memory. Shorten live ranges: a smaller tile, less unrolling or a smaller pipeline depth.{hint} Recheck and measure."
    );
    let mut finding = Finding::new("amdgpu.spill_traffic", entry.name(), action);
    cite!(
        finding,
        entry.allocation_spill_count,
        entry.allocation_materialized_spill_storage_bytes,
        entry.allocation_materialized_reload_bytes
    );
    if let Some(group) = largest {
        cite!(finding, group.live_units, group.sample_value);
    }
    Some(finding)
}

fn private_memory(entry: &Cited<Entry>) -> Option<Finding> {
    let action = "Each workitem has private memory. Cut that storage, or index it only by constants so that it can live in registers. Recheck and measure.";
    let mut finding = Finding::new("amdgpu.private_memory", entry.name(), action);
    cite!(finding, entry.private_memory_bytes);
    (entry.private_memory_bytes? > 0).then_some(finding)
}

fn residency_cliff(document: &Document, entry: &Cited<Entry>) -> Option<Finding> {
    let requirements = ResidencyView::of(document, entry)?.requirements()?;
    let tiers = get!(entry.target_resources.residency)?;
    let action = say!(
        "Reduce {requirements}, to go from {} to {} resident waves per SIMD in the model. Recompile to confirm it; only a benchmark shows whether it helps.",
        tiers.current_tier,
        tiers.next_better_tier,
    );
    let mut finding = Finding::new("amdgpu.residency_cliff", entry.name(), action);
    cite!(
        finding,
        entry.target_resources.residency.current_tier,
        entry.target_resources.residency.next_better_tier
    );
    let constraints = cited!(document.residency_constraints.rows);
    for row in constraints.filter(|row| entry.owns(row) && row.is_limiting()) {
        cite!(
            finding,
            row.name,
            row.units,
            row.reduction_units_to_next_better_tier
        );
    }
    Some(finding)
}

fn lone_subgroup(entry: &Cited<Entry>) -> Option<Finding> {
    let workitems = get!(entry.workload.workgroup_size.flat)?;
    let lanes = get!(entry.target_resources.subgroup_size)?;
    let barriers = get!(entry.static_instruction_mix.barrier_count)?;
    let id = "amdgpu.single_subgroup_workgroup_communication";
    let action = "The workgroup is one subgroup, and its code has barriers. Use subgroup operations instead, then recheck and measure.";
    let mut finding = Finding::new(id, entry.name(), action);
    cite!(
        finding,
        entry.workload.workgroup_size.flat,
        entry.target_resources.subgroup_size,
        entry.static_instruction_mix.barrier_count
    );
    (workitems <= lanes && *barriers > 0).then_some(finding)
}

fn wave_size(entry: &Cited<Entry>, limits: &Limits) -> Option<Finding> {
    let lanes = *get!(entry.target_resources.subgroup_size)?;
    let default = limits.default_wave_size;
    let action = format!(
        "The kernel runs in wave{lanes}, and the processor's default is wave{default}. Benchmark the default too."
    );
    let mut finding = Finding::new("amdgpu.nondefault_wave_size", entry.name(), action);
    cite!(finding, entry.target_resources.subgroup_size);
    (lanes != u64::from(default)).then_some(finding)
}

fn fragment_expansions(document: &Document) -> impl Iterator<Item = Finding> {
    let fragments = cited!(document.source_low.memory.subgroup_access_groups)
        .filter(|it| text(&it.strategy).starts_with("fragment"));
    let sources = grouped(fragments, |&Cited { item, .. }| {
        (
            &item.function,
            &item.source_op,
            &item.source_root,
            &item.location,
        )
    });
    sources
        .into_iter()
        .filter_map(|variants| fragment_expansion(document, &variants))
}

fn fragment_expansion(
    document: &Document,
    variants: &[Cited<Row<AccessGroup>>],
) -> Option<Finding> {
    let counts = variants
        .iter()
        .filter_map(|it| get!(it.summary.modeled_packet_count));
    let packets = counts.copied().fold(0, u64::saturating_add);
    let is_scalar_and_exact = variants.iter().all(|group| {
        is(&group.strategy, "fragment_scalar")
            && get!(group.access.proof).is_some_and(|it| it == "exact")
    });
    (packets >= 16 && is_scalar_and_exact).then_some(())?;
    let first = &variants[0];
    let entry = document.entries().iter().find(|entry| entry.owns(first))?;
    let mut causes = items(get!(entry.move_causes.causes)).iter();
    let lead = if causes.any(|it| is(&it.cause, "operand_bank_materialization")) {
        "Look at register placement first: confirm that the entry's operand_bank_materialization moves belong to these accesses before changing the memory layout. "
    } else {
        ""
    };
    let (place, proof) = (place(&first.location), variant(first));
    let action = say!(
        "{lead}{} of {}{place} became {packets} one-element instructions ({proof}). Try a layout in which a lane's elements are neighbours. Wider is not better in itself: a wider form with worse dispersion needs a measured win.",
        first.source_op,
        first.source_root,
    );
    let mut finding = Finding::new("amdgpu.fragment_packet_expansion", entry.name(), action);
    // The layout of a result leaves a lane few neighbours in any view.
    if !is(&first.operation, "load") {
        finding.confidence = Confidence::Experimental;
    }
    for group in variants.iter().take(MOST_CITED) {
        cite!(
            finding,
            group.summary.modeled_packet_count,
            group.access.address.per_lane_packet_bytes,
            group.access.geometry
        );
    }
    Some(finding)
}

fn missing_facts(document: &Document) -> impl Iterator<Item = Finding> {
    let rows = cited!(document.source_low.memory.missing_facts);
    let wants = grouped(rows, |&Cited { item, .. }| {
        (&item.function, &item.general_path, &item.assume)
    });
    wants
        .into_iter()
        .map(|rows| match is(&rows[0].general_path, ORDERED_LOAD) {
            true => missing_noalias(&rows),
            false => missing_fact(&rows),
        })
}

fn missing_noalias(rows: &[Cited<Row<MissingFact>>]) -> Finding {
    let first = &rows[0];
    let loads = rows
        .iter()
        .filter_map(|it| it.packet_count)
        .fold(0, u64::saturating_add);
    let place = place(&first.location);
    let action = say!(
        "{} of {}{place} follows a store that may overlap it, so it can neither be issued earlier nor reuse an earlier load. Loads that are held so: {loads}. If the buffers never overlap, state `buffer.assume.noalias {}` and use its results. A false assumption makes the kernel undefined. Recheck and measure.",
        first.source_op,
        first.source_root,
        first.assume,
    );
    let mut finding = Finding::new("amdgpu.missing_noalias", text(&first.function), action);
    for row in rows.iter().take(MOST_CITED) {
        cite!(finding, row.location.line, row.packet_count, row.assume);
    }
    finding
}

fn missing_fact(rows: &[Cited<Row<MissingFact>>]) -> Finding {
    let first = &rows[0];
    let (id, what) = match is(&first.general_path, "wide_address") {
        true => (
            "amdgpu.wide_addressing",
            "computes a 64-bit address in each lane, since its offset is not known to fit 32 bits",
        ),
        false => (
            "amdgpu.narrow_access",
            "moves its elements in narrow instructions, since they are not known to go together",
        ),
    };
    let others = match rows.len() - 1 {
        0 => String::new(),
        more => format!(" So do {more} more lines."),
    };
    let place = place(&first.location);
    let action = say!(
        "{} of {}{place} {what}.{others} If it holds for every launch, state `index.assume` with [{}] before the value is used, and use its result. A false assumption makes the kernel undefined. Recheck and measure.",
        first.source_op,
        first.source_root,
        first.assume,
    );
    let mut finding = Finding::new(id, text(&first.function), action);
    for row in rows.iter().take(MOST_CITED) {
        cite!(
            finding,
            row.location.line,
            row.packet,
            row.packet_count,
            row.assume
        );
    }
    finding
}
