//! One report, in terms that need no knowledge of the schema.

use super::{MISSING_EVIDENCE, entry::EntryView, identity::Identity};
use crate::{
    Report,
    schema::{
        AccessGroup, AccessSummary, BankGroup, BankSummary, Diagnostic, Document, EnvelopeContext,
        Layout, Pipelines, Projections, Row, RowTable, Rows, Selection, Status, TemplateSelection,
        Workload, get, items,
    },
};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Show<'a> {
    missing_evidence: &'static str,
    pub source: &'a str,
    pub container_kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    envelope_context: Option<&'a EnvelopeContext>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'a Status>,
    /// Only of a compile that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostics: Option<Vec<Diagnostic>>,
    pub identity: Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<&'a Workload>,
    pub entries: Vec<EntryView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_selections: Option<&'a RowTable<TemplateSelection>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_pipelines: Option<&'a Pipelines>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boundary_projections: Option<&'a Projections>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native_layouts: Option<Vec<&'a Row<Selection>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subgroup_access: Option<Groups<AccessSummary, AccessGroup>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bank_service: Option<Groups<BankSummary, BankGroup>>,
}

/// Groups of memory instructions, and the summary of them all.
#[derive(Serialize)]
pub struct Groups<S, G> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<S>,
    pub groups: Rows<G>,
}

impl<S: Clone, G> Groups<S, G> {
    fn new(summary: Option<&S>, groups: Rows<G>) -> Option<Self> {
        let summary = summary.cloned();
        (!groups.is_empty()).then_some(Self { summary, groups })
    }
}

pub fn bank_groups(document: &Document) -> &[Row<BankGroup>] {
    items(get!(document.source_low.memory.bank_service_groups))
}

pub fn access_groups(document: &Document) -> &[Row<AccessGroup>] {
    items(get!(document.source_low.memory.subgroup_access_groups))
}

pub fn native_layouts(document: &Document) -> Vec<&Row<Selection>> {
    let rows = items(get!(document.source_low.rows)).iter();
    rows.filter(|it| it.layout != Layout::default()).collect()
}

impl<'a> Show<'a> {
    pub fn of(report: &'a Report) -> Self {
        let document = &report.document;
        let diagnostics = items(document.diagnostics.as_ref()).iter();
        let diagnostics = diagnostics.map(|it| Diagnostic::deserialize(it).unwrap_or_default());
        let entries = document.entries().iter();
        let mut banks = bank_groups(document).to_vec();
        for group in &mut banks {
            group.fields.conflict = None;
        }
        Self {
            missing_evidence: MISSING_EVIDENCE,
            source: &report.source,
            container_kind: report.container_kind,
            envelope_context: report.envelope_context.as_ref(),
            status: document.status.as_ref(),
            diagnostics: (!document.has_succeeded()).then(|| diagnostics.collect()),
            identity: Identity::of(document),
            workload: document.workload.as_ref(),
            entries: entries.map(|it| EntryView::of(document, it)).collect(),
            template_selections: get!(document.source_low.template_selections),
            loop_pipelines: get!(document.source_low.loop_pipelines),
            boundary_projections: get!(document.source_low.boundary_projections),
            native_layouts: Some(native_layouts(document)).filter(|it| !it.is_empty()),
            subgroup_access: Groups::new(
                get!(document.source_low.memory.subgroup_access),
                access_groups(document).to_vec(),
            ),
            bank_service: Groups::new(get!(document.source_low.memory.bank_service), banks),
        }
    }
}
