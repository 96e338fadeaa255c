//! Generates the op tables from ODS, and builds the C++ shim.

mod tables;

use std::{fs, path::Path};

fn main() {
    let prefix = loom_toolchain::llvm_prefix();
    let ods = loom_toolchain::ods::Ods::read("ods");
    for (file, source) in [
        ("tables.rs", tables::ops(&ods)),
        ("words.rs", tables::words(&ods)),
    ] {
        fs::write(loom_toolchain::out_dir().join(file), source).expect("OUT_DIR is writable");
    }
    loom_toolchain::bind_header("shim/loom.h");
    loom_toolchain::compile_shim("shim", "loom_shim");
    provide_c_api(&prefix.join("lib"));
}

/// `mlir-sys` links `libMLIR-C.so`, which Debian does not ship. A linker script of that name stands
/// in for it, and lists the static libraries that hold the C API.
fn provide_c_api(libraries: &Path) {
    let mut archives: Vec<String> = fs::read_dir(libraries)
        .expect("LLVM's library folder exists")
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        .filter(|name| name.starts_with("libMLIRCAPI") || name == "libMLIRExecutionEngine.a")
        .map(|name| libraries.join(name).display().to_string())
        .collect();
    archives.sort();
    let out = loom_toolchain::out_dir();
    fs::write(
        out.join("libMLIR-C.so"),
        format!("GROUP( {} )\n", archives.join(" ")),
    )
    .expect("OUT_DIR is writable");
    println!("cargo:rustc-link-search=native={}", out.display());
}
