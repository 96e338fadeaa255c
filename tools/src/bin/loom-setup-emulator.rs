//! `loom-setup-emulator`: installs the emulator, whose sources it carries, for the current user.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use loom_tools::write_stdout;
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

const FILES: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/emulator.rs"));

/// Installs what --device=emulator needs, and prints its folder.
///
/// It needs Python 3.11 or later with pip's package index, and a C compiler. The folder is
/// $LOOM_EMULATOR_HOME, or else under $XDG_DATA_HOME/loom or ~/.local/share/loom.
#[derive(Parser)]
#[command(name = "loom-setup-emulator", version)]
#[command(after_help = "Examples:
  loom-setup-emulator
  loom-setup-emulator --python=python3.12")]
struct Flags {
    /// The interpreter from which the emulator's environment is made
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: PathBuf,
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|flags: Flags| {
        let home = loom_runtime::emulator_home();
        let home = std::path::absolute(home.context("set HOME or LOOM_EMULATOR_HOME")?)?;
        // There the files below would replace those that someone is working on.
        ensure!(
            !home.join("scripts/setup-emulator").exists(),
            "`{}` is a checkout: run its `scripts/setup-emulator`",
            home.display()
        );
        let is_recent = "import sys; sys.exit(sys.version_info < (3, 11) and sys.version)";
        succeed(Command::new(&flags.python).args(["-c", is_recent]))
            .context("the emulator needs Python 3.11 or later, which --python can name")?;

        let (sources, environment) = (home.join("emulator"), home.join(".venv"));
        unpack(&sources).with_context(|| format!("cannot write to `{}`", sources.display()))?;
        succeed(
            Command::new(&flags.python)
                .args(["-m", "venv"])
                .arg(&environment),
        )
        .context("cannot make a Python environment")?;
        let python = |arguments: &[&str]| {
            let mut command = Command::new(environment.join("bin/python"));
            succeed(command.current_dir(&sources).args(arguments))
        };
        python(&["-m", "pip", "install", "--requirement", "requirements.txt"])
            .context("cannot install the emulator's Python packages")?;
        python(&["-c", "from hsaco_emu import build; build.prepare()"])
            .context("cannot build the emulator, which needs a C compiler")?;
        write_stdout(format!("{}\n", home.display()))
    })
}

fn unpack(folder: &Path) -> Result<()> {
    for (name, bytes) in FILES {
        let file = folder.join(name);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, bytes)?;
    }
    Ok(())
}

/// Runs a command, whose output is shown only if it fails.
fn succeed(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = (command.output()).with_context(|| format!("cannot run `{name}`"))?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(
        output.status.success(),
        "`{name}` says:\n{}",
        String::from_utf8_lossy(&printed).trim_end()
    );
    Ok(())
}
