//! What became of the ops of the source.

use super::{
    banks::{BankGroup, BankService, BankSummary, PitchSearch},
    decisions::{Pipelines, Projections, TemplateSelection, Unroll},
    layouts::Layout,
    memory::{AccessGroup, AccessSummary, MissingFact, PacketIdentity, SubgroupAccess, Traffic},
    record::records,
    table::{Location, RowTable, Rows},
};

records! {
    pub struct SourceLow {
        operation_unit: String,
        #[serde(skip_deserializing)]
        selection_summaries: RowTable<SelectionSummary>,
        rows: Rows<Selection>,
        memory: Memory,
        #[serde(skip_deserializing)]
        memory_rows: Rows<MemoryRow>,
        template_selections: RowTable<TemplateSelection>,
        #[serde(skip_deserializing)]
        loop_unrolls: RowTable<Unroll>,
        loop_pipelines: Pipelines,
        boundary_projections: Projections,
    }

    /// How one kind of op was expanded.
    pub struct SelectionSummary {
        source_op: String,
        source_op_kind: u64,
        selection: String,
        selected_op_count: u64,
        emitted_low_op_count: u64,
        maximum_emitted_low_op_count: u64,
    }

    /// How one op was expanded.
    pub struct Selection {
        source_op: String,
        selection: String,
        descriptor_key: String,
        emitted_low_op_count: u64,
        instruction_count: u64,
        value: String,
        location: Location,
        layout..Layout,
        ..unknown
    }

    pub struct MemorySummaries {
        bank_service: BankSummary,
        subgroup_access: AccessSummary,
    }

    /// Each count is the length of the array that follows it.
    pub struct Memory {
        summaries..MemorySummaries,
        root_count: u64,
        #[serde(skip_deserializing)]
        roots: Rows<Traffic>,
        argument_count: u64,
        #[serde(skip_deserializing)]
        arguments: Rows<Traffic>,
        argument_packet_count: u64,
        #[serde(skip_deserializing)]
        argument_packets: Rows<Traffic>,
        strategy_count: u64,
        #[serde(skip_deserializing)]
        strategies: Rows<Traffic>,
        bank_service_group_count: u64,
        bank_service_groups: Rows<BankGroup>,
        subgroup_access_group_count: u64,
        subgroup_access_groups: Rows<AccessGroup>,
        pitch_search_count: u64,
        pitch_searches: Rows<PitchSearch>,
        missing_fact_count: u64,
        missing_facts: Rows<MissingFact>,
    }

    /// One memory instruction.
    pub struct MemoryRow {
        identity..PacketIdentity,
        location: Location,
        instruction_offset: u64,
        address_form: String,
        element_bytes: i64,
        vector_lanes: u64,
        issued_read_byte_count: u64,
        issued_write_byte_count: u64,
        execution_count: u64,
        bank_service: BankService,
        subgroup_access: SubgroupAccess,
    }
}
