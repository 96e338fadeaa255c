//! The public interface, as a host uses it.

mod cache;
mod command;
mod compiler;
mod cxx;
mod launch;
mod linking;
mod report;
mod soak;
mod trace;

use loom_compiler::{Compiler, CompilerOptions, Module, Specialization};

const SCALE: &str = include_str!("../../../docs/examples/embedding/scale.loom");

/// A compiler whose cache no other test touches.
fn compiler_with(adjust: impl FnOnce(&mut CompilerOptions)) -> Compiler {
    let mut options = CompilerOptions::default();
    adjust(&mut options);
    Compiler::with_options(options).unwrap()
}

fn module(text: &str) -> Module {
    compiler_with(|_| ()).module(text)
}

fn scale(tile: u32) -> Specialization {
    Specialization::new("scale").with_config("scale.tile", tile)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: loom_compiler::Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "no `{cause}` in: {message}");
}
