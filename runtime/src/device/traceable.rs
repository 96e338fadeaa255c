//! Loads CPU code so that debuggers and profilers find its line tables.
//!
//! They read the files that a process has mapped, and `perf report` does so after it has ended. So such
//! code becomes a shared library in the user's cache.

use super::jit;
use loom_devices::Symbols;
use loom_lowering::cpu::{has_line_table, link_library};
use std::{
    env, fs,
    hash::{DefaultHasher, Hasher},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

/// The files that this process has opened. Each load has global variables of its own, and so its own file.
static OPENED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Code with no line table is spared the linker.
pub(crate) fn load(object: &[u8]) -> Result<Box<dyn Symbols>, String> {
    if !has_line_table(object) {
        return jit::load(object);
    }
    let library = link_library(object).map_err(|it| it.to_string())?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&library);
    let hash = hasher.finish();
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    let copy = opened.iter().filter(|it| **it == hash).count();
    opened.push(hash);
    let path = folder()?.join(format!("{hash:016x}-{copy}.so"));
    keep(&path, &library).map_err(|cause| format!("cannot write `{}`: {cause}", path.display()))?;
    loom_devices::open_library(path.to_str().ok_or("the path of the cache is not UTF-8")?)
}

fn folder() -> Result<PathBuf, String> {
    let absolute = |name| (env::var_os(name).map(PathBuf::from)).filter(|it| it.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let cache = cache.ok_or("code with line tables needs an absolute XDG_CACHE_HOME or HOME")?;
    Ok(cache.join("loom-lines"))
}

/// Another process may be running the file, so it is never changed in place.
fn keep(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|known| known == bytes) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(bytes)?;
    new.persist(path).map(drop).map_err(|it| it.error)
}
