//! What changed between two reports of the same thing.

use super::{
    MISSING_EVIDENCE,
    changes::{Both, Metrics, Status, joined, paired},
    entry::{EntryIdentity, EntryView, Figures},
    identity::{Identity, Specialization},
    page::say,
    show::{access_groups, bank_groups, native_layouts},
};
use crate::{
    Report, ReportError,
    json::{Named, flattened, grouped, text, to_json},
    schema::{
        AccessGroup, BankGroup, BankSummary, ConstraintRow, Document, Entry, EntryNames,
        MissingProof, MoveCause, PacketIdentity, Row, Selection, StandIn, WaitGroup, Workload, get,
        items, key, new, records,
    },
};
use serde::Serialize;
use serde_json::Value;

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

#[derive(Serialize)]
pub struct Diff<'a> {
    missing_evidence: &'static str,
    pub baseline_source: &'a str,
    pub candidate_source: &'a str,
    pub changed_entry_count: usize,
    pub unchanged_entry_count: usize,
    pub entries: Vec<EntryDiff>,
    workload: Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bank_service: Option<BankDiff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subgroup_access: Option<AccessDiff>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub native_layouts: Vec<LayoutChange>,
    #[serde(flatten)]
    pub basis: Basis,
}

/// What the reports have in common, and what they need not.
#[derive(Serialize)]
#[serde(tag = "comparison_mode", rename_all = "snake_case")]
pub enum Basis {
    Exact {
        identity: Identity,
    },
    Target {
        identity: Identity,
        targets: Box<Both<Specialization>>,
        target_capabilities: Metrics,
    },
    Forced {
        forced: bool,
        interpretation: &'static str,
        identities: Box<Both<Identity>>,
        entry_identities: Both<Option<EntryNames>>,
        identity_mismatches: Vec<Mismatch>,
    },
}

#[derive(Serialize)]
pub struct Mismatch {
    path: String,
    #[serde(flatten)]
    values: Both<Value>,
}

impl Mismatch {
    pub fn to_text(&self) -> String {
        let Both {
            baseline,
            candidate,
        } = &self.values;
        format!("{}: {} != {}", self.path, text(baseline), text(candidate))
    }
}

#[derive(Serialize)]
pub struct EntryDiff {
    pub identity: EntryIdentity,
    pub artifact_facts: Metrics,
    pub execution_economics: Metrics,
    pub compiler_analysis: Metrics,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub residency: Vec<RowChange>,
    pub move_causes: MoveDiff,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wait_reasons: Vec<RowChange>,
}

#[derive(Serialize)]
pub struct MoveDiff {
    pub totals: Metrics,
    pub causes: Vec<RowChange>,
}

records! {
    /// A constraint has a name, moves have a cause, and waits have a counter and a reason.
    pub struct RowIdentity {
        name: String,
        cause: String,
        counter: String,
        reason: String,
    }
}

#[derive(Serialize)]
pub struct RowChange {
    #[serde(flatten)]
    pub identity: RowIdentity,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
}

#[derive(Serialize)]
pub struct BankDiff {
    pub summary: Metrics,
    pub proof_loss: bool,
    pub groups: Vec<BankChange>,
}

#[derive(Serialize)]
pub struct BankChange {
    #[serde(flatten)]
    pub identity: Row<PacketIdentity>,
    pub status: Status,
    pub service: Metrics,
    pub proof_loss: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_evidence: Option<MissingProof>,
}

#[derive(Serialize)]
pub struct AccessDiff {
    summary: Metrics,
    pub sources: Vec<SourceChange>,
}

#[derive(Serialize)]
pub struct SourceChange {
    #[serde(flatten)]
    pub identity: Row<PacketIdentity>,
    pub variants: Vec<VariantChange>,
}

#[derive(Serialize)]
pub struct VariantChange {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<AccessGroup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<AccessGroup>,
}

#[derive(Serialize)]
pub struct LayoutChange {
    #[serde(flatten)]
    pub identity: Row<Selection>,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Metrics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection_change: Option<Both<Option<String>>>,
}

/// Each row with its status and its metrics. `split` gives a row's identity, and the rest of it.
fn row_changes<T: Serialize>(
    sides: [Vec<T>; 2],
    split: fn(T) -> (RowIdentity, T),
) -> Vec<RowChange> {
    let sides = sides.map(|rows| Vec::from_iter(rows.into_iter().map(split)));
    let pairs = paired(sides.each_ref(), |row| &row.0).into_iter();
    let changes = pairs.map(|(identity, rows)| {
        let figures = rows.map(|row| Some(flattened(&row?.1)));
        RowChange {
            identity: identity.clone(),
            status: Status::of(&figures),
            metrics: Metrics::of_unequal(figures),
        }
    });
    changes.collect()
}

fn constraint_changes(sides: [&Figures; 2]) -> Vec<RowChange> {
    let rows = sides.map(|side| {
        let resources = side.residency.iter().flat_map(|it| &it.resources.0);
        resources.map(|it| it.1.clone()).collect()
    });
    let mut changes = row_changes(rows, |mut row: ConstraintRow| {
        (
            new!(RowIdentity {
                name: row.name.take()
            }),
            row,
        )
    });
    changes.retain(|it| it.status != Status::Unchanged);
    changes
}

fn wait_changes(sides: [&Figures; 2]) -> Vec<RowChange> {
    let rows = sides.map(|side| side.wait_reasons.clone());
    let mut changes = row_changes(rows, |mut row: WaitGroup| {
        let identity = new!(RowIdentity {
            counter: row.counter.take(),
            reason: row.reason.take()
        });
        (identity, row)
    });
    changes.retain(|it| it.status != Status::Unchanged);
    changes
}

fn move_changes(sides: [&Figures; 2]) -> MoveDiff {
    let mut totals = sides.map(|side| side.move_causes.clone().unwrap_or_default());
    let causes = totals
        .each_mut()
        .map(|it| it.causes.take().unwrap_or_default());
    MoveDiff {
        totals: Metrics::of(&totals.map(flattened)),
        causes: row_changes(causes, |mut row: MoveCause| {
            (
                new!(RowIdentity {
                    cause: row.cause.take()
                }),
                row,
            )
        }),
    }
}

/// `None` if nothing changed.
fn entry_changes([baseline, candidate]: [EntryView; 2]) -> Option<EntryDiff> {
    let sides = [&baseline.figures, &candidate.figures];
    let metrics = |part: fn(&Figures) -> Value| Metrics::of(&sides.map(part));
    (to_json(sides[0]) != to_json(sides[1])).then(|| EntryDiff {
        identity: candidate.identity,
        artifact_facts: metrics(|it| to_json(&it.artifact_facts)),
        execution_economics: metrics(|it| {
            to_json(get!(it.execution_economics.scopes.workitem.metrics))
        }),
        compiler_analysis: metrics(|it| to_json(&it.compiler_analysis)),
        residency: constraint_changes(sides),
        move_causes: move_changes(sides),
        wait_reasons: wait_changes(sides),
    })
}

/// Whether less is proved of the candidate, so that fewer conflicts are no gain.
fn loses_proof(sides: [Option<&BankSummary>; 2]) -> bool {
    let rise = |count: fn(&BankSummary) -> Option<u64>| {
        let [before, after] = sides.map(|side| side.and_then(count).unwrap_or(0));
        after.cmp(&before)
    };
    rise(|it| it.exact_packet_count).is_lt()
        || rise(|it| it.unknown_packet_count).is_gt()
        || rise(|it| it.unmodeled_packet_count).is_gt()
}

/// The figures of a group that a diff compares.
fn service(group: &Row<BankGroup>) -> Value {
    #[derive(Serialize)]
    struct Service<'a> {
        #[serde(flatten)]
        summary: Option<&'a BankSummary>,
        stand_in: Option<StandIn>,
    }
    let stand_in = group.stand_in.clone();
    flattened(Service {
        summary: group.summary.as_ref(),
        stand_in: stand_in.map(|it| StandIn { model: None, ..it }),
    })
}

/// What tells a group from the others of its source access.
fn variant(group: &Row<AccessGroup>) -> AccessGroup {
    new!(AccessGroup {
        identity: new!(PacketIdentity {
            packet: &group.packet,
            strategy: &group.strategy
        }),
        summary: &group.summary,
        access: &group.access,
    })
}

fn capabilities(document: &Document) -> Value {
    let rows = items(get!(document.target_capability_rows.rows)).iter();
    let known = rows.filter_map(|row| Some((say!("{}.{}", row.namespace, row.key), row.value()?)));
    Value::from_iter(known)
}

/// What a report must share with the other.
#[derive(Serialize)]
struct Context<'a> {
    #[serde(flatten)]
    identity: Identity,
    workload: Option<&'a Workload>,
    #[serde(flatten)]
    entries: Named<EntryContext<'a>>,
}

#[derive(Serialize)]
struct EntryContext<'a> {
    #[serde(flatten)]
    names: EntryNames,
    #[serde(flatten)]
    target: Option<Specialization>,
    workload: Option<&'a Workload>,
}

struct Pair<'a> {
    documents: [&'a Document; 2],
    comparison: Comparison,
}

impl<'a> Pair<'a> {
    fn is_forced(&self) -> bool {
        self.comparison == Comparison::Forced
    }

    /// The function of a row, as part of its identity. A forced pair may have been renamed.
    fn function<T>(&self, row: &Row<T>) -> Option<String> {
        row.function.clone().filter(|_| !self.is_forced())
    }

    fn packet<T>(&self, row: &Row<T>, identity: &PacketIdentity) -> Row<PacketIdentity> {
        Row {
            index: None,
            function: self.function(row),
            fields: PacketIdentity {
                source_op_kind: None,
                ..identity.clone()
            },
        }
    }

    fn context(&self, document: &'a Document) -> Context<'a> {
        let needs_target = self.comparison != Comparison::Target;
        let entry = |entry: &'a Entry| {
            let path = match self.is_forced() {
                true => "entry".into(),
                false => format!("entries[{}]", entry.name()),
            };
            let target = new!(Specialization {
                target_bundle: &entry.target_bundle,
                target_snapshot: &entry.target_snapshot,
                target_config: &entry.target_config,
            });
            let context = EntryContext {
                names: entry.names(),
                target: needs_target.then_some(target),
                workload: entry.workload.as_ref(),
            };
            (path, context)
        };
        Context {
            identity: match needs_target {
                true => Identity::of(document),
                false => Identity::of(document).on_any_processor(),
            },
            workload: document.workload.as_ref(),
            entries: document.entries().iter().map(entry).collect(),
        }
    }

    fn mismatches(&self) -> Vec<Mismatch> {
        let contexts = self.documents.map(|it| flattened(self.context(it)));
        let different = joined(&contexts).filter(|(_, [a, b])| a != b);
        let mismatches = different.map(|(path, values)| Mismatch {
            path: path.clone(),
            values: values.map(Value::clone).into(),
        });
        mismatches.collect()
    }

    /// Why a report cannot take part, whatever the other one is.
    fn problems(&self, report: &Report) -> Vec<String> {
        let Report {
            source, document, ..
        } = report;
        let count = document.entries().len();
        match self.comparison {
            _ if !document.has_succeeded() => vec![format!("{source}: the compilation failed")],
            Comparison::Forced if count != 1 => vec![format!(
                "{source}: --force needs exactly one entry, and it has {count}"
            )],
            Comparison::Target => {
                let needed = [
                    (key!(Document, backend), &document.backend),
                    (key!(Document, target_family), &document.target_family),
                ];
                let missing = needed.into_iter().filter(|it| it.1.is_none());
                Vec::from_iter(missing.map(|(key, _)| format!("{source}: {key} is missing")))
            }
            Comparison::Exact | Comparison::Forced => Vec::new(),
        }
    }

    /// For each entry, what changed in it.
    fn entries(&self) -> Vec<Option<EntryDiff>> {
        let absent = Entry::default();
        let names = |entry: &Entry| (!self.is_forced()).then(|| entry.names());
        let pairs = paired(self.documents.map(Document::entries), names).into_iter();
        let changes = pairs.map(|(_, entries)| {
            let view =
                |side: usize| EntryView::of(self.documents[side], entries[side].unwrap_or(&absent));
            entry_changes([0, 1].map(view))
        });
        changes.collect()
    }

    fn bank_service(&self) -> Option<BankDiff> {
        let pairs = paired(self.documents.map(bank_groups), |it| self.packet(it, it));
        let changes = pairs.into_iter().filter_map(|(identity, groups)| {
            let services = groups.map(|it| it.map(service));
            let status = Status::of(&services);
            let summaries = groups.map(|it| it?.summary.as_ref());
            (status != Status::Unchanged).then(|| BankChange {
                identity,
                status,
                service: Metrics::of(&services.map(Option::unwrap_or_default)),
                proof_loss: status != Status::Removed && loses_proof(summaries),
                unknown_evidence: groups[1].and_then(|it| it.unknown_evidence.clone()),
            })
        });
        let groups: Vec<_> = changes.collect();
        let summaries = self
            .documents
            .map(|it| get!(it.source_low.memory.bank_service));
        (!groups.is_empty()).then(|| BankDiff {
            summary: Metrics::of(&summaries.map(flattened)),
            proof_loss: loses_proof(summaries) || groups.iter().any(|it| it.proof_loss),
            groups,
        })
    }

    fn subgroup_access(&self) -> Option<AccessDiff> {
        let identity = |group: &'a Row<AccessGroup>| (self.packet(group, group), &group.access);
        let pairs = paired(self.documents.map(access_groups), identity).into_iter();
        let changes = pairs.filter_map(|((mut source, _), groups)| {
            (source.fields.packet, source.fields.strategy) = (None, None);
            let [before, after] = groups.map(|it| it?.summary.as_ref());
            let change = VariantChange {
                status: Status::of(&groups),
                baseline: groups[0].map(variant),
                candidate: groups[1].map(variant),
            };
            (before != after).then_some((source, change))
        });
        let sources = grouped(changes, |it| it.0.clone()).into_iter();
        let sources = Vec::from_iter(sources.map(|changes| SourceChange {
            identity: changes[0].0.clone(),
            variants: changes.into_iter().map(|it| it.1).collect(),
        }));
        let summaries = self
            .documents
            .map(|it| flattened(get!(it.source_low.memory.subgroup_access)));
        let summary = Metrics::of(&summaries);
        (!sources.is_empty()).then_some(AccessDiff { summary, sources })
    }

    fn native_layouts(&self) -> Vec<LayoutChange> {
        let pairs = paired(self.documents.map(native_layouts), |row| Row {
            index: row.index,
            function: self.function(row),
            fields: new!(Selection {
                source_op: &row.source_op
            }),
        });
        let changes = pairs.into_iter().map(|(identity, rows)| {
            let layouts = rows.map(|row| Some(flattened(&row?.layout)));
            let recipes = rows.map(|row| row?.descriptor_key.clone());
            let is_reselected = rows.iter().all(Option::is_some) && recipes[0] != recipes[1];
            LayoutChange {
                identity,
                status: if is_reselected {
                    Status::Changed
                } else {
                    Status::of(&layouts)
                },
                layout: Metrics::of_unequal(layouts),
                selection_change: is_reselected.then(|| recipes.into()),
            }
        });
        changes
            .filter(|it| it.status != Status::Unchanged)
            .collect()
    }

    fn basis(&self, mismatches: Vec<Mismatch>) -> Basis {
        let identity = Identity::of(self.documents[0]);
        let identities = self.documents.map(Identity::of);
        let first_entry = |it: &Document| it.entries().first().map(Entry::names);
        match self.comparison {
            Comparison::Exact => Basis::Exact { identity },
            Comparison::Target => Basis::Target {
                identity: identity.on_any_processor(),
                targets: Box::new(identities.map(|it| it.target).into()),
                target_capabilities: Metrics::of(&self.documents.map(capabilities)),
            },
            Comparison::Forced => Basis::Forced {
                forced: true,
                interpretation: "observational",
                identities: Box::new(identities.into()),
                entry_identities: self.documents.map(first_entry).into(),
                identity_mismatches: mismatches,
            },
        }
    }
}

impl<'a> Diff<'a> {
    pub fn of(reports: [&'a Report; 2], comparison: Comparison) -> Result<Self, ReportError> {
        let documents = reports.map(|it| &it.document);
        let pair = Pair {
            documents,
            comparison,
        };
        let mismatches = pair.mismatches();
        let mut problems = reports.map(|it| pair.problems(it)).concat();
        if problems.is_empty() && !pair.is_forced() {
            problems.extend(mismatches.iter().map(Mismatch::to_text));
        }
        if !problems.is_empty() {
            return Err(ReportError::Incomparable(problems));
        }
        let entries = pair.entries();
        let changed = entries.iter().flatten().count();
        Ok(Self {
            missing_evidence: MISSING_EVIDENCE,
            baseline_source: &reports[0].source,
            candidate_source: &reports[1].source,
            changed_entry_count: changed,
            unchanged_entry_count: entries.len() - changed,
            entries: entries.into_iter().flatten().collect(),
            workload: Metrics::of(&documents.map(|it| flattened(&it.workload))),
            bank_service: pair.bank_service(),
            subgroup_access: pair.subgroup_access(),
            native_layouts: pair.native_layouts(),
            basis: pair.basis(mismatches),
        })
    }
}
