//! The findings on bank conflicts.

use super::{
    finding::{Cited, Confidence, Finding, cite, cited},
    page::{place, say},
};
use crate::{
    json::{grouped, text},
    model::{
        bank::{NO_MODEL, UNVALIDATED},
        residency::LDS,
    },
    schema::{BankGroup, Document, Rounds, Row, get, is},
};

type Group<'a> = Cited<'a, Row<BankGroup>>;

fn has_own_conflict(group: &BankGroup) -> bool {
    get!(group.summary.structural.extra_round_count) > Some(&0)
}

/// The rounds of the group or of its stand-in, if some are extra.
fn conflicted_rounds(group: &BankGroup) -> Option<&Rounds> {
    let rounds = match has_own_conflict(group) {
        true => &get!(group.summary.structural)?.rounds,
        false => &group.stand_in.as_ref()?.rounds,
    };
    (rounds.extra_round_count? > 0).then_some(rounds)
}

/// One for each kernel whose workgroup memory is not judged, since its processor has no model.
pub fn unknown_banks(document: &Document) -> impl Iterator<Item = Finding> {
    let unjudged = cited!(document.source_low.memory.bank_service_groups)
        .filter(|group| get!(group.unknown_evidence.reason).is_some_and(|it| it == NO_MODEL));
    grouped(unjudged, |&Cited { item, .. }| &item.function).into_iter().map(|groups| {
        let action = say!(
            "The kernel uses workgroup memory, and there is no model of the banks of {}, so this report cannot tell whether its accesses conflict. A report for a processor that has a model names the conflicts and the pitch that hold there. Benchmark padded pitches.",
            document.target_key,
        );
        let first = &groups[0];
        let mut finding = Finding::new("amdgpu.lds_no_bank_model", text(&first.function), action);
        cite!(finding, first.source_root, first.unknown_evidence.reason);
        finding
    })
}

/// The worst comes first.
pub fn bank_conflicts(document: &Document) -> Vec<Finding> {
    let mut conflicted: Vec<_> = cited!(document.source_low.memory.bank_service_groups)
        .filter_map(|group| Some((conflicted_rounds(group.item)?, group)))
        .collect();
    conflicted.sort_by_key(|it| std::cmp::Reverse(it.0.extra_round_count));
    let findings = conflicted.iter().map(|(rounds, group)| {
        let mut finding = conflict(group, rounds);
        add_pitch(&mut finding, document, group);
        if group.model.is_some() {
            add_unproved(&mut finding, document, group);
        }
        add_headroom(&mut finding, document, group);
        finding.action += " Then check pressure, total LDS size, residency and measured time.";
        finding
    });
    findings.collect()
}

fn conflict(group: &Group, rounds: &Rounds) -> Finding {
    let (id, model) = match &group.model {
        Some(model) => ("amdgpu.lds_bank_service", Some(model)),
        None => ("amdgpu.lds_unmodeled_service", get!(group.stand_in.model)),
    };
    let (place, bytes) = (
        place(&group.location),
        text(model.and_then(|it| it.packet_bytes)),
    );
    let action = say!(
        "{} of {}{place} needs {} rounds instead of {} of bank service, at {bytes} bytes per lane.",
        group.packet,
        group.source_root,
        rounds.required_round_count,
        rounds.uncontended_round_count,
    );
    let mut finding = Finding::new(id, text(&group.function), action);
    if group
        .model
        .as_ref()
        .is_none_or(|it| is(&it.evidence, UNVALIDATED))
    {
        finding.confidence = Confidence::Experimental;
    }
    cite!(finding, group.source_root, group.packet);
    if has_own_conflict(group) {
        cite!(
            finding,
            group.summary.structural.required_round_count,
            group.summary.structural.uncontended_round_count,
            group.summary.structural.extra_round_count
        );
    } else {
        cite!(
            finding,
            group.stand_in.required_round_count,
            group.stand_in.uncontended_round_count,
            group.stand_in.extra_round_count
        );
    }
    if group.model.is_some() {
        cite!(finding, group.model.packet_bytes, group.model.evidence);
    } else {
        finding.action += " This instruction has no model: the rounds are those of a plain one at each of its addresses.";
        cite!(
            finding,
            group.stand_in.model.packet_bytes,
            group.stand_in.model.evidence
        );
    }
    finding
}

fn add_pitch(finding: &mut Finding, document: &Document, group: &Group) {
    let search = cited!(document.source_low.memory.pitch_searches)
        .find(|it| it.function == group.function && it.source_root == group.source_root);
    if let Some(search) = search.as_ref().filter(|it| is(&it.outcome, "found")) {
        finding.action += &say!(
            " Change the row pitch of {} from {} bytes ({} elements) to {} bytes ({} elements), in every writer and reader, and its size to {} bytes. That is the smallest pitch proved best for all of its loads and stores that keeps residency: extra rounds go from {} to {}.",
            search.source_root,
            search.current.pitch_bytes,
            search.current.pitch_elements,
            search.best.pitch_bytes,
            search.best.pitch_elements,
            search.best.buffer_bytes,
            search.current.extra_round_count,
            search.best.extra_round_count,
        );
        if search.stand_in_packet_count > Some(0) && group.model.is_some() {
            finding.action += " The search judged instructions that have no model as plain ones.";
        }
        cite!(
            finding,
            search.best.pitch_bytes,
            search.best.pitch_elements,
            search.best.buffer_bytes,
            search.best.extra_round_count
        );
    } else if search.as_ref().is_none_or(|it| it.costly.is_none()) {
        finding.action += " Try a pitch, padding or lane mapping that keeps the width, in every writer and reader.";
    }
    if let Some(search) = search {
        if search.costly.is_some() {
            finding.action += &say!(
                " A pitch of {} bytes ({} elements), with a size of {} bytes, takes the extra rounds from {} to {}. Its price is residency: {} waves per SIMD in place of {}.",
                search.costly.pitch_bytes,
                search.costly.pitch_elements,
                search.costly.buffer_bytes,
                search.current.extra_round_count,
                search.costly.extra_round_count,
                search.costly_tier,
                search.current_tier,
            );
            cite!(
                finding,
                search.costly.pitch_bytes,
                search.costly.extra_round_count,
                search.costly_tier
            );
        }
        cite!(finding, search.reason);
    }
}

fn add_unproved(finding: &mut Finding, document: &Document, group: &Group) {
    let unproved: Vec<_> = cited!(document.source_low.memory.bank_service_groups)
        .filter(|it| it.function == group.function && it.source_root == group.source_root)
        .filter(|it| it.unknown_evidence.is_some())
        .collect();
    if !unproved.is_empty() {
        finding.action +=
            " The evidence lists the accesses to the buffer that are unknown or unmodeled.";
    }
    for other in unproved {
        cite!(
            finding,
            other.packet,
            other.summary.unknown_packet_count,
            other.summary.unmodeled_packet_count
        );
    }
}

fn add_headroom(finding: &mut Finding, document: &Document, group: &Group) {
    let memory = cited!(document.residency_constraints.rows)
        .find(|it| it.function == group.function && is(&it.name, LDS));
    if let Some(memory) = memory.filter(|it| it.growth_units_within_tier.is_some()) {
        finding.action += &say!(
            " At this launch and register use, {} bytes of growth fit before residency drops; space saved in another buffer can pay for more.",
            memory.growth_units_within_tier,
        );
        cite!(finding, memory.units, memory.growth_units_within_tier);
    }
}
