//! `show`, as text.

use super::{
    entry::{EntryView, Execution, ResidencyView},
    page::{Page, place, say},
    show::Show,
    source_text::{banks, geometry, layouts, pipelines, projections, templates},
};
use crate::{
    json::{fields, text, to_json},
    schema::{ConstraintKind, Extents, SCHEMA_VERSION, get, items},
};
use serde_json::Value;

pub fn write(view: &Show) -> String {
    let mut page = Page::default();
    header(&mut page, view);
    for entry in &view.entries {
        write_entry(&mut page, entry);
    }
    page.section("Template choices", view.template_selections, templates);
    page.section("Source loop pipelines", view.loop_pipelines, pipelines);
    page.section(
        "Source boundary projections",
        view.boundary_projections,
        projections,
    );
    page.section("Native layouts", view.native_layouts.as_deref(), layouts);
    page.section(
        "Wave memory geometry",
        view.subgroup_access.as_ref(),
        geometry,
    );
    page.section("Bank service", view.bank_service.as_ref(), banks);
    page.0
}

fn header(page: &mut Page, view: &Show) {
    let identity = &view.identity;
    let bindings = identity.config_bindings.iter().flatten();
    let config = bindings
        .map(|(key, value)| format!("{key}={}", text(value)))
        .reduce(|line, pair| format!("{line} {pair}"));
    page.line(0, "Loom compile report");
    for line in [
        format!("source: {} ({})", view.source, view.container_kind),
        say!("schema: version {SCHEMA_VERSION}, {}", identity.mode),
        say!("status: {} ({})", view.status.name, view.status.code),
        say!(
            "artifact: {}, {}, by {}",
            identity.artifact_kind,
            identity.artifact_format,
            identity.backend
        ),
        say!("target: {} {}", identity.target_family, identity.target_key),
        say!(
            "specialization: {}, {}, {}",
            identity.target_bundle,
            identity.target_snapshot,
            identity.target_config
        ),
        format!("config: {}", config.as_deref().unwrap_or("none")),
    ] {
        page.line(1, line);
    }
    page.list(1, items(view.diagnostics.as_ref()), |page, it| {
        page.line(
            1,
            say!(
                "{}: {}:{}:{}: {}",
                it.severity,
                it.source,
                it.line,
                it.column,
                it.message
            ),
        )
    });
}

/// The fields that are not 0, and then the names of those that are.
fn metrics(page: &mut Page, metrics: &Value) {
    page.fields(2, fields(metrics).filter(|it| *it.1 != 0));
    let zeros = fields(metrics).filter(|it| *it.1 == 0);
    for names in Vec::from_iter(zeros.map(|it| it.0.as_str())).chunks(4) {
        page.line(2, format!("zero: {}", names.join(", ")));
    }
    if fields(metrics).next().is_none() {
        page.line(2, "unavailable");
    }
}

fn write_entry(page: &mut Page, entry: &EntryView) {
    let figures = &entry.figures;
    page.heading(format!("Entry {}", entry.identity.name));
    let describe = |extents: Option<&Extents>| match extents {
        Some(it) => say!("{}x{}x{}", it.x, it.y, it.z),
        None => "set by the launch".into(),
    };
    let size = describe(get!(entry.workload.workgroup_size));
    let count = describe(get!(entry.workload.workgroup_count));
    page.line(
        1,
        format!("launch: workgroup size {size}, workgroup count {count}"),
    );
    page.line(1, "Artifact facts");
    metrics(page, &to_json(&figures.artifact_facts));
    page.line(1, "Compiled execution economics");
    economics(page, figures.execution_economics.as_ref());
    page.line(1, "Compiler analysis");
    metrics(page, &to_json(&figures.compiler_analysis));
    if let Some(view) = &figures.residency {
        page.line(1, "Residency constraints");
        residency(
            page,
            view,
            figures.compiler_analysis.residency_next_better_tier,
        );
    }
    if !entry.pressure_origins.is_empty() {
        page.line(1, "Largest values at the peak of register pressure");
    }
    for row in &entry.pressure_origins {
        let head = say!(
            "{} {}: {}",
            row.live_units,
            row.register_class,
            row.semantic_tag
        );
        let value = row.sample_value.as_ref().map(|it| format!(" {it}"));
        page.line(2, head + &value.unwrap_or_default() + &place(&row.location));
    }
    if let Some(all) = figures
        .move_causes
        .as_ref()
        .filter(|it| it.causes.is_some())
    {
        page.line(
            1,
            say!(
                "Move causes: {} moves of {} registers",
                all.packet_count,
                all.unit_count
            ),
        );
        for it in items(all.causes.as_ref()) {
            page.line(
                2,
                say!(
                    "{}: {} moves of {} registers",
                    it.cause,
                    it.packet_count,
                    it.unit_count
                ),
            );
        }
    }
    if !figures.wait_reasons.is_empty() {
        page.line(1, "Waits");
    }
    for row in &figures.wait_reasons {
        page.line(
            2,
            say!(
                "{} {}: full={} partial={}",
                row.counter,
                row.reason,
                row.summary.full_drain_count,
                row.summary.partial_wait_count
            ),
        );
    }
}

fn economics(page: &mut Page, execution: Option<&Execution>) {
    let Some(scopes) = execution.and_then(|it| it.scopes.as_ref()) else {
        let reason = execution.and_then(|it| it.reason.as_deref());
        let reason = reason.unwrap_or("no machine code was read");
        return page.line(2, format!("unavailable: {reason}"));
    };
    page.line(
        2,
        "instructions and their declared widths, with both arms of each branch; the rest are 0",
    );
    let metrics = get!(scopes.workitem.metrics).into_iter().flatten();
    for (key, value) in metrics.filter(|it| *it.1 != 0) {
        let workgroup = get!(scopes.workgroup.metrics).and_then(|it| it.get(key));
        let workgroup = workgroup.map_or(String::new(), |it| format!(", {it} per workgroup"));
        page.line(2, format!("{key}: {value} per workitem{workgroup}"));
    }
}

fn residency(page: &mut Page, residency: &ResidencyView, next_tier: Option<u64>) {
    for (name, row) in &residency.resources.0 {
        let usage = match row.kind {
            Some(ConstraintKind::FixedLimit) => "fixed by the launch shape".into(),
            _ => say!(
                "{} {}/{}, allocated as {} (granule {}) of {} per {}",
                row.units,
                row.unit,
                row.allocation_scope,
                row.rounded_units,
                row.allocation_granularity,
                row.pool_units,
                row.pool_scope
            ),
        };
        let mark = if row.is_limiting() { ", limiting" } else { "" };
        page.line(
            2,
            say!(
                "{name}: {usage}; allows {} waves{mark}",
                row.independent_tier
            ),
        );
    }
    if let Some(requirements) = residency.requirements() {
        page.line(
            2,
            format!("next tier {}: reduce {requirements}", text(next_tier)),
        );
    }
    for reason in items(residency.unavailable_reasons.as_ref()) {
        page.line(2, format!("exact residency unavailable: {reason}"));
    }
}
