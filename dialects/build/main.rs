//! Generates the op tables from ODS, and builds the C++ shim.

mod tables;

use loom_toolchain::linking;
use std::fs;

fn main() {
    let ods = loom_toolchain::ods::Ods::read("ods");
    for (file, source) in [
        ("tables.rs", tables::ops(&ods)),
        ("words.rs", tables::words(&ods)),
    ] {
        fs::write(loom_toolchain::out_dir().join(file), source).expect("OUT_DIR is writable");
    }
    loom_toolchain::bind_header("shim/loom.h");
    loom_toolchain::compile_shim("shim", "loom_shim");
    provide_c_api();
}

/// `mlir-sys` links `libMLIR-C.so`, which Debian does not ship. A linker script of that name stands
/// in for it, and lists the static libraries that hold the C API.
fn provide_c_api() {
    let archives = linking::archives(&["libMLIRCAPI", "libMLIRExecutionEngine.a"]);
    linking::write_script("libMLIR-C.so", &archives, "");
    let out = loom_toolchain::out_dir();
    println!("cargo:rustc-link-search=native={}", out.display());
}
