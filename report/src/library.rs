//! A report as the compiler's library returns it.
#![warn(missing_docs)]

use crate::{
    Report, ReportError,
    document::{read, validate},
    json::{fields, text, to_json},
    schema::{Document, Entry, get, items, key},
    view::findings,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::collections::BTreeMap;

type Result<T> = std::result::Result<T, ReportError>;

/// The report of one compile, with the compiler and the target that it came from.
///
/// A figure or a collection that is not available is `None`, and never 0 or empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompileReport {
    compiler: String,
    target: String,
    processor_mode: String,
    document: Value,
}

/// The main figures of one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EntryReport {
    /// The kernel.
    pub function: String,
    /// The size of its instructions.
    pub code_bytes: Option<u64>,
    /// SGPRs.
    pub scalar_registers: Option<u64>,
    /// VGPRs.
    pub vector_registers: Option<u64>,
    /// Workgroup memory.
    pub local_bytes: Option<u64>,
    /// Scratch memory for each workitem.
    pub private_bytes: Option<u64>,
    /// Vector registers that are spilt.
    pub spills: Option<u64>,
    /// Resident waves, as a share of the most.
    pub occupancy_percent: Option<u64>,
    /// Instructions of workgroup memory that have a bank model.
    pub bank_modeled_packets: Option<u64>,
    /// Those that have none.
    pub bank_unmodeled_packets: Option<u64>,
    /// Those with a proved conflict.
    pub bank_conflicted_packets: Option<u64>,
    /// The rounds that their conflicts add.
    pub bank_extra_rounds: Option<u64>,
}

/// How one kind of source op was expanded into ops of MLIR's standard dialects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expansion {
    /// The kernel.
    pub function: String,
    /// Such as `vector.load`.
    pub source_op: String,
    /// How many there are after specialization.
    pub selected_op_count: Option<u64>,
    /// What they became in all.
    pub emitted_low_op_count: Option<u64>,
    /// What the worst one became.
    pub maximum_emitted_low_op_count: Option<u64>,
}

/// The waits of one kernel on one counter for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitReason {
    /// The kernel.
    pub function: String,
    /// Such as `vmem_load`.
    pub counter: String,
    /// Such as `amdgpu.ssa_use`.
    pub reason: String,
    /// Counts, such as `full_drain_count`.
    pub summary: BTreeMap<String, u64>,
}

/// The findings on residency and banks that rest on validated models.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Guidance {
    /// Whether the report has bank proofs.
    pub bank_service_available: bool,
    /// Whether it has a tier for some kernel.
    pub residency_available: bool,
    /// In the order to try them.
    pub suggestions: Vec<Suggestion>,
}

/// An experiment to make.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// The finding's id.
    pub kind: String,
    /// The kernel.
    pub function: String,
    /// What to do.
    pub action: String,
    /// Values of the document, by their JSON pointers.
    pub evidence: BTreeMap<String, Value>,
}

/// One figure in two reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delta {
    /// In the first.
    pub before: Option<u64>,
    /// In the second.
    pub after: Option<u64>,
    /// `after - before`, if both are known.
    pub delta: Option<i64>,
}

/// One kernel in two reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EntryChange {
    /// The kernel.
    pub function: String,
    /// In the first.
    pub before: Option<EntryReport>,
    /// In the second.
    pub after: Option<EntryReport>,
    /// By the names of the fields of [`EntryReport`].
    pub delta: BTreeMap<String, Delta>,
}

/// One [`WaitReason`] in two reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WaitReasonChange {
    /// In the first.
    pub before: Option<WaitReason>,
    /// In the second.
    pub after: Option<WaitReason>,
    /// By the keys of the summary.
    pub delta: BTreeMap<String, Delta>,
}

fn deltas(sides: [Value; 2]) -> BTreeMap<String, Delta> {
    let keys = sides.iter().flat_map(fields).filter(|it| !it.1.is_string());
    let delta = |key: &String| {
        let [before, after] = [&sides[0], &sides[1]].map(|it| it[key].as_u64());
        Delta {
            before,
            after,
            delta: after
                .zip(before)
                .and_then(|(a, b)| a.checked_signed_diff(b)),
        }
    };
    keys.map(|(key, _)| (key.clone(), delta(key))).collect()
}

fn pair_by<T>(
    sides: [Option<Vec<T>>; 2],
    identity: fn(&T) -> String,
) -> Result<impl Iterator<Item = [Option<T>; 2]>> {
    let mut pairs = BTreeMap::<_, [Option<T>; 2]>::new();
    for (side, items) in sides.into_iter().enumerate() {
        for item in items.into_iter().flatten() {
            if let Some(twin) = pairs.entry(identity(&item)).or_default()[side].replace(item) {
                return Err(ReportError::Incomparable(vec![format!(
                    "{} is listed twice",
                    identity(&twin)
                )]));
            }
        }
    }
    Ok(pairs.into_values())
}

fn figures(entry: &Entry) -> EntryReport {
    let resources = entry.target_resources.clone().unwrap_or_default();
    let banks = get!(entry.source_low_memory.bank_service);
    let banks = banks.cloned().unwrap_or_default();
    EntryReport {
        function: entry.name().into(),
        code_bytes: entry.code_byte_count,
        scalar_registers: get!(resources.scalar.r#final.register_count).copied(),
        vector_registers: get!(resources.vector.r#final.register_count).copied(),
        local_bytes: entry.local_memory_bytes,
        private_bytes: entry.private_memory_bytes,
        spills: entry.allocation_spill_count,
        occupancy_percent: resources.occupancy_percent,
        bank_modeled_packets: banks.modeled_packet_count,
        bank_unmodeled_packets: banks.unmodeled_packet_count,
        bank_conflicted_packets: get!(banks.structural.conflicted_packet_count).copied(),
        bank_extra_rounds: get!(banks.structural.extra_round_count).copied(),
    }
}

/// Adds those of the timing model's estimates that are of a kernel of the report.
pub fn add_time_estimates(report: &mut CompileReport, estimates: impl Iterator<Item = Value>) {
    let entries = items(report.document["entries"]["rows"].as_array());
    let is_own = |row: &Value| entries.iter().any(|it| it["function"] == row["entry"]);
    let rows = Vec::from_iter(estimates.filter(is_own));
    if !rows.is_empty() {
        report.document["time_estimates"] = serde_json::json!({"count": rows.len(), "rows": rows});
    }
}

/// About how much memory a report holds.
pub fn footprint(report: &CompileReport) -> usize {
    fn values(value: &Value) -> usize {
        let children = fields(value).map(|it| it.1).chain(items(value.as_array()));
        1 + children.map(values).sum::<usize>()
    }
    2 * size_of::<Value>() * values(&report.document)
}

impl Report {
    /// The document, with the identity of the compiler that wrote it.
    pub fn of_compiler(self, compiler: &str, target: &str, processor_mode: &str) -> CompileReport {
        CompileReport {
            compiler: compiler.into(),
            target: target.into(),
            processor_mode: processor_mode.into(),
            document: self.into_json(),
        }
    }
}

impl CompileReport {
    /// The identity of the compiler that wrote it.
    pub fn compiler_identity(&self) -> &str {
        &self.compiler
    }

    /// The document, which `loom-compile-report` reads.
    pub fn json(&self) -> &Value {
        &self.document
    }

    /// The document as `loom-compile-report show` prints it, or why it cannot be read.
    pub fn to_text(&self) -> String {
        match read(&self.document) {
            Ok(document) => Report::direct(self.document.clone(), document)
                .show()
                .to_text(),
            Err(error) => format!("{error}\n"),
        }
    }

    /// Checks a report that was deserialized.
    pub fn validate(&self) -> Result<()> {
        validate(&self.document).map(drop)
    }

    /// One part of the document, which is quicker to read than the whole.
    fn at(&self, path: &str) -> &Value {
        path.split('.')
            .fold(&self.document, |value, key| &value[key])
    }

    fn rows<T: DeserializeOwned>(&self, path: &str) -> Option<Vec<T>> {
        Vec::deserialize(self.at(path)).ok()
    }

    /// The kernels.
    pub fn entries(&self) -> Option<Vec<EntryReport>> {
        let rows: Vec<Entry> = self.rows(key!(Document, entries.rows))?;
        Some(rows.iter().map(figures).collect())
    }

    /// How the source ops were expanded.
    pub fn expansions(&self) -> Option<Vec<Expansion>> {
        self.rows(key!(Document, source_low.selection_summaries.rows))
    }

    /// Why the code waits.
    pub fn wait_reasons(&self) -> Option<Vec<WaitReason>> {
        self.rows(key!(Document, wait_reason_summary_rows.rows))
    }

    /// What to try next about residency and banks.
    pub fn guidance(&self) -> Guidance {
        let findings = validate(&self.document).map(|it| findings(&it));
        let wanted = findings.into_iter().flatten().filter(|it| {
            !it.is_experimental()
                && matches!(it.id, "amdgpu.residency_cliff" | "amdgpu.lds_bank_service")
        });
        let pointer = |path: String| format!("/{}", path.replace(['.', '['], "/").replace(']', ""));
        Guidance {
            bank_service_available: self
                .at(key!(Document, source_low.memory.bank_service))
                .is_object(),
            residency_available: self
                .entries()
                .iter()
                .flatten()
                .any(|it| it.occupancy_percent.is_some()),
            suggestions: wanted
                .map(|it| Suggestion {
                    kind: it.id.into(),
                    function: it.entry,
                    action: it.action,
                    evidence: it
                        .evidence
                        .into_iter()
                        .map(|(path, value)| (pointer(path), value))
                        .collect(),
                })
                .collect(),
        }
    }

    /// Checks that both have one compiler, target and mode. Source and configuration may differ.
    pub fn ensure_comparable(&self, other: &Self) -> Result<()> {
        self.validate().and(other.validate())?;
        let [ours, theirs] = [self, other].map(|it| {
            let own = [
                ("compiler", &it.compiler),
                ("target", &it.target),
                ("processor_mode", &it.processor_mode),
            ];
            let inner = [
                key!(Document, backend),
                key!(Document, target_key),
                key!(Document, mode),
            ];
            let inner = inner.map(|key| (key, text(it.at(key))));
            [own.map(|(key, value)| (key, value.clone())), inner].concat()
        });
        let different = ours.iter().zip(&theirs).filter(|(a, b)| a != b);
        let problems: Vec<_> = different
            .map(|(a, b)| format!("{}: {} != {}", a.0, a.1, b.1))
            .collect();
        if problems.is_empty() {
            Ok(())
        } else {
            Err(ReportError::Incomparable(problems))
        }
    }

    /// The kernels of both reports, paired by name.
    pub fn changes(&self, after: &Self) -> Result<Vec<EntryChange>> {
        self.ensure_comparable(after)?;
        let change = |[before, after]: [Option<EntryReport>; 2]| EntryChange {
            function: before
                .iter()
                .chain(&after)
                .take(1)
                .map(|it| &*it.function)
                .collect(),
            delta: deltas([to_json(&before), to_json(&after)]),
            before,
            after,
        };
        Ok(
            pair_by([self.entries(), after.entries()], |it| it.function.clone())?
                .map(change)
                .collect(),
        )
    }

    /// The waits of both reports, paired by kernel, counter and reason.
    pub fn wait_reason_changes(&self, after: &Self) -> Result<Vec<WaitReasonChange>> {
        self.ensure_comparable(after)?;
        let change = |[before, after]: [Option<WaitReason>; 2]| WaitReasonChange {
            delta: deltas(
                [&before, &after].map(|side| to_json(side.as_ref().map(|it| &it.summary))),
            ),
            before,
            after,
        };
        let identity = |it: &WaitReason| format!("{} {} {}", it.function, it.counter, it.reason);
        Ok(
            pair_by([self.wait_reasons(), after.wait_reasons()], identity)?
                .map(change)
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::{Code, Compilation, Instruction, Kernel, ReportMode};

    fn report(target: &str, registers: Option<u64>) -> CompileReport {
        let texts = [
            "global_load_b32 v0, v0, s[0:1]",
            "s_waitcnt vmcnt(0)",
            "s_endpgm",
        ];
        let instruction = |(index, text): (u64, &str)| Instruction {
            offset: 4 * index,
            text: text.into(),
            source: None,
            is_spill: false,
        };
        let code = Code {
            instructions: (0..).zip(texts).map(instruction).collect(),
            vector_registers: registers,
            scalar_registers: Some(16),
            local_bytes: 15_616,
            ..Code::default()
        };
        let kernel = Kernel {
            symbol: "f".into(),
            export: "f".into(),
            subgroup_size: 64,
            workgroup_size: Some([256, 1, 1]),
            workgroup_count: None,
            code: Some(code),
            ops: Vec::new(),
        };
        let compilation = Compilation {
            mode: ReportMode::Summary,
            target_family: "amdgpu",
            target_key: target.into(),
            artifact: Some(("amdgpu-hsaco".into(), 12)),
            kernels: vec![kernel],
            ..Compilation::default()
        };
        Report::of(&compilation, &|_, _| None).of_compiler("ours", target, "default")
    }

    #[test]
    fn guidance_gives_the_joint_requirement_and_points_at_its_evidence() {
        let report = report("gfx1151", Some(88));
        let [finding] = &report.guidance().suggestions[..] else {
            panic!("one finding")
        };
        assert!(
            finding
                .action
                .contains("to at most 84 and amdgpu.lds by 1280 bytes/workgroup")
        );
        for (pointer, value) in &finding.evidence {
            assert_eq!(report.json().pointer(pointer), Some(value));
        }
    }

    #[test]
    fn a_value_of_the_wrong_type_is_named() {
        for (pointer, value, path) in [
            ("/target_key", Value::from(5), "target_key"),
            (
                "/entries/rows/0/target_resources/vector/final",
                "x".into(),
                "entries.rows[0].target_resources.vector.final",
            ),
            (
                "/residency_constraints/rows/1/limiting",
                vec![true].into(),
                "residency_constraints.rows[1].limiting",
            ),
        ] {
            let mut report = report("gfx1151", Some(88));
            *report.document.pointer_mut(pointer).unwrap() = value;
            let message = report.validate().unwrap_err().to_string();
            assert!(message.starts_with(&format!("{path}: ")), "{message}");
            assert_eq!(report.to_text().trim_end(), message);
        }
    }

    #[test]
    fn views_keep_unknown_fields_and_the_order_of_counts() {
        let mut json = report("gfx1151", Some(88)).document;
        json["wait_reason_summary_rows"]["rows"][0]["reason_id"] = 7.into();
        json["entries"]["rows"][0]["dynamic_instruction_mix"] =
            serde_json::json!({"branch_count": 1, "their_count": 2, "dot_count": 3});
        let view = Report::from_json("-", json).unwrap().show();
        assert!(view.to_json().contains(r#""reason_id":7"#));
        let text = view.to_text();
        let at = |line| text.find(line).unwrap();
        assert!(
            ["branch_count: 1", "their_count: 2", "dot_count: 3"]
                .map(at)
                .is_sorted()
        );
    }

    #[test]
    fn a_delta_needs_both_sides() {
        let [before, after, unknown] = [Some(88), Some(84), None].map(|it| report("gfx1151", it));
        let delta = |other| before.changes(other).unwrap()[0].delta["vector_registers"].delta;
        assert_eq!((delta(&after), delta(&unknown)), (Some(-4), None));
        assert!(!unknown.guidance().residency_available);
        let waits = before.wait_reason_changes(&after).unwrap();
        assert_eq!(waits[0].delta["full_drain_count"].delta, Some(0));
        assert!(before.changes(&report("gfx1100", Some(88))).is_err());
    }
}
