//! `show`, as text.

use super::{
    page::{Page, access, fill, pairs, place},
    show::without,
};
use crate::json::{count, fields, grouped, items, rows, text};
use serde_json::Value;

type Section = fn(&mut Page, &Value);

pub fn write(view: &Value) -> String {
    let mut page = Page::default();
    header(&mut page, view);
    for entry in items(&view["entries"]) {
        write_entry(&mut page, entry);
    }
    let sections: [(_, _, Section); 6] = [
        ("template_selections", "Template choices", templates),
        ("loop_pipelines", "Source loop pipelines", pipelines),
        (
            "boundary_projections",
            "Source boundary projections",
            projections,
        ),
        ("native_layouts", "Native layouts", layouts),
        ("subgroup_access", "Wave memory geometry", geometry),
        ("bank_service", "Bank service", banks),
    ];
    for (key, title, write) in sections.into_iter().filter(|it| !view[it.0].is_null()) {
        page.heading(title);
        write(&mut page, &view[key]);
    }
    page.0
}

fn or_none(line: String) -> String {
    if line.is_empty() { "none".into() } else { line }
}

fn header(page: &mut Page, view: &Value) {
    page.line(0, "Loom compile report");
    for template in [
        "source: {source} ({container_kind})",
        "schema: version {schema_version}, {identity.mode}",
        "status: {status.name} ({status.code})",
        "artifact: {identity.artifact_kind}, {identity.artifact_format}, by {identity.backend}",
        "target: {identity.target_family} {identity.target_key}",
        "specialization: {identity.target_bundle}, {identity.target_snapshot}, {identity.target_config}",
    ] {
        page.line(1, fill(template, view));
    }
    page.line(
        1,
        format!(
            "config: {}",
            or_none(pairs(&view["identity"]["config_bindings"]))
        ),
    );
    page.list(1, items(&view["diagnostics"]), |page, it| {
        page.line(
            1,
            fill("{severity}: {source}:{line}:{column}: {message}", it),
        )
    });
}

/// The fields that are not 0, and then the names of those that are.
fn metrics(page: &mut Page, metrics: &Value) {
    let zeros: Vec<_> = fields(metrics)
        .filter(|it| *it.1 == 0)
        .map(|it| it.0.as_str())
        .collect();
    page.fields(2, &without(metrics, &zeros));
    for names in zeros.chunks(4) {
        page.line(2, format!("zero: {}", names.join(", ")));
    }
    if fields(metrics).next().is_none() {
        page.line(2, "unavailable");
    }
}

fn write_entry(page: &mut Page, entry: &Value) {
    page.heading(fill("Entry {identity.name}", entry));
    let size = |key: &str| match &entry["workload"][key] {
        Value::Null => "set by the launch".into(),
        size => fill("{x}x{y}x{z}", size),
    };
    page.line(
        1,
        format!(
            "launch: workgroup size {}, workgroup count {}",
            size("workgroup_size"),
            size("workgroup_count")
        ),
    );
    page.line(1, "Artifact facts");
    metrics(page, &entry["artifact_facts"]);
    page.line(1, "Compiled execution economics");
    economics(page, &entry["execution_economics"]);
    page.line(1, "Compiler analysis");
    metrics(page, &entry["compiler_analysis"]);
    if entry["residency"].is_object() {
        page.line(1, "Residency constraints");
        residency(page, entry);
    }
    if entry["pressure_origins"].is_array() {
        page.line(1, "Largest values at the peak of register pressure");
        for row in items(&entry["pressure_origins"]) {
            let value = row["sample_value"]
                .as_str()
                .map(|it| format!(" {it}"))
                .unwrap_or_default();
            page.line(
                2,
                fill("{live_units} {register_class}: {semantic_tag}", row) + &value + &place(row),
            );
        }
    }
    if entry["move_causes"]["causes"].is_array() {
        page.line(
            1,
            fill(
                "Move causes: {packet_count} moves of {unit_count} registers",
                &entry["move_causes"],
            ),
        );
        for cause in items(&entry["move_causes"]["causes"]) {
            page.line(
                2,
                fill(
                    "{cause}: {packet_count} moves of {unit_count} registers",
                    cause,
                ),
            );
        }
    }
    if entry["wait_reasons"].is_array() {
        page.line(1, "Waits");
        for row in items(&entry["wait_reasons"]) {
            page.line(2, fill("{counter} {reason}: full={summary.full_drain_count} partial={summary.partial_wait_count}", row));
        }
    }
}

fn economics(page: &mut Page, economics: &Value) {
    let scopes = &economics["scopes"];
    if !scopes.is_object() {
        return page.line(
            2,
            format!(
                "unavailable: {}",
                economics["reason"]
                    .as_str()
                    .unwrap_or("no machine code was read")
            ),
        );
    }
    page.line(
        2,
        "instructions and their declared widths, with both arms of each branch; the rest are 0",
    );
    for (key, value) in fields(&scopes["workitem"]["metrics"]).filter(|it| *it.1 != 0) {
        let workgroup = scopes["workgroup"]["metrics"][key]
            .as_u64()
            .map(|it| format!(", {it} per workgroup"));
        page.line(
            2,
            format!(
                "{key}: {value} per workitem{}",
                workgroup.unwrap_or_default()
            ),
        );
    }
}

/// `amdgpu.lds by 256 bytes/workgroup to at most 21504`, for every limiter.
pub fn requirements(residency: &Value) -> Option<String> {
    let each = |(name, it)| {
        format!(
            "{name} {}",
            fill(
                "by {reduction} {unit}/{allocation_scope} to at most {maximum_units}",
                it
            )
        )
    };
    let parts: Vec<_> = fields(&residency["next_tier_requirements"])
        .map(each)
        .collect();
    (!parts.is_empty()).then(|| parts.join(" and "))
}

fn residency(page: &mut Page, entry: &Value) {
    let residency = &entry["residency"];
    for (name, row) in fields(&residency["resources"]) {
        let usage = match row["kind"] == "fixed_limit" {
            true => "fixed by the launch shape".into(),
            false => fill(
                "{units} {unit}/{allocation_scope}, allocated as {rounded_units} (granule {allocation_granularity}) of {pool_units} per {pool_scope}",
                row,
            ),
        };
        let mark = if row["limiting"] == true {
            ", limiting"
        } else {
            ""
        };
        page.line(
            2,
            format!(
                "{name}: {usage}; allows {} waves{mark}",
                text(&row["independent_tier"])
            ),
        );
    }
    if let Some(requirements) = requirements(residency) {
        page.line(
            2,
            fill(
                "next tier {compiler_analysis.residency_next_better_tier}: reduce ",
                entry,
            ) + &requirements,
        );
    }
    for reason in items(&residency["unavailable_reasons"]) {
        page.line(2, format!("exact residency unavailable: {}", text(reason)));
    }
}

fn templates(page: &mut Page, table: &Value) {
    let sites = grouped(rows(table), |it| without(it, &["index"]).to_string());
    page.list(1, sites.iter().map(|it| it[0]), |page, row| {
        page.line(
            1,
            fill("{function}: @{family} -> @{provider}", row) + &place(row),
        )
    });
}

fn pipelines(page: &mut Page, table: &Value) {
    page.list(1, rows(table), |page, row| {
        page.line(1, fill("{function} loop {loop}: {outcome} depth={depth} queue_records={queue_records} values_per_record={values_per_record} reads={read_count}", row));
        let stages = items(&table["stages"]).iter().filter(|it| it["function"] == row["function"] && it["loop"] == row["loop"]);
        page.list(2, stages, |page, stage| {
            let partition = if stage["partition"] == "guarded" { " partition=guarded" } else { "" };
            page.line(2, fill("{position}: {op} {stage} iteration_lookahead={iteration_lookahead}", stage) + partition);
        });
    });
}

fn projections(page: &mut Page, table: &Value) {
    page.line(
        1,
        fill(
            "selected={selected_count} preserved={preserved_count} rejected={rejected_count}",
            table,
        ),
    );
    page.list(1, rows(table), |page, row| {
        let mut line = fill("{function} {source_op}[{operation}] {boundary}[{source_value}]: {projection} {outcome} {source_type}", row);
        if count(&row["component_count"]) > 0 {
            let extents: String = items(&row["component_shape"]).iter().map(|it| format!("{it}x")).collect();
            let element = text(&row["source_element_type"]);
            let ty = if extents.is_empty() { element } else { format!("vector<{extents}{element}>") };
            line += &format!(" -> {} x {ty}", row["component_count"]);
        }
        page.line(1, line + &fill(" reason={reason}", row));
    });
}

/// `(name / divisor % modulus) * factor`, without the steps that do nothing.
fn digit(name: &str, term: &Value, factor: &Value) -> String {
    let quotient = if term["divisor"] == 1 {
        name.into()
    } else {
        format!("{name} / {}", term["divisor"])
    };
    let digit = if term["modulus"] == 0 {
        quotient
    } else {
        format!("{quotient} % {}", term["modulus"])
    };
    if *factor == 1 {
        digit
    } else {
        format!("({digit}) * {factor}")
    }
}

fn sum(terms: impl Iterator<Item = String>) -> String {
    terms
        .reduce(|sum, term| format!("{sum} + {term}"))
        .unwrap_or("0".into())
}

fn transition(page: &mut Page, it: &Value) {
    page.line(
        2,
        fill(
            "{source_role} {source_type} -> {destination_role} {destination_type}",
            it,
        ),
    );
    for (key, what) in [
        ("participant_changes", "cross participants"),
        ("local_position_changes", "change position"),
    ] {
        if let (Some(part), Some(all @ 1..)) =
            (it[key].as_u64(), it["destination_positions"].as_u64())
        {
            page.line(
                2,
                format!("{part}/{all} ({}%) {what}", part.saturating_mul(100) / all),
            );
        }
    }
    for dimension in ["participant", "position"]
        .into_iter()
        .filter(|_| it["source_owner_factors"].is_array())
    {
        let factors = items(&it["source_owner_factors"])
            .iter()
            .filter(|it| it["source_owner_dimension"] == dimension);
        let terms =
            factors.map(|it| digit(&text(&it["destination_dimension"]), it, &it["multiplier"]));
        page.line(2, format!("source.{dimension} = {}", sum(terms)));
    }
}

fn layouts(page: &mut Page, layouts: &Value) {
    let kinds = grouped(items(layouts), |it| {
        crate::json::pick(it, &["function", "native_contraction", "native_transition"]).to_string()
    });
    for alike in kinds {
        let (row, contraction) = (alike[0], &alike[0]["native_contraction"]);
        page.line(
            1,
            format!("{} x{}, first{}", access(row), alike.len(), place(row)),
        );
        if contraction.is_object() {
            page.line(
                2,
                fill(
                    "tile {tile.m}x{tile.n}x{tile.k} over {participants} participants",
                    contraction,
                ),
            );
            for role in ["lhs", "rhs", "accumulator", "result"] {
                let template = match contraction[role]["evidence"] == "exact" {
                    true => {
                        ": exact, {registers_per_participant} registers and {payload_elements_per_participant} elements each; {physical_positions} positions for {logical_coordinates} coordinates, with {owners_per_coordinate.minimum} to {owners_per_coordinate.maximum} owners"
                    }
                    false => ": {evidence}",
                };
                page.line(2, role.to_owned() + &fill(template, &contraction[role]));
            }
        } else {
            transition(page, &row["native_transition"]);
        }
        if let Some(instruction) = row["descriptor_key"].as_str() {
            page.line(2, format!("instruction: {instruction}"));
        }
    }
}

/// The proof of one variant of an access.
pub fn variant(group: &Value) -> String {
    let head = fill("{packet} x{summary.modeled_packet_count}: ", group);
    let (address, geometry) = (&group["access"]["address"], &group["access"]["geometry"]);
    if !geometry.is_object() {
        return head + &fill("unknown, {access.unknown_reason}", group);
    }
    let offset = match address["lane_terms"].as_array() {
        Some(_) if address["lane_mapping"] == "linear" => {
            fill("lane * {linear_lane_stride_bytes}", address)
        }
        Some(terms) => sum(terms.iter().map(|it| digit("lane", it, &it["byte_stride"]))),
        None => "a table".into(),
    };
    let is_overlapping =
        count(&geometry["subgroup_requested_bytes"]) > count(&geometry["subgroup_unique_bytes"]);
    let sizes = fill(
        "requested={subgroup_requested_bytes} unique={subgroup_unique_bytes} span={subgroup_span_bytes} gap={maximum_uncovered_gap_bytes} adjacent_delta={maximum_adjacent_lane_delta_bytes} {interval_coverage}",
        geometry,
    );
    format!(
        "{head}{} bytes per lane at {offset}; {sizes}{}",
        address["per_lane_packet_bytes"],
        if is_overlapping { ", overlapping" } else { "" }
    )
}

fn geometry(page: &mut Page, view: &Value) {
    page.line(
        1,
        fill(
            "exact={exact_packet_count} unknown={unknown_packet_count}",
            &view["summary"],
        ),
    );
    let mut previous = String::new();
    let sources = grouped(items(&view["groups"]), |it| access(it));
    page.list(1, sources.concat(), |page, group| {
        if std::mem::replace(&mut previous, access(group)) != previous {
            page.line(1, access(group) + &place(group));
        }
        page.line(2, variant(group));
    });
}

const ROUNDS: &str = "required={required_round_count} uncontended={uncontended_round_count} extra={extra_round_count}";

fn bank_summary(page: &mut Page, depth: usize, summary: &Value) {
    page.line(depth, fill("instructions: exact={exact_packet_count} unknown={unknown_packet_count} unmodeled={unmodeled_packet_count}", summary));
    if summary["structural"].is_object() {
        page.line(
            depth,
            fill(
                &format!(
                    "static rounds: {ROUNDS} conflicted_instructions={{conflicted_packet_count}}"
                ),
                &summary["structural"],
            ),
        );
    }
    if summary["dynamic"]["required_round_count"].is_u64() {
        page.line(
            depth,
            fill(
                &format!(
                    "dynamic rounds: {ROUNDS} uncounted_instructions={{unknown_packet_count}}"
                ),
                &summary["dynamic"],
            ),
        );
    }
}

fn banks(page: &mut Page, view: &Value) {
    bank_summary(page, 1, &view["summary"]);
    let is_notable = |it: &&Value| {
        it["unknown_evidence"].is_object()
            || count(&it["summary"]["structural"]["extra_round_count"]) > 0
    };
    page.list(
        1,
        items(&view["groups"]).iter().filter(is_notable),
        |page, group| {
            page.line(
                1,
                format!(
                    "{} {}{}",
                    access(group),
                    text(&group["packet"]),
                    place(group)
                ),
            );
            bank_summary(page, 2, &group["summary"]);
            if group["model"].is_object() {
                page.line(2, fill("model: {key} ({evidence})", &group["model"]));
            }
            if group["unknown_evidence"].is_object() {
                let others = if group["unknown_evidence"]["mixed_reasons"] == true {
                    ", and others"
                } else {
                    ""
                };
                page.line(
                    2,
                    fill("missing proof: {unknown_evidence.reason}", group) + others,
                );
            }
            if group["stand_in"].is_object() {
                page.line(
                    2,
                    fill(
                        &format!("as a plain instruction at each address: {ROUNDS}"),
                        &group["stand_in"],
                    ),
                );
            }
        },
    );
}
