use crate::{SCALE, assert_fails, module, scale};
use loom_compiler::*;
use serde_json::Value;
use std::io::{self, Write};

fn rows(module: &Module, before: &[&str], after: &[&str]) -> Vec<Value> {
    let filters = |names: &[&str]| names.iter().map(|it| it.to_string()).collect();
    let mut options = TraceOptions::default();
    (options.before, options.after) = (filters(before), filters(after));
    let mut trace = Vec::new();
    let traced = module.compile_traced(&scale(64), &options, &mut trace);
    assert_eq!(
        traced.unwrap().bytes(),
        module.compile(&scale(64)).unwrap().bytes()
    );
    let lines = trace.trim_ascii_end().split(|byte| *byte == b'\n');
    lines
        .map(|line| serde_json::from_slice(line).unwrap())
        .collect()
}

#[test]
fn a_cached_artifact_is_traced_from_link_to_llvm() {
    let module = module(SCALE);
    module.compile(&scale(64)).unwrap();
    let rows = rows(&module, &[], &[]);
    assert!(
        (0..)
            .zip(&rows)
            .all(|(at, row)| row["event_ordinal"] == at && row["point"] == "after")
    );
    let ir = |row: &Value| row["ir"].as_str().unwrap().to_owned();
    assert!(ir(&rows[0]).contains("kernel.def @scale"));
    assert!(ir(rows.last().unwrap()).contains("define protected amdgpu_kernel void @scale"));
}

#[test]
fn filters_choose_the_boundaries() {
    let rows = rows(&module(SCALE), &["convert", "optimize"], &["link", "lower"]);
    let event = |row: &Value| format!("{} {}", row["point"], row["pass"]).replace('"', "");
    let events: Vec<_> = rows.iter().map(event).collect();
    assert_eq!(
        events,
        [
            "after link",
            "after lower",
            "before convert",
            "before optimize"
        ]
    );
    assert_eq!(rows[1]["ir"], rows[2]["ir"]);
}

#[test]
fn a_limit_or_a_failing_writer_fails_the_compile_and_not_the_cache() {
    struct Broken(fn() -> io::Error);
    impl Write for Broken {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(self.0())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let module = module(SCALE);
    module.compile(&scale(64)).unwrap();
    let trace = |max_bytes, writer: &mut dyn Write| {
        let mut options = TraceOptions::default();
        options.max_bytes = max_bytes;
        module.compile_traced(&scale(64), &options, writer)
    };
    let mut whole = Vec::new();
    trace(usize::MAX, &mut whole).unwrap();
    trace(whole.len(), &mut Vec::new()).unwrap();
    let mut part = Vec::new();
    assert_fails(trace(whole.len() - 1, &mut part), "byte limit exceeded");
    assert!(part.len() < whole.len() && whole.starts_with(&part));
    assert_fails(
        trace(usize::MAX, &mut Broken(|| io::Error::other("no room"))),
        "no room",
    );
    assert_fails(
        trace(usize::MAX, &mut Broken(|| panic!("as planned"))),
        "panicked",
    );
    assert_eq!(
        module.compile(&scale(64)).unwrap().origin(),
        Origin::MemoryCache
    );
}
