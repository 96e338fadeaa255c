//! A compile in two calls: `loomc_compile_module`, then `loomc_emit_module`.
//!
//! The first goes all the way to code, since only that finds every error and the size of the
//! workgroup's storage. The second makes the same request, which the compiler's cache answers.

use crate::{
    abi::*,
    emit::Wanted,
    foreign::{Out, cleared, required, structure, text},
    link::{Module, check_config_flags},
    outcome::Outcome,
    setup::Token,
    specialization::Targeted,
    status::{Result, Status, guard, refuse_if, refuse_other_flags},
};
use loom_compiler::{
    Artifact, Format, ReportMode, RootKind, SanitizerOptions, Specialization, link::Encoding,
};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What the last emission asked for. A report must be gathered while the code is made, and hosts
/// ask for the same one each time, so guessing it spares them a second compile.
static LIKELY_REPORT: Mutex<ReportMode> = Mutex::new(ReportMode::None);

/// The flag that asks for the module, with its encoding, its format and the ending of its name.
const MODULE_FORMS: [(u32, Encoding, &str, &str); 2] = [
    (
        LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_TEXT,
        Encoding::Text,
        "loom-text",
        "loom",
    ),
    (
        LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_BYTECODE,
        Encoding::Bytecode,
        "loombc",
        "loombc",
    ),
];

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_compile_module(
    _compiler: Option<&Token>,
    _workspace: Option<&Token>,
    pipeline: Option<&SanitizerOptions>,
    module: Option<&Module>,
    options: *const loomc_compile_options_t,
    _: loomc_allocator_t,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out_result, module) = (cleared(out_result)?, required(module, "the module")?);
        *locked(&module.compiled) = None;
        refuse_if(
            pipeline.is_some_and(|it| it.is_enabled()),
            "upstream's sanitizer runtime, which the hosts of loomc_compile_module expect",
        )?;
        let (options, targeted) = read_options(options, module)?;
        let name = Some(text(options.module_name)?).filter(|it| !it.is_empty());
        let name = name.unwrap_or("module");
        let has = |flag| options.artifact_flags & flag != 0;

        let report = *locked(&LIKELY_REPORT);
        let compiled = compile(module, &targeted, |request| {
            request.with_format(Format::Hsaco).with_report(report)
        })?;
        let (artifact, mut outcome) = Outcome::of(compiled, &module.sources)?;
        if let Some(artifact) = artifact {
            outcome.add_diagnostics(artifact.diagnostics(), &module.sources);
            for (_, encoding, format, ending) in MODULE_FORMS.into_iter().filter(|it| has(it.0)) {
                let name = format!("{name}.{ending}");
                let source = module.serialize(&name, encoding)?;
                outcome.add_artifact(LOOMC_ARTIFACT_KIND_MODULE, format, &name, source.contents());
            }
            if has(LOOMC_COMPILE_ARTIFACT_FLAG_LAUNCH_CONFIG) {
                let (kind, name) = (LOOMC_ARTIFACT_KIND_LAUNCH_CONFIG, format!("{name}.launch"));
                outcome.add_artifact(kind, "loombc", &name, artifact.launch_bytes());
            }
            *locked(&module.compiled) = Some(targeted);
        }
        if has(LOOMC_COMPILE_ARTIFACT_FLAG_REPORT_JSON) {
            add_summary(&mut outcome, name, options.config_flags);
        }
        *out_result = Some(outcome.laid_out(module.edition));
        Ok(())
    })
}

unsafe fn read_options<'a>(
    options: *const loomc_compile_options_t,
    module: &Module,
) -> Result<(&'a loomc_compile_options_t, Targeted)> {
    let extensions = [LOOMC_STRUCTURE_TYPE_TARGET_SPECIALIZATION_OPTIONS];
    let options = structure(options, &extensions)?;
    let known = LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_TEXT
        | LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_BYTECODE
        | LOOMC_COMPILE_ARTIFACT_FLAG_REPORT_JSON
        | LOOMC_COMPILE_ARTIFACT_FLAG_LAUNCH_CONFIG;
    refuse_other_flags(options.artifact_flags, known, "loomc_compile_module")?;
    check_config_flags(options.config_flags)?;
    let has_module = !options.config_module.is_null();
    refuse_if(has_module, "a module of configuration; bind it in the link")?;
    let targeted = Targeted::read(options.next)?
        .ok_or_else(|| Status::unimplemented("a compile with no target specialization"))?;
    if module.roots.is_empty() {
        let roots = targeted.compiler.sources(module.sources.clone())?.roots()?;
        let kernels = roots.into_iter().filter(|it| it.kind == RootKind::Kernel);
        targeted.check_covers(&Vec::from_iter(kernels.map(|it| it.symbol)))?;
    } else {
        targeted.check_covers(&module.roots)?;
    }
    Ok((options, targeted))
}

unsafe fn compile(
    module: &Module,
    targeted: &Targeted,
    with_outputs: impl FnOnce(Specialization) -> Specialization,
) -> Result<loom_compiler::Result<Artifact>> {
    let request = with_outputs(module.request(&targeted.roots, None)?);
    let sources = targeted.compiler.sources(module.sources.clone())?;
    Ok(sources.compile(&request))
}

fn add_summary(outcome: &mut Outcome, module_name: &str, config_flags: u32) {
    let mut summary = outcome.summary();
    summary["kind"] = "loomc.compile".into();
    summary["module_name"] = module_name.into();
    summary["config_flags"] = config_flags.into();
    let name = format!("{module_name}.compile-report.json");
    outcome.add_artifact(
        LOOMC_ARTIFACT_KIND_REPORT,
        "json",
        &name,
        summary.to_string(),
    );
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_emit_module(
    _environment: Option<&Token>,
    _workspace: Option<&Token>,
    module: Option<&Module>,
    options: *const loomc_emit_options_t,
    _: loomc_allocator_t,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out_result, module) = (cleared(out_result)?, required(module, "the module")?);
        let wanted = Wanted::read(options, module.edition)?;
        let targeted = locked(&module.compiled).clone().ok_or_else(|| {
            let message = "loomc_compile_module has not compiled the module";
            Status::new(LOOMC_STATUS_FAILED_PRECONDITION, message)
        })?;
        *locked(&LIKELY_REPORT) = wanted.report;
        let compiled = compile(module, &targeted, |request| wanted.asked_of(request))?;
        // The first step has given the warnings.
        let (_, mut outcome) = Outcome::of(compiled.clone(), &module.sources)?;
        wanted.add_artifacts(&compiled, &mut outcome);
        *out_result = Some(outcome.laid_out(module.edition));
        Ok(())
    })
}
