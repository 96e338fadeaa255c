//! The `libloomc.so` of a release: the C library, the Python extension and every tool, around one copy of LLVM.
#![allow(unsafe_code)]

#[path = "../src/bin/loom-benchmark/main.rs"]
mod benchmark;
#[path = "../src/bin/loom-compile/main.rs"]
mod compile;
#[path = "../src/bin/loom-compile-report.rs"]
mod compile_report;
#[path = "../src/bin/loom-format.rs"]
mod format;
#[path = "../src/bin/loom-import-cxx.rs"]
mod import_cxx;
#[path = "../src/bin/loom-link/main.rs"]
mod link;
#[path = "../src/bin/loom-lsp/main.rs"]
mod lsp;
#[path = "../src/bin/loom-opt/main.rs"]
mod opt;
#[path = "../src/bin/loom-run/main.rs"]
mod run;
#[path = "../src/bin/loom-setup-emulator.rs"]
mod setup_emulator;
#[path = "../src/bin/loom-test/main.rs"]
mod test;
#[path = "../src/bin/loom-translate.rs"]
mod translate;
#[path = "../src/bin/loom-tune/main.rs"]
mod tune;

// Their functions are exported from here too.
use loom_python as _;
use loomc as _;
use std::{
    ffi::{CStr, c_char},
    process::{self, ExitCode},
};

#[link(name = "loom_copied")]
unsafe extern "C" {}

/// Runs a tool on the process's arguments, and ends the process. It returns if there is no such tool.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn loom_run_tool(name: *const c_char) {
    let code = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"loom-benchmark" => benchmark::main(),
        b"loom-compile" => compile::main(),
        b"loom-compile-report" => compile_report::main(),
        b"loom-format" => format::main(),
        b"loom-import-cxx" => import_cxx::main(),
        b"loom-link" => link::main(),
        b"loom-lsp" => lsp::main(),
        b"loom-opt" => opt::main(),
        b"loom-run" => run::main(),
        b"loom-setup-emulator" => setup_emulator::main(),
        b"loom-test" => test::main(),
        b"loom-translate" => translate::main(),
        b"loom-tune" => tune::main(),
        _ => return,
    };
    let status = (0..=u8::MAX).find(|it| ExitCode::from(*it) == code);
    process::exit(status.map_or(1, i32::from))
}
