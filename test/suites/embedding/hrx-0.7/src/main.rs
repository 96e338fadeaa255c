//! Reads a JSON list of kernels from standard input, and prints what hrx-rs 0.7 makes of each.

use hrx::loom::{Compiler, Specialization};
use serde_json::{Value, json};
use std::{error::Error, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let compiler = Compiler::resolve(None)?;
    let text = |value: &Value| value.as_str().expect("a string").to_owned();
    for kernel in serde_json::from_reader::<_, Vec<Value>>(io::stdin())? {
        let source = fs::read_to_string(text(&kernel["sources"][0]))?;
        let mut request = Specialization::new(text(&kernel["root"])).with_report(true);
        for (key, value) in kernel["config"].as_object().expect("an object") {
            request.set_config(key, text(value));
        }
        let row = match compiler.module(&source).compile(&request) {
            Ok(artifact) => json!({"path": artifact.path(), "manifest": artifact.report()}),
            Err(error) => json!({"errors": diagnostics(&error).ok_or_else(|| error.to_string())?}),
        };
        println!("{row}");
    }
    Ok(())
}

fn diagnostics(error: &hrx::Error) -> Option<Value> {
    match error {
        hrx::Error::Compile { diagnostics, .. } => Some(json!(diagnostics)),
        hrx::Error::Context { source, .. } => diagnostics(source),
        _ => None,
    }
}
