//! The files that this process has read, so that it writes over none of them.

use crate::{Result, error::refuse};
use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

/// A device and an inode, which every link to a file and every spelling of its path shares.
type Identity = (u64, u64);

/// A worker process starts with those of its parent.
static INPUTS: Mutex<Vec<(Identity, PathBuf)>> = Mutex::new(Vec::new());

fn inputs() -> MutexGuard<'static, Vec<(Identity, PathBuf)>> {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Only a regular file loses its contents to a write.
fn identity(path: &Path) -> Option<Identity> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.dev(), metadata.ino()))
}

pub fn are_same(a: &Path, b: &Path) -> bool {
    identity(a).is_some_and(|it| identity(b) == Some(it))
}

/// Makes a file an input, if it exists.
pub fn note(path: &Path) {
    let mut inputs = inputs();
    let input = identity(path).map(|it| (it, path.to_owned()));
    let new = input.filter(|it| !inputs.contains(it));
    inputs.extend(new);
}

/// The inputs so far, in order.
pub fn all() -> Vec<PathBuf> {
    inputs().iter().map(|it| it.1.clone()).collect()
}

/// Fails if `output` is one of the inputs so far, or of `others`.
pub fn spare(output: &Path, others: &[PathBuf]) -> Result<()> {
    let Some(written) = identity(output) else {
        return Ok(());
    };
    let inputs = inputs();
    let noted = inputs.iter().find(|it| it.0 == written).map(|it| &it.1);
    match noted.or_else(|| others.iter().find(|it| are_same(it, output))) {
        Some(input) => refuse!(
            "the output '{}' would overwrite the input '{}'",
            output.display(),
            input.display()
        ),
        None => Ok(()),
    }
}
