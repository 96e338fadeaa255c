//! What the passes decided: template choices, loop policies and boundary projections.

use super::rows::{add_rows, add_to_table, length};
use crate::{
    evidence::{Compilation, Decision, ReportMode},
    json::grouped,
    schema::{
        Pipeline, PipelineStage, ProjectionRow, Projections, SourceLow, TemplateSelection, Unroll,
        is, items, new,
    },
};
use loom_decisions::{Decided, Projection, Stage};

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

fn projection(ty: &str, components: Option<&(usize, String)>) -> ProjectionRow {
    let (extents, element) = shape(ty);
    let suffix = components.map(|it| shape(&it.1).0);
    new!(ProjectionRow {
        source_type: ty,
        source_element_type: element,
        source_rank: extents.len(),
        projected_prefix_rank: suffix
            .as_ref()
            .map(|it| extents.len().saturating_sub(it.len())),
        source_shape: extents,
        component_count: components.map(|it| it.0),
        component_shape: suffix,
    })
}

fn stage_rows(number: usize, depth: u64, stages: &[(&str, Stage)]) -> Vec<PipelineStage> {
    let mut rows = Vec::new();
    for (position, (op, part)) in stages.iter().enumerate() {
        let is_in = [*part != Stage::Consumer, *part != Stage::Producer];
        let kinds = [("producer", depth.saturating_sub(1)), ("consumer", 0)];
        rows.extend(kinds.into_iter().zip(is_in).filter(|it| it.1).map(
            |((stage, lookahead), _)| {
                new!(PipelineStage {
                    r#loop: number,
                    position: position,
                    op: *op,
                    partition: if *part == Stage::Both {
                        "guarded"
                    } else {
                        "whole"
                    },
                    stage: stage,
                    iteration_lookahead: lookahead,
                })
            },
        ));
    }
    rows
}

/// Adds the rows of one function.
fn add_function(decisions: &[&Decision], source: &mut SourceLow) {
    let mut pipelines = 0..;
    let mut projected = Vec::new();
    for Decision {
        function,
        place,
        what,
    } in decisions
    {
        match what {
            Decided::Selection { winner: None, .. } => {}
            Decided::Selection {
                family,
                winner: Some(provider),
            } => {
                let row = new!(TemplateSelection {
                    family: family,
                    provider: provider,
                    location: place.as_ref()
                });
                add_to_table(&mut source.template_selections, function, [row]);
            }
            Decided::Unroll {
                factor,
                trips,
                schedule,
            } => {
                let row = new!(Unroll {
                    full: factor.is_none(),
                    factor: *factor,
                    trip_count: *trips,
                    schedule: *schedule,
                    location: place.as_ref()
                });
                add_to_table(&mut source.loop_unrolls, function, [row]);
            }
            Decided::Pipeline {
                depth,
                values_per_record,
                reads,
                stages,
            } => {
                let number = pipelines.next().unwrap_or_default();
                let row = new!(Pipeline {
                    r#loop: number,
                    schedule: "read_ahead",
                    outcome: if *reads > 0 { "pipelined" } else { "serial" },
                    depth: *depth,
                    queue_records: if *reads > 0 { depth - 1 } else { 0 },
                    values_per_record: *values_per_record,
                    read_count: *reads,
                    location: place.as_ref(),
                });
                let table = source.loop_pipelines.get_or_insert_default();
                add_rows(&mut table.rows, function, [row]);
                add_rows(
                    &mut table.stages,
                    function,
                    stage_rows(number, *depth, stages),
                );
            }
            Decided::Projection(Projection {
                value,
                ty,
                outcome,
                reason,
                components,
            }) => {
                // The decisions of one loop follow each other, in the order of its values.
                if projected
                    .last()
                    .is_none_or(|(at, last)| *at != place || last >= value)
                {
                    projected.push((place, *value));
                }
                let operation = projected.len() - 1;
                projected[operation].1 = *value;
                let row = new!(ProjectionRow {
                    source_op: "scf.for",
                    operation: operation,
                    boundary: "loop_state",
                    source_value: *value,
                    projection: "loop-vector-bank",
                    outcome: *outcome,
                    reason: *reason,
                    location: place.as_ref(),
                    ..projection(ty, components.as_ref())
                });
                let table = source.boundary_projections.get_or_insert_default();
                add_rows(&mut table.rows, function, [row]);
            }
        }
    }
}

fn counted(projections: Projections) -> Projections {
    let count = |outcome| {
        let rows = items(projections.rows.as_ref()).iter();
        rows.filter(|it| is(&it.outcome, outcome)).count()
    };
    new!(Projections {
        count: length(&projections.rows),
        selected_count: count("selected"),
        preserved_count: count("preserved"),
        rejected_count: count("rejected"),
        ..projections
    })
}

pub fn add(compilation: &Compilation, source: &mut SourceLow) {
    for decisions in grouped(&compilation.decisions, |it| &it.function) {
        add_function(&decisions, source);
    }
    let is_summary = compilation.mode != ReportMode::Details;
    source.loop_unrolls.take_if(|_| is_summary);
    if let Some(pipelines) = &mut source.loop_pipelines {
        pipelines.count = length(&pipelines.rows);
        pipelines.stages.take_if(|_| is_summary);
    }
    source.boundary_projections = source.boundary_projections.take().map(counted);
    if let Some(projections) = &mut source.boundary_projections {
        projections.rows.take_if(|_| is_summary);
    }
}
