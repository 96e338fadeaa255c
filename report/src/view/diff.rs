//! What changed between two reports of the same thing.

use super::{MISSING_EVIDENCE, View, diff_text, show::without};
use crate::{
    Report, ReportError,
    document::{ENTRY_NAMES, entry_name},
    json::{
        at, count, fields, flattened, from_fields, grouped, items, merged, object, pick, rows, text,
    },
};
use serde_json::{Value, json};

/// What two reports must have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// Everything but the source and the compiler.
    Exact,
    /// Also the processor and its modes may differ.
    Target,
    /// Nothing, but each has one entry.
    Forced,
}

const TARGET: [&str; 4] = [
    "target_key",
    "target_bundle",
    "target_snapshot",
    "target_config",
];
const ENTRY_CONTEXT: [&str; 4] = [
    "target_bundle",
    "target_snapshot",
    "target_config",
    "workload",
];
const SOURCE: [&str; 6] = [
    "function",
    "source_op",
    "source_root",
    "source_root_argument_index",
    "memory_space",
    "operation",
];

/// The keys of either object, with both values.
fn joined(sides: [&Value; 2]) -> impl Iterator<Item = (&String, [&Value; 2])> {
    let added = fields(sides[1]).filter(move |it| sides[0].get(it.0).is_none());
    fields(sides[0])
        .chain(added)
        .map(move |(key, _)| (key, sides.map(|side| &side[key])))
}

fn both([baseline, candidate]: [&Value; 2]) -> Value {
    json!({"baseline": baseline, "candidate": candidate})
}

fn metric_group(sides: [&Value; 2]) -> Value {
    let (mut changed, mut incomplete, mut unchanged, mut unavailable) =
        (Vec::new(), Vec::new(), 0, 0);
    for (key, values) in joined(sides) {
        match values.map(Value::is_null) {
            [true, true] => unavailable += 1,
            [false, false] if values[0] == values[1] => unchanged += 1,
            [false, false] => {
                let delta = values[0]
                    .as_i64()
                    .zip(values[1].as_i64())
                    .and_then(|(a, b)| b.checked_sub(a));
                let base = values[0].as_f64().filter(|it| *it != 0.0);
                let percent = delta
                    .zip(base)
                    .map(|(delta, base)| (delta as f64 / base * 10_000.0).round() / 100.0);
                changed.push((
                    key,
                    merged(
                        both(values),
                        object! {"delta": delta, "change_percent": percent},
                    ),
                ));
            }
            _ => incomplete.push((key, both(values))),
        }
    }
    object! {"changed": from_fields(changed), "incomplete": from_fields(incomplete), "unchanged_count": unchanged, "unavailable_count": unavailable}
}

fn status(sides: [&Value; 2]) -> &'static str {
    match sides.map(Value::is_null) {
        [true, _] => "added",
        [_, true] => "removed",
        _ if sides[0] == sides[1] => "unchanged",
        _ => "changed",
    }
}

/// Pairs items by identity. Where one side has an identity twice, nothing of it is paired.
fn paired<'a>(
    sides: [Vec<&'a Value>; 2],
    identity: impl Fn(&Value) -> Value,
) -> Vec<(Value, [&'a Value; 2])> {
    let tagged = sides
        .into_iter()
        .enumerate()
        .flat_map(|(side, items)| items.into_iter().map(move |item| (side, item)));
    let alone = |(side, item): (usize, &'a Value)| {
        (
            identity(item),
            [0, 1].map(|it| if it == side { item } else { &Value::Null }),
        )
    };
    let groups = grouped(tagged, |it| identity(it.1).to_string()).into_iter();
    groups
        .flat_map(|group| match group[..] {
            [(0, baseline), (1, candidate)] => vec![(identity(baseline), [baseline, candidate])],
            _ => group.into_iter().map(alone).collect(),
        })
        .collect()
}

/// Rows that `keys` identify, each with its status and the metrics of its other fields.
fn row_changes(sides: [Vec<&Value>; 2], keys: &[&str]) -> Vec<Value> {
    let ignored = [keys, &["index", "function"]].concat();
    let change = |(identity, rows): (Value, [&Value; 2])| {
        let [a, b] = rows.map(|row| {
            if row.is_null() {
                Value::Null
            } else {
                flattened(&without(row, &ignored))
            }
        });
        merged(
            identity,
            object! {"status": status([&a, &b]), "metrics": (a != b).then(|| metric_group([&a, &b]))},
        )
    };
    paired(sides, |row| pick(row, keys))
        .into_iter()
        .map(change)
        .collect()
}

fn changed_only(rows: Vec<Value>) -> Option<Vec<Value>> {
    Some(
        rows.into_iter()
            .filter(|it| it["status"] != "unchanged")
            .collect::<Vec<_>>(),
    )
    .filter(|it| !it.is_empty())
}

/// `None` if nothing changed.
fn entry_changes(views: [Value; 2]) -> Option<Value> {
    let views = [&views[0], &views[1]];
    let group = |path| metric_group(views.map(|view| at(view, path)));
    let listed = |path| views.map(|view| items(at(view, path)).iter().collect());
    let constraints = views.map(|view| {
        fields(at(view, "residency.resources"))
            .map(|it| it.1)
            .collect()
    });
    let totals = views.map(|view| without(&view["move_causes"], &["causes"]));
    let compared = views.map(|view| without(view, &["identity", "workload", "pressure_origins"]));
    (compared[0] != compared[1]).then(|| object! {
        "identity": views[1]["identity"].clone(),
        "artifact_facts": group("artifact_facts"),
        "execution_economics": group("execution_economics.scopes.workitem.metrics"),
        "compiler_analysis": group("compiler_analysis"),
        "residency": changed_only(row_changes(constraints, &["name"])),
        "move_causes": object! {"totals": metric_group([&totals[0], &totals[1]]), "causes": row_changes(listed("move_causes.causes"), &["cause"])},
        "wait_reasons": changed_only(row_changes(listed("wait_reasons"), &["counter", "reason"])),
    })
}

/// Whether less is proved of the candidate, so that fewer conflicts are no gain.
fn loses_proof([baseline, candidate]: [&Value; 2]) -> bool {
    let rises = |key: &str| count(&candidate[key]) > count(&baseline[key]);
    count(&candidate["exact_packet_count"]) < count(&baseline["exact_packet_count"])
        || rises("unknown_packet_count")
        || rises("unmodeled_packet_count")
}

struct Pair<'a> {
    reports: [&'a Report; 2],
    comparison: Comparison,
}

impl Pair<'_> {
    /// The keys that identify a source access. A forced pair may have been renamed.
    fn source_keys(&self) -> &'static [&'static str] {
        &SOURCE[usize::from(self.comparison == Comparison::Forced)..]
    }

    fn summaries(&self, name: &str) -> [&Value; 2] {
        self.reports
            .map(|it| &it.document["source_low"]["memory"][name])
    }

    fn mismatches(&self) -> Vec<Value> {
        let ignored: &[&str] = if self.comparison == Comparison::Target {
            &TARGET
        } else {
            &[]
        };
        let [a, b] = self.reports.map(|report| {
            let is_forced = self.comparison == Comparison::Forced;
            let entries = report.entries().iter().map(|entry| {
                let context = merged(
                    pick(entry, &ENTRY_NAMES),
                    without(&pick(entry, &ENTRY_CONTEXT), ignored),
                );
                (
                    if is_forced {
                        "entry".into()
                    } else {
                        format!("entries[{}]", entry_name(entry))
                    },
                    context,
                )
            });
            let own = merged(
                without(&report.identity(), ignored),
                pick(&report.document, &["workload"]),
            );
            flattened(&merged(own, from_fields(entries)))
        });
        let different = joined([&a, &b]).filter(|it| it.1[0] != it.1[1]);
        different
            .map(|(path, values)| merged(json!({"path": path}), both(values)))
            .collect()
    }

    fn check(&self, mismatches: &[Value]) -> Result<(), ReportError> {
        let mut problems = Vec::new();
        for report in self.reports {
            if !report.has_succeeded() {
                problems.push(format!("{}: the compilation failed", report.source));
            } else if self.comparison == Comparison::Forced && report.entries().len() != 1 {
                problems.push(format!(
                    "{}: --force needs exactly one entry, and it has {}",
                    report.source,
                    report.entries().len()
                ));
            } else if self.comparison == Comparison::Target {
                let missing = ["backend", "target_family"]
                    .into_iter()
                    .filter(|key| report.document[key].is_null());
                problems.extend(missing.map(|key| format!("{}: {key} is missing", report.source)));
            }
        }
        if problems.is_empty() && self.comparison != Comparison::Forced {
            problems.extend(
                mismatches
                    .iter()
                    .map(|it| super::page::fill("{path}: {baseline} != {candidate}", it)),
            );
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(ReportError::Incomparable(problems))
        }
    }

    fn bank_service(&self) -> Option<Value> {
        let keys = [self.source_keys(), &["packet", "strategy"]].concat();
        let pairs = paired(
            self.reports
                .map(|it| it.groups("bank_service").iter().collect()),
            |it| pick(it, &keys),
        );
        let change = |(identity, groups): &(Value, [&Value; 2])| {
            let summaries = groups.map(|it| &it["summary"]);
            let [a, b] = groups.map(|it| {
                flattened(&merged(
                    without(&it["summary"], &[]),
                    object! {"stand_in": without(&it["stand_in"], &["model"])},
                ))
            });
            let status = if groups.iter().any(|it| it.is_null()) {
                status(*groups)
            } else {
                status([&a, &b])
            };
            merged(
                identity.clone(),
                object! {
                    "status": status,
                    "service": metric_group([&a, &b]),
                    "proof_loss": status != "removed" && loses_proof(summaries),
                    "unknown_evidence": groups[1]["unknown_evidence"].clone(),
                },
            )
        };
        let summaries = self.summaries("bank_service");
        let groups = changed_only(pairs.iter().map(change).collect())?;
        Some(object! {
            "summary": metric_group([&flattened(summaries[0]), &flattened(summaries[1])]),
            "proof_loss": loses_proof(summaries) || groups.iter().any(|it| it["proof_loss"] == true),
            "groups": groups,
        })
    }

    fn subgroup_access(&self) -> Option<Value> {
        let keys = [self.source_keys(), &["packet", "strategy", "access"]].concat();
        let pairs = paired(
            self.reports
                .map(|it| it.groups("subgroup_access").iter().collect()),
            |it| pick(it, &keys),
        );
        let changed = pairs
            .iter()
            .filter(|it| it.1[0]["summary"] != it.1[1]["summary"]);
        let source = |variants: Vec<&(Value, [&Value; 2])>| {
            let variant = |(_, sides): &&(Value, [&Value; 2])| {
                let [baseline, candidate] = sides.map(|it| {
                    it.is_object()
                        .then(|| pick(it, &["packet", "strategy", "summary", "access"]))
                });
                object! {"status": status(*sides), "baseline": baseline, "candidate": candidate}
            };
            merged(
                pick(&variants[0].0, self.source_keys()),
                object! {"variants": variants.iter().map(variant).collect::<Value>()},
            )
        };
        let sources: Vec<_> = grouped(changed, |it| pick(&it.0, self.source_keys()).to_string())
            .into_iter()
            .map(source)
            .collect();
        let [a, b] = self.summaries("subgroup_access").map(flattened);
        (!sources.is_empty())
            .then(|| object! {"summary": metric_group([&a, &b]), "sources": sources})
    }

    fn native_layouts(&self) -> Option<Vec<Value>> {
        let keys = &["function", "index", "source_op"]
            [usize::from(self.comparison == Comparison::Forced)..];
        let change = |(identity, rows): (Value, [&Value; 2])| {
            let [a, b] = rows.map(|it| {
                Value::from(
                    it.is_object()
                        .then(|| pick(it, &["native_contraction", "native_transition"])),
                )
            });
            let recipes = rows.map(|it| &it["descriptor_key"]);
            let is_reselected = !a.is_null() && !b.is_null() && recipes[0] != recipes[1];
            merged(
                identity,
                object! {
                    "status": if is_reselected { "changed" } else { status([&a, &b]) },
                    "layout": (a != b).then(|| metric_group([&flattened(&a), &flattened(&b)])),
                    "selection_change": is_reselected.then(|| both(recipes)),
                },
            )
        };
        changed_only(
            paired(self.reports.map(|it| it.native_layouts().collect()), |it| {
                pick(it, keys)
            })
            .into_iter()
            .map(change)
            .collect(),
        )
    }

    fn by_comparison(&self, mismatches: Vec<Value>) -> Value {
        let each = |part: &dyn Fn(&Report) -> Value| {
            both([&part(self.reports[0]), &part(self.reports[1])])
        };
        match self.comparison {
            Comparison::Exact => {
                object! {"comparison_mode": "exact", "identity": self.reports[0].identity()}
            }
            Comparison::Target => {
                let [a, b] = self.reports.map(|report| {
                    let capability = |row: &Value| {
                        (
                            super::page::fill("{namespace}.{key}", row),
                            row[format!("value_{}", text(&row["value_kind"]))].clone(),
                        )
                    };
                    from_fields(
                        rows(&report.document["target_capability_rows"])
                            .iter()
                            .map(capability),
                    )
                });
                object! {
                    "comparison_mode": "target",
                    "identity": without(&self.reports[0].identity(), &TARGET),
                    "targets": each(&|it| pick(&it.document, &TARGET)),
                    "target_capabilities": metric_group([&a, &b]),
                }
            }
            Comparison::Forced => object! {
                "comparison_mode": "forced",
                "forced": true,
                "interpretation": "observational",
                "identities": each(&Report::identity),
                "entry_identities": each(&|it| pick(&it.entries()[0], &ENTRY_NAMES)),
                "identity_mismatches": mismatches,
            },
        }
    }
}

impl Report {
    /// What changed from this report to `candidate`.
    pub fn diff(&self, candidate: &Report, comparison: Comparison) -> Result<View, ReportError> {
        let pair = Pair {
            reports: [self, candidate],
            comparison,
        };
        let mismatches = pair.mismatches();
        pair.check(&mismatches)?;
        let names: &[&str] = if comparison == Comparison::Forced {
            &[]
        } else {
            &ENTRY_NAMES
        };
        let entries = paired(pair.reports.map(|it| it.entries().iter().collect()), |it| {
            pick(it, names)
        });
        let changes = entries
            .iter()
            .filter_map(|(_, [a, b])| entry_changes([self.entry_view(a), candidate.entry_view(b)]));
        let changes: Vec<_> = changes.collect();
        let [a, b] = pair.reports.map(|it| flattened(&it.document["workload"]));
        let body = object! {
            "missing_evidence": MISSING_EVIDENCE,
            "baseline_source": &*self.source,
            "candidate_source": &*candidate.source,
            "changed_entry_count": changes.len(),
            "unchanged_entry_count": entries.len() - changes.len(),
            "entries": changes,
            "workload": metric_group([&a, &b]),
            "bank_service": pair.bank_service(),
            "subgroup_access": pair.subgroup_access(),
            "native_layouts": pair.native_layouts(),
        };
        Ok(View::new(
            "diff",
            merged(body, pair.by_comparison(mismatches)),
            diff_text::write,
        ))
    }
}
