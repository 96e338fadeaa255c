//! Real programs link and specialize, and the results are valid Loom.

use crate::{input, load, profile};
use loom_dialects::{Dialect, Field, Kind, Module, Op, new_context};
use loom_passes::{Decisions, InputRole, LinkOptions, Linker, specialize};
use serde_json::Value as Json;
use std::{collections::HashMap, fs, path::PathBuf, process::Command};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn corpus() -> PathBuf {
    let output = Command::new(format!("{ROOT}/scripts/get-corpus"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn assert_specialized(module: Op) {
    module.walk(&mut |op| {
        let is_compile_time = op.kind().is_some_and(|it| {
            [Dialect::Template, Dialect::Config, Dialect::Cfg].contains(&it.dialect())
        });
        let has_policy = op.is_set(Field::Unroll) || op.optional(Field::Pipeline).is_some();
        assert!(
            !is_compile_time && !has_policy && !op.is(Kind::FuncCall),
            "{op} is left"
        );
    });
}

#[test]
fn every_kernel_specializes_to_valid_loom() {
    let manifest: Json =
        serde_json::from_slice(&fs::read(format!("{ROOT}/test/corpus/kernels.json")).unwrap())
            .unwrap();
    let (corpus, context) = (corpus(), new_context());
    let mut modules = HashMap::<&str, Module>::new();
    let mut failures = Vec::new();
    for kernel in manifest["kernels"].as_array().unwrap() {
        let mut inputs = Vec::new();
        for path in kernel["sources"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Json::as_str)
        {
            let read = || load(&context, path, fs::read(corpus.join(path)).unwrap());
            inputs.push(input(
                modules.entry(path).or_insert_with(read),
                InputRole::Direct,
            ));
        }
        let config = kernel["config"].as_object().unwrap().iter();
        let options = LinkOptions {
            roots: vec![kernel["root"].as_str().unwrap().into()],
            config: config
                .map(|(key, value)| (key.clone(), value.as_str().unwrap().into()))
                .collect(),
            ..LinkOptions::default()
        };
        let outcome = Linker::new(&inputs)
            .link(&context, &options)
            .and_then(|linked| {
                let module = Op::of_module(&linked.module);
                specialize(module, &linked.roots, &profile(), &mut Decisions::default())?;
                module.verify()?;
                assert_specialized(module);
                load(&context, "printed", loom_frontend::print(module));
                Ok(())
            });
        failures.extend(
            outcome
                .err()
                .map(|errors| format!("{}: {errors}", kernel["name"])),
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
