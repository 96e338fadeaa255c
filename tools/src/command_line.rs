//! Parsing a command line, and the flags that every tool has.

use crate::{Failure, Message, stream::Stream, write_stdout};
use anyhow::Result;
use clap::{ArgAction, ArgMatches, Args, Command, Parser, ValueEnum, error::ErrorKind};
use clap_complete::Shell;
use std::ffi::OsString;

// A doc comment here would replace the description of each tool.
#[derive(Args)]
#[command(next_help_heading = "Every tool")]
struct Shared {
    /// With json, standard error has one line of JSON for each diagnostic, and no other messages
    #[arg(long, value_name = "FORMAT", default_value = "text", global = true)]
    diagnostic_format: DiagnosticFormat,
    /// Prints a script that completes this tool's flags in a shell, and exits
    #[arg(long, value_name = "SHELL")]
    completions: Option<Shell>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DiagnosticFormat {
    Text,
    #[value(alias = "jsonl")]
    Json,
}

/// Acts on the shared flags first, so that they hold even if the other words are wrong. Returns
/// the command with those flags and the words without them, or `None` if nothing is left to do.
pub fn take_shared(
    command: Command,
    mut words: impl Iterator<Item = OsString>,
) -> Result<Option<(Command, Vec<OsString>)>> {
    let name = command.get_name().to_owned();
    let alone = Shared::augment_args(Command::new("tool")).args_override_self(true);
    let mut others = Vec::from_iter(words.next());
    let mut taken = others.clone();
    while let Some(word) = words.next() {
        let flag = word.to_str().and_then(|it| it.strip_prefix("--"));
        let mut parts = flag.into_iter().flat_map(|it| it.splitn(2, '='));
        let (long, has_value) = (parts.next(), parts.next().is_some());
        if long.is_some() && alone.get_arguments().any(|it| it.get_long() == long) {
            taken.push(word);
            taken.extend(words.by_ref().take(usize::from(!has_value)));
        } else if word == "--" {
            others.extend([word].into_iter().chain(words.by_ref()));
        } else {
            others.push(word);
        }
    }
    let shared = alone.try_get_matches_from(taken).map_err(usage_error)?;
    let shared: Shared = clap::FromArgMatches::from_arg_matches(&shared)?;
    if shared.diagnostic_format == DiagnosticFormat::Json {
        crate::terminal::speak_json();
    }

    let mut command = Shared::augment_args(command).next_help_heading(None);
    if let Some(shell) = shared.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, name, &mut script);
        return write_stdout(script).map(|()| None);
    }
    if others.iter().any(|word| word == "--agents_md") {
        let usage = command.render_long_help();
        return write_stdout(format!("# {name}\n\n```\n{usage}```\n")).map(|()| None);
    }
    Ok(Some((command, others)))
}

/// `None` if the command line only asked for help, which has been printed.
pub fn parse<Flags: Parser>(command: Command, words: Vec<OsString>) -> Result<Option<Flags>> {
    let Some(matches) = matches(command, words)? else {
        return Ok(None);
    };
    Ok(Some(
        Flags::from_arg_matches(&matches).map_err(usage_error)?,
    ))
}

pub fn matches(command: Command, words: Vec<OsString>) -> Result<Option<ArgMatches>> {
    let words = spell_booleans(&command, words);
    match command.try_get_matches_from(words) {
        Ok(matches) => Ok(Some(matches)),
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => {
                write_stdout(Stream::Output.styled(&error.render())).map(|()| None)
            }
            _ => Err(usage_error(error).into()),
        },
    }
}

/// A wrong command line.
pub fn usage_error(error: clap::Error) -> Failure {
    let text = error.to_string();
    let cause = match text.strip_prefix("error: ") {
        Some(rest) => rest.split("\n\n").next().unwrap_or(rest),
        None => "arguments are missing",
    };
    let cause = Vec::from_iter(cause.split_whitespace()).join(" ");
    Failure::Diagnostics(vec![Message::error(None, &cause, &text)])
}

/// Lets every switch be written `--name=true` or `--name=false`. The last mention decides.
fn spell_booleans(command: &Command, words: Vec<OsString>) -> Vec<OsString> {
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
        let words = line.split(' ').map(OsString::from).collect();
        Ok(parse(<Flags as clap::CommandFactory>::command(), words)?.unwrap())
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
