//! The top of a report, and what it may come in.

use super::{
    code::{Band, InstructionRow, MoveRow, PeakRow, PressureOrigin, Spill, WaitAction, WaitGroup},
    entry::{Entry, Sections, Workload},
    record::{get, items, records},
    resources::ConstraintRow,
    source::SourceLow,
    table::{RowTable, Table},
    time::TimeEstimate,
};
use serde_json::Value;

pub const KIND: &str = "loom.compile_report";
pub const SCHEMA_VERSION: u64 = 0;

records! {
    /// What no view uses is not read.
    pub struct Document {
        kind: String,
        schema_version: u64,
        /// `summary` or `details`.
        mode: String,
        status: Status,
        artifact_kind: String,
        artifact_format: String,
        artifact_size: u64,
        backend: String,
        /// Only upstream writes it.
        module: String,
        target_family: String,
        target_key: String,
        config_bindings: Table<Binding>,
        target_bundle: String,
        target_snapshot: String,
        target_config: String,
        /// From here to the sections, the fields are those of the only entry, if there is just one.
        function: String,
        target_export: String,
        target_export_symbol: String,
        workload: Workload,
        #[serde(skip_deserializing)]
        sections..Sections,
        entries: Table<Entry>,
        source_low: SourceLow,
        target_capability_rows: Table<Capability>,
        source_lines: Table<SourceLine>,
        diagnostic_count: u64,
        /// As the compiler's library serializes them. [`Diagnostic`] is the part that is shown.
        diagnostics: Vec<Value>,
        instruction_rows: RowTable<InstructionRow>,
        #[serde(skip_deserializing)]
        move_rows: RowTable<MoveRow>,
        pressure_origin_rows: RowTable<PressureOrigin>,
        #[serde(skip_deserializing)]
        pressure_rows: RowTable<PeakRow>,
        residency_constraints: RowTable<ConstraintRow>,
        #[serde(skip_deserializing)]
        schedule_band_summary_rows: RowTable<Band>,
        #[serde(skip_deserializing)]
        spill_rows: RowTable<Spill>,
        time_estimates: Table<TimeEstimate>,
        wait_action_rows: RowTable<WaitAction>,
        #[serde(skip_deserializing)]
        wait_counter_rows: RowTable<WaitGroup>,
        wait_reason_summary_rows: RowTable<WaitGroup>,
    }

    pub struct Status {
        code: u64,
        name: String,
        ..unknown
    }

    pub struct Binding {
        index: u64,
        key: String,
        value: String,
    }

    pub struct Capability {
        index: u64,
        namespace: String,
        key: String,
        /// Which of the values it has: `bool`, `u64` or `string`.
        value_kind: String,
        value_bool: bool,
        value_u64: u64,
        value_string: String,
        ..unknown
    }

    pub struct SourceLine {
        index: u64,
        file: String,
        line: u64,
        text: String,
    }

    /// Each compiler has its own form, so the fields are shown as they are.
    pub struct Diagnostic {
        severity: Value,
        message: Value,
        source: Value,
        line: Value,
        column: Value,
    }

    /// The fields that tell a benchmark's envelope and the library's form from a bare document.
    pub struct Container {
        r#type: Value,
        compile_report: Value,
        kind: Value,
        document: Value,
    }

    /// What a benchmark's envelope says of its report.
    pub struct EnvelopeContext {
        run_id: Value,
        candidate_id: Value,
        candidate_index: Value,
        case: Value,
        benchmark: Value,
        sample_id: Value,
        sample_index: Value,
    }
}

impl Document {
    pub fn entries(&self) -> &[Entry] {
        items(get!(self.entries.rows))
    }

    pub fn has_succeeded(&self) -> bool {
        get!(self.status.code) == Some(&0)
    }
}

impl Capability {
    pub fn value(&self) -> Option<Value> {
        match self.value_kind.as_deref()? {
            "bool" => self.value_bool.map(Value::from),
            "u64" => self.value_u64.map(Value::from),
            "string" => self.value_string.as_deref().map(Value::from),
            kind => self.unknown.get(&format!("value_{kind}")).cloned(),
        }
    }
}
