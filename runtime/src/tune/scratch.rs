//! A temporary folder that goes however the process ends.

use crate::{Error, Result};
use std::{
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};
use tempfile::TempDir;

/// Waits for the end of its input, which comes when this process and its workers are gone.
const SWEEPER: &str = r#"read -r _; command -p rm -rf -- "$1""#;

pub(super) struct Scratch {
    folder: TempDir,
    /// Without a shell, only a search that is not interrupted removes the folder.
    sweeper: Option<Child>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir().map_err(Error::io("cannot make a temporary folder"))?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SWEEPER, "sh"]).arg(folder.path());
        // In a group of its own, it is spared the terminal's Ctrl-C.
        command.process_group(0).stdin(Stdio::piped());
        let sweeper = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(Self {
            folder,
            sweeper: sweeper.ok(),
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.sweeper.as_mut().map(Child::wait);
    }
}
