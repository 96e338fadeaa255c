//! Compiles what a work item starts, and records how that went. It needs no device.

use crate::{
    DeviceKind, Error, Number, Program, Result,
    build::COMPILER,
    check::{Failure, Point, Suite, Test, is_command_program},
    device::target::{DEFAULT_PROCESSOR, parse_target},
    error::refuse,
};
use loom_compiler::{Artifact, CompileReport, ManifestMode, ReportMode, Specialization};
use loom_devices::worker;
use loom_dialects::{Field, Op, Value};
use serde::{Deserialize, Serialize};
use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Instant,
};

/// It gives the same hashes in every process.
type FixedHasher = BuildHasherDefault<DefaultHasher>;

/// What is kept of each kernel, beside its size and the time that it took to compile.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    pub report: ReportMode,
    /// Whether there is a [`KeptCode`].
    pub code: bool,
    pub manifest: Option<ManifestMode>,
}

/// The artifact of one kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptCode {
    pub extension: String,
    pub bytes: Vec<u8>,
    pub listing: String,
    pub manifest: Option<serde_json::Value>,
}

/// One kernel or command program, compiled or refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompiledEntry {
    pub entry: String,
    /// Absent after a failure.
    pub target: Option<String>,
    pub artifact_bytes: Option<usize>,
    /// A hash of its code.
    pub digest: u64,
    pub duration_ns: u64,
    pub failure: Option<Failure>,
    /// One for each kernel, if they are asked for.
    pub reports: Vec<CompileReport>,
    pub code: Vec<KeptCode>,
}

/// A specialization value of a command program, which must be known before anything runs.
fn constant(test: &Test, point: &Point, value: Value) -> Result<u64> {
    let position = test.parameters.iter().position(|it| it.value == value);
    let literal = value.defining_op().and_then(|op| op.literal(Field::Value));
    match (point, position, literal.zip(value.ty().scalar())) {
        (Point::Sample { parameters, .. }, Some(position), _) => Ok(parameters[position].1.bits()),
        (_, _, Some((literal, ty))) => Ok(Number::of_literal(ty, literal)?.bits()),
        _ => refuse!("a benchmark specializes a program only with literals and parameters"),
    }
}

/// The artifacts stay in the shared compiler's cache, where a session finds them.
pub(crate) fn compile(
    suite: &Suite,
    (test, number): (&Test, u64),
    (kind, evidence): (DeviceKind, Evidence),
    program: &Program,
) -> Vec<CompiledEntry> {
    let artifacts = |subject: Op, site: Op, evidence: Evidence| -> Result<Vec<Artifact>> {
        let gpu = parse_target(program.target.as_deref().unwrap_or(DEFAULT_PROCESSOR))?;
        let compiler = program.compiler(kind, &gpu)?;
        let module = compiler.sources(program.sources.clone())?;
        let request = Specialization::new(site.word(Field::Callee));
        let request = request
            .with_configuration(&program.config)
            .with_debugging(program.debug.clone())
            .with_retargeting(program.retarget)
            .with_report(evidence.report)
            .with_listing(evidence.code);
        if !is_command_program(subject) {
            return Ok(vec![module.compile(&request)?]);
        }
        let (point, values) = (test.point(number), site.values(Field::Workload));
        let values = values.iter().map(|value| constant(test, &point, *value));
        let prepared = module.prepare(&request, &values.collect::<Result<Vec<_>>>()?)?;
        let kernels = prepared.compile_kernels().into_iter();
        kernels.map(|it| it.map_err(Error::from)).collect()
    };
    let entry = |(subject, site): (Op, Op)| {
        worker::reach(crate::check::location(site).as_ref());
        let start = Instant::now();
        let result = worker::as_actor(COMPILER, || artifacts(subject, site, Evidence::default()));
        let duration_ns = start.elapsed().as_nanos() as u64;
        // A second compile, so that the duration and the cache are as they are without reports.
        let reported = (evidence != Evidence::default())
            .then(|| worker::as_actor(COMPILER, || artifacts(subject, site, evidence)));
        let reports = match &reported {
            Some(Ok(all)) => all.iter().filter_map(Artifact::report).cloned().collect(),
            Some(Err(Error::Compiler(error))) => {
                error.compiler_report().into_iter().cloned().collect()
            }
            _ => Vec::new(),
        };
        let kept = (reported.iter().flatten().flatten()).filter(|_| evidence.code);
        let code = kept.map(|artifact| KeptCode {
            extension: artifact.format().extension().into(),
            bytes: artifact.bytes().into(),
            listing: artifact.listing().unwrap_or_default().into(),
            manifest: evidence.manifest.map(|mode| artifact.manifest_with(mode)),
        });
        let compiled = result.as_deref().ok();
        CompiledEntry {
            entry: site.word(Field::Callee).into(),
            target: compiled.and_then(|all| Some(all.first()?.target().to_string())),
            artifact_bytes: compiled.map(|all| all.iter().map(|it| it.bytes().len()).sum()),
            digest: FixedHasher::default().hash_one(Vec::from_iter(
                compiled.into_iter().flatten().map(Artifact::bytes),
            )),
            duration_ns,
            reports,
            code: code.collect(),
            failure: result.err().map(|error| *suite.failure_at(site, error)),
        }
    };
    test.subjects(suite).into_iter().map(entry).collect()
}
