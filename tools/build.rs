//! Builds the C++ shim of `loom-opt`.

#[path = "../dialects/build/cxx.rs"]
mod cxx;

fn main() {
    cxx::bind_header("shim/opt.h");
    cxx::compile_shim("shim", "loom_opt_shim");
}
