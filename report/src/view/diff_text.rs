//! `diff`, as text.

use super::{
    page::{Page, access, fill},
    show_text::variant,
};
use crate::json::{fields, items, text};
use serde_json::Value;

fn has_changes(group: &Value) -> bool {
    ["changed", "incomplete"]
        .iter()
        .any(|key| fields(&group[key]).next().is_some())
}

fn metrics(page: &mut Page, depth: usize, group: &Value) {
    for (key, change) in fields(&group["changed"]).chain(fields(&group["incomplete"])) {
        let amount = match (change["delta"].as_i64(), change["change_percent"].as_f64()) {
            (Some(delta), Some(percent)) => format!(" ({delta:+}, {percent:+.1}%)"),
            (Some(delta), None) => format!(" ({delta:+})"),
            (None, _) => String::new(),
        };
        page.line(
            depth,
            format!(
                "{key}: {}{amount}",
                fill("{baseline} -> {candidate}", change)
            ),
        );
    }
}

fn entry(page: &mut Page, entry: &Value) {
    page.heading(fill("Entry {identity.name}", entry));
    for (title, group) in [
        ("Artifact facts", &entry["artifact_facts"]),
        (
            "Compiled execution economics, per workitem",
            &entry["execution_economics"],
        ),
        ("Compiler analysis", &entry["compiler_analysis"]),
        ("Moves", &entry["move_causes"]["totals"]),
    ] {
        if has_changes(group) {
            page.line(1, title);
            metrics(page, 2, group);
        }
    }
    for (rows, template) in [
        (
            &entry["move_causes"]["causes"],
            "Move cause {cause}: {status}",
        ),
        (&entry["residency"], "Residency constraint {name}: {status}"),
        (
            &entry["wait_reasons"],
            "Waits for {counter} {reason}: {status}",
        ),
    ] {
        for row in items(rows).iter().filter(|it| it["status"] != "unchanged") {
            page.line(1, fill(template, row));
            if row["status"] == "changed" {
                metrics(page, 2, &row["metrics"]);
            }
        }
    }
}

fn banks(page: &mut Page, banks: &Value) {
    const LOSS: &str =
        "proof_loss: less is proved of the candidate, so fewer conflicts are not a gain";
    page.heading("Bank service");
    metrics(page, 1, &banks["summary"]);
    if banks["proof_loss"] == true {
        page.line(1, LOSS);
    }
    page.list(1, items(&banks["groups"]), |page, group| {
        page.line(1, access(group) + &fill(" {packet}: {status}", group));
        metrics(page, 2, &group["service"]);
        if group["proof_loss"] == true {
            page.line(
                2,
                format!(
                    "proof_loss: {}",
                    group["unknown_evidence"]["reason"]
                        .as_str()
                        .unwrap_or("fewer exact instructions")
                ),
            );
        }
    });
}

pub fn write(view: &Value) -> String {
    let mut page = Page::default();
    page.line(0, "Loom compile report diff");
    for template in [
        "baseline: {baseline_source}",
        "candidate: {candidate_source}",
        "comparison: {comparison_mode}",
        "entries: {changed_entry_count} changed, {unchanged_entry_count} unchanged",
    ] {
        page.line(1, fill(template, view));
    }
    if view["forced"] == true {
        page.heading("Identity mismatches: the deltas are observational, not causal");
        for mismatch in items(&view["identity_mismatches"]) {
            page.line(1, fill("{path}: {baseline} != {candidate}", mismatch));
        }
    }
    if view["targets"].is_object() {
        page.heading(fill("Targets: {baseline.target_key} ({baseline.target_config}) -> {candidate.target_key} ({candidate.target_config})", &view["targets"]));
        metrics(&mut page, 1, &view["target_capabilities"]);
    }
    items(&view["entries"])
        .iter()
        .for_each(|it| entry(&mut page, it));
    if view["native_layouts"].is_array() {
        page.heading("Native layouts");
        page.list(1, items(&view["native_layouts"]), |page, row| {
            page.line(1, access(row) + &fill(" row {index}: {status}", row));
            if row["status"] == "changed" {
                metrics(page, 2, &row["layout"]);
            }
            if row["selection_change"].is_object() {
                page.line(
                    2,
                    fill(
                        "selection: {baseline} -> {candidate}",
                        &row["selection_change"],
                    ),
                );
            }
        });
    }
    if view["subgroup_access"].is_object() {
        page.heading("Wave memory geometry");
        page.list(
            1,
            items(&view["subgroup_access"]["sources"]),
            |page, source| {
                page.line(1, access(source));
                for change in items(&source["variants"]) {
                    for side in ["baseline", "candidate"]
                        .into_iter()
                        .filter(|it| change[it].is_object())
                    {
                        page.line(
                            2,
                            format!(
                                "{}, {side}: {}",
                                text(&change["status"]),
                                variant(&change[side])
                            ),
                        );
                    }
                }
            },
        );
    }
    if view["bank_service"].is_object() {
        banks(&mut page, &view["bank_service"]);
    }
    page.0
}
