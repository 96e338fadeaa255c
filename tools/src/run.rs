//! How a tool starts and ends.

use crate::{Message, command_line, progress};
use anyhow::Result;
use clap::{Command, Parser};
use loom_dialects::Diagnostics;
use loom_frontend::Sources;
use std::{ffi::OsString, process::ExitCode, sync::mpsc, thread};

/// The parser, the passes and MLIR all recurse over nested regions. Only touched pages count.
const STACK_BYTES: usize = 1 << 30;

/// The errors that [`run`] does not print as `TOOL: error: MESSAGE`.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", Vec::from_iter(.0.iter().map(Message::to_string)).join("\n"))]
    Diagnostics(Vec<Message>),
    /// The tool has said why it fails.
    #[error("the run failed")]
    Reported,
    /// The reader of the output has gone, as `head` does.
    #[error("standard output is closed")]
    ClosedPipe,
}

impl Failure {
    /// Diagnostics, which quote their lines from `sources`.
    pub fn quoting(sources: &Sources, diagnostics: &Diagnostics) -> Self {
        let messages = diagnostics.0.iter().map(|it| Message::quoting(sources, it));
        Self::Diagnostics(messages.collect())
    }
}

/// Parses the command line, with the flags that all tools have, and runs `tool` on a large stack.
/// The status is 0 or, for every kind of failure, 1. A closed pipe ends the tool with 1 and no
/// message.
pub fn run<Flags: Parser>(tool: impl FnOnce(Flags) -> Result<()> + Send) -> ExitCode {
    start(Flags::command(), |command, words| {
        command_line::parse(command, words)?.map_or(Ok(()), tool)
    })
}

/// [`run`] for a tool that parses its own flags. `command` serves for help and completions, and
/// `tool` gets the words that are not shared flags, the program's name first.
pub fn run_on_words(
    command: Command,
    tool: impl FnOnce(Vec<OsString>) -> Result<()> + Send,
) -> ExitCode {
    start(command, |command, words| {
        let asks = |word: &&OsString| {
            ["--help", "-h", "--version", "-V"]
                .iter()
                .any(|it| *word == it)
        };
        match words.iter().find(asks) {
            Some(word) => {
                command_line::matches(command, vec![words[0].clone(), word.clone()]).map(drop)
            }
            None => tool(words),
        }
    })
}

fn start(
    command: Command,
    tool: impl FnOnce(Command, Vec<OsString>) -> Result<()> + Send,
) -> ExitCode {
    let name = command.get_name().to_owned();
    crate::message::name_the_tool(&name);
    progress::claim();
    let (alive, ended) = mpsc::channel::<()>();
    let work = move || {
        let _alive = alive;
        let left = command_line::take_shared(command, std::env::args_os())?;
        left.map_or(Ok(()), |(command, words)| tool(command, words))
    };
    let outcome = thread::scope(|scope| {
        let thread = thread::Builder::new().name(name.clone());
        let thread = thread.stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        progress::draw_until(&ended, &name);
        // The panic hook has printed the message.
        (thread.join()).unwrap_or_else(|_| Err(Failure::Reported.into()))
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            Message::of_error(&error).iter().for_each(Message::print);
            ExitCode::FAILURE
        }
    }
}
