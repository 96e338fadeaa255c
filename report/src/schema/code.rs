//! Waits, moves, register pressure and spills in the machine code.

use super::{mix::InstructionMix, record::records, table::Location};

records! {
    pub struct InstructionRow {
        offset: u64,
        text: String,
        block: u64,
        execution_count: u64,
        location: Location,
    }

    pub struct WaitSummary {
        action_count: u64,
        explicit_action_count: u64,
        planned_action_count: u64,
        full_drain_count: u64,
        partial_wait_count: u64,
        drained_count: u64,
        max_drained_count: u64,
        max_outstanding_before: u64,
        max_full_drain_outstanding_before: u64,
        ..unknown
    }

    /// The waits on one counter, or those of them that have one reason.
    pub struct WaitGroup {
        counter: String,
        reason: String,
        summary: WaitSummary,
        ..unknown
    }

    pub struct WaitAction {
        counter: String,
        action: String,
        reason: String,
        block_index: u64,
        in_loop: bool,
        scheduled_ordinal: u64,
        target_count: u64,
        outstanding_before: u64,
        outstanding_after: u64,
        drained_count: u64,
        producer_operation: String,
        producer_descriptor_key: String,
        producer_semantic_tag: String,
        producer_move_cause: String,
        producer_value: String,
        producer_location: Location,
        consumer_operation: String,
        consumer_descriptor_key: String,
        consumer_semantic_tag: String,
        consumer_move_cause: String,
        consumer_value: String,
        consumer_location: Location,
    }

    pub struct MoveCauses {
        packet_count: u64,
        unit_count: u64,
        kind_count: u64,
        causes: Vec<MoveCause>,
        ..unknown
    }

    pub struct MoveCause {
        cause: String,
        packet_count: u64,
        unit_count: u64,
        ..unknown
    }

    /// The moves that have one cause and one place.
    pub struct MoveRow {
        moves..MoveCause,
        source_op: String,
        value: String,
        location: Location,
    }

    /// Where a register file is fullest.
    pub struct PeakRow {
        register_class: String,
        peak_block: Block,
        peak_operation: String,
        peak_live_units: u64,
        peak_point: u64,
        location: Location,
    }

    /// The registers that are live at a peak and have one origin.
    pub struct PressureOrigin {
        register_class: String,
        peak_block: Block,
        peak_operation: String,
        writer..Origin,
        live_units: u64,
        live_values: u64,
        ..unknown
    }

    /// Where a value came from.
    pub struct Origin {
        origin: String,
        semantic_tag: String,
        origin_operation: String,
        sample_value: String,
        location: Location,
    }

    /// One place in scratch memory.
    pub struct Spill {
        kind: String,
        value: String,
        register_class: String,
        slot_index: u64,
        slot_space: String,
        byte_size: u64,
        store_count: u64,
        store_bytes: u64,
        reload_count: u64,
        reload_bytes: u64,
        writer..Origin,
    }

    /// The runs of one family of instructions in one block.
    pub struct Band {
        block: u64,
        origin: String,
        band_count: u64,
        node_count: u64,
        max_band_node_count: u64,
        static_instruction_mix: InstructionMix,
        dynamic_instruction_mix: InstructionMix,
    }
}

/// We number the blocks, and upstream names them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum Block {
    Number(usize),
    Name(String),
}
