//! The files that MLIR opens itself, for flags of `mlir-opt`.

use anyhow::Result;
use loom_runtime::inputs;
use std::{ffi::OsString, path::PathBuf};

const READ: [&str; 3] = ["irdl-file", "load-dialect-plugin", "load-pass-plugin"];
const WRITTEN: [&str; 6] = [
    "mlir-pass-pipeline-crash-reproducer",
    "mlir-generate-reproducer",
    "log-actions-to",
    "profile-actions-to",
    "remarks-output-file",
    "info-output-file",
];

pub struct StockFiles {
    read: Vec<PathBuf>,
    written: Vec<PathBuf>,
}

impl StockFiles {
    /// A flag has one dash or two, and its value follows a `=` or is the next word.
    pub fn among(words: &[OsString]) -> Self {
        let values_of = |flags: &[&str]| {
            let value = |(position, word): (usize, &OsString)| {
                let flag = word.to_str()?.strip_prefix('-')?.trim_start_matches('-');
                match flag.split_once('=') {
                    Some((name, value)) => flags.contains(&name).then(|| value.into()),
                    None => {
                        (words.get(position + 1).filter(|_| flags.contains(&flag))).map(Into::into)
                    }
                }
            };
            words.iter().enumerate().filter_map(value).collect()
        };
        Self {
            read: values_of(&READ),
            written: values_of(&WRITTEN),
        }
    }

    /// Adds to the inputs, and fails if MLIR would write over one.
    pub fn spare_inputs(&self) -> Result<()> {
        self.read.iter().for_each(|it| inputs::note(it));
        self.written.iter().try_for_each(loom_tools::spare_inputs)
    }
}
