//! What the passes decided: template choices, loop policies and boundary projections.

use super::Rows;
use crate::{
    evidence::{Compilation, Decided, Decision, ReportMode},
    json::{grouped, merged, object, rows},
};
use serde_json::Value;

/// The extents and the element of a type such as `vector<4x4xf32>`. A dynamic extent is -1.
fn shape(ty: &str) -> (Vec<i64>, &str) {
    let mut rest = ty
        .strip_prefix("vector<")
        .and_then(|it| it.strip_suffix('>'))
        .unwrap_or(ty);
    let mut extents = Vec::new();
    loop {
        let (extent, after) = match rest.split_once("]x") {
            Some((_, after)) if rest.starts_with('[') => (Some(-1), after),
            _ => rest
                .split_once('x')
                .map_or((None, rest), |(extent, after)| (extent.parse().ok(), after)),
        };
        let Some(extent) = extent else {
            return (extents, rest);
        };
        extents.push(extent);
        rest = after;
    }
}

fn projection(ty: &str, components: Option<&(usize, String)>) -> Value {
    let (extents, element) = shape(ty);
    let suffix = components.map(|it| shape(&it.1).0);
    object! {
        "source_type": ty,
        "source_element_type": element,
        "source_rank": extents.len(),
        "projected_prefix_rank": suffix.as_ref().map(|it| extents.len().saturating_sub(it.len())),
        "source_shape": extents,
        "component_count": components.map(|it| it.0),
        "component_shape": suffix,
    }
}

fn stage_rows(number: usize, depth: u64, stages: &[(&str, [bool; 2])]) -> Vec<Value> {
    let mut rows = Vec::new();
    for (position, (op, is_in)) in stages.iter().enumerate() {
        let kinds = [("producer", depth.saturating_sub(1)), ("consumer", 0)];
        rows.extend(kinds.into_iter().zip(is_in).filter(|it| *it.1).map(
            |((stage, lookahead), _)| {
                object! {
                    "loop": number,
                    "position": position,
                    "op": *op,
                    "partition": if *is_in == [true; 2] { "guarded" } else { "whole" },
                    "stage": stage,
                    "iteration_lookahead": lookahead,
                }
            },
        ));
    }
    rows
}

/// Adds the rows of one function.
fn add_function(decisions: &[&Decision], rows: &mut Rows) {
    let mut pipelines = 0..;
    let mut projected = Vec::new();
    for Decision {
        function,
        place,
        what,
    } in decisions
    {
        let (name, row) = match what {
            Decided::Template { family, provider } => (
                "templates",
                object! {"family": &**family, "provider": &**provider},
            ),
            Decided::Unroll {
                factor,
                trips,
                schedule,
            } => (
                "unrolls",
                object! {"full": factor.is_none(), "factor": *factor, "trip_count": *trips, "schedule": *schedule},
            ),
            Decided::Pipeline {
                depth,
                values_per_record,
                reads,
                stages,
            } => {
                let number = pipelines.next().unwrap_or_default();
                rows.add("stages", function, stage_rows(number, *depth, stages));
                (
                    "pipelines",
                    object! {
                        "loop": number,
                        "schedule": "read_ahead",
                        "outcome": if *reads > 0 { "pipelined" } else { "serial" },
                        "depth": *depth,
                        "queue_records": if *reads > 0 { depth - 1 } else { 0 },
                        "values_per_record": *values_per_record,
                        "read_count": *reads,
                    },
                )
            }
            Decided::Projection {
                value,
                ty,
                outcome,
                reason,
                components,
            } => {
                // The decisions of one loop follow each other, in the order of its values.
                if projected
                    .last()
                    .is_none_or(|(at, last)| *at != place || last >= value)
                {
                    projected.push((place, *value));
                }
                let operation = projected.len() - 1;
                projected[operation].1 = *value;
                let head = object! {
                    "source_op": "scf.for",
                    "operation": operation,
                    "boundary": "loop_state",
                    "source_value": *value,
                    "projection": "loop-vector-bank",
                    "outcome": *outcome,
                    "reason": *reason,
                };
                (
                    "projections",
                    merged(head, projection(ty, components.as_ref())),
                )
            }
        };
        rows.add(
            name,
            function,
            [merged(row, object! {"location": place.as_ref()})],
        );
    }
}

pub fn describe(compilation: &Compilation) -> Value {
    let is_detailed = compilation.mode == ReportMode::Details;
    let mut all = Rows::default();
    for decisions in grouped(&compilation.decisions, |it| &it.function) {
        add_function(&decisions, &mut all);
    }
    let stages = all.array("stages").filter(|_| is_detailed);
    let projections = all.table("projections").map(|table| {
        let count = |outcome: &str| {
            rows(&table)
                .iter()
                .filter(|it| it["outcome"] == outcome)
                .count()
        };
        object! {
            "count": rows(&table).len(),
            "selected_count": count("selected"),
            "preserved_count": count("preserved"),
            "rejected_count": count("rejected"),
            "rows": is_detailed.then(|| table["rows"].clone()),
        }
    });
    object! {
        "template_selections": all.table("templates"),
        "loop_unrolls": all.table("unrolls").filter(|_| is_detailed),
        "loop_pipelines": all.table("pipelines").map(|table| merged(table, object! {"stages": stages})),
        "boundary_projections": projections,
    }
}
