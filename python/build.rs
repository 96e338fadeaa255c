//! Gives the extension of a checkout its own copy of LLVM, of which it exports nothing.

fn main() {
    if let Some(scripts) = loom_toolchain::linking::take_over() {
        println!("cargo:rustc-link-arg={}", scripts.copied.display());
    }
}
