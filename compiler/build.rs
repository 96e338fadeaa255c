//! Digests the compiler's own sources, so that no cache entry outlives a change to them.

use sha2::{Digest, Sha256};
use std::{fs, io, path::Path};

const CRATES: [&str; 12] = [
    "core",
    "decisions",
    "processors",
    "sanitizer",
    "evidence",
    "dialects",
    "frontend",
    "cxx",
    "passes",
    "lowering",
    "report",
    "compiler",
];
const PARTS: [&str; 7] = [
    "Cargo.toml",
    "build.rs",
    "build",
    "include",
    "ods",
    "shim",
    "src",
];

fn main() -> io::Result<()> {
    // A static link leaves no library of LLVM to identify at run time.
    let mut digest = Sha256::new_with_prefix(loom_toolchain::LLVM_VERSION);
    for name in CRATES {
        let parts = PARTS.map(|part| Path::new("..").join(name).join(part));
        for path in parts.iter().filter(|path| path.exists()) {
            println!("cargo:rerun-if-changed={}", path.display());
            add(&mut digest, path)?;
        }
    }
    println!("cargo:rustc-env=LOOM_SOURCE_DIGEST={:x}", digest.finalize());
    Ok(())
}

fn add(digest: &mut Sha256, path: &Path) -> io::Result<()> {
    if path.is_file() {
        let bytes = fs::read(path)?;
        digest.update(format!("{} {}\n", path.display(), bytes.len()));
        digest.update(bytes);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    let mut present = entries.iter().filter(|entry| entry.exists());
    present.try_for_each(|entry| add(digest, entry))
}
