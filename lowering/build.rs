//! Builds the C++ shim, and links lld.

#[path = "../dialects/build/cxx.rs"]
mod cxx;

fn main() {
    cxx::bind_header("shim/lowering.h");
    cxx::compile_shim("shim", "loom_lowering_shim");
    let libraries = cxx::llvm_prefix().join("lib");
    println!("cargo:rustc-link-search=native={}", libraries.display());
    for library in [
        "static:-bundle=lldELF",
        "static:-bundle=lldCommon",
        "z",
        "zstd",
    ] {
        println!("cargo:rustc-link-lib={library}");
    }
}
