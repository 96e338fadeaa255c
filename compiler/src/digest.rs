//! SHA-256 digests, which identify the compiler, sources and artifacts.

use sha2::{Digest as _, Sha256};
use std::{collections::BTreeSet, fmt, fs, os::unix::fs::MetadataExt, sync::LazyLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Digest(pub [u8; 32]);

impl Digest {
    /// Each part's length counts too, so no two lists run together into the same bytes.
    pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// Changes with our sources, and with the LLVM and MLIR libraries that this process has loaded.
pub(crate) fn compiler_identity() -> &'static str {
    static IDENTITY: LazyLock<String> = LazyLock::new(|| {
        let ours = env!("LOOM_SOURCE_DIGEST").to_owned();
        Digest::of(loaded_libraries().into_iter().chain([ours])).to_string()
    });
    &IDENTITY
}

/// The name, size and date of each LLVM library. Digesting their 300 MB would take longer than
/// most compiles.
fn loaded_libraries() -> Vec<String> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let paths: BTreeSet<_> = (maps.lines())
        .filter_map(|line| Some(&line[line.find('/')?..]))
        .filter(|path| path.contains("/libLLVM") || path.contains("/libMLIR."))
        .collect();
    let describe = |path: &str| {
        let stamp = fs::metadata(path).ok().map(|it| (it.len(), it.mtime()));
        format!("{} {stamp:?}", path.rsplit('/').next().unwrap_or(path))
    };
    paths.into_iter().map(describe).collect()
}
