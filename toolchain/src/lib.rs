//! For build scripts: says where LLVM is, compiles and links against it, and reads Loom's ODS.

#![cfg(feature = "build-script")]

pub mod linking;
pub mod ods;

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
    thread,
};

/// Such as `22.1.8`.
pub const LLVM_VERSION: &str = env!("LOOM_LLVM_VERSION");

/// The folder that LLVM and MLIR 22 are installed in.
pub fn llvm_prefix() -> PathBuf {
    env!("LOOM_LLVM_PREFIX").into()
}

pub fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR").into()
}

/// Compiles each `.cpp` file of `folder` and links the objects as the static library `name`.
/// A file is compiled again only when it, or a header of the folder, has changed.
pub fn compile_shim(folder: &str, name: &str) {
    println!("cargo:rerun-if-changed={folder}");
    println!("cargo:rerun-if-env-changed=LOOM_CXX");
    let mut files: Vec<PathBuf> = fs::read_dir(folder)
        .expect("the shim's folder exists")
        .map(|entry| entry.expect("the shim's folder is readable").path())
        .collect();
    files.sort();
    let (sources, headers): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| file.extension().is_some_and(|ending| ending == "cpp"));

    let prefix = llvm_prefix();
    let queue = Mutex::new(sources.iter());
    let next = || queue.lock().expect("no worker panics with the lock").next();
    let jobs = env::var("NUM_JOBS").map_or(1, |jobs| jobs.parse().unwrap_or(1));
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                while let Some(source) = next() {
                    compile(&prefix, source, &headers);
                }
            });
        }
    });
    cc::Build::new()
        .objects(sources.iter().map(|source| object_of(source)))
        .compile(name);
}

fn object_of(source: &Path) -> PathBuf {
    let name = source.file_name().expect("a source is a file");
    out_dir().join(name).with_extension("o")
}

fn compile(prefix: &Path, source: &Path, headers: &[PathBuf]) {
    // Never `CXX`: MLIR identifies a trait by the compiler's spelling of its name, and the system's
    // libraries carry clang's. Built by g++, the plugin's ops lose their traits.
    let compiler = env::var_os("LOOM_CXX").map_or(prefix.join("bin/clang++"), PathBuf::from);
    let mut command = Command::new(compiler);
    command
        .args(["-std=c++17", "-O2", "-fPIC", "-fno-exceptions", "-DNDEBUG"])
        .args(["-Wall", "-ffunction-sections", "-isystem"])
        .arg(prefix.join("include"))
        .arg("-c")
        .arg(source);

    let mut hasher = DefaultHasher::new();
    format!("{command:?}").hash(&mut hasher);
    for file in headers.iter().map(PathBuf::as_path).chain([source]) {
        fs::read(file)
            .expect("the shim is readable")
            .hash(&mut hasher);
    }
    let digest = hasher.finish().to_string();
    let object = object_of(source);
    let stamp = object.with_extension("stamp");
    if object.exists() && fs::read_to_string(&stamp).is_ok_and(|old| old == digest) {
        return;
    }
    let status = command.arg("-o").arg(&object).status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "clang++ 22 is missing, or could not compile {}",
        source.display()
    );
    fs::write(stamp, digest).expect("OUT_DIR is writable");
}

/// Writes Rust declarations for the `loom*` names of a C header to `OUT_DIR/bindings.rs`. MLIR's
/// own types are left to `mlir_sys`.
pub fn bind_header(header: &str) {
    bindgen::builder()
        .header(header)
        .clang_arg(format!("-I{}", llvm_prefix().join("include").display()))
        .allowlist_item("[lL]oom.*")
        .allowlist_recursively(false)
        .prepend_enum_name(false)
        .layout_tests(false)
        .generate()
        .expect("the shim's header is valid C")
        .write_to_file(out_dir().join("bindings.rs"))
        .expect("OUT_DIR is writable");
}
