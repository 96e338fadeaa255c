//! `loom-compile-report`: shows and compares compile reports, and suggests experiments.

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, Parser, Subcommand, ValueEnum};
use loom_report::{Comparison, CompileReport, Report, View};
use loom_tools::{Input, write_stdout};
use serde_json::json;
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

/// Reads the reports that `loom-compile --compile-report` writes.
#[derive(Parser)]
#[command(name = "loom-compile-report", version)]
#[command(override_usage = "loom-compile-report show REPORT
       loom-compile-report suggest REPORT
       loom-compile-report diff BASELINE CANDIDATE")]
#[command(after_help = "Examples:
  loom-compile axpy.loom --target=gfx1151 -o axpy.hsaco --compile-report=details --report-output=axpy.json
  loom-compile-report show axpy.json
  loom-compile-report suggest axpy.json")]
struct Flags {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Shows the facts and the analysis of each kernel
    Show {
        /// The report, as JSON; - is standard input
        report: PathBuf,
        /// The form of the output
        #[arg(long, default_value = "text")]
        format: ShowFormat,
    },
    /// Shows what changed between two compiles of the same thing
    Diff {
        /// The report from before the change
        baseline: PathBuf,
        /// The report from after it
        candidate: PathBuf,
        /// What the reports must share
        #[arg(long, default_value = "exact")]
        comparison: Contract,
        /// Compares any two reports of one kernel each, and lists how they differ in identity
        #[arg(long, conflicts_with = "comparison")]
        force: bool,
        /// The form of the output
        #[arg(long, default_value = "text")]
        format: DiffFormat,
    },
    /// Lists experiments to try, in order
    Suggest {
        /// The report, as JSON; - is standard input
        report: PathBuf,
        /// Adds exploratory rules, and those whose models no hardware has validated
        #[arg(long)]
        include_experimental: bool,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args)]
struct Output {
    /// The form of the output
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum ShowFormat {
    Text,
    Json,
    /// One page that needs no other file
    Html,
    /// The library's figures and guidance as JSON, for a report that `--report` saved
    Brief,
}

#[derive(Clone, Copy, ValueEnum)]
enum DiffFormat {
    Text,
    Json,
    /// The library's deltas as JSON, for two reports that `--report` saved. They must have one
    /// compiler, target and mode, and may differ in source and configuration
    Brief,
}

#[derive(Clone, Copy, ValueEnum)]
enum Contract {
    /// Target, configuration, workload and kernels
    Exact,
    /// The same, but the processor and its modes may differ
    Target,
}

/// In UTF-8 with no byte-order mark. A redirection in PowerShell saves UTF-16.
fn read_text(path: &Path) -> Result<Input> {
    let Input { name, bytes } = Input::read(path)?;
    let text = loom_frontend::decode(&name, &bytes).map_err(|it| anyhow!(it.message.clone()))?;
    let bytes = text.into_owned().into_bytes();
    Ok(Input { name, bytes })
}

fn read(path: &Path) -> Result<Report> {
    let input = read_text(path)?;
    Report::parse(&input.name, &input.bytes).with_context(|| input.name.clone())
}

/// A report as the library serializes it.
fn read_saved(path: &Path) -> Result<CompileReport> {
    let Input { name, bytes } = read_text(path)?;
    let report: CompileReport = serde_json::from_slice(&bytes)
        .with_context(|| format!("{name}: --format=brief needs a report that --report saved"))?;
    report.validate().context(name)?;
    Ok(report)
}

fn show_briefly(report: &CompileReport) -> Result<String> {
    let mut brief = serde_json::to_value(report)?;
    brief.as_object_mut().map(|it| it.remove("document"));
    brief["entries"] = json!(report.entries());
    brief["wait_reasons"] = json!(report.wait_reasons());
    brief["guidance"] = json!(report.guidance());
    brief["expansions"] = json!(report.expansions());
    Ok(format!("{brief}\n"))
}

fn diff_briefly(before: &CompileReport, after: &CompileReport) -> Result<String> {
    let brief = json!({
        "compiler": before.compiler_identity(),
        "changes": before.changes(after)?,
        "wait_reason_changes": before.wait_reason_changes(after)?,
    });
    Ok(format!("{brief}\n"))
}

fn render(view: &View, format: Format) -> String {
    match format {
        Format::Text => view.to_text(),
        Format::Json => view.to_json(),
    }
}

fn run(flags: Flags) -> Result<()> {
    write_stdout(match flags.command {
        Command::Show { report, format } => match format {
            ShowFormat::Text => read(&report)?.show().to_text(),
            ShowFormat::Json => read(&report)?.show().to_json(),
            ShowFormat::Html => read(&report)?.to_html(),
            ShowFormat::Brief => show_briefly(&read_saved(&report)?)?,
        },
        Command::Diff {
            baseline,
            candidate,
            comparison,
            force,
            format,
        } => {
            let comparison = match comparison {
                _ if force => Comparison::Forced,
                Contract::Exact => Comparison::Exact,
                Contract::Target => Comparison::Target,
            };
            let view = || anyhow::Ok(read(&baseline)?.diff(&read(&candidate)?, comparison)?);
            match format {
                DiffFormat::Text => view()?.to_text(),
                DiffFormat::Json => view()?.to_json(),
                DiffFormat::Brief if comparison == Comparison::Exact => {
                    diff_briefly(&read_saved(&baseline)?, &read_saved(&candidate)?)?
                }
                DiffFormat::Brief => bail!("--format=brief takes no --force or --comparison"),
            }
        }
        Command::Suggest {
            report,
            include_experimental,
            output,
        } => render(&read(&report)?.suggest(include_experimental), output.format),
    })
}

/// Unlike the other tools, and like upstream's, it fails with 2.
pub(crate) fn main() -> ExitCode {
    match loom_tools::run(run) == ExitCode::SUCCESS {
        true => ExitCode::SUCCESS,
        false => ExitCode::from(2),
    }
}
