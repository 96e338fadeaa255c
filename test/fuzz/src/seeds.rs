//! The files that inputs are made from.

use anyhow::{Context, Result, ensure};
use std::{fs, path::PathBuf};

/// The files with this extension that are among the paths or below them, in a fixed order.
pub fn files(paths: &[PathBuf], extension: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if path.is_dir() {
            let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
            found.extend(files(&entries.collect::<Result<Vec<_>>>()?, extension)?);
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push(path.clone());
        }
    }
    found.sort();
    Ok(found)
}

pub fn texts(paths: &[PathBuf], extension: &str) -> Result<Vec<String>> {
    let files = files(paths, extension)?;
    ensure!(!files.is_empty(), "there is no .{extension} file to mutate");
    let read = |path: &PathBuf| fs::read_to_string(path).context(path.display().to_string());
    files.iter().map(read).collect()
}
