//! Builds the C++ shim, and links lld.

fn main() {
    loom_toolchain::bind_header("shim/lowering.h");
    loom_toolchain::compile_shim("shim", "loom_lowering_shim");
    let libraries = loom_toolchain::llvm_prefix().join("lib");
    println!("cargo:rustc-link-search=native={}", libraries.display());
    for library in [
        "static:-bundle=lldELF",
        "static:-bundle=lldWasm",
        "static:-bundle=lldCommon",
        "z",
        "zstd",
    ] {
        println!("cargo:rustc-link-lib={library}");
    }
}
