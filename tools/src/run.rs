//! How a tool starts and ends.

use crate::{write_stderr, write_stdout};
use clap::{ArgAction, Command, Parser, error::ErrorKind};
use std::{ffi::OsString, process::ExitCode, thread};

/// The parser, the passes and MLIR all recurse over nested regions. Only touched pages count.
const STACK_BYTES: usize = 1 << 30;

/// The errors that [`run`] does not print as `TOOL: error: MESSAGE`.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Rendered diagnostics, which are printed as they are.
    #[error("{0}")]
    Diagnostics(String),
    /// The tool has said why it fails.
    #[error("the run failed")]
    Reported,
    /// The reader of standard output has gone, as `head` does.
    #[error("standard output is closed")]
    ClosedPipe,
}

/// Parses the command line and runs `tool` on a large stack. The status is 0 or, for every kind of
/// failure, 1. A closed pipe ends the tool with 1 and no message.
pub fn run<Flags: Parser>(tool: impl FnOnce(Flags) -> anyhow::Result<()> + Send) -> ExitCode {
    let name = Flags::command().get_name().to_owned();
    let work = || parse(std::env::args_os())?.map_or(Ok(()), tool);
    let outcome = thread::scope(|scope| {
        let thread = thread::Builder::new().name(name.clone());
        // The panic hook has printed the message.
        (thread.stack_size(STACK_BYTES).spawn_scoped(scope, work)?)
            .join()
            .unwrap_or_else(|_| Err(Failure::Reported.into()))
    });
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    match error.downcast_ref() {
        Some(Failure::Diagnostics(text)) => write_stderr(text),
        Some(Failure::Reported | Failure::ClosedPipe) => {}
        None => write_stderr(&format!("{name}: error: {error:#}")),
    }
    ExitCode::FAILURE
}

/// `None` if the command line only asked for help, which has been printed.
fn parse<Flags: Parser>(words: impl Iterator<Item = OsString>) -> anyhow::Result<Option<Flags>> {
    let mut command = Flags::command();
    let words = spell_booleans(&command, words);
    if words.iter().any(|word| word == "--agents_md") {
        let usage = command.render_long_help();
        write_stdout(format!("# {}\n\n```\n{usage}```\n", command.get_name()))?;
        return Ok(None);
    }
    match Flags::try_parse_from(words) {
        Ok(flags) => Ok(Some(flags)),
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => {
                write_stdout(error.to_string()).map(|()| None)
            }
            _ => Err(Failure::Diagnostics(error.to_string()).into()),
        },
    }
}

/// Lets every switch be written `--name=true` or `--name=false`. The last mention decides.
fn spell_booleans(command: &Command, words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let switch = |word: &OsString| {
        let flag = word.to_str()?.strip_prefix("--")?;
        let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
        let mut arguments = command.get_arguments();
        let argument = arguments.find(|argument| argument.get_long() == Some(name))?;
        matches!(argument.get_action(), ArgAction::SetTrue).then_some(())?;
        Some((OsString::from(format!("--{name}")), value.parse().ok()?))
    };
    let mut spelt = Vec::new();
    let mut flags_ended = false;
    for word in words {
        flags_ended |= word == "--";
        match switch(&word).filter(|_| !flags_ended) {
            Some((flag, on)) => {
                spelt.retain(|earlier| *earlier != flag);
                spelt.extend(Some(flag).filter(|_| on));
            }
            None => spelt.push(word),
        }
    }
    spelt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[arg(long)]
        check: bool,
        files: Vec<String>,
    }

    fn parsed(line: &str) -> anyhow::Result<Flags> {
        Ok(parse(line.split(' ').map(OsString::from))?.unwrap())
    }

    #[test]
    fn a_switch_takes_true_or_false() {
        assert!(parsed("tool --check").unwrap().check);
        assert!(parsed("tool --check=true a").unwrap().check);
        assert!(!parsed("tool --check a --check=false").unwrap().check);
        assert!(parsed("tool --check=maybe").is_err());
        let flags = parsed("tool -- --check=true").unwrap();
        assert!(!flags.check && flags.files == ["--check=true"]);
    }
}
