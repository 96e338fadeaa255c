//! The files that inputs are made from.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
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

/// By folder, and within one from the shortest file to the longest.
pub struct Seeds<T>(Vec<Vec<T>>);

impl<T> Seeds<T> {
    /// Leaves out the files for which `convert` has no result.
    pub fn read(
        paths: &[PathBuf],
        extension: &str,
        convert: impl Fn(String) -> Option<T>,
    ) -> Result<Self> {
        let mut folders = Vec::new();
        for files in files(paths, extension)?.chunk_by(|a, b| a.parent() == b.parent()) {
            let read =
                |path: &PathBuf| fs::read_to_string(path).context(path.display().to_string());
            let mut texts = files.iter().map(read).collect::<Result<Vec<_>>>()?;
            texts.sort_by_key(String::len);
            folders.push(Vec::from_iter(texts.into_iter().filter_map(&convert)));
        }
        folders.retain(|it| !it.is_empty());
        ensure!(
            !folders.is_empty(),
            "there is no .{extension} file to mutate"
        );
        Ok(Self(folders))
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    /// Each folder is as likely as another. Short files are preferred, since they take less time.
    pub fn pick(&self, random: &mut Rng) -> &T {
        let folder = &self.0[random.usize(..self.0.len())];
        &folder[random
            .usize(..folder.len())
            .min(random.usize(..folder.len()))]
    }
}
