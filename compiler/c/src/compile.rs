//! `loomc_compile_artifact`.

use crate::{
    abi::*,
    foreign::{Out, cleared, extension, required, structure, text, texts},
    link::Module,
    outcome::Outcome,
    setup::{Token, instrumenting},
    status::{Result, Status, guard, refuse_if},
};
use loom_compiler::{
    Artifact, CompileReport, Compiler, Format, ManifestMode, ReportMode, TraceFormat, TraceOptions,
};
use std::io;

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_compile_artifact(
    _compiler: Option<&Token>,
    _workspace: Option<&Token>,
    pipeline: Option<&loom_compiler::SanitizerOptions>,
    module: Option<&Module>,
    options: *const loomc_compile_artifact_options_t,
    _: loomc_allocator_t,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out_result, module) = (cleared(out_result)?, required(module, "the module")?);
        let options = structure(options, &[LOOMC_STRUCTURE_TYPE_PASS_TRACE_OPTIONS])?;
        refuse_if(options.excluded_root_count > 0, "excluded roots")?;
        let wanted = Wanted::read(options)?;
        let roots = texts(options.roots, options.root_count)?;
        let roots = if roots.is_empty() {
            &module.roots
        } else {
            &roots
        };
        let request = (module.request(roots, options.config.as_ref())?)
            .with_format(wanted.format)
            .with_listing(wanted.listing)
            .with_report(wanted.report.mode);
        let compiler = options.target_profile.cast::<Compiler>().as_ref();
        let sources = instrumenting(required(compiler, "the target profile")?, pipeline)?
            .sources(module.sources.clone())?;

        let compiled = match read_trace(options)? {
            None => sources.compile(&request),
            Some((trace, sink)) => {
                let mut sink = Sink {
                    sink,
                    status: Ok(()),
                };
                let compiled = sources.compile_traced(&request, &trace, &mut sink);
                sink.status.map(|()| compiled)?
            }
        };
        let (artifact, mut outcome) = Outcome::of(compiled.clone(), &module.sources)?;
        if let Some(artifact) = artifact {
            outcome.add_diagnostics(artifact.diagnostics(), &module.sources);
            wanted.add_artifacts(&artifact, &mut outcome);
        }
        let report =
            (compiled.as_ref()).map_or_else(|error| error.compiler_report(), Artifact::report);
        wanted.add_report(report, &mut outcome);
        *out_result = Some(outcome);
        Ok(())
    })
}

/// The artifacts that a call asks for.
struct Wanted<'a> {
    format: Format,
    identifier: &'a str,
    code: bool,
    listing: bool,
    launch_program: bool,
    manifest: Option<(ManifestMode, &'a str)>,
    report: WantedReport<'a>,
}

#[derive(Default)]
struct WantedReport<'a> {
    mode: ReportMode,
    is_text: bool,
    identifier: &'a str,
}

impl Wanted<'_> {
    unsafe fn read(options: &loomc_compile_artifact_options_t) -> Result<Self> {
        let others = options.artifact_flags & !LOOMC_COMPILE_ARTIFACT_FLAG_LAUNCH_CONFIG;
        refuse_if(others != 0, "module or report artifacts of a compile")?;
        let mut wanted = Self {
            format: Format::Hsaco,
            identifier: "module.hsaco",
            code: true,
            listing: false,
            launch_program: options.artifact_flags != 0,
            manifest: None,
            report: WantedReport::default(),
        };
        if options.emit_options.is_null() {
            return Ok(wanted);
        }
        let extensions = [
            LOOMC_STRUCTURE_TYPE_ARTIFACT_MANIFEST_OPTIONS,
            LOOMC_STRUCTURE_TYPE_COMPILE_REPORT_OPTIONS,
        ];
        let emit = structure(options.emit_options, &extensions)?;
        if let Some(report) = extension::<loomc_compile_report_options_t>(emit.next)? {
            let is_known = report.mode <= LOOMC_COMPILE_REPORT_MODE_DETAILS
                && report.format <= LOOMC_COMPILE_REPORT_FORMAT_TEXT;
            refuse_if(!is_known, "such a mode or format of a compile report")?;
            wanted.report = WantedReport {
                mode: [ReportMode::None, ReportMode::Summary, ReportMode::Details]
                    [report.mode as usize],
                is_text: report.format == LOOMC_COMPILE_REPORT_FORMAT_TEXT,
                identifier: text(report.identifier)?,
            };
        }
        if emit.artifact_format.size > 0 {
            wanted.format = text(emit.artifact_format)?.parse()?;
        }
        if emit.identifier.size > 0 {
            wanted.identifier = text(emit.identifier)?;
        }
        wanted.listing = emit.artifact_flags & LOOMC_EMIT_ARTIFACT_FLAG_TARGET_LISTING != 0;
        wanted.code = emit.artifact_flags != LOOMC_EMIT_ARTIFACT_FLAG_TARGET_LISTING;
        if let Some(manifest) = extension::<loomc_artifact_manifest_options_t>(emit.next)? {
            let mode = match manifest.mode {
                LOOMC_ARTIFACT_MANIFEST_MODE_NONE => None,
                LOOMC_ARTIFACT_MANIFEST_MODE_SUMMARY => Some(ManifestMode::Summary),
                _ => Some(ManifestMode::Details),
            };
            wanted.manifest = mode.zip(Some(text(manifest.identifier)?));
        }
        Ok(wanted)
    }

    fn add_report(&self, report: Option<&CompileReport>, outcome: &mut Outcome) {
        let Some(report) = report else { return };
        let (format, ending, contents) = match self.report.is_text {
            true => ("loom-compile-report-text", "txt", report.to_text()),
            false => (
                "loom-compile-report-json",
                "json",
                report.json().to_string(),
            ),
        };
        let name = match self.report.identifier {
            "" => format!("{}.compile-report.{ending}", self.identifier),
            given => given.into(),
        };
        outcome.add_artifact(LOOMC_ARTIFACT_KIND_REPORT, format, &name, contents);
    }

    fn add_artifacts(&self, artifact: &Artifact, outcome: &mut Outcome) {
        let name = self.identifier;
        if self.code {
            let kind = match self.format.is_text() {
                true => LOOMC_ARTIFACT_KIND_TEXT,
                false => LOOMC_ARTIFACT_KIND_EXECUTABLE,
            };
            outcome.add_artifact(kind, &self.format.to_string(), name, artifact.bytes());
        }
        if let Some(listing) = artifact.listing() {
            let name = format!("{name}.listing");
            outcome.add_artifact(LOOMC_ARTIFACT_KIND_TEXT, "amdgpu-assembly", &name, listing);
        }
        if let Some((mode, given)) = self.manifest {
            let default = format!("{name}.manifest.json");
            outcome.add_artifact(
                LOOMC_ARTIFACT_KIND_REPORT,
                "loom-artifact-manifest-json",
                if given.is_empty() { &default } else { given },
                artifact.manifest_with(mode).to_string(),
            );
        }
        if self.launch_program {
            let (kind, name) = (LOOMC_ARTIFACT_KIND_LAUNCH_CONFIG, format!("{name}.launch"));
            outcome.add_artifact(kind, "loom-launch-json", &name, artifact.launch_bytes());
        }
    }
}

/// `None` if no event is asked for.
unsafe fn read_trace(
    options: &loomc_compile_artifact_options_t,
) -> Result<Option<(TraceOptions, loomc_pass_trace_sink_t)>> {
    let Some(trace) = extension::<loomc_pass_trace_options_t>(options.next)? else {
        return Ok(None);
    };
    let by_event = !trace.artifact_sink.open.is_null();
    refuse_if(by_event, "a trace with one artifact for each event")?;
    let mut before = texts(trace.before_filters, trace.before_filter_count)?;
    let mut after = texts(trace.after_filters, trace.after_filter_count)?;
    before.extend((trace.flags & LOOMC_PASS_TRACE_FLAG_BEFORE_ALL != 0).then(|| "*".into()));
    after.extend((trace.flags & LOOMC_PASS_TRACE_FLAG_AFTER_ALL != 0).then(|| "*".into()));
    let is_wanted = !before.is_empty() || !after.is_empty();
    let mut options = TraceOptions::default();
    options.format = match trace.format {
        LOOMC_PASS_TRACE_FORMAT_JSONL => TraceFormat::JsonLines,
        _ => TraceFormat::Text,
    };
    // The sink is where a host of this ABI sets its limit.
    options.max_bytes = usize::MAX;
    (options.before, options.after) = (before, after);
    Ok(is_wanted.then_some((options, trace.sink)))
}

struct Sink {
    sink: loomc_pass_trace_sink_t,
    /// What the callback last returned.
    status: Result<()>,
}

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let fragment = loomc_string_view_t {
            data: bytes.as_ptr().cast(),
            size: bytes.len(),
        };
        self.status = required(self.sink.write, "the trace's sink")
            .and_then(|write| unsafe { Status::adopt(write(self.sink.user_data, fragment)) });
        match self.status {
            Ok(()) => Ok(bytes.len()),
            Err(_) => Err(io::ErrorKind::Other.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
