//! The command line.

use anyhow::{Result, ensure};
use clap::{Args, Parser, ValueEnum};
use loom_compiler::{ManifestMode, ReportMode};
use loom_runtime::benchmark::{Evidence, Measure, Policy};
use loom_tools::{CheckFlags, refuse_flag};
use std::{num::NonZeroUsize, path::PathBuf};

/// Checks and then times each `check.benchmark`.
///
/// A table goes to standard error, and JSON to standard output unless that is a terminal.
#[derive(Parser)]
#[command(name = "loom-benchmark", version)]
#[command(after_help = "Examples:
  loom-benchmark axpy.loom --benchmark=@axpy_64k
  loom-benchmark axpy.loom --device=model --target=gfx1151
  loom-benchmark axpy.loom --compile-only --device=emulator --output=results.json")]
pub struct Flags {
    #[command(flatten)]
    pub check: CheckFlags,
    /// A benchmark (repeatable) [default: all]
    #[arg(long, value_name = "@NAME")]
    pub benchmark: Vec<String>,
    /// Times the dispatches of these benchmarks in turn; the first is the baseline
    #[arg(long, value_name = "@A,@B", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["benchmark", "case"])]
    pub compare: Vec<String>,
    /// The order of the turns
    #[arg(
        long,
        value_name = "ORDER",
        default_value = "ABABA",
        requires = "compare"
    )]
    pub interleave: Order,
    /// The turns of each candidate
    #[arg(long, value_name = "N", default_value = "2", requires = "compare")]
    pub repetitions: NonZeroUsize,
    /// Only verifies and plans
    #[arg(long, conflicts_with = "compile_only")]
    pub dry_run: bool,
    /// Only compiles, with no device
    #[arg(long, conflicts_with = "scenario_correctness")]
    pub compile_only: bool,
    /// Where the JSON goes; - is standard output, even on a terminal
    #[arg(long, value_name = "FILE")]
    pub output: Option<String>,
    /// One document at the end, or rows as things happen
    #[arg(long, value_name = "FORM", default_value = "snapshot")]
    pub output_format: Form,
    /// A folder for the results and a manifest of the run
    #[arg(long, value_name = "FOLDER")]
    pub artifact_bundle_dir: Option<PathBuf>,
    /// debug adds each kernel's code, listing and summary report; full has a details report
    #[arg(long, value_name = "POLICY", default_value = "minimal")]
    artifact_bundle_policy: BundlePolicy,
    /// Keeps each kernel's compile report in its `compile` row, and in the bundle [default: as the
    /// bundle's policy says, or else none]
    #[arg(long, value_name = "MODE")]
    compile_report: Option<Detail>,
    /// Keeps each kernel's manifest in a debug or full bundle
    #[arg(long, value_name = "MODE", default_value = "none")]
    artifact_manifest: Detail,
    #[command(flatten)]
    timing: TimingFlags,
    #[command(flatten)]
    lacking: Unsupported,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Order {
    #[value(name = "ABABA")]
    Ababa,
    #[value(name = "round_robin")]
    RoundRobin,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Form {
    Snapshot,
    Jsonl,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum What {
    Auto,
    #[value(alias = "end_to_end")]
    CaseEndToEnd,
    DispatchComplete,
}

#[derive(Args, Clone, PartialEq)]
#[command(next_help_heading = "Timing")]
struct TimingFlags {
    /// Whole samples, or only their launches; auto is the first for a case, the second otherwise
    #[arg(long, value_name = "WHAT", default_value = "auto")]
    measure: What,
    /// The timed batches; for dispatches, the fewest
    #[arg(long, value_name = "N", default_value = "10")]
    iterations: NonZeroUsize,
    /// The fewest batches before timing starts
    #[arg(long, value_name = "N", default_value_t = 1)]
    warmup_iterations: usize,
    /// The shortest warm-up
    #[arg(long, value_name = "MS", default_value_t = 0)]
    warmup_time_ms: u64,
    /// The executions of a sample that are timed together
    #[arg(long, value_name = "N", default_value = "1")]
    batch_size: NonZeroUsize,
    /// The shortest timing of dispatches
    #[arg(long, value_name = "MS", default_value_t = 100)]
    min_time_ms: u64,
    /// The most batches of dispatches
    #[arg(long, value_name = "N", default_value = "1000")]
    max_batches: NonZeroUsize,
    /// Times dispatches until p90 is this near to p50; 0 takes any spread
    #[arg(long, value_name = "PPM", default_value_t = 100_000)]
    stable_p90_to_p50_ppm: u64,
    /// Dispatches rotate through sets of buffers that add up to this
    #[arg(long, value_name = "BYTES", default_value_t = 32 << 20)]
    input_ring_min_bytes: usize,
    /// The exact number of those sets; 0 derives it
    #[arg(long, value_name = "N", default_value_t = 0)]
    input_ring_count: usize,
    /// Compares each trial of a scenario with its oracle before timing it
    #[arg(long)]
    scenario_correctness: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Detail {
    None,
    Summary,
    #[value(alias = "analysis")]
    Details,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BundlePolicy {
    Minimal,
    Debug,
    Full,
}

/// Upstream's flags for what this tool lacks.
#[derive(Args)]
struct Unsupported {
    #[arg(long, hide = true)]
    profile_final_batch: bool,
    #[arg(long, hide = true)]
    profile_data: Vec<String>,
    #[arg(long, hide = true)]
    profile_counter: Vec<String>,
    #[arg(long, hide = true)]
    profile_artifacts_dir: Vec<String>,
}

impl Unsupported {
    fn refuse(&self) -> Result<()> {
        let final_batch = [self.profile_final_batch.to_string()];
        refuse_flag("profile-final-batch", &final_batch, &["false"], "profiler")?;
        refuse_flag("profile-data", &self.profile_data, &[], "profiler")?;
        refuse_flag("profile-counter", &self.profile_counter, &[], "profiler")?;
        refuse_flag(
            "profile-artifacts-dir",
            &self.profile_artifacts_dir,
            &[],
            "profiler",
        )
    }
}

impl Flags {
    pub fn evidence(&self) -> Result<Evidence> {
        let code = self.artifact_bundle_policy != BundlePolicy::Minimal;
        ensure!(
            !code || self.artifact_bundle_dir.is_some(),
            "--artifact-bundle-policy needs --artifact-bundle-dir"
        );
        ensure!(
            code || self.artifact_manifest == Detail::None,
            "--artifact-manifest needs --artifact-bundle-policy=debug or full"
        );
        let report = match (self.compile_report, self.artifact_bundle_policy) {
            (Some(Detail::None), _) | (None, BundlePolicy::Minimal) => ReportMode::None,
            (Some(Detail::Summary), _) | (None, BundlePolicy::Debug) => ReportMode::Summary,
            (Some(Detail::Details), _) | (None, BundlePolicy::Full) => ReportMode::Details,
        };
        let manifest = match self.artifact_manifest {
            Detail::None => None,
            Detail::Summary => Some(ManifestMode::Summary),
            Detail::Details => Some(ManifestMode::Details),
        };
        Ok(Evidence {
            report,
            code,
            manifest,
        })
    }

    fn leaves_timing_alone(&self) -> bool {
        let usual = Self::parse_from([""]);
        let timing = TimingFlags {
            measure: match self.timing.measure {
                What::DispatchComplete => What::Auto,
                other => other,
            },
            scenario_correctness: false,
            ..self.timing.clone()
        };
        timing == usual.timing
            && (self.interleave, self.repetitions) == (usual.interleave, usual.repetitions)
    }

    pub fn policy(&self) -> Result<Policy> {
        self.lacking.refuse()?;
        let timing = &self.timing;
        let compares = !self.compare.is_empty();
        ensure!(
            !compares || timing.measure != What::CaseEndToEnd,
            "--compare times only dispatches"
        );
        ensure!(
            !self.check.run.device.is_model || self.leaves_timing_alone(),
            "--device=model measures nothing, so it takes no flag that says how to measure"
        );
        Ok(Policy {
            measure: match timing.measure {
                What::Auto => compares.then_some(Measure::DispatchComplete),
                What::CaseEndToEnd => Some(Measure::CaseEndToEnd),
                What::DispatchComplete => Some(Measure::DispatchComplete),
            },
            iterations: timing.iterations.get(),
            warmup_iterations: timing.warmup_iterations,
            batch_size: timing.batch_size.get(),
            min_time_ms: timing.min_time_ms,
            warmup_time_ms: timing.warmup_time_ms,
            max_batches: timing.max_batches.get(),
            stable_p90_to_p50_ppm: timing.stable_p90_to_p50_ppm,
            input_ring_min_bytes: timing.input_ring_min_bytes,
            input_ring_count: timing.input_ring_count,
            scenario_correctness: timing.scenario_correctness,
        })
    }
}
