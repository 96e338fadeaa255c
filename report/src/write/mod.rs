//! Writes the document.

mod aliases;
mod banks;
mod code;
mod decisions;
mod entry;
mod memory;
mod mix;
mod native;
mod packets;
mod pitch;
mod rows;
mod selections;

use crate::{
    Report,
    evidence::{Compilation, Kernel, Place, ReportMode},
    isa::{self, Program},
    model::residency::{Limits, Residency, Usage},
    schema::{
        Binding, Capability, Document, Entry, Extents, IntoField, KIND, Location, SCHEMA_VERSION,
        Sections, SourceLine, SourceLow, Status, Table, Workload, new,
    },
};
use std::collections::BTreeSet;

impl IntoField<Option<Location>> for Option<&Place> {
    fn into_field(self) -> Option<Location> {
        self.map(|place| {
            new!(Location {
                file: &place.file,
                line: place.line,
                column: place.column
            })
        })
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
    usage: Usage,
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
            usage,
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

fn workload(kernel: &Kernel) -> Workload {
    let size = |size: [u32; 3]| {
        new!(Extents {
            x: size[0],
            y: size[1],
            z: size[2],
            flat: flat(size)
        })
    };
    new!(Workload {
        workgroup_size: kernel.workgroup_size.map(size),
        workgroup_count: kernel.workgroup_count.map(size),
        dispatch_workitem_count: dispatch_workitems(kernel),
    })
}

fn dispatch_workitems(kernel: &Kernel) -> Option<u64> {
    flat(kernel.workgroup_size?).checked_mul(flat(kernel.workgroup_count?))
}

fn capabilities(compilation: &Compilation) -> Table<Capability> {
    let numbered = compilation.capabilities.iter().enumerate();
    let rows = numbered.map(|(index, (namespace, key, value))| {
        new!(Capability {
            index: index,
            namespace: *namespace,
            key: *key,
            value_kind: match value {
                serde_json::Value::Bool(_) => "bool",
                serde_json::Value::Number(_) => "u64",
                _ => "string",
            },
            value_bool: value.as_bool(),
            value_u64: value.as_u64(),
            value_string: value.as_str(),
        })
    });
    rows.collect()
}

fn bindings(compilation: &Compilation) -> Table<Binding> {
    let numbered = compilation.config.iter().enumerate();
    let rows = numbered.map(|(index, (key, value))| {
        new!(Binding {
            index: index,
            key: key,
            value: value
        })
    });
    rows.collect()
}

/// The lines that the kernels' ops stand on, and short stretches between them.
fn source_lines(
    compilation: &Compilation,
    line: &dyn Fn(&str, u32) -> Option<String>,
) -> Table<SourceLine> {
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
        for number in first..=number {
            if let Some(text) = line(file, number) {
                rows.push(new!(SourceLine {
                    index: rows.len(),
                    file: file,
                    line: number,
                    text: text
                }));
            }
        }
    }
    rows.into_iter().collect()
}

/// The fields that need no kernel.
fn head(compilation: &Compilation) -> Document {
    let (family, artifact) = (compilation.target_family, compilation.artifact.as_ref());
    let is_detailed = compilation.mode == ReportMode::Details;
    new!(Document {
        kind: KIND,
        schema_version: SCHEMA_VERSION,
        mode: if is_detailed { "details" } else { "summary" },
        status: match artifact {
            Some(_) => new!(Status {
                code: 0u64,
                name: "OK"
            }),
            None => new!(Status {
                code: 3u64,
                name: "INVALID_ARGUMENT"
            }),
        },
        artifact_kind: artifact.map_or("none", |_| "target-artifact"),
        artifact_format: artifact.map(|it| &it.0),
        artifact_size: artifact.map(|it| it.1),
        backend: format!("{family}-llvm"),
        target_family: family,
        target_key: &compilation.target_key,
        config_bindings: bindings(compilation),
        target_bundle: format!("llvm-{family}"),
        target_snapshot: format!("{family}:{}", compilation.target_key),
        target_config: &compilation.target_config,
        target_capability_rows: is_detailed.then(|| capabilities(compilation)),
        diagnostic_count: compilation.diagnostics.len(),
        diagnostics: &compilation.diagnostics,
    })
}

impl Report {
    /// Writes the report of a compile. `line` gives the text of a line of a source file.
    pub fn of(compilation: &Compilation, line: &dyn Fn(&str, u32) -> Option<String>) -> Self {
        let mut document = head(compilation);
        let mut source = new!(SourceLow {
            operation_unit: "standard_dialect_operations"
        });
        let (mut entries, mut totals) = (Vec::new(), memory::Totals::default());
        for kernel in &compilation.kernels {
            let (mut sections, mut memory) = (Sections::default(), None);
            if let Some(analysis) = Analysis::of(compilation, kernel) {
                sections = analysis.sections(&mut document);
                if analysis.code.is_traced {
                    memory = Some(analysis.describe_memory(&mut source, &mut totals));
                }
            }
            selections::add(kernel, compilation.mode, &mut source);
            if compilation.kernels.len() == 1 {
                document.function = Some(kernel.symbol.clone());
                document.target_export = Some(kernel.export.clone());
                document.target_export_symbol = Some(kernel.export.clone());
                document.workload = Some(workload(kernel));
                document.sections = sections.clone();
            }
            entries.push(new!(Entry {
                index: entries.len(),
                source_function: &kernel.symbol,
                function: &kernel.symbol,
                target_export: &kernel.export,
                target_export_symbol: &kernel.export,
                workload: workload(kernel),
                target_bundle: &document.target_bundle,
                target_snapshot: &document.target_snapshot,
                target_config: &document.target_config,
                source_low_memory: memory,
                ..Entry::from(sections)
            }));
        }
        source.memory = source.memory.map(|memory| totals.complete(memory));
        decisions::add(compilation, &mut source);
        document.entries = Some(entries.into_iter().collect());
        document.source_low = Some(source);
        if compilation.mode == ReportMode::Details {
            document.source_lines = Some(source_lines(compilation, line));
        }
        Self::written(document)
    }
}
