//! Gathers the evidence of a compile, and writes its report.

use super::Job;
use crate::{CompileReport, Diagnostic, Format, ReportMode, Source, digest::compiler_identity};
use loom_decisions::Decided;
use loom_frontend::Sources;
use loom_passes::{Decision, Decisions};
use loom_report::{Report, evidence};
use serde_json::Value;

/// What the stages have told so far.
#[derive(Default)]
pub(super) struct Evidence {
    pub decisions: Decisions,
    pub kernels: Vec<evidence::Kernel>,
}

fn decision(decision: &Decision) -> Option<evidence::Decision> {
    if matches!(decision.what, Decided::Selection { winner: None, .. }) {
        return None;
    }
    let place = decision.span.as_ref().map(loom_evidence::place_of);
    Some(evidence::Decision {
        function: decision.function.clone(),
        place,
        what: decision.what.clone(),
    })
}

fn capabilities(target: &loom_lowering::Target) -> Vec<(&'static str, &'static str, Value)> {
    let (family, processor) = (target.family, target.processor);
    let unit = processor.matrix.map_or("none", |unit| unit.mnemonic());
    let mut rows = vec![
        ("target", "subgroup_size", target.subgroup_size.into()),
        (
            "target",
            "workgroup_storage_bytes",
            processor.workgroup_bytes.into(),
        ),
        (family.name, "processor", processor.name.into()),
        (family.name, "wgp_mode", processor.has_wgp_mode.into()),
        (family.name, "matrix_unit", unit.into()),
    ];
    let own = (family.capabilities)(processor).into_iter();
    rows.extend(own.map(|(key, has)| (family.name, key, has.into())));
    rows
}

impl Evidence {
    /// The report that the job asks for. A compile that failed has no artifact.
    pub fn report(
        self,
        job: &Job,
        artifact: Option<(Format, usize)>,
        diagnostics: &[Diagnostic],
    ) -> Option<CompileReport> {
        let (machine, mode) = (&job.machine, job.request.report_mode());
        if mode == ReportMode::None {
            return None;
        }
        let (lowered, is_cpu) = (&machine.lowered, machine.target.is_cpu());
        let domain = if lowered.cu_mode { "cumode" } else { "wgpmode" };
        let sanitized = match job.sanitizers() {
            it if it.is_enabled() => format!(":sanitizer={it}:{}", it.reporting),
            _ => String::new(),
        };
        let compilation = evidence::Compilation {
            mode,
            target_family: lowered.generator().name,
            target_key: if is_cpu {
                machine.target.as_str()
            } else {
                lowered.processor.name
            }
            .into(),
            target_config: format!("wave{}:{domain}{sanitized}", lowered.subgroup_size),
            cu_mode: lowered.cu_mode,
            capabilities: capabilities(lowered),
            config: job.request.configuration().clone().into_iter().collect(),
            artifact: artifact.map(|(format, size)| (format.to_string(), size)),
            diagnostics: diagnostics.iter().flat_map(serde_json::to_value).collect(),
            kernels: self.kernels,
            decisions: self.decisions.iter().filter_map(decision).collect(),
        };
        let mut texts = Sources::default();
        let quoted = job.sources.iter().flat_map(Source::texts);
        for source in quoted.filter(|_| mode == ReportMode::Details) {
            loom_cxx::add_texts(&mut texts, source.identifier(), source.contents());
        }
        let report = Report::of(&compilation, &|file, line| {
            texts.line(file, line).map(Into::into)
        });
        let mode = serde_json::to_value(machine.mode).unwrap_or_default();
        let mode = mode.as_str().unwrap_or_default();
        Some(report.of_compiler(compiler_identity(), machine.target.as_str(), mode))
    }
}
