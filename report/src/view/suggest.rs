//! An ordered queue of experiments, and the findings that hold for any target.

use super::{
    View,
    page::{Page, fill, place},
};
use crate::{
    Report,
    document::belongs,
    json::{at, count, from_fields, items, object, rows, text},
    model::residency::Limits,
};
use serde_json::Value;

/// A part of a document, and its path there.
#[derive(Clone)]
pub struct Cited<'a> {
    pub path: String,
    pub value: &'a Value,
}

impl<'a> Cited<'a> {
    pub fn get(&self, path: &str) -> &'a Value {
        at(self.value, path)
    }

    pub fn count(&self, path: &str) -> u64 {
        count(self.get(path))
    }
}

pub struct Finding {
    pub id: &'static str,
    pub entry: String,
    pub is_experimental: bool,
    pub action: String,
    pub evidence: Vec<(String, Value)>,
}

impl Finding {
    pub fn new(id: &'static str, entry: impl Into<String>, action: impl Into<String>) -> Self {
        Self {
            id,
            entry: entry.into(),
            is_experimental: false,
            action: action.into(),
            evidence: Vec::new(),
        }
    }

    /// Adds those of the fields that are known.
    pub fn citing(mut self, part: &Cited, paths: &[&str]) -> Self {
        let known = paths.iter().filter(|path| !part.get(path).is_null());
        self.evidence
            .extend(known.map(|path| (format!("{}.{path}", part.path), part.get(path).clone())));
        self
    }

    pub fn experimental(self, is_experimental: bool) -> Self {
        Self {
            is_experimental,
            ..self
        }
    }
}

pub const COSTS: [&str; 6] = [
    "target_resources.scalar.final.register_count",
    "target_resources.vector.final.register_count",
    "allocation_spill_count",
    "target_resources.occupancy_percent",
    "private_memory_bytes",
    "code_byte_count",
];

impl Report {
    /// The items of the array at a path.
    pub(crate) fn cited<'a>(&'a self, path: &'a str) -> impl Iterator<Item = Cited<'a>> {
        items(at(&self.document, path))
            .iter()
            .enumerate()
            .map(move |(index, value)| Cited {
                path: format!("{path}[{index}]"),
                value,
            })
    }

    fn pipeline_findings(&self) -> impl Iterator<Item = Finding> {
        let pipelined = self
            .cited("source_low.loop_pipelines.rows")
            .filter(|it| it.get("outcome") == "pipelined");
        pipelined.filter_map(|row| {
            let entry = self.cited("entries.rows").find(|entry| belongs(row.value, entry.value))?;
            let queue = row.count("queue_records").saturating_mul(row.count("values_per_record"));
            let action = format!(
                "Loop {}{} reads ahead at depth {}, and queues {queue} SSA values, which is not a register count. Compile it at a smaller depth (1 is the serial control) with unroll and workload fixed, then compare registers, spills, occupancy and measured time. One report shows use and cost, not a change in cost.",
                row.get("loop"), place(row.value), row.get("depth"),
            );
            let finding = Finding::new("scf.compare_pipeline_depth", text(row.get("function")), action);
            Some(finding.citing(&row, &["depth", "queue_records", "values_per_record", "read_count"]).citing(&entry, &COSTS))
        })
    }

    fn projection_findings(&self) -> impl Iterator<Item = Finding> {
        let rejected = self
            .cited("source_low.boundary_projections.rows")
            .filter(|it| it.get("outcome") == "rejected");
        rejected.filter_map(|row| {
            let (id, change) = match row.get("reason").as_str()? {
                "non_static_component_access" => ("vector.compare_static_bank_access", "is indexed at run time. If the range of components is small and bounded, unroll the selection or carry the components explicitly"),
                "inconsistent_component_access" => ("vector.compare_uniform_bank_components", "is accessed in components of several shapes. Use one shape instead of mixed prefix ranks"),
                "unsupported_value_use" => ("vector.compare_componentwise_bank_state", "has a consumer of the whole value. Rewrite that consumer by components"),
                _ => return None,
            };
            let action = format!(
                "The carried {}{} {change}. Confirm that its projection becomes selected, then compare registers, spills, occupancy, code size, compile time and run time at a fixed workload and schedule. Selection alone proves no gain.",
                text(row.get("source_type")), place(row.value),
            );
            Some(Finding::new(id, text(row.get("function")), action).citing(&row, &["operation", "source_value", "source_type", "outcome", "reason"]))
        })
    }

    /// The model of the target, or why there is no advice for it.
    fn limits(&self) -> Result<Limits, &'static str> {
        match (
            self.document["target_family"].as_str(),
            &self.document["target_key"],
        ) {
            (Some("amdgpu"), Value::Null) => Err("missing_target_key"),
            (Some("amdgpu"), Value::String(key)) if key.starts_with("gfx") => {
                Limits::of(key).ok_or("unknown_target_key")
            }
            (Some("amdgpu"), _) => Err("invalid_target_key"),
            _ => Err("unsupported_target_family"),
        }
    }

    /// All findings, the experimental ones too.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        if !self.has_succeeded() {
            return Vec::new();
        }
        let target = self
            .limits()
            .map(|limits| self.amdgpu_findings(&limits))
            .unwrap_or_default();
        self.pipeline_findings()
            .chain(self.projection_findings())
            .chain(target)
            .collect()
    }

    pub(crate) fn has_pipelined_loop(&self, entry: &Value) -> bool {
        rows(at(&self.document, "source_low.loop_pipelines"))
            .iter()
            .any(|it| it["outcome"] == "pipelined" && belongs(it, entry))
    }

    pub fn suggest(&self, include_experimental: bool) -> View {
        let (shown, hidden): (Vec<_>, Vec<_>) = self
            .findings()
            .into_iter()
            .partition(|it| include_experimental || !it.is_experimental);
        let target_reason = self.limits().err();
        let reason = if self.has_succeeded() {
            target_reason.filter(|_| shown.is_empty())
        } else {
            Some("compilation_failed")
        };
        let finding = |it: Finding| {
            object! {
                "id": it.id,
                "entry": it.entry,
                "confidence": if it.is_experimental { "experimental" } else { "high" },
                "action": it.action,
                "evidence": from_fields(it.evidence),
            }
        };
        let body = object! {
            "source": &*self.source,
            "target": object! {"family": self.document["target_family"].clone(), "key": self.document["target_key"].clone()},
            "provider": if target_reason.is_none() { "amdgpu" } else { "source" },
            "status": reason.map_or("available", |_| "unavailable"),
            "reason": reason,
            "target_unavailable_reason": target_reason,
            "report_mode": self.document["mode"].clone(),
            "hidden_experimental_count": hidden.len(),
            "finding_count": shown.len(),
            "findings": shown.into_iter().map(finding).collect::<Value>(),
        };
        View::new("suggest", body, write)
    }
}

fn write(view: &Value) -> String {
    let mut page = Page::default();
    page.line(0, "Loom compile report suggestions");
    page.line(1, fill("source: {source}", view));
    page.line(1, fill("target: {target.family} {target.key}", view));
    page.line(
        1,
        fill(
            if view["reason"].is_null() {
                "status: {status}"
            } else {
                "status: {status} ({reason})"
            },
            view,
        ),
    );
    for (applies, template) in [
        (
            view["target_unavailable_reason"].is_string(),
            "target_unavailable_reason: {target_unavailable_reason}",
        ),
        (
            view["report_mode"] == "summary",
            "note: bank conflicts and missing facts need a details report",
        ),
        (
            view["hidden_experimental_count"] != 0,
            "note: --include-experimental shows {hidden_experimental_count} more",
        ),
        (view["finding_count"] == 0, "findings: none"),
    ] {
        if applies {
            page.line(1, fill(template, view));
        }
    }
    for finding in items(&view["findings"]) {
        page.heading(fill("[{id}] {entry}", finding));
        page.line(1, fill("confidence: {confidence}", finding));
        page.line(1, fill("action: {action}", finding));
        page.line(1, "evidence:");
        page.fields(2, &finding["evidence"]);
    }
    page.0
}
