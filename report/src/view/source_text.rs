//! The sections on the source's loops, layouts and accesses, as text.

use super::{
    page::{Page, access, place, say, words},
    show::Groups,
};
use crate::{
    json::{grouped, text},
    schema::{
        AccessGroup, AccessSummary, BankGroup, BankSummary, Contraction, DIMENSIONS, Pipelines,
        Projections, Rounds, Row, RowTable, Selection, TemplateSelection, Transition, get, is,
        items,
    },
};

pub fn templates(page: &mut Page, table: &RowTable<TemplateSelection>) {
    let sites = grouped(items(table.rows.as_ref()), |&it| (&it.function, &it.fields));
    page.list(1, sites.iter().map(|it| it[0]), |page, row| {
        let choice = say!("{}: @{} -> @{}", row.function, row.family, row.provider);
        page.line(1, choice + &place(&row.location))
    });
}

pub fn pipelines(page: &mut Page, table: &Pipelines) {
    page.list(1, items(table.rows.as_ref()), |page, row| {
        page.line(
            1,
            say!(
                "{} loop {}: {} depth={} queue_records={} values_per_record={} reads={}",
                row.function,
                row.r#loop,
                row.outcome,
                row.depth,
                row.queue_records,
                row.values_per_record,
                row.read_count
            ),
        );
        let stages = items(table.stages.as_ref()).iter();
        let own = stages.filter(|it| it.function == row.function && it.r#loop == row.r#loop);
        page.list(2, own, |page, it| {
            let partition = if is(&it.partition, "guarded") {
                " partition=guarded"
            } else {
                ""
            };
            page.line(
                2,
                say!(
                    "{}: {} {} iteration_lookahead={}{partition}",
                    it.position,
                    it.op,
                    it.stage,
                    it.iteration_lookahead
                ),
            );
        });
    });
}

pub fn projections(page: &mut Page, table: &Projections) {
    page.line(
        1,
        say!(
            "selected={} preserved={} rejected={}",
            table.selected_count,
            table.preserved_count,
            table.rejected_count
        ),
    );
    page.list(1, items(table.rows.as_ref()), |page, row| {
        let mut line = say!(
            "{} {}[{}] {}[{}]: {} {} {}",
            row.function,
            row.source_op,
            row.operation,
            row.boundary,
            row.source_value,
            row.projection,
            row.outcome,
            row.source_type
        );
        if let Some(count @ 1..) = row.component_count {
            let extents = items(row.component_shape.as_ref()).iter();
            let extents: String = extents.map(|it| format!("{it}x")).collect();
            let element = text(&row.source_element_type);
            line += &match extents.is_empty() {
                true => format!(" -> {count} x {element}"),
                false => format!(" -> {count} x vector<{extents}{element}>"),
            };
        }
        page.line(1, line + &say!(" reason={}", row.reason));
    });
}

/// `(name / divisor % modulus) * factor`, without the steps that do nothing.
fn digit(name: &str, [divisor, modulus, factor]: [Option<i64>; 3]) -> String {
    let mut digit = name.to_owned();
    if divisor != Some(1) {
        digit += &format!(" / {}", text(divisor));
    }
    if modulus != Some(0) {
        digit += &format!(" % {}", text(modulus));
    }
    match factor {
        Some(1) => digit,
        _ => format!("({digit}) * {}", text(factor)),
    }
}

fn sum(terms: impl Iterator<Item = String>) -> String {
    terms
        .reduce(|sum, term| format!("{sum} + {term}"))
        .unwrap_or("0".into())
}

fn transition(page: &mut Page, repack: &Transition) {
    page.line(
        2,
        say!(
            "{} {} -> {} {}",
            repack.source_role,
            repack.source_type,
            repack.destination_role,
            repack.destination_type
        ),
    );
    for (part, what) in [
        (repack.participant_changes, "cross participants"),
        (repack.local_position_changes, "change position"),
    ] {
        if let (Some(part), Some(all @ 1..)) = (part, repack.destination_positions) {
            let percent = part.saturating_mul(100) / all;
            page.line(2, format!("{part}/{all} ({percent}%) {what}"));
        }
    }
    let Some(factors) = &repack.source_owner_factors else {
        return;
    };
    for dimension in DIMENSIONS {
        let own = factors
            .iter()
            .filter(|it| is(&it.source_owner_dimension, dimension));
        let terms = own.map(|factor| {
            let name = text(&factor.destination_dimension);
            digit(&name, [factor.divisor, factor.modulus, factor.multiplier])
        });
        page.line(2, format!("source.{dimension} = {}", sum(terms)));
    }
}

fn contraction(page: &mut Page, product: &Contraction) {
    page.line(
        2,
        say!(
            "tile {}x{}x{} over {} participants",
            product.tile.m,
            product.tile.n,
            product.tile.k,
            product.participants
        ),
    );
    for (name, role) in [
        ("lhs", &product.lhs),
        ("rhs", &product.rhs),
        ("accumulator", &product.accumulator),
        ("result", &product.result),
    ] {
        let role = role.clone().unwrap_or_default();
        let mut line = say!("{name}: {}", role.evidence);
        if is(&role.evidence, "exact") {
            line += &say!(
                ", {} registers and {} elements each; {} positions for {} coordinates, with {} to {} owners",
                role.registers_per_participant,
                role.payload_elements_per_participant,
                role.physical_positions,
                role.logical_coordinates,
                role.owners_per_coordinate.minimum,
                role.owners_per_coordinate.maximum
            );
        }
        page.line(2, line);
    }
}

pub fn layouts(page: &mut Page, rows: &[&Row<Selection>]) {
    for alike in grouped(rows, |&it| (&it.function, &it.layout)) {
        let (row, count) = (alike[0], alike.len());
        let op = words(&[&row.function, &row.source_op]);
        page.line(1, format!("{op} x{count}, first{}", place(&row.location)));
        if let Some(product) = &row.native_contraction {
            contraction(page, product);
        } else if let Some(repack) = &row.native_transition {
            transition(page, repack);
        }
        if let Some(instruction) = &row.descriptor_key {
            page.line(2, format!("instruction: {instruction}"));
        }
    }
}

/// The proof of one variant of an access.
pub fn variant(group: &AccessGroup) -> String {
    let head = say!("{} x{}: ", group.packet, group.summary.modeled_packet_count);
    let Some(geometry) = get!(group.access.geometry) else {
        return say!("{head}unknown, {}", group.access.unknown_reason);
    };
    let address = get!(group.access.address).cloned().unwrap_or_default();
    let offset = match &address.lane_terms {
        Some(_) if is(&address.lane_mapping, "linear") => {
            say!("lane * {}", address.linear_lane_stride_bytes)
        }
        Some(terms) => sum(terms
            .iter()
            .map(|it| digit("lane", [it.divisor, it.modulus, it.byte_stride]))),
        None => "a table".into(),
    };
    let sizes = say!(
        "requested={} unique={} span={} gap={} adjacent_delta={} {}",
        geometry.subgroup_requested_bytes,
        geometry.subgroup_unique_bytes,
        geometry.subgroup_span_bytes,
        geometry.maximum_uncovered_gap_bytes,
        geometry.maximum_adjacent_lane_delta_bytes,
        geometry.interval_coverage
    );
    let is_overlapping = geometry.subgroup_requested_bytes > geometry.subgroup_unique_bytes;
    let mark = if is_overlapping { ", overlapping" } else { "" };
    say!(
        "{head}{} bytes per lane at {offset}; {sizes}{mark}",
        address.per_lane_packet_bytes
    )
}

pub fn geometry(page: &mut Page, view: &Groups<AccessSummary, AccessGroup>) {
    page.line(
        1,
        say!(
            "exact={} unknown={}",
            view.summary.exact_packet_count,
            view.summary.unknown_packet_count
        ),
    );
    let mut previous = String::new();
    let sources = grouped(&view.groups, |it| access(&it.function, it));
    page.list(1, sources.concat(), |page, group| {
        let source = access(&group.function, group);
        if std::mem::replace(&mut previous, source.clone()) != source {
            page.line(1, source + &place(&group.location));
        }
        page.line(2, variant(group));
    });
}

fn rounds(rounds: &Rounds) -> String {
    say!(
        "required={} uncontended={} extra={}",
        rounds.required_round_count,
        rounds.uncontended_round_count,
        rounds.extra_round_count
    )
}

fn bank_summary(page: &mut Page, depth: usize, summary: Option<&BankSummary>) {
    let summary = summary.cloned().unwrap_or_default();
    page.line(
        depth,
        say!(
            "instructions: exact={} unknown={} unmodeled={}",
            summary.exact_packet_count,
            summary.unknown_packet_count,
            summary.unmodeled_packet_count
        ),
    );
    if let Some(fixed) = &summary.structural {
        let rounds = rounds(fixed);
        page.line(
            depth,
            say!(
                "static rounds: {rounds} conflicted_instructions={}",
                fixed.conflicted_packet_count
            ),
        );
    }
    if let Some(dynamic) = summary
        .dynamic
        .filter(|it| it.required_round_count.is_some())
    {
        let rounds = rounds(&dynamic);
        page.line(
            depth,
            say!(
                "dynamic rounds: {rounds} uncounted_instructions={}",
                dynamic.unknown_packet_count
            ),
        );
    }
}

pub fn banks(page: &mut Page, view: &Groups<BankSummary, BankGroup>) {
    bank_summary(page, 1, view.summary.as_ref());
    let notable = view.groups.iter().filter(|group| {
        group.unknown_evidence.is_some()
            || get!(group.summary.structural.extra_round_count) > Some(&0)
    });
    page.list(1, notable, |page, group| {
        let (source, place) = (access(&group.function, group), place(&group.location));
        page.line(1, say!("{source} {}{place}", group.packet));
        bank_summary(page, 2, group.summary.as_ref());
        if let Some(model) = &group.model {
            page.line(2, say!("model: {} ({})", model.key, model.evidence));
        }
        if let Some(missing) = &group.unknown_evidence {
            let is_mixed = missing.mixed_reasons == Some(true);
            let others = if is_mixed { ", and others" } else { "" };
            page.line(2, say!("missing proof: {}{others}", missing.reason));
        }
        if let Some(stand_in) = &group.stand_in {
            let rounds = rounds(stand_in);
            page.line(
                2,
                format!("as a plain instruction at each address: {rounds}"),
            );
        }
    });
}
