//! `loom-tune`: finds the fastest configuration that passes its checks.

mod output;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use loom_runtime::{
    check::{Suite, Test},
    tune::{self, Delegate, Progress, Search, Subject, Sweep},
};
use loom_tools::{
    CheckFlags, Failure, Message, is_standard_stream, seconds, show_progress, spare_fixtures,
    write_output, write_stdout,
};
use std::{
    io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    thread,
    time::Duration,
};

/// Tries config values and the compiler's own choices, and ranks the variants that pass their cases.
///
/// The `model` device ranks them by estimates, with no GPU. Any other times them in turns. A table goes
/// to standard error.
#[derive(Parser)]
#[command(name = "loom-tune", version)]
#[command(mut_arg("device", |it| it.default_value("model")))]
#[command(mut_arg("timeout", |it| it.help("Drops a variant that takes this long; 0 never does")))]
#[command(mut_arg("case", |it| it.help("A case that a variant must pass (repeatable) [default: all]")))]
#[command(mut_arg("file_output_root", |it| it.hide(true)))]
#[command(after_help = "Examples:
  loom-tune axpy.loom --benchmark=@axpy_64k --sweep=loom.compiler.wave_size=32,64 --only-sweep --write=best.json
  loom-compile axpy.loom --target=gfx1151 --config-file=best.json -o axpy.hsaco")]
struct Flags {
    #[command(flatten)]
    check: CheckFlags,
    /// The values of a config key, as in tile=16,32 or depth=1..4 (repeatable)
    #[arg(long, value_name = "KEY=VALUES")]
    sweep: Vec<Sweep>,
    /// Times this benchmark, in place of the cases (repeatable)
    #[arg(long, value_name = "@NAME")]
    benchmark: Vec<String>,
    /// Leaves the wave size, the CU mode, the scheduler and the occupancy as they are
    #[arg(long)]
    only_sweep: bool,
    /// Where the chosen values go, as a file for --config-file
    #[arg(long, value_name = "FILE")]
    write: Option<String>,
    /// Where every variant's result goes, as JSON; - is standard output
    #[arg(long, value_name = "FILE")]
    output: Option<String>,
    /// Ends the search after this long, with the best so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,
    /// Keeps code and results in this folder, and goes on from what it holds
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,
    /// The variants that are compiled and checked at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// For the Python package: hands out jobs on standard output, and reads their verdicts
    #[arg(long, hide = true)]
    delegate: bool,
    /// For the Python package: prints the verdict on one such job
    #[arg(long, hide = true, conflicts_with = "delegate")]
    judge: Option<String>,
}

impl Flags {
    fn subject<'s>(&self, suite: &'s Suite) -> Result<Subject<'s>> {
        let options = self
            .check
            .options_for_timing(loom_runtime::Modeling::Times)?;
        ensure!(
            options.output_root.is_none(),
            "--file-output-root is not supported: a search writes no case's files"
        );
        let mut selection = self.check.selection();
        let mut checked = suite.plan(&selection)?;
        let mut timed = checked.clone();
        if !self.benchmark.is_empty() {
            selection.names.clear();
            let plan = suite.plan_benchmarks(&self.benchmark, &selection)?;
            timed = plan.benchmarks.into_iter().map(|it| it.test).collect();
            let is_new = |it: &&Test| {
                !checked
                    .iter()
                    .any(|other| (other.file, &other.name) == (it.file, &it.name))
            };
            checked.extend(Vec::from_iter(timed.iter().filter(is_new).cloned()));
        }
        let issues = Vec::from_iter(checked.iter().chain(&timed).flat_map(|it| &it.issues));
        if let Some(issue) = issues.first() {
            Message::from(*issue).print();
            bail!(Failure::Reported);
        }
        ensure!(
            timed.iter().any(|it| !it.points.is_empty()),
            "there is no sample to time"
        );
        if checked.iter().all(|it| it.expectation_count == 0) {
            let cause = "no case expects anything, so a variant with wrong results may be chosen";
            Message::warning(cause).print();
        }
        Ok(Subject {
            suite,
            options,
            checked,
            timed,
        })
    }

    /// Finds before the search what would lose its results.
    fn check_outputs(&self, suite: &Suite) -> Result<()> {
        let journal = self.state.as_ref().map(|it| it.join(tune::JOURNAL));
        let mut taken =
            Vec::from_iter(journal.as_deref().and_then(place).map(|it| (it, "--state")));
        for (flag, path) in [("--write", &self.write), ("--output", &self.output)] {
            let Some(path) = path else { continue };
            spare_fixtures(suite, path)?;
            let file = match is_standard_stream(path) {
                true => Some(path.into()),
                false => place(Path::new(path)),
            };
            let Some(file) = file else {
                bail!("cannot write `{path}`: its folder does not exist");
            };
            ensure!(
                is_standard_stream(path) || !(file.is_dir() || path.ends_with('/')),
                "cannot write `{path}`: it is a folder"
            );
            if let Some((_, other)) = taken.iter().find(|it| it.0 == file) {
                bail!("{other} and {flag} name the same file");
            }
            taken.push((file, flag));
        }
        Ok(())
    }

    fn search(&self) -> Search {
        let cores = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Search {
            sweeps: self.sweep.clone(),
            tries_choices: !self.only_sweep,
            budget: self.budget,
            jobs: self.jobs.unwrap_or(cores),
            state: self.state.clone(),
        }
    }
}

/// One spelling of a file that need not exist, in a folder that does.
fn place(path: &Path) -> Option<PathBuf> {
    let folder = || {
        path.with_file_name(".")
            .canonicalize()
            .ok()
            .filter(|it| it.is_dir())
    };
    (path.canonicalize().ok()).or_else(|| Some(folder()?.join(path.file_name()?)))
}

fn run(flags: Flags) -> Result<()> {
    let suite = flags.check.suite()?;
    let subject = flags.subject(&suite)?;
    if let Some(job) = &flags.judge {
        return write_stdout(tune::judge_job(subject, job)? + "\n");
    }
    flags.check_outputs(&suite)?;
    let delegate = flags.delegate.then(|| Delegate {
        requests: Box::new(io::stdout()),
        replies: Box::new(io::stdin().lock()),
    });
    let ranking = tune::run(subject, &flags.search(), delegate, |progress| {
        show_progress(match progress {
            Progress::Judged(done, all) => format!("{done} of {all} variants tried"),
            Progress::Timed(done, all) => format!("timing, turn {} of {all}", done + 1),
            Progress::Emulating => "checking the best variant on the emulator".into(),
        });
    })?;
    show_progress("");
    output::table(&ranking, flags.state.is_some());
    if let Some(path) = &flags.output {
        write_output(path, format!("{}\n", output::document(&ranking)))?;
    }
    let Some(chosen) = ranking.variants.first().filter(|it| it.time().is_some()) else {
        bail!(match ranking.untried {
            0 => "no variant passed",
            _ => "no variant passed within the budget",
        });
    };
    match &flags.write {
        Some(path) => write_output(path, format!("{:#}\n", output::config(&chosen.settings))),
        None => Ok(()),
    }
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(run)
}
