//! Reads the ABI's types and constants from the header, which is their one definition.

use std::{env, path::PathBuf};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    bindgen::Builder::default()
        .header("include/loomc.h")
        .allowlist_file(".*loomc.h")
        .ignore_functions()
        .prepend_enum_name(false)
        .layout_tests(false)
        .generate_comments(false)
        .generate()
        .expect("the header is valid C")
        .write_to_file(out.join("abi.rs"))
        .expect("OUT_DIR is writable");
    println!("cargo:rerun-if-changed=include/loomc.h");
    if let Some(scripts) = loom_toolchain::linking::take_over() {
        println!("cargo:rustc-link-arg={}", scripts.copied.display());
    }
    // The compiler's threads outlive a `dlclose`.
    println!("cargo:rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libloomc.so");
}
