//! Whether a stream leads to a person. `loom-replay` includes this file too.

use clap::builder::StyledStr;
use std::{
    env,
    io::{self, IsTerminal},
};

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Output,
    Error,
}

impl Stream {
    /// Whether it is a terminal that understands escape sequences.
    pub fn is_interactive(self) -> bool {
        let is_terminal = match self {
            Self::Output => io::stdout().is_terminal(),
            Self::Error => io::stderr().is_terminal(),
        };
        is_terminal && env::var_os("TERM").is_some_and(|it| !it.is_empty() && it != "dumb")
    }

    pub fn is_coloured(self) -> bool {
        self.is_interactive() && env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
    }

    /// What clap has to say, in colour if this stream shows it.
    pub fn styled(self, text: &StyledStr) -> String {
        match self.is_coloured() {
            true => text.ansi().to_string(),
            false => text.to_string(),
        }
    }
}
