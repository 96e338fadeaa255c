//! The command line.

use anyhow::{Result, bail};
use clap::{Args, Parser, ValueEnum};
use loom_compiler::{Format, Target};
use loom_tools::ConfigFlags;
use std::{num::NonZeroUsize, path::PathBuf};

/// Compiles Loom kernels, host functions and command programs. It needs no GPU.
#[derive(Parser)]
#[command(name = "loom-compile", version)]
#[command(after_help = "Examples:
  loom-compile axpy.loom --target=amdgpu:gfx1151 --output=axpy.hsaco
  loom-compile axpy.loom --target=amdgpu:gfx1151 --root=@axpy --format=amdgpu-asm")]
pub struct Flags {
    /// The program, as text or bytecode [default: standard input]
    pub files: Vec<PathBuf>,
    /// A module that offers its exports and template providers (repeatable)
    #[arg(long, value_name = "FILE")]
    pub library: Vec<PathBuf>,
    /// What to compile (repeatable) [default: the public command programs, else the kernels, else
    /// the public functions]
    #[arg(long, value_name = "SYMBOL")]
    pub root: Vec<String>,
    /// Leaves a symbol out of the default roots (repeatable)
    #[arg(long, value_name = "SYMBOL", conflicts_with = "root")]
    pub exclude_root: Vec<String>,
    #[command(flatten)]
    pub config: ConfigFlags,
    /// Such as amdgpu:gfx1151, nvptx:sm_90, spirv:vulkan1.3+bda, wasm:simd128, cpu:aarch64 or cpu
    /// [default: the one that the roots name]
    #[arg(long)]
    pub target: Option<Target>,
    /// Compiles kernels that are pinned to another target, instead of refusing them
    #[arg(long, requires = "target")]
    pub retarget: bool,
    /// Whether a workgroup stays on one compute unit
    #[arg(long, value_name = "MODE", default_value = "default")]
    pub processor_mode: Mode,
    #[command(flatten)]
    pub debug: loom_tools::DebugFlags,
    /// amdgpu-hsaco, amdgpu-asm, nvptx-ptx, spirv-binary, spirv-asm, wasm-binary, wasm-loader, wasm-asm,
    /// host-object, host-library, host-header, host-asm,
    /// llvmir-text, llvmir-bitcode, iree-mlir or loom-command [default: the one that runs]
    #[arg(long, alias = "backend", value_parser = output_format)]
    pub format: Option<OutputFormat>,
    /// The kind of the roots
    #[arg(long, value_name = "KIND")]
    pub product: Option<Product>,
    /// Where the artifact goes
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: String,
    /// Writes the files that were read, headers too, as a rule for Make or Ninja
    #[arg(long, value_name = "FILE")]
    pub depfile: Option<String>,
    /// Says which provider each template.apply got, and why not the others
    #[arg(long)]
    pub explain_templates: bool,
    /// Renames the files that start with OLD in diagnostics; the last match wins (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = loom_tools::prefix_map)]
    pub source_prefix_map: Vec<(String, String)>,
    /// Prints the targets and exits
    #[arg(long)]
    pub list_targets: bool,
    #[command(flatten)]
    pub companions: Companions,
    #[command(flatten)]
    pub command: CommandFlags,
    #[command(flatten)]
    pub cache: CacheFlags,
    #[command(flatten)]
    pub trace: TraceFlags,
    #[command(flatten)]
    pub unsupported: Unsupported,
    #[command(flatten)]
    pub cxx: loom_tools::CxxFlags,
}

impl Flags {
    /// The files that flags name as outputs.
    pub fn outputs(&self) -> impl Iterator<Item = &String> {
        let beside = &self.companions;
        let files = [
            &self.depfile,
            &beside.manifest_output,
            &beside.launch_output,
            &beside.listing_output,
            &beside.emit_target_artifact,
            &beside.timings,
        ];
        let report = (beside.compile_report_output.iter()).filter(|it| *it != "stderr");
        let trace =
            (self.trace.trace_output.iter()).filter(|it| *it != "stderr" && *it != "stdout");
        let files = files.into_iter().flatten().chain([&self.output]);
        files.chain(report).chain(trace)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Code(Format),
    Command,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Product {
    Kernel,
    Command,
    /// Host functions
    Module,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    Default,
    Cu,
    Wgp,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Detail {
    None,
    Summary,
    #[value(alias = "analysis")]
    Details,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportForm {
    None,
    Summary,
    Details,
    TextSummary,
    TextDetails,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TraceForm {
    Jsonl,
    Text,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Beside the code")]
pub struct Companions {
    /// The interface, as JSON
    #[arg(long, value_name = "FILE", alias = "emit-artifact-manifest")]
    pub manifest_output: Option<String>,
    /// How much the manifest says; alone, it writes OUTPUT.manifest.json [default: details]
    #[arg(long, value_name = "MODE")]
    pub artifact_manifest: Option<Detail>,
    /// Why the code is as it is, for loom-compile-report; a failed compile has one too
    #[arg(long, value_name = "MODE")]
    pub compile_report: Option<ReportForm>,
    /// The same, with the compiler's identity, as the library serializes it
    #[arg(long, value_name = "MODE", conflicts_with = "compile_report")]
    pub report: Option<Detail>,
    /// A file, - or stderr [default: stderr]
    #[arg(long, value_name = "PLACE", alias = "report-output")]
    pub compile_report_output: Option<String>,
    /// The launch programs
    #[arg(long, value_name = "FILE")]
    pub launch_output: Option<String>,
    /// The assembly text
    #[arg(long, value_name = "FILE")]
    pub listing_output: Option<String>,
    /// A second copy of the artifact
    #[arg(long, value_name = "FILE")]
    pub emit_target_artifact: Option<String>,
    /// The median CPU time of each stage, as JSON, after a warm-up and with no cache
    #[arg(long, value_name = "FILE")]
    pub timings: Option<String>,
    /// How many compiles --timings measures [default: 1]
    #[arg(long, value_name = "N", requires = "timings")]
    pub repeat: Option<NonZeroUsize>,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Command programs")]
pub struct CommandFlags {
    /// The root's next specialization value (repeatable)
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    pub workload: Vec<String>,
    /// Writes each schedule as program-N.loomcmd, and not into the output
    #[arg(long, value_name = "FOLDER")]
    pub emit_command_artifacts: Option<PathBuf>,
    /// Writes each distinct kernel as kernel-N.loombc, which compiles alone
    #[arg(long, value_name = "FOLDER")]
    pub emit_kernel_requests: Option<PathBuf>,
    /// Compiles each distinct kernel to kernel-N.hsaco, kernel-N.ptx or kernel-N.o
    #[arg(long, value_name = "FOLDER")]
    pub emit_kernels: Option<PathBuf>,
    /// The most kernels that are compiled at once [default: the cores, up to 4]
    #[arg(long, value_name = "N")]
    pub workers: Option<NonZeroUsize>,
}

#[derive(Args)]
#[command(next_help_heading = "Cache")]
pub struct CacheFlags {
    /// Keeps artifacts on disk [default folder: $XDG_CACHE_HOME/loom or ~/.cache/loom]
    #[arg(long, value_name = "FOLDER", require_equals = true)]
    pub cache: Option<Option<PathBuf>>,
    /// Removes the least recently used entries beyond this size
    #[arg(long, value_name = "BYTES", requires = "cache")]
    pub cache_limit: Option<u64>,
    /// Removes the entries that have not been used for DAYS, and exits
    #[arg(long, value_name = "DAYS", require_equals = true, num_args = 0..=1)]
    #[arg(default_missing_value = "30", conflicts_with = "files")]
    pub clean_cache: Option<u32>,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Traces")]
pub struct TraceFlags {
    /// Shows the IR before a pass or stage, or before all with '*' (repeatable)
    #[arg(long, value_name = "NAME", visible_alias = "dump-ir-before")]
    pub trace_before: Vec<String>,
    /// Shows the IR after one: link, specialize, lower, convert, translate, optimize (repeatable)
    #[arg(long, value_name = "NAME", visible_alias = "dump-ir-after")]
    pub trace_after: Vec<String>,
    /// The same as --trace-before='*'
    #[arg(long)]
    pub dump_ir_before_all: bool,
    /// The same as --trace-after='*'
    #[arg(long)]
    pub dump_ir_after_all: bool,
    /// A file, a folder, stdout or stderr; alone, it traces after every pass [default: stderr]
    #[arg(long, value_name = "PLACE", visible_alias = "dump-ir-output")]
    pub trace_output: Option<String>,
    /// [default: jsonl for a file, else text]
    #[arg(long, value_name = "FORM", visible_alias = "dump-ir-format")]
    pub trace_format: Option<TraceForm>,
    /// Fails the compile if the trace needs more [default: no limit]
    #[arg(long, value_name = "BYTES")]
    pub trace_max_bytes: Option<usize>,
}

/// Upstream's flags for what this compiler lacks. Each is accepted only with a value that asks for
/// nothing.
#[derive(Args)]
pub struct Unsupported {
    #[arg(long, hide = true)]
    pipeline: Vec<String>,
}

impl Unsupported {
    pub fn refuse(&self) -> Result<()> {
        let check = |given: &[String], idle: &[&str], what: &str| {
            if given.iter().any(|value| !idle.contains(&value.as_str())) {
                bail!("this compiler has no {what}");
            }
            Ok(())
        };
        let pipelines = "pipeline but the default (--pipeline); loom-opt runs others";
        check(&self.pipeline, &["default", ""], pipelines)
    }
}

fn output_format(name: &str) -> Result<OutputFormat, String> {
    match name {
        "loom-command" | "command" => Ok(OutputFormat::Command),
        "amdgpu-hal" => Ok(OutputFormat::Code(Format::Hsaco)),
        _ => (name.parse().map(OutputFormat::Code))
            .map_err(|error| format!("{error}, and a command program is loom-command")),
    }
}
