//! What the passes decided: template choices, loop policies and boundary projections.

use super::{
    record::{is, records},
    table::{Location, Rows},
};

records! {
    pub struct TemplateSelection {
        family: String,
        provider: String,
        location: Location,
        ..unknown
    }

    pub struct Unroll {
        full: bool,
        factor: u64,
        trip_count: u64,
        schedule: String,
        location: Location,
    }

    pub struct Pipelines {
        count: u64,
        rows: Rows<Pipeline>,
        stages: Rows<PipelineStage>,
        ..unknown
    }

    pub struct Pipeline {
        r#loop: u64,
        schedule: String,
        outcome: String,
        depth: u64,
        queue_records: u64,
        values_per_record: u64,
        read_count: u64,
        location: Location,
        ..unknown
    }

    /// One op of a loop's body, in the producer or in the consumer.
    pub struct PipelineStage {
        r#loop: u64,
        position: u64,
        op: String,
        partition: String,
        stage: String,
        iteration_lookahead: u64,
        ..unknown
    }

    pub struct Projections {
        count: u64,
        selected_count: u64,
        preserved_count: u64,
        rejected_count: u64,
        rows: Rows<ProjectionRow>,
        ..unknown
    }

    /// Whether a vector that a loop carries was split into its components.
    pub struct ProjectionRow {
        source_op: String,
        operation: u64,
        boundary: String,
        source_value: u64,
        projection: String,
        outcome: String,
        reason: String,
        source_type: String,
        source_element_type: String,
        source_rank: u64,
        projected_prefix_rank: u64,
        source_shape: Vec<i64>,
        component_count: u64,
        component_shape: Vec<i64>,
        location: Location,
        ..unknown
    }
}

impl Pipeline {
    pub fn reads_ahead(&self) -> bool {
        is(&self.outcome, "pipelined")
    }
}
