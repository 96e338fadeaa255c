//! Prints Loom in its canonical form, and converts between text and bytecode.

use anyhow::{Result, bail, ensure};
use clap::Parser;
use loom_dialects::{Context, Module, Op, new_context};
use loom_frontend::Sources;
use loom_runtime::Location;
use loom_tools::{
    Failure, Input, Message, Reading, Writing, is_standard_stream, messages_of, show_progress,
    tell, write_output, write_over, write_stdout,
};
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

/// Verifies a Loom module, and prints it as canonical text or as bytecode.
#[derive(Parser)]
#[command(name = "loom-format", version)]
#[command(after_help = "Examples:
  loom-format --in-place axpy.loom
  loom-format --check axpy.loom
  loom-format axpy.loom --to=bc --output=axpy.loombc")]
struct Flags {
    /// The input, or several with --check or --in-place. None, or `-`, is standard input.
    files: Vec<PathBuf>,
    /// The encoding of the input. `auto` goes by its first bytes.
    #[arg(long, default_value = "auto")]
    from: Reading,
    /// The encoding of the output.
    #[arg(long, default_value = "text")]
    to: Writing,
    /// Where the result goes [default: standard output].
    #[arg(short, long, conflicts_with_all = ["check", "in_place"])]
    output: Option<String>,
    /// Write nothing, show a diff for each file that is not canonical, and fail if there is one.
    #[arg(long, conflicts_with = "in_place")]
    check: bool,
    /// Rewrite each valid file that is not canonical.
    #[arg(long)]
    in_place: bool,
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|mut flags: Flags| {
        if flags.files.is_empty() {
            flags.files.push("-".into());
        }
        match flags.check || flags.in_place {
            true => batch(&flags),
            false => convert(&flags),
        }
    })
}

fn load<'c>(context: &'c Context, input: &Input, from: Reading) -> Result<Module<'c>> {
    let load = match from {
        Reading::Auto => loom_frontend::load,
        Reading::Text => loom_frontend::load_text,
        Reading::Bc => loom_frontend::load_bytecode,
    };
    load(context, &input.name, &input.bytes).map_err(|diagnostics| {
        let mut sources = Sources::default();
        sources.add(&input.name, &input.bytes);
        Failure::quoting(&sources, &diagnostics).into()
    })
}

fn convert(flags: &Flags) -> Result<()> {
    let [file] = &flags.files[..] else {
        bail!("several inputs need --check or --in-place");
    };
    let context = new_context();
    let input = Input::read(file)?;
    let module = load(&context, &input, flags.from)?;
    let bytes = match flags.to {
        Writing::Text => loom_frontend::print(Op::of_module(&module)).into_bytes(),
        Writing::Bc => loom_frontend::to_bytecode(Op::of_module(&module)),
    };
    let output = flags.output.as_deref().unwrap_or("-");
    // From text to text nothing is lost, so naming the input is the same as `--in-place`.
    match flags.to == Writing::Text && !loom_frontend::is_bytecode(&input.bytes) {
        true => write_over(output, bytes),
        false => write_output(output, bytes),
    }
}

fn batch(flags: &Flags) -> Result<()> {
    let mode = if flags.check { "--check" } else { "--in-place" };
    ensure!(
        flags.to == Writing::Text && flags.from != Reading::Bc,
        "{mode} works on text, and not on bytecode"
    );
    if flags.files.iter().any(is_standard_stream) {
        ensure!(flags.check, "--in-place needs named files");
        ensure!(
            flags.files.len() == 1,
            "standard input cannot be checked with other files"
        );
    }

    let (mut changed, mut unchanged, mut failed) = (0, 0, 0);
    for (index, file) in flags.files.iter().enumerate() {
        let outcome = Input::read(file).and_then(|input| {
            show_progress(format!(
                "[{}/{}] {}",
                index + 1,
                flags.files.len(),
                input.name
            ));
            format_file(file, &input, flags.check)
        });
        match outcome {
            Ok(true) => changed += 1,
            Ok(false) => unchanged += 1,
            Err(error) if matches!(error.downcast_ref(), Some(Failure::ClosedPipe)) => {
                return Err(error);
            }
            Err(error) => {
                failed += 1;
                messages_of(&error).iter().for_each(Message::print);
            }
        }
    }
    tell(&match flags.check {
        true => format!("{changed} not canonical, {unchanged} canonical, {failed} failed"),
        false => format!("{changed} changed, {unchanged} unchanged, {failed} failed"),
    });
    match failed > 0 || flags.check && changed > 0 {
        true => Err(Failure::Reported.into()),
        false => Ok(()),
    }
}

/// Whether the file differs from its canonical text.
fn format_file(file: &Path, input: &Input, only_check: bool) -> Result<bool> {
    let name = &input.name;
    ensure!(
        !loom_frontend::is_bytecode(&input.bytes),
        "{name} is bytecode, which has no canonical layout; convert it with --to=text"
    );
    let context = new_context();
    let module = load(&context, input, Reading::Text)?;
    let canonical = loom_frontend::print(Op::of_module(&module));
    if canonical.as_bytes() == input.bytes {
        return Ok(false);
    }
    if only_check {
        let written = String::from_utf8_lossy(&input.bytes);
        let pairs = written.split('\n').zip(canonical.split('\n'));
        let line = pairs.take_while(|(old, new)| old == new).count() as u32 + 1;
        let first = Location {
            file: name.clone(),
            line,
            column: 1,
            end_line: line,
            end_column: 1,
        };
        let cause = "valid, but not canonical";
        Message::error(Some(&first), cause, &format!("{name}: error: {cause}")).print();
        // Past the limit the diff is still right, and only longer than it need be.
        let mut differ = similar::TextDiff::configure();
        let diff = (differ.timeout(Duration::from_secs(5))).diff_lines(&*written, &canonical);
        write_stdout(diff.unified_diff().header(name, name).to_string())?;
    } else {
        write_over(file, canonical)?;
    }
    Ok(true)
}
