//! Imports C or C++ as Loom.

use clap::Parser;
use loom_tools::{CxxFlags, Input, Writing, refuse_flag, write_output};
use std::{path::PathBuf, process::ExitCode};

/// Imports one C or C++ translation unit, and writes it as Loom text or bytecode.
#[derive(Parser)]
#[command(name = "loom-import-cxx", version)]
#[command(after_help = "Examples:
  loom-import-cxx kernel.cpp
  loom-import-cxx kernel.cpp --target=gfx942 --to=bc --output=kernel.loombc")]
struct Flags {
    /// The input; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// A function to export, such as ns::f or 'norm<256>' (repeatable) [default: every visible one]
    #[arg(long, value_name = "NAME")]
    root: Vec<String>,
    /// The processor whose macros a HIP file sees [default: amdgpu:gfx1151]
    #[arg(long)]
    target: Option<String>,
    /// The encoding of the output
    #[arg(long, default_value = "text")]
    to: Writing,
    /// Where the result goes
    #[arg(short, long, default_value = "-")]
    output: String,
    #[command(flatten)]
    upstream: Upstream,
    #[command(flatten)]
    cxx: CxxFlags,
}

/// Upstream's flags. The first five are keys of `--input-options`.
#[derive(clap::Args)]
struct Upstream {
    #[arg(long, hide = true)]
    std: Vec<String>,
    #[arg(long, hide = true)]
    isystem: Vec<String>,
    #[arg(long, hide = true)]
    builtin_includes: Vec<String>,
    #[arg(long, hide = true)]
    data_model: Vec<String>,
    #[arg(long, hide = true)]
    triple: Vec<String>,
    #[arg(long, hide = true)]
    cleanup: Vec<String>,
    #[arg(long, hide = true)]
    approximate_functions: Vec<String>,
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|flags: Flags| {
        let Flags {
            upstream, mut cxx, ..
        } = flags;
        refuse_flag(
            "cleanup",
            &upstream.cleanup,
            &["true"],
            "import that keeps dead code",
        )?;
        let model = "float model between --fp-model=precise and --fp-model=fast";
        refuse_flag(
            "approximate-functions",
            &upstream.approximate_functions,
            &["false"],
            model,
        )?;
        let options = [
            ("std", upstream.std),
            ("isystem", upstream.isystem),
            ("builtin-includes", upstream.builtin_includes),
            ("data-model", upstream.data_model),
            ("triple", upstream.triple),
            ("root", flags.root),
        ];
        for (key, values) in options {
            (cxx.options).extend(values.into_iter().map(|value| format!("{key}={value}")));
        }
        let module = cxx.import(Input::read(&flags.file)?, flags.target.as_deref(), flags.to)?;
        write_output(&flags.output, module)
    })
}
