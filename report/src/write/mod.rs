//! Writes the document.

mod banks;
mod code;
mod decisions;
mod entry;
mod memory;
mod native;
mod packets;
mod pitch;

use crate::{
    Report,
    document::{KIND, SCHEMA_VERSION},
    evidence::{Compilation, Kernel, Place, ReportMode},
    isa::{self, Program},
    json::{from_fields, grouped, merged, numbered, object, table},
    model::residency::{Limits, Residency, Usage},
};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// The rows of all kernels, by the name of their table or array.
#[derive(Default)]
struct Rows(BTreeMap<&'static str, Vec<Value>>);

impl Rows {
    fn add(&mut self, name: &'static str, function: &str, rows: impl IntoIterator<Item = Value>) {
        let rows = rows
            .into_iter()
            .map(|row| merged(object! {"function": function}, row));
        self.0.entry(name).or_default().extend(rows);
    }

    fn array(&mut self, name: &str) -> Option<Vec<Value>> {
        self.0.remove(name).map(numbered)
    }

    fn table(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name).map(table)
    }
}

/// A kernel that has machine code, and what all parts of its report need.
struct Analysis<'a> {
    compilation: &'a Compilation,
    kernel: &'a Kernel,
    code: &'a crate::evidence::Code,
    program: Program<'a>,
    executions: Vec<Option<u64>>,
    limits: Option<Limits>,
    residency: Option<Residency>,
}

fn flat(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).product()
}

impl<'a> Analysis<'a> {
    fn of(compilation: &'a Compilation, kernel: &'a Kernel) -> Option<Self> {
        let code = kernel.code.as_ref()?;
        let program = Program::of(&code.instructions);
        let accumulators = code.accumulator_registers;
        let usage = Usage {
            wave_size: kernel.subgroup_size,
            cu_mode: compilation.cu_mode,
            workitems: kernel.workgroup_size.map(flat),
            vector_registers: code
                .vector_registers
                .map(|all| all.saturating_sub(accumulators.unwrap_or(0))),
            accumulator_registers: accumulators,
            scalar_registers: code.scalar_registers,
            local_bytes: code.local_bytes,
        };
        let limits = Limits::of(&compilation.target_key);
        Some(Self {
            compilation,
            kernel,
            code,
            executions: isa::executions(&program),
            program,
            limits,
            residency: limits.map(|limits| Residency::of(&limits, &usage)),
        })
    }

    fn is_detailed(&self) -> bool {
        self.compilation.mode == ReportMode::Details
    }

    fn source_of(&self, instruction: usize) -> Option<&'a crate::evidence::SourceOp> {
        self.code.instructions[instruction]
            .source
            .map(|it| &self.kernel.ops[it])
    }

    fn place_of(&self, instruction: usize) -> Option<&'a Place> {
        self.source_of(instruction)?.place.as_ref()
    }
}

fn context(compilation: &Compilation) -> Value {
    object! {
        "target_bundle": format!("llvm-{}", compilation.target_family),
        "target_snapshot": format!("{}:{}", compilation.target_family, compilation.target_key),
        "target_config": &*compilation.target_config,
    }
}

fn workload(kernel: &Kernel) -> Value {
    let size =
        |size: [u32; 3]| object! {"x": size[0], "y": size[1], "z": size[2], "flat": flat(size)};
    object! {
        "workgroup_size": kernel.workgroup_size.map(size),
        "workgroup_count": kernel.workgroup_count.map(size),
        "dispatch_workitem_count": dispatch_workitems(kernel),
    }
}

fn dispatch_workitems(kernel: &Kernel) -> Option<u64> {
    flat(kernel.workgroup_size?).checked_mul(flat(kernel.workgroup_count?))
}

/// How each kind of source op was expanded.
fn add_selections(kernel: &Kernel, mode: ReportMode, rows: &mut Rows) {
    let summaries = grouped(&kernel.ops, |op| op.kind).into_iter().map(|ops| {
        object! {
            "source_op": ops[0].name,
            "source_op_kind": ops[0].kind,
            "selection": "rule",
            "selected_op_count": ops.len(),
            "emitted_low_op_count": ops.iter().map(|op| op.emitted).sum::<u64>(),
            "maximum_emitted_low_op_count": ops.iter().map(|op| op.emitted).max(),
        }
    });
    rows.add("selection_summaries", &kernel.symbol, summaries);
    if mode != ReportMode::Details {
        return;
    }
    let mut instructions = vec![Vec::new(); kernel.ops.len()];
    let code = kernel.code.as_ref().filter(|code| code.is_traced);
    for instruction in code.iter().flat_map(|code| &code.instructions) {
        if let Some(op) = instruction.source {
            instructions[op].push(&*instruction.text);
        }
    }
    let selections = kernel
        .ops
        .iter()
        .zip(instructions)
        .map(|(op, instructions)| {
            let mut mnemonics = instructions
                .iter()
                .map(|text| isa::Part::parse(text).mnemonic);
            let matrix = mnemonics.find(|it| isa::Class::of(it).family == isa::Family::Matrix);
            let row = object! {
                "source_op": op.name,
                "selection": "rule",
                "descriptor_key": matrix.map(|it| format!("amdgpu.{it}")),
                "emitted_low_op_count": op.emitted,
                "instruction_count": code.map(|_| instructions.len()),
                "value": op.value.as_deref(),
                "location": op.place.as_ref(),
            };
            merged(row, op.native.as_deref().map(native::describe).into())
        });
    rows.add("selections", &kernel.symbol, selections);
}

fn capabilities(compilation: &Compilation) -> Value {
    table(
        compilation
            .capabilities
            .iter()
            .map(|(namespace, key, value)| {
                let kind = match value {
                    Value::Bool(_) => "bool",
                    Value::Number(_) => "u64",
                    _ => "string",
                };
                let row = object! {"namespace": *namespace, "key": *key, "value_kind": kind};
                merged(row, from_fields([(format!("value_{kind}"), value.clone())]))
            }),
    )
}

/// The lines that the kernels' ops stand on, and short stretches between them.
fn source_lines(compilation: &Compilation, line: &dyn Fn(&str, u32) -> Option<String>) -> Value {
    const LONGEST_GAP: u32 = 8;
    let places = compilation
        .kernels
        .iter()
        .flat_map(|kernel| &kernel.ops)
        .filter_map(|op| op.place.as_ref());
    let used: BTreeSet<_> = places.map(|place| (&*place.file, place.line)).collect();
    let mut rows = Vec::new();
    let mut previous = None;
    for (file, number) in used {
        let first = match previous.replace((file, number)) {
            Some((same, before)) if same == file && number - before <= LONGEST_GAP => before + 1,
            _ => number,
        };
        rows.extend(
            (first..=number)
                .filter_map(|it| Some(object! {"file": file, "line": it, "text": line(file, it)?})),
        );
    }
    table(rows)
}

fn source_low(compilation: &Compilation, rows: &mut Rows, summaries: Value) -> Value {
    let memory = [
        ("roots", "root_count"),
        ("arguments", "argument_count"),
        ("argument_packets", "argument_packet_count"),
        ("strategies", "strategy_count"),
        ("bank_service_groups", "bank_service_group_count"),
        ("subgroup_access_groups", "subgroup_access_group_count"),
        ("pitch_searches", "pitch_search_count"),
        ("missing_facts", "missing_fact_count"),
    ];
    let arrays = memory.into_iter().flat_map(|(name, counter)| {
        let array = rows.array(name);
        [
            (counter, array.as_ref().map(Vec::len).into()),
            (name, array.into()),
        ]
    });
    let memory = merged(summaries, from_fields(arrays));
    let own = object! {
        "operation_unit": "standard_dialect_operations",
        "selection_summaries": rows.table("selection_summaries"),
        "rows": rows.array("selections"),
        "memory": Some(memory).filter(|it| crate::json::fields(it).next().is_some()),
        "memory_rows": rows.array("memory_rows"),
    };
    merged(own, decisions::describe(compilation))
}

impl Report {
    /// Writes the report of a compile. `line` gives the text of a line of a source file.
    pub fn of(compilation: &Compilation, line: &dyn Fn(&str, u32) -> Option<String>) -> Self {
        let is_detailed = compilation.mode == ReportMode::Details;
        let (mut rows, mut entries, mut sections) = (Rows::default(), Vec::new(), Value::Null);
        let mut totals = memory::Totals::default();
        for kernel in &compilation.kernels {
            let names = object! {
                "function": &*kernel.symbol,
                "target_export": &*kernel.export,
                "target_export_symbol": &*kernel.export,
                "workload": workload(kernel),
            };
            let mut entry = merged(
                merged(object! {"source_function": &*kernel.symbol}, names.clone()),
                context(compilation),
            );
            sections = names;
            if let Some(analysis) = Analysis::of(compilation, kernel) {
                let nested = analysis.sections(&mut rows);
                let memory = analysis
                    .code
                    .is_traced
                    .then(|| analysis.describe_memory(&mut rows, &mut totals));
                entry = merged(
                    merged(entry, entry::flattened(&nested)),
                    object! {"source_low_memory": memory},
                );
                sections = merged(sections, nested);
            }
            add_selections(kernel, compilation.mode, &mut rows);
            entries.push(entry);
        }

        let artifact = compilation.artifact.as_ref();
        let head = object! {
            "kind": KIND,
            "schema_version": SCHEMA_VERSION,
            "mode": if is_detailed { "details" } else { "summary" },
            "status": match artifact {
                Some(_) => object! {"code": 0, "name": "OK"},
                None => object! {"code": 3, "name": "INVALID_ARGUMENT"},
            },
            "artifact_kind": artifact.map_or("none", |_| "target-artifact"),
            "artifact_format": artifact.map(|it| &*it.0),
            "artifact_size": artifact.map(|it| it.1),
            "backend": format!("{}-llvm", compilation.target_family),
            "target_family": compilation.target_family,
            "target_key": &*compilation.target_key,
            "config_bindings": table(compilation.config.iter().map(|(key, value)| object! {"key": &**key, "value": &**value})),
        };
        let mut document = merged(head, context(compilation));
        if entries.len() == 1 {
            document = merged(document, sections);
        }
        let body = object! {
            "entries": table(entries),
            "source_low": source_low(compilation, &mut rows, totals.to_json()),
            "target_capability_rows": is_detailed.then(|| capabilities(compilation)),
            "source_lines": is_detailed.then(|| source_lines(compilation, line)),
            "diagnostic_count": compilation.diagnostics.len(),
            "diagnostics": compilation.diagnostics.clone(),
        };
        let tables = from_fields(rows.0.into_iter().map(|(name, rows)| (name, table(rows))));
        Self::direct(merged(merged(document, body), tables))
    }
}
