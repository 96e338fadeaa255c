//! `loom-test`: runs the checks of Loom files.

mod json;
mod junit;
mod terminal;
mod verdict;

use anyhow::{Result, bail};
use clap::Parser;
use loom_runtime::check::{self, Progress, Recording};
use loom_tools::{
    CheckFlags, CompareFlags, Failure, is_standard_stream, spare_fixtures, tell, write_output,
};
use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
};
use terminal::Terminal;
use verdict::{Excuse, Excuses, Judged};

/// Runs each `check.case` and `check.scenario`, by default on the CPU, with no GPU.
///
/// Results go to standard error, and a JSON report to standard output unless that is a terminal.
/// Each file is a program of its own; another of the files joins it if it needs a definition there.
#[derive(Parser)]
#[command(name = "loom-test", version)]
#[command(after_help = "Examples:
  loom-test axpy.loom
  loom-test axpy.loom --case=@axpy_is_exact --sample=0 --junit=results.xml
  loom-test axpy.loom --device=emulator --compare-with=cpu")]
struct Flags {
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    compare: CompareFlags,
    /// Adds each sample that passes to the recording in this folder, for loom-replay
    #[arg(long, value_name = "FOLDER", conflicts_with = "list")]
    record: Option<PathBuf>,
    /// A target whose code is recorded (repeatable) [default: the GPU of the run, and a CPU that
    /// imitates it]
    #[arg(long, value_name = "TARGET", requires = "record")]
    record_for: Vec<loom_compiler::Target>,
    /// Prints the cases and runs nothing
    #[arg(long)]
    list: bool,
    /// A case that must fail, optionally with one of these codes: compile, input, device, fault,
    /// timeout, mismatch, EXPECT/001... (repeatable)
    #[arg(long, value_name = "@NAME[=CODE,...]")]
    xfail: Vec<Excuse>,
    /// The same for a case that may also pass (repeatable)
    #[arg(long, value_name = "@NAME[=CODE,...]")]
    allow_failure: Vec<Excuse>,
    /// Where the JSON report goes; - is standard output, even on a terminal
    #[arg(long, value_name = "FILE")]
    output: Option<String>,
    /// Also writes a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<String>,
    /// Shows only failures and the summary
    #[arg(short, long)]
    quiet: bool,
    /// Asserts the kind of what is compiled
    #[arg(long, value_parser = ["kernel"], hide = true)]
    product: Option<String>,
    /// Asserts the format that the device loads
    #[arg(long, hide = true)]
    format: Option<String>,
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(test)
}

fn test(flags: Flags) -> Result<()> {
    let mut options = flags.check.options()?;
    options.comparison = flags.compare.comparison(options.device);
    options.recording = flags.record.map(|folder| Recording {
        folder,
        targets: flags.record_for.iter().map(|it| it.to_string()).collect(),
    });
    if options.recording.is_some() && flags.check.run.debug.is_sanitizing() {
        bail!("code with a --sanitizer cannot be recorded");
    }
    let loaded = options.device.format();
    if let Some(format) = flags.format.filter(|format| format != loaded) {
        bail!(
            "the `{}` device loads {loaded}, not {format}",
            options.device
        );
    }
    let suite = flags.check.suite()?;
    (flags.output.iter().chain(&flags.junit)).try_for_each(|it| spare_fixtures(&suite, it))?;
    let tests = suite.plan(&flags.check.selection())?;
    if flags.list {
        return terminal::list(&tests);
    }
    let excuses = Excuses::new(flags.xfail, flags.allow_failure, &suite)?;

    let mut terminal = Terminal::new(&tests, flags.quiet);
    let report = check::run(&suite, &tests, &options, |progress| match progress {
        Progress::Running(position, done) => terminal.running(position, done),
        Progress::Finished(position, result) => {
            terminal.finished(&excuses.judge(&tests[position], result));
        }
    });
    let report = report?;
    let judged: Vec<Judged> = (tests.iter().zip(&report.results))
        .map(|(test, result)| excuses.judge(test, result))
        .collect();
    terminal.summarize(&judged, options.device);
    if options.recording.is_some() {
        let outcomes = Vec::from_iter(report.results.iter().flat_map(|it| &it.outcomes));
        let count = outcomes.iter().filter(|it| !it.recorded.is_empty()).count();
        tell(&format!("recorded {count} of {} samples", outcomes.len()));
    }

    if let Some(path) = &flags.junit {
        write_output(path, junit::document(&judged))?;
    }
    let taken = io::stdout().is_terminal() || flags.junit.is_some_and(is_standard_stream);
    if let Some(path) = flags.output.or_else(|| (!taken).then(|| "-".into())) {
        let document = json::document(&judged, options.device, &report.device);
        write_output(path, format!("{document}\n"))?;
    }
    if judged.iter().any(|it| it.verdict.is_failure()) {
        bail!(Failure::Reported);
    }
    Ok(())
}
