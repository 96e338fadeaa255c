//! Reads a JSON list of kernels from standard input, and prints what hrx-rs makes of each.

use hrx::loom::{Compiler, Source, Specialization};
use serde_json::{Value, json};
use std::{error::Error, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let compiler = Compiler::resolve(None)?;
    let text = |value: &Value| value.as_str().expect("a string").to_owned();
    let list = |value: &Value| value.as_array().expect("a list").clone();
    for kernel in serde_json::from_reader::<_, Vec<Value>>(io::stdin())? {
        let sources = (list(&kernel["sources"]).iter().map(text))
            .map(|path| Ok(Source::loom(&path, fs::read_to_string(&path)?)))
            .collect::<io::Result<_>>()?;
        let mut request = Specialization::new(text(&kernel["root"]));
        for (key, value) in kernel["config"].as_object().expect("an object") {
            request.set_config(key, text(value));
        }
        let artifact = compiler.sources(sources)?.compile(&request)?;
        let workload: Vec<u64> = serde_json::from_value(kernel["workload"].clone())?;
        let launch = (artifact.launch_program(artifact.symbol())?).evaluate(&workload)?;
        let row = json!({
            "path": artifact.path(),
            "manifest": artifact.manifest(),
            "workgroup_count": launch.workgroup_count,
            "workgroup_size": launch.workgroup_size,
            "subgroup_size": launch.subgroup_size,
            "workgroup_storage_bytes": launch.workgroup_storage_bytes,
        });
        println!("{row}");
    }
    Ok(())
}
