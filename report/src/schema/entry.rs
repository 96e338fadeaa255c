//! The totals of one kernel.

use super::{
    code::{MoveCauses, WaitSummary},
    mix::{Economics, InstructionMix},
    record::{InOrder, new, records},
    resources::TargetResources,
    source::MemorySummaries,
    table::Row,
};

records! {
    /// It has the figures of [`Sections`], under flat names.
    pub struct Entry {
        index: u64,
        source_function: String,
        function: String,
        target_export: String,
        target_export_symbol: String,
        workload: Workload,
        target_bundle: String,
        target_snapshot: String,
        target_config: String,
        emission..Emission,
        private_memory_bytes: u64,
        local_memory_bytes: u64,
        allocation_spill_count: u64,
        allocation_scalar_spill_count: u64,
        allocation_materialized_spill_storage_count: u64,
        allocation_materialized_spill_storage_bytes: u64,
        allocation_materialized_spill_store_count: u64,
        allocation_materialized_spill_store_bytes: u64,
        allocation_materialized_reload_count: u64,
        allocation_materialized_reload_bytes: u64,
        register_pressure_peak_live_units: u64,
        static_instruction_mix: InstructionMix,
        dynamic_instruction_mix: InOrder<InstructionMix>,
        #[serde(skip_deserializing)]
        economics: Economics,
        target_resources: TargetResources,
        move_causes: InOrder<MoveCauses>,
        wait_plan: WaitSummary,
        target_insertions: Insertions,
        source_low_memory: MemorySummaries,
    }

    /// What identifies an entry. The first name that it has is the one to display.
    pub struct EntryNames {
        source_function: String,
        target_export: String,
        function: String,
        target_export_symbol: String,
    }

    /// The figures of a kernel that has machine code.
    pub struct Sections {
        emission: Emission,
        memory: Storage,
        allocation: Allocation,
        schedule: Schedule,
        static_instruction_mix: InstructionMix,
        dynamic_instruction_mix: InstructionMix,
        economics: Economics,
        target_resources: TargetResources,
        move_causes: MoveCauses,
        wait_plan: WaitSummary,
        target_insertions: Insertions,
    }

    pub struct Workload {
        workgroup_size: Extents,
        workgroup_count: Extents,
        dispatch_workitem_count: u64,
        ..unknown
    }

    pub struct Extents {
        x: u64,
        y: u64,
        z: u64,
        flat: u64,
        ..unknown
    }

    pub struct Emission {
        instruction_count: u64,
        /// Only upstream writes it.
        body_instruction_count: u64,
        /// Only upstream writes it.
        entry_instruction_count: u64,
        coissued_instruction_count: u64,
        coissued_component_count: u64,
        code_byte_count: u64,
        code_storage_byte_count: u64,
    }

    pub struct Storage {
        private_bytes: u64,
        local_bytes: u64,
    }

    pub struct Allocation {
        spill_count: u64,
        scalar_spill_count: u64,
        materialized_spill_storage_count: u64,
        materialized_spill_storage_bytes: u64,
        materialized_spill_store_count: u64,
        materialized_spill_store_bytes: u64,
        materialized_reload_count: u64,
        materialized_reload_bytes: u64,
    }

    pub struct Schedule {
        register_pressure_peak_live_units: u64,
    }

    /// Delays and padding against hazards.
    pub struct Insertions {
        static_packet_count: u64,
        exact_dynamic_packet_count: u64,
        unknown_dynamic_packet_count: u64,
        dynamic_packet_count: u64,
    }
}

impl From<Sections> for Entry {
    fn from(sections: Sections) -> Self {
        let memory = sections.memory.unwrap_or_default();
        let spills = sections.allocation.unwrap_or_default();
        let schedule = sections.schedule.unwrap_or_default();
        Self {
            emission: sections.emission.unwrap_or_default(),
            private_memory_bytes: memory.private_bytes,
            local_memory_bytes: memory.local_bytes,
            allocation_spill_count: spills.spill_count,
            allocation_scalar_spill_count: spills.scalar_spill_count,
            allocation_materialized_spill_storage_count: spills.materialized_spill_storage_count,
            allocation_materialized_spill_storage_bytes: spills.materialized_spill_storage_bytes,
            allocation_materialized_spill_store_count: spills.materialized_spill_store_count,
            allocation_materialized_spill_store_bytes: spills.materialized_spill_store_bytes,
            allocation_materialized_reload_count: spills.materialized_reload_count,
            allocation_materialized_reload_bytes: spills.materialized_reload_bytes,
            register_pressure_peak_live_units: schedule.register_pressure_peak_live_units,
            static_instruction_mix: sections.static_instruction_mix,
            dynamic_instruction_mix: sections.dynamic_instruction_mix.map(InOrder::from),
            economics: sections.economics,
            target_resources: sections.target_resources,
            move_causes: sections.move_causes.map(InOrder::from),
            wait_plan: sections.wait_plan,
            target_insertions: sections.target_insertions,
            ..Self::default()
        }
    }
}

impl Entry {
    pub fn names(&self) -> EntryNames {
        new!(EntryNames {
            source_function: &self.source_function,
            target_export: &self.target_export,
            function: &self.function,
            target_export_symbol: &self.target_export_symbol,
        })
    }

    /// The first of its [`EntryNames`].
    pub fn name(&self) -> &str {
        let names = [
            &self.source_function,
            &self.target_export,
            &self.function,
            &self.target_export_symbol,
        ];
        names.into_iter().flatten().next().map_or("", |name| name)
    }

    pub fn owns<T>(&self, row: &Row<T>) -> bool {
        row.function.is_some() && [&self.function, &self.source_function].contains(&&row.function)
    }
}
