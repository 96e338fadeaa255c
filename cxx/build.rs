//! Builds the Clang shim, links Clang's front end, and lists the built-in headers.

use std::{
    fmt::Write,
    fs, io,
    path::{Path, PathBuf},
};

/// Each comes before those that it needs.
const CLANG: [&str; 16] = [
    "Frontend",
    "Driver",
    "Options",
    "Parse",
    "Serialization",
    "Sema",
    "APINotes",
    "Edit",
    "AnalysisLifetimeSafety",
    "Analysis",
    "ASTMatchers",
    "AST",
    "Support",
    "Lex",
    "Rewrite",
    "Basic",
];

fn main() -> io::Result<()> {
    let out = loom_toolchain::out_dir();
    loom_toolchain::compile_shim("shim", "loom_clang_shim");
    let libraries = loom_toolchain::llvm_prefix().join("lib");
    println!("cargo:rustc-link-search=native={}", libraries.display());
    for name in CLANG {
        println!("cargo:rustc-link-lib=static:-bundle=clang{name}");
    }

    println!("cargo:rerun-if-changed=include");
    let mut headers = Vec::new();
    list_files(Path::new("include"), &mut headers)?;
    headers.sort();
    let mut table = String::from("&[\n");
    for path in headers {
        let name = path.strip_prefix("include").expect("it was found there");
        let file = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), '/', {path:?})");
        _ = writeln!(table, "({name:?}, include_str!({file})),");
    }
    fs::write(out.join("headers.rs"), table + "]")
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => list_files(&path, files)?,
            path => files.push(path),
        }
    }
    Ok(())
}
