//! Builds the Clang shim as a shared object, and lists the built-in headers. The crate embeds both.

use std::{
    env,
    fmt::Write,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    process::Command,
};

const SHIM: &str = "shim/clang.cpp";
const CLANG: &str = "libclang-cpp.so.22.1";

fn main() -> io::Result<()> {
    let (out, prefix) = (loom_toolchain::out_dir(), &loom_toolchain::llvm_prefix());
    println!("cargo:rerun-if-env-changed=LOOM_CXX");
    println!("cargo:rerun-if-changed=shim");
    println!("cargo:rerun-if-changed=include");
    println!("cargo:rustc-env=LOOM_CLANG_NAME={CLANG}");
    println!("cargo:rustc-env=LOOM_CLANG_FOLDER={}/lib", prefix.display());
    build_shim(prefix, &out)?;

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

/// Clang's headers take long to compile, so an edit of a built-in header must not pay for them.
fn build_shim(prefix: &Path, out: &Path) -> io::Result<()> {
    assert!(
        prefix.join("include/clang/AST/AST.h").exists() && prefix.join("lib").join(CLANG).exists(),
        "Clang 22's headers and {CLANG} are not in {}: run scripts/install-system-packages",
        prefix.display()
    );
    let compiler = env::var_os("LOOM_CXX").map_or(prefix.join("bin/clang++"), PathBuf::from);
    let mut compile = Command::new(&compiler);
    compile
        .args(["-std=c++17", "-O1", "-fPIC", "-fno-exceptions", "-DNDEBUG"])
        .args(["-Wall", "-fvisibility-inlines-hidden", "-isystem"])
        .arg(prefix.join("include"))
        .args(["-c", SHIM]);
    let mut hasher = DefaultHasher::new();
    (format!("{compile:?}"), fs::read(SHIM)?).hash(&mut hasher);
    let (digest, stamp) = (hasher.finish().to_string(), out.join("shim.stamp"));
    if fs::read_to_string(&stamp).is_ok_and(|old| old == digest) {
        return Ok(());
    }
    compile.arg("-o").arg(out.join("shim.o"));
    let mut link = Command::new(&compiler);
    link.args(["-shared", "-s", "-Wl,--no-undefined", "-o"])
        .args([out.join("shim.so"), out.join("shim.o")])
        .arg(format!("-L{}/lib", prefix.display()))
        .args([&format!("-l:{CLANG}"), "-lLLVM"]);
    for mut step in [compile, link] {
        let has_run = step.status().is_ok_and(|status| status.success());
        assert!(has_run, "clang++ 22 is missing, or could not build {SHIM}");
    }
    fs::write(stamp, digest)
}
