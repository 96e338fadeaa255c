//! Compiles kernels or functions, and writes the artifact and its companions.

use super::{
    flags::{Detail, Flags, OutputFormat},
    plan::Plan,
    report::ReportRequest,
    trace,
};
use anyhow::{Result, bail};
use loom_compiler::{ManifestMode, Module, Specialization, StageTime};
use loom_tools::{is_standard_stream, print_diagnostics, spare_inputs, write_output};
use serde_json::{Value, json};
use std::{io::IsTerminal, num::NonZeroUsize, time::Duration};

pub fn compile(flags: &Flags, plan: &Plan) -> Result<()> {
    let (command, companions) = (&flags.command, &flags.companions);
    let folders = [
        &command.emit_command_artifacts,
        &command.emit_kernel_requests,
        &command.emit_kernels,
    ];
    if !command.workload.is_empty() || folders.iter().any(|it| it.is_some()) {
        bail!("--workload and the --emit flags that take a folder are for command programs");
    }
    let manifest = manifest_request(flags)?;
    manifest.iter().try_for_each(|it| spare_inputs(&it.0))?;
    let report = ReportRequest::of(companions, &flags.output)?;
    let format = match flags.format {
        Some(OutputFormat::Code(format)) => format,
        _ => plan.module.compiler().target().format(),
    };
    let request = (plan.request(&plan.symbols))
        .with_format(format)
        .with_report(report.mode)
        .with_listing(companions.listing_output.is_some());

    let artifact = match flags.trace == <_>::default() {
        true => plan.module.compile(&request).map_err(Into::into),
        false => trace::compile(&flags.trace, &plan.module, &request),
    };
    report.write(match &artifact {
        Ok(artifact) => artifact.report(),
        Err(error) => error
            .downcast_ref()
            .and_then(loom_compiler::Error::compiler_report),
    })?;
    let artifact = artifact?;
    print_diagnostics(artifact.diagnostics());
    if is_standard_stream(&flags.output) && !format.is_text() && std::io::stdout().is_terminal() {
        bail!("the {format} is not text, so it is not written to a terminal; give --output");
    }
    if let Some(path) = &companions.timings {
        let runs = companions.repeat.map_or(1, NonZeroUsize::get);
        write_output(
            path,
            format!("{}\n", timings(&plan.module, &request, runs)?),
        )?;
    }
    if let Some((path, mode)) = manifest {
        write_output(path, format!("{:#}\n", artifact.manifest_with(mode)))?;
    }
    let listing = artifact.listing().unwrap_or_default();
    // The artifact comes last, so that it stands only if all went well.
    for (path, bytes) in [
        (companions.launch_output.as_ref(), artifact.launch_bytes()),
        (companions.listing_output.as_ref(), listing.as_bytes()),
        (companions.emit_target_artifact.as_ref(), artifact.bytes()),
        (Some(&flags.output), artifact.bytes()),
    ] {
        path.map_or(Ok(()), |path| write_output(path, bytes))?;
    }
    Ok(())
}

fn manifest_request(flags: &Flags) -> Result<Option<(String, ManifestMode)>> {
    let companions = &flags.companions;
    let mode = match (companions.artifact_manifest, &companions.manifest_output) {
        (None | Some(Detail::None), None) => return Ok(None),
        (Some(Detail::None), Some(_)) => {
            bail!("--artifact-manifest=none leaves no manifest to write")
        }
        (Some(Detail::Summary), _) => ManifestMode::Summary,
        _ => ManifestMode::Details,
    };
    let artifact = (companions.emit_target_artifact.as_ref()).unwrap_or(&flags.output);
    match &companions.manifest_output {
        Some(path) => Ok(Some((path.clone(), mode))),
        None if is_standard_stream(artifact) => {
            bail!("the artifact goes to standard output, so the manifest needs --manifest-output")
        }
        None => Ok(Some((format!("{artifact}.manifest.json"), mode))),
    }
}

/// Medians in milliseconds. `warm_ms` is all but parsing: what one more kernel costs a host.
fn timings(module: &Module, request: &Specialization, runs: usize) -> Result<Value> {
    let measure = || Ok(module.measure(request)?.timings().to_vec());
    let stages: Vec<StageTime> = measure()?;
    let samples = (0..runs).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    let median = |counts: &dyn Fn(&str) -> bool| {
        let total = |sample: &Vec<StageTime>| {
            let counted = sample.iter().filter(|it| counts(it.stage));
            counted.map(|it| it.cpu_time).sum::<Duration>()
        };
        let mut totals: Vec<_> = samples.iter().map(total).collect();
        totals.sort();
        totals[totals.len() / 2].as_micros() as f64 / 1000.0
    };
    let mut medians = json!({"runs": runs});
    for StageTime { stage, .. } in stages {
        medians[format!("{stage}_ms")] = median(&|name| name == stage).into();
    }
    medians["warm_ms"] = median(&|name| name != "parse").into();
    Ok(medians)
}
