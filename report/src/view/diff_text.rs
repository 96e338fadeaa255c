//! `diff`, as text.

use super::{
    changes::{Both, Metrics, Status},
    diff::{AccessDiff, BankDiff, Basis, Diff, EntryDiff, LayoutChange, RowChange, RowIdentity},
    page::{Page, access, say, words},
    source_text::variant,
};
use crate::{json::text, schema::get};

fn metrics(page: &mut Page, depth: usize, metrics: &Metrics) {
    for (key, change) in metrics.changes() {
        let amount = match (change.delta, change.change_percent) {
            (Some(delta), Some(percent)) => format!(" ({delta:+}, {percent:+.1}%)"),
            (Some(delta), None) => format!(" ({delta:+})"),
            (None, _) => String::new(),
        };
        let (before, after) = (
            text(&change.values.baseline),
            text(&change.values.candidate),
        );
        page.line(depth, format!("{key}: {before} -> {after}{amount}"));
    }
}

fn rows(page: &mut Page, rows: &[RowChange], title: fn(&RowIdentity) -> String) {
    for row in rows.iter().filter(|it| it.status != Status::Unchanged) {
        page.line(1, format!("{}: {}", title(&row.identity), text(row.status)));
        if let (Status::Changed, Some(changes)) = (row.status, &row.metrics) {
            metrics(page, 2, changes);
        }
    }
}

fn entry(page: &mut Page, entry: &EntryDiff) {
    page.heading(format!("Entry {}", entry.identity.name));
    for (title, group) in [
        ("Artifact facts", &entry.artifact_facts),
        (
            "Compiled execution economics, per workitem",
            &entry.execution_economics,
        ),
        ("Compiler analysis", &entry.compiler_analysis),
        ("Moves", &entry.move_causes.totals),
    ] {
        if group.changes().next().is_some() {
            page.line(1, title);
            metrics(page, 2, group);
        }
    }
    rows(page, &entry.move_causes.causes, |it| {
        say!("Move cause {}", it.cause)
    });
    rows(page, &entry.residency, |it| {
        say!("Residency constraint {}", it.name)
    });
    rows(page, &entry.wait_reasons, |it| {
        say!("Waits for {} {}", it.counter, it.reason)
    });
}

fn layouts(page: &mut Page, changes: &[LayoutChange]) {
    page.list(1, changes, |page, change| {
        let (row, status) = (&change.identity, text(change.status));
        let op = words(&[&row.function, &row.source_op]);
        page.line(1, say!("{op} row {}: {status}", row.index));
        if let (Status::Changed, Some(layout)) = (change.status, &change.layout) {
            metrics(page, 2, layout);
        }
        if let Some(both) = &change.selection_change {
            page.line(
                2,
                say!("selection: {} -> {}", both.baseline, both.candidate),
            );
        }
    });
}

fn geometry(page: &mut Page, diff: &AccessDiff) {
    page.list(1, &diff.sources, |page, source| {
        page.line(1, access(&source.identity.function, &source.identity));
        for change in &source.variants {
            let status = text(change.status);
            if let Some(group) = &change.baseline {
                page.line(2, format!("{status}, baseline: {}", variant(group)));
            }
            if let Some(group) = &change.candidate {
                page.line(2, format!("{status}, candidate: {}", variant(group)));
            }
        }
    });
}

fn banks(page: &mut Page, banks: &BankDiff) {
    const LOSS: &str =
        "proof_loss: less is proved of the candidate, so fewer conflicts are not a gain";
    metrics(page, 1, &banks.summary);
    if banks.proof_loss {
        page.line(1, LOSS);
    }
    page.list(1, &banks.groups, |page, group| {
        let (row, status) = (&group.identity, text(group.status));
        page.line(
            1,
            access(&row.function, row) + &say!(" {}: {status}", row.packet),
        );
        metrics(page, 2, &group.service);
        if group.proof_loss {
            let reason = get!(group.unknown_evidence.reason);
            let reason = reason.map_or("fewer exact instructions", String::as_str);
            page.line(2, format!("proof_loss: {reason}"));
        }
    });
}

pub fn write(diff: &Diff) -> String {
    let mut page = Page::default();
    let comparison = match diff.basis {
        Basis::Exact { .. } => "exact",
        Basis::Target { .. } => "target",
        Basis::Forced { .. } => "forced",
    };
    let (changed, unchanged) = (diff.changed_entry_count, diff.unchanged_entry_count);
    page.line(0, "Loom compile report diff");
    page.line(1, format!("baseline: {}", diff.baseline_source));
    page.line(1, format!("candidate: {}", diff.candidate_source));
    page.line(1, format!("comparison: {comparison}"));
    page.line(
        1,
        format!("entries: {changed} changed, {unchanged} unchanged"),
    );
    match &diff.basis {
        Basis::Exact { .. } => {}
        Basis::Target {
            targets,
            target_capabilities,
            ..
        } => {
            let Both {
                baseline,
                candidate,
            } = &**targets;
            let [from, to] =
                [baseline, candidate].map(|it| say!("{} ({})", it.target_key, it.target_config));
            page.heading(format!("Targets: {from} -> {to}"));
            metrics(&mut page, 1, target_capabilities);
        }
        Basis::Forced {
            identity_mismatches,
            ..
        } => {
            page.heading("Identity mismatches: the deltas are observational, not causal");
            for mismatch in identity_mismatches {
                page.line(1, mismatch.to_text());
            }
        }
    }
    diff.entries.iter().for_each(|it| entry(&mut page, it));
    let changed_layouts = Some(&*diff.native_layouts).filter(|it| !it.is_empty());
    page.section("Native layouts", changed_layouts, layouts);
    page.section(
        "Wave memory geometry",
        diff.subgroup_access.as_ref(),
        geometry,
    );
    page.section("Bank service", diff.bank_service.as_ref(), banks);
    page.0
}
