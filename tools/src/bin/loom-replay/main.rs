//! `loom-replay`: checks and times a recording, and drives GPUs for the other tools.
//!
//! It must hold no LLVM. So it names neither `loom_tools` nor a crate of the compiler, which are then
//! not linked.

#[path = "../../stream.rs"]
mod stream;
mod table;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser, ValueEnum};
use clap_complete::Shell;
use loom_devices::remote;
use loom_replay::{DeviceKind, Plan, Recording, Row};
use serde_json::json;
use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    thread,
    time::Duration,
};
use stream::Stream;
use table::Table;

const NAME: &str = "loom-replay";
/// Kernels on the CPU run on this thread too.
const STACK_BYTES: usize = 64 << 20;

/// Checks and times what `loom-test --record` saved, and prints a table. It needs no compiler.
#[derive(Parser)]
#[command(name = NAME, version, args_override_self = true)]
#[command(after_help = "Examples:
  loom-test axpy.loom --record=recorded --output=axpy.json
  loom-replay recorded --device=cpu")]
struct Flags {
    /// The recording
    #[arg(required_unless_present_any = ["serve", "completions"])]
    folder: Option<PathBuf>,
    /// cpu, hip (an AMD GPU), cuda (an NVIDIA GPU), vulkan or vulkan:N [default: the AMD or NVIDIA GPU
    /// that is found, or vulkan for a recording of SPIR-V]
    #[arg(long, value_parser = device)]
    device: Option<(DeviceKind, usize)>,
    /// How often each sample is timed after its check; 0 only checks
    #[arg(long, value_name = "N", default_value_t = 5)]
    iterations: usize,
    /// Stops a sample whose check, or one timing, takes this long; 0 never does
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: Duration,
    #[arg(id = "serve", long = remote::FLAG, hide = true, exclusive = true)]
    serve: Option<String>,
    /// With json, standard error has one line of JSON for each diagnostic, and no other messages
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "text",
        help_heading = "Every tool"
    )]
    diagnostic_format: DiagnosticFormat,
    /// Prints a script that completes this tool's flags in a shell, and exits
    #[arg(long, value_name = "SHELL", help_heading = "Every tool")]
    completions: Option<Shell>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DiagnosticFormat {
    Text,
    #[value(alias = "jsonl")]
    Json,
}

fn device(text: &str) -> Result<(DeviceKind, usize)> {
    let (name, index) = loom_devices::split_index(text)?;
    Ok((name.parse()?, index))
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn main() -> ExitCode {
    let flags = match Flags::try_parse() {
        Ok(flags) => flags,
        Err(error) => return usage(&error),
    };
    let speaks_json = flags.diagnostic_format == DiagnosticFormat::Json;
    let thread = thread::Builder::new().stack_size(STACK_BYTES);
    let error = match thread.spawn(move || run(&flags)).map(|it| it.join()) {
        Ok(Ok(Ok(()))) => return ExitCode::SUCCESS,
        Ok(Ok(Err(error))) => error,
        // The panic hook has printed the message.
        Ok(Err(_)) => return ExitCode::FAILURE,
        Err(error) => error.into(),
    };
    let is_closed_pipe = |it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe;
    if !error.downcast_ref().is_some_and(is_closed_pipe) {
        for cause in error.to_string().lines() {
            complain(speaks_json, cause, &format!("{NAME}: error: {cause}"));
        }
    }
    ExitCode::FAILURE
}

/// Prints help, the version, or what is wrong with the command line.
fn usage(error: &clap::Error) -> ExitCode {
    let words = Vec::from_iter(env::args_os().map(|it| it.to_string_lossy().into_owned()));
    if error.use_stderr() && words.join("=").contains("--diagnostic-format=json") {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next();
        complain(true, cause.unwrap_or_default(), text.trim_end());
    } else if error.use_stderr() {
        let _ = write!(io::stderr(), "{}", Stream::Error.styled(&error.render()));
    } else if write!(io::stdout(), "{}", Stream::Output.styled(&error.render())).is_ok() {
        return ExitCode::SUCCESS;
    }
    ExitCode::FAILURE
}

/// In JSON it is a diagnostic of the other tools that has no place.
fn complain(speaks_json: bool, cause: &str, text: &str) {
    let diagnostic = json!({
        "severity": "error",
        "message": cause,
        "source_location": null,
        "related_locations": [],
        "related_location_omitted_count": 0,
        "code": null,
        "formatted_text": text,
    });
    let _ = match speaks_json {
        true => writeln!(io::stderr(), "{diagnostic}"),
        false => writeln!(io::stderr(), "{text}"),
    };
}

fn run(flags: &Flags) -> Result<()> {
    if let Some(device) = &flags.serve {
        return Ok(remote::serve(device)?);
    }
    if let Some(shell) = flags.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Flags::command(), NAME, &mut script);
        return Ok(io::stdout().write_all(&script)?);
    }
    let recording = Recording::open(flags.folder.as_ref().expect("it is required"))?;
    let mut usual = vec![(DeviceKind::Hip, 0), (DeviceKind::Cuda, 0)];
    let is_spirv = |row: &Row| row.target.starts_with("spirv:");
    if recording.rows.iter().any(is_spirv) {
        let is_for_vendor = |row: &Row| !is_spirv(row) && !row.target.starts_with("cpu");
        usual.retain(|_| recording.rows.iter().any(is_for_vendor));
        usual.push((DeviceKind::Vulkan, 0));
    }
    let devices = flags.device.map_or(usual, |it| vec![it]);
    let plan = Plan::new(
        &recording,
        &devices,
        Some(flags.timeout).filter(|it| !it.is_zero()),
    )?;
    let mut table = Table::start(&recording, &plan)?;
    plan.run(flags.iterations, |row, verdict| {
        anyhow::Ok(table.add(row, verdict)?)
    })?;
    match table.finish()? {
        0 => Ok(()),
        failed => bail!("{failed} of {} samples failed", plan.rows.len()),
    }
}
