//! Estimates one launch of any compiler's code object. It reads a [`Job`] from standard input as JSON,
//! and prints the estimate, the processor's fitted figures, and a time for each set of other figures.

use anyhow::{Context, Result};
use loom_compiler::LaunchProgram;
use loom_processors::timing::{Source, Timing};
use loom_runtime::{
    Argument, Buffer, Number, Scalar,
    model::{History, Model},
};
use serde::Deserialize;
use serde_json::json;
use std::{collections::BTreeMap, fs, io, path::PathBuf};

#[derive(Deserialize)]
struct Job {
    code: PathBuf,
    kernel: String,
    shape: Shape,
    arguments: Vec<Value>,
    variations: Vec<BTreeMap<String, f64>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Shape {
    /// The grid and the workgroup.
    Given([[u32; 3]; 2]),
    Computed {
        launch_file: PathBuf,
        workload: Vec<u64>,
    },
}

impl Shape {
    fn of(&self, kernel: &str) -> Result<[[u32; 3]; 2]> {
        match self {
            Self::Given(shape) => Ok(*shape),
            Self::Computed {
                launch_file,
                workload,
            } => {
                let config =
                    LaunchProgram::load(&fs::read(launch_file)?, kernel)?.evaluate(workload)?;
                Ok([config.workgroup_count, config.workgroup_size])
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Value {
    Bits(u64),
    /// It holds zeros after its first words.
    Buffer {
        length: usize,
        words: Vec<u32>,
    },
}

impl Value {
    fn argument(&self) -> Result<Argument> {
        Ok(match self {
            Self::Bits(bits) => Argument::Scalar(Number::from_bits(Scalar::I64, *bits)),
            Self::Buffer { length, words } => {
                let buffer = Buffer::shared(*length)?;
                let bytes = Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
                buffer.slice(0, Some(bytes.len()))?.write(&bytes)?;
                Argument::Buffer(buffer)
            }
        })
    }
}

fn varied(mut timing: Timing, changes: &BTreeMap<String, f64>) -> Result<Timing> {
    for (name, value) in changes {
        let figure = timing.figures().into_iter().find(|it| it.0 == name);
        figure
            .with_context(|| format!("no figure is `{name}`"))?
            .1
            .0 = *value;
    }
    Ok(timing)
}

fn main() -> Result<()> {
    let (model, job): (_, Job) = (Model::start()?, serde_json::from_reader(io::stdin())?);
    let code = model.load(&fs::read(&job.code)?, &job.kernel)?;
    let arguments: Vec<_> = (job.arguments.iter().map(Value::argument)).collect::<Result<_>>()?;
    let (shape, mut timing) = (job.shape.of(&job.kernel)?, *code.timing());
    let sampled = model.sample(&code, shape, &arguments, &mut History::default())?;
    let times = (job.variations.iter()).map(|it| Ok(sampled.nanoseconds(&varied(timing, it)?)));
    let (times, estimate) = (
        times.collect::<Result<Vec<_>>>()?,
        sampled.estimate(&timing),
    );
    let fitted = timing
        .figures()
        .into_iter()
        .filter(|it| it.1.1 == Source::Fitted);
    let fitted = BTreeMap::from_iter(fitted.map(|(name, figure)| (name, figure.0)));
    println!(
        "{}",
        json!({"estimate": estimate, "fitted": fitted, "variations": times})
    );
    Ok(())
}
