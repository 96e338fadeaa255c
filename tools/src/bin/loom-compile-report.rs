//! `loom-compile-report`: shows and compares compile reports, and suggests experiments.

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand, ValueEnum};
use loom_report::{Comparison, Report, View};
use loom_tools::{Input, write_stdout};
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

/// Reads the reports that `loom-compile --compile-report` writes.
#[derive(Parser)]
#[command(name = "loom-compile-report", version)]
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
        report: PathBuf,
        #[arg(long, default_value = "text")]
        format: ShowFormat,
    },
    /// Shows what changed between two compiles of the same thing
    Diff {
        baseline: PathBuf,
        candidate: PathBuf,
        /// What the reports must share
        #[arg(long, default_value = "exact")]
        comparison: Contract,
        /// Compares any two reports of one kernel each, and lists how they differ in identity
        #[arg(long, conflicts_with = "comparison")]
        force: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Lists experiments to try, in order
    Suggest {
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
}

#[derive(Clone, Copy, ValueEnum)]
enum Contract {
    /// Target, configuration, workload and kernels
    Exact,
    /// The same, but the processor and its modes may differ
    Target,
}

fn read(path: &Path) -> Result<Report> {
    let input = Input::read(path)?;
    Report::parse(&input.name, &input.bytes).with_context(|| input.name.clone())
}

fn render(view: &View, format: Format) -> String {
    match format {
        Format::Text => view.to_text(),
        Format::Json => view.to_json(),
    }
}

fn run(flags: Flags) -> Result<()> {
    write_stdout(match flags.command {
        Command::Show { report, format } => match (read(&report)?, format) {
            (report, ShowFormat::Text) => report.show().to_text(),
            (report, ShowFormat::Json) => report.show().to_json(),
            (report, ShowFormat::Html) => report.to_html(),
        },
        Command::Diff {
            baseline,
            candidate,
            comparison,
            force,
            output,
        } => {
            let comparison = match comparison {
                _ if force => Comparison::Forced,
                Contract::Exact => Comparison::Exact,
                Contract::Target => Comparison::Target,
            };
            render(
                &read(&baseline)?.diff(&read(&candidate)?, comparison)?,
                output.format,
            )
        }
        Command::Suggest {
            report,
            include_experimental,
            output,
        } => render(&read(&report)?.suggest(include_experimental), output.format),
    })
}

/// Unlike the other tools, and like upstream's, it fails with 2.
fn main() -> ExitCode {
    match loom_tools::run(run) == ExitCode::SUCCESS {
        true => ExitCode::SUCCESS,
        false => ExitCode::from(2),
    }
}
