//! From sources to an artifact.

use super::{Job, Workspace, progress::Progress, report::Evidence, roots};
use crate::{
    Argument, Artifact, Diagnostic, Error, Format, Kernel, ReportMode, Result, RootKind,
    ScalarType, artifact::Contents, iree::Glue, launch, trace::Tracer,
};
use loom_dialects::{Diagnostics, Op, Severity};
use loom_lowering::{Backend, KernelInfo, Stage};
use loom_passes::{Decisions, Entry, GridReads, Moment, Profile, Range, specialize_observed};

impl Workspace<'_> {
    pub fn compile(&mut self, job: &Job, tracer: Option<Tracer>) -> Result<Artifact> {
        let mut evidence = Evidence::default();
        match self.compile_with(job, tracer, &mut evidence) {
            Err(Error::Compile { diagnostics, .. }) => {
                let report = evidence.report(job, None, &diagnostics).map(Box::new);
                Err(Error::Compile {
                    diagnostics,
                    report,
                })
            }
            outcome => outcome,
        }
    }

    fn compile_with(
        &mut self,
        job: &Job,
        tracer: Option<Tracer>,
        evidence: &mut Evidence,
    ) -> Result<Artifact> {
        let machine = &job.machine;
        let format = (job.request.format).unwrap_or_else(|| machine.target.format());
        let output = machine.output(format)?;
        let mut progress = Progress::start(tracer);

        self.parse(job)?;
        progress.passed("parse", "parse", None);
        let linked = self.link(job, self.code_roots(job)?)?;
        let module = Op::of_module(&linked.module);
        check_kinds(job, &roots::find(module, &linked.roots))?;
        progress.passed_in_loom("link", "link", module);
        progress.check()?;
        if job.request.debug.line_tables {
            loom_lowering::request_lines(module);
        }
        if job.sanitizers().is_enabled() {
            loom_passes::sanitize(module, job.sanitizers());
            progress.passed_in_loom("sanitize", "sanitize", module);
        }
        let grid_reads = GridReads::of_each_kernel(module);
        let mut diagnostics = specialize(
            job,
            module,
            &linked.roots,
            &mut progress,
            &mut evidence.decisions,
        )?;
        progress.check()?;

        let backend = (self.backend).get_or_insert_with(|| Backend::new(&machine.lowered));
        let failed = |errors| after(&diagnostics, job.failure("codegen", errors));
        let observe = &mut |stage: Stage| progress.passed(stage.name, stage.name, stage.print);
        let glue = (format == Format::IreeMlir)
            .then(|| Glue::prepare(module, &linked.roots, &machine.lowered))
            .transpose()
            .map_err(|error| failed(error.into()))?;
        let mut compiled;
        (compiled, evidence.kernels) = match job.request.report_mode() {
            ReportMode::None => {
                (backend.compile_observed(module, output, observe)).map(|it| (it, Vec::new()))
            }
            mode => loom_evidence::compile(backend, module, (output, mode), observe),
        }
        .map_err(failed)?;
        if let Some(glue) = glue {
            let text = glue.around(&compiled).map_err(|it| failed(it.into()))?;
            compiled.bytes = text.into_bytes();
        }
        let listing = (job.request.listing)
            .then(|| backend.compile(module, loom_lowering::Format::Assembly))
            .transpose()
            .map_err(failed)?;

        let symbols: Vec<_> = (compiled.kernels.iter().map(|it| it.symbol.clone())).collect();
        let ops = roots::find(module, &symbols);
        let kernels = compiled.kernels.into_iter().zip(&ops).map(|(info, op)| {
            // A sanitizer's reports name the workgroup.
            let reads = grid_reads
                .get(info.symbol.as_str())
                .copied()
                .unwrap_or_default();
            let position = reads
                .position
                .map(|it| it || info.instrumentation.is_some());
            kernel(info, *op, GridReads { position, ..reads })
        });
        let kernels: Vec<_> = kernels.collect();
        let programs = kernels.iter().zip(ops).map(|(kernel, op)| {
            let program = launch::program_of(op, &machine.profile).map_err(|refusal| {
                let reason = refusal.message.clone();
                let warning = refusal.with_severity(Severity::Warning);
                let warning = warning.with_note(None, "the kernel has no launch program");
                diagnostics.extend(job.diagnostics("codegen", &[warning]));
                reason
            });
            (kernel, program)
        });
        let code = launch::describe(&machine.target, format, &compiled.bytes);
        let launch_programs = launch::serialize(programs, code);
        if machine.target.satisfies("wasm") {
            diagnostics.extend(job.diagnostics("codegen", &self.left_out_of_wasm(job)));
        }
        let emitted = Some((format, compiled.bytes.len()));
        let artifact = Artifact::new(Contents {
            launch_programs,
            report: std::mem::take(evidence).report(job, emitted, &diagnostics),
            bytes: compiled.bytes,
            format,
            target: machine.target.clone(),
            processor_mode: machine.mode,
            symbols: linked.roots,
            kernels,
            listing: listing.map(|it| String::from_utf8_lossy(&it.bytes).into_owned()),
            diagnostics,
        });
        drop(linked.module);
        progress.passed("package", "package", None);
        Ok(artifact.with_timings(progress.finish()))
    }
}

/// Specializes in place, and returns the warnings, and the explanations that the request asks for.
pub(super) fn specialize(
    job: &Job,
    module: Op,
    roots: &[String],
    progress: &mut Progress,
    decisions: &mut Decisions,
) -> Result<Vec<Diagnostic>> {
    *decisions = match job.request.explain_templates {
        true => Decisions::explaining(),
        false => Decisions::default(),
    };
    let mut observe = |pass, moment| {
        if moment == Moment::After {
            progress.passed_in_loom("specialize", pass, module);
        }
    };
    let profile = &Profile {
        retargets: job.request.retarget,
        ..job.machine.profile.clone()
    };
    let outcome = specialize_observed(module, roots, profile, decisions, &mut observe);
    let wanted = (decisions.iter()).filter(|it| job.request.explain_templates && it.is_selection());
    let mut remarks: Vec<_> = wanted.map(|decision| decision.remark()).collect();
    remarks.extend_from_slice(decisions.warnings());
    let notes = job.diagnostics("specialize", &remarks);
    outcome.map_err(|errors| after(&notes, job.failure("specialize", errors)))?;
    progress.passed_in_loom("specialize", "specialize", module);
    Ok(notes)
}

/// The error, with the notes that led up to it.
fn after(notes: &[Diagnostic], error: Error) -> Error {
    let diagnostics = [notes, error.diagnostics()].concat();
    Error::Compile {
        diagnostics,
        report: None,
    }
}

fn check_kinds(job: &Job, roots: &[Op]) -> Result<()> {
    let refusals = roots.iter().filter_map(|&root| {
        let why = match loom_passes::roots::kind(root) {
            Some(RootKind::Kernel) => return None,
            Some(RootKind::Function) if job.machine.target.has_functions() => return None,
            Some(RootKind::Function) => {
                "a function, which compiles only for the targets 'cpu' and 'wasm:simd128'"
            }
            Some(RootKind::CommandProgram) => {
                "a command program, which is prepared (format 'loom-command') and has no code"
            }
            _ => "not the definition of a kernel or a function",
        };
        Some(root.error(format!("'@{}' is {why}", root.symbol_name()?)))
    });
    (Diagnostics(refusals.collect()).into_result()).map_err(|errors| job.failure("link", errors))
}

fn kernel(info: KernelInfo, op: Op, reads: GridReads) -> Kernel {
    let entry = Entry::of(op);
    let inclusive = |ranges: Option<[Range; 3]>| {
        let bound = |it: i64| it.clamp(1, u32::MAX.into()) as u32;
        ranges
            .unwrap_or([Range::FULL; 3])
            .map(|it| bound(it.low)..=bound(it.high))
    };
    let names = op.body().arguments().map(|it| it.name());
    let arguments = info
        .arguments
        .into_iter()
        .zip(names.chain(std::iter::repeat(None)));
    let arguments = arguments.map(|(argument, name)| Argument {
        name: name.unwrap_or(argument.name),
        ty: argument.ty.map(ScalarType::of),
        offset: argument.offset,
        size: argument.size,
        unsigned: argument.unsigned,
        bounded: argument.bounded,
    });
    Kernel {
        name: info.name,
        symbol: info.symbol,
        arguments: arguments.collect(),
        argument_bytes: info.argument_bytes,
        workgroup_size: info.workgroup_size,
        subgroup_size: info.subgroup_size,
        workgroup_storage_bytes: info.workgroup_storage_bytes,
        instrumentation: info.instrumentation,
        prints: info.prints,
        workgroup_counts: inclusive(entry.map(|it| reads.valid_counts(&it))),
        workgroup_sizes: inclusive(entry.map(|it| it.workgroup_size)),
        traps: info.traps,
    }
}
