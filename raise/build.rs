//! Builds the C++ shim.

fn main() {
    loom_toolchain::bind_header("shim/raise.h");
    loom_toolchain::compile_shim("shim", "loom_raise_shim");
}
