//! `loom-fuzz`: gives the compiler mutated inputs, and keeps each one that it mishandles.
//!
//! This process makes the inputs. A worker, which is a second copy of it, runs one after another,
//! and is replaced when it dies or outgrows a cap.

mod mutate;
mod seeds;
mod supervisor;
mod worker;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};
use supervisor::Supervisor;
use worker::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Subject {
    /// The parser, the verifier and the printer, on damaged text
    Text,
    /// The loader, on damaged bytecode that mostly has a right checksum
    Bytecode,
    /// The report reader and its views
    Report,
    /// The whole compiler, on programs that are changed in ways that tend to keep them valid
    Compile,
}

impl Subject {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Text | Self::Compile => "loom",
            Self::Bytecode => "loombc",
            Self::Report => "json",
        }
    }
}

#[derive(Parser)]
struct Flags {
    subject: Subject,
    /// Files, or folders of them, to mutate: `.json` for `report`, and otherwise `.loom`
    #[arg(required_unless_present = "worker")]
    files: Vec<PathBuf>,
    /// The same seed and files give the same inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many inputs to run
    #[arg(long, default_value_t = 1000)]
    inputs: u64,
    /// Runs for this long instead
    #[arg(long, conflicts_with = "inputs")]
    minutes: Option<u64>,
    /// Runs each file as it is, as for earlier findings
    #[arg(long, conflicts_with_all = ["inputs", "minutes"])]
    replay: bool,
    /// The CPU time after which one input counts as a hang
    #[arg(long, default_value_t = 20.0)]
    patience_seconds: f64,
    /// Where the inputs that show a fault go
    #[arg(long, default_value = "target/fuzz/findings")]
    findings: PathBuf,
    #[arg(long, hide = true)]
    worker: bool,
}

/// How many inputs are kept of those that give one message.
const EXAMPLES: u64 = 10;

#[derive(Default)]
struct Tally {
    inputs: u64,
    accepted: u64,
    /// By the message without its numbers.
    faults: BTreeMap<String, u64>,
}

impl Tally {
    /// Returns the message of a fault that is worth keeping.
    fn add(&mut self, outcome: Outcome) -> Option<String> {
        self.inputs += 1;
        self.accepted += u64::from(outcome == Outcome::Accepted);
        let Outcome::Fault(message) = outcome else {
            return None;
        };
        let kind = message.chars().filter(|it| !it.is_ascii_digit()).take(100);
        let count = self.faults.entry(kind.collect()).or_default();
        *count += 1;
        (*count <= EXAMPLES).then_some(message)
    }
}

fn fuzz(flags: &Flags, supervisor: &mut Supervisor, tally: &mut Tally) -> Result<()> {
    let mutator = mutate::Mutator::new(flags.subject, &flags.files)?;
    let deadline = (flags.minutes).map(|it| Instant::now() + Duration::from_secs(60 * it));
    let goes_on = |index: &u64| deadline.map_or(*index < flags.inputs, |it| Instant::now() < it);
    for index in (0..).take_while(goes_on) {
        let input = mutator.input(&mut fastrand::Rng::with_seed(flags.seed << 40 | index));
        if let Some(message) = tally.add(supervisor.run(&input)?) {
            let (name, extension) = (flags.subject.name(), flags.subject.extension());
            let path = (flags.findings).join(format!("{name}-{}-{index}.{extension}", flags.seed));
            fs::create_dir_all(&flags.findings)?;
            fs::write(&path, input)?;
            println!("{}: {message}", path.display());
        }
    }
    Ok(())
}

fn replay(flags: &Flags, supervisor: &mut Supervisor, tally: &mut Tally) -> Result<()> {
    for path in seeds::files(&flags.files, flags.subject.extension())? {
        if let Some(message) = tally.add(supervisor.run(&fs::read(&path)?)?) {
            println!("{}: {message}", path.display());
        }
    }
    Ok(())
}

fn main() -> Result<ExitCode> {
    let flags = Flags::parse();
    if flags.worker {
        return worker::serve(flags.subject).map(|()| ExitCode::SUCCESS);
    }
    let (start, mut tally) = (Instant::now(), Tally::default());
    let patience = Duration::from_secs_f64(flags.patience_seconds);
    let mut supervisor = Supervisor::new(flags.subject, patience);
    match flags.replay {
        true => replay(&flags, &mut supervisor, &mut tally)?,
        false => fuzz(&flags, &mut supervisor, &mut tally)?,
    }
    let summary = serde_json::json!({
        "subject": flags.subject.name(),
        "seed": flags.seed,
        "inputs": tally.inputs,
        "accepted": tally.accepted,
        "faults": tally.faults.values().sum::<u64>(),
        "wall_seconds": start.elapsed().as_secs(),
        "cpu_seconds": supervisor.finish()?.as_secs(),
    });
    println!("{summary}");
    Ok(ExitCode::from(u8::from(!tally.faults.is_empty())))
}
