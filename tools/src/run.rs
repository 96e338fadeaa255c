//! How a tool starts and ends.

use crate::{Failure, Message, command_line, messages_of, progress};
use anyhow::Result;
use clap::{Command, Parser};
use std::{ffi::OsString, process::ExitCode, sync::mpsc, thread};

/// The parser, the passes and MLIR all recurse over nested regions. Only touched pages count.
const STACK_BYTES: usize = 1 << 30;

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
            messages_of(&error).iter().for_each(Message::print);
            ExitCode::FAILURE
        }
    }
}
