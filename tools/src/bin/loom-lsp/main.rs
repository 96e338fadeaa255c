//! `loom-lsp`: the language server.

mod analysis;
mod completion;
mod diagnostics;
mod document;
mod foreign;
mod formatting;
mod hover;
mod linkage;
mod mlir;
mod navigation;
mod rename;
mod server;
mod sketch;
mod text;
mod tokens;
mod transport;
mod workspace;

use clap::Parser;
use std::{io::IsTerminal, process::ExitCode};

/// The language server for Loom and for MLIR in its dialects, which an editor starts: diagnostics,
/// formatting, definitions, renaming, completion and hover.
#[derive(Parser)]
#[command(name = "loom-lsp", version)]
#[command(after_help = "Examples:
  loom-lsp --stdio")]
struct Flags {
    /// Speaks the Language Server Protocol on standard input and output, as it always does
    #[arg(long)]
    stdio: bool,
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|_: Flags| {
        if std::io::stdin().is_terminal() {
            loom_tools::tell("note: loom-lsp is waiting for an editor's messages; Ctrl-D ends it");
        }
        server::serve(&transport::receive()?)
    })
}
