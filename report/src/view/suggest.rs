//! An ordered queue of experiments, and the findings that hold for any target.

use super::{
    advice::amdgpu_findings,
    finding::{Cited, Finding, cite, cited},
    main_cost::{MainCost, main_cost},
    page::{Page, place, say},
};
use crate::{
    Report,
    json::text,
    model::residency::Limits,
    schema::{Document, Pipeline, ProjectionRow, Row, is, new, records},
};
use serde::Serialize;

fn pipeline(document: &Document, row: Cited<Row<Pipeline>>) -> Option<Finding> {
    let entry = cited!(document.entries.rows).find(|entry| entry.owns(&row))?;
    let records = row.queue_records.unwrap_or(0);
    let queue = records.saturating_mul(row.values_per_record.unwrap_or(0));
    let place = place(&row.location);
    let action = say!(
        "Loop {}{place} reads ahead at depth {}, and queues {queue} SSA values, which is not a register count. Compile it at a smaller depth (1 is the serial control) with unroll and workload fixed, then compare registers, spills, occupancy and measured time. One report shows use and cost, not a change in cost.",
        row.r#loop,
        row.depth,
    );
    let mut finding = Finding::new("scf.compare_pipeline_depth", text(&row.function), action);
    cite!(
        finding,
        row.depth,
        row.queue_records,
        row.values_per_record,
        row.read_count,
        entry.target_resources.scalar.r#final.register_count,
        entry.target_resources.vector.r#final.register_count,
        entry.allocation_spill_count,
        entry.target_resources.occupancy_percent,
        entry.private_memory_bytes,
        entry.code_byte_count,
    );
    Some(finding)
}

fn projection(row: Cited<Row<ProjectionRow>>) -> Option<Finding> {
    let (id, change) = match row.reason.as_deref()? {
        "non_static_component_access" => (
            "vector.compare_static_bank_access",
            "is indexed at run time. If the range of components is small and bounded, unroll the selection or carry the components explicitly",
        ),
        "inconsistent_component_access" => (
            "vector.compare_uniform_bank_components",
            "is accessed in components of several shapes. Use one shape instead of mixed prefix ranks",
        ),
        "unsupported_value_use" => (
            "vector.compare_componentwise_bank_state",
            "has a consumer of the whole value. Rewrite that consumer by components",
        ),
        _ => return None,
    };
    let place = place(&row.location);
    let action = say!(
        "The carried {}{place} {change}. Confirm that its projection becomes selected, then compare registers, spills, occupancy, code size, compile time and run time at a fixed workload and schedule. Selection alone proves no gain.",
        row.source_type,
    );
    let mut finding = Finding::new(id, text(&row.function), action);
    cite!(
        finding,
        row.operation,
        row.source_value,
        row.source_type,
        row.outcome,
        row.reason
    );
    Some(finding)
}

/// The model of the target, or why there is no advice for it.
fn limits(document: &Document) -> Result<Limits, &'static str> {
    match &document.target_key {
        _ if !is(&document.target_family, "amdgpu") => Err("unsupported_target_family"),
        None => Err("missing_target_key"),
        Some(key) if key.starts_with("gfx") => Limits::of(key).ok_or("unknown_target_key"),
        Some(_) => Err("invalid_target_key"),
    }
}

/// All findings, the experimental ones too.
pub fn findings(document: &Document) -> Vec<Finding> {
    if !document.has_succeeded() {
        return Vec::new();
    }
    let pipelines = cited!(document.source_low.loop_pipelines.rows)
        .filter(|row| row.reads_ahead())
        .filter_map(|row| pipeline(document, row));
    let projections = cited!(document.source_low.boundary_projections.rows)
        .filter(|row| is(&row.outcome, "rejected"))
        .filter_map(projection);
    let target = limits(document).map(|limits| amdgpu_findings(document, &limits));
    let all = pipelines.chain(projections);
    all.chain(target.unwrap_or_default()).collect()
}

records! {
    pub struct AdvisedTarget {
        family: String,
        key: String,
    }
}

#[derive(Serialize)]
pub struct Queue<'a> {
    source: &'a str,
    target: AdvisedTarget,
    provider: &'static str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_unavailable_reason: Option<&'static str>,
    report_mode: &'a Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    main_costs: Vec<MainCost>,
    hidden_experimental_count: usize,
    finding_count: usize,
    findings: Vec<Finding>,
}

impl<'a> Queue<'a> {
    pub fn of(report: &'a Report, include_experimental: bool) -> Self {
        let document = &report.document;
        let (shown, hidden): (Vec<_>, Vec<_>) = findings(document)
            .into_iter()
            .partition(|it| include_experimental || !it.is_experimental());
        let target_reason = limits(document).err();
        let reason = match document.has_succeeded() {
            true => target_reason.filter(|_| shown.is_empty()),
            false => Some("compilation_failed"),
        };
        Self {
            source: &report.source,
            target: new!(AdvisedTarget {
                family: &document.target_family,
                key: &document.target_key
            }),
            provider: target_reason.map_or("amdgpu", |_| "source"),
            status: reason.map_or("available", |_| "unavailable"),
            reason,
            target_unavailable_reason: target_reason,
            report_mode: &document.mode,
            main_costs: document
                .entries()
                .iter()
                .filter_map(|it| main_cost(document, it))
                .collect(),
            hidden_experimental_count: hidden.len(),
            finding_count: shown.len(),
            findings: shown,
        }
    }
}

pub fn write(queue: &Queue) -> String {
    let mut page = Page::default();
    let Queue { target, status, .. } = queue;
    page.line(0, "Loom compile report suggestions");
    page.line(1, format!("source: {}", queue.source));
    page.line(1, say!("target: {} {}", target.family, target.key));
    match queue.reason {
        Some(reason) => page.line(1, format!("status: {status} ({reason})")),
        None => page.line(1, format!("status: {status}")),
    }
    if let Some(reason) = queue.target_unavailable_reason {
        page.line(1, format!("target_unavailable_reason: {reason}"));
    }
    if is(queue.report_mode, "summary") {
        page.line(
            1,
            "note: the main cost, bank conflicts and missing facts need a details report",
        );
    }
    if let hidden @ 1.. = queue.hidden_experimental_count {
        page.line(
            1,
            format!("note: --include-experimental shows {hidden} more"),
        );
    }
    for cost in &queue.main_costs {
        page.line(1, format!("main cost of {}: {}", cost.entry, cost.text));
    }
    if queue.findings.is_empty() {
        page.line(1, "findings: none");
    }
    for finding in &queue.findings {
        page.heading(format!("[{}] {}", finding.id, finding.entry));
        page.line(1, format!("confidence: {}", text(finding.confidence)));
        page.line(1, format!("action: {}", finding.action));
        page.line(1, "evidence:");
        page.fields(2, &finding.evidence);
    }
    page.0
}
