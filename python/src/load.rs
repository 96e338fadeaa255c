//! `Module.load`.

use crate::{
    failure::{self, detached},
    foreign::Tensor,
    loaded::Loaded,
    runner::Request,
};
use anyhow::{anyhow, ensure};
use clap::Parser;
use loom_compiler::DiskCache;
use loom_runtime::{Modeling, Parameters};
use loom_tools::RunFlags;
use pyo3::{prelude::*, types::PyDict};

/// The package spells a program as it does for `loom-run`, so the two read it alike.
#[derive(Parser)]
#[command(no_binary_name = true)]
struct Flags {
    #[command(flatten)]
    run: RunFlags,
    #[arg(long)]
    root: Option<String>,
    #[arg(long)]
    cache: bool,
    #[arg(long)]
    check_sizes: bool,
}

fn in_memory(tensors: &Bound<PyDict>) -> PyResult<Parameters> {
    let mut parameters = Parameters::default();
    for (key, value) in tensors {
        let key: String = key.extract()?;
        let tensor = Tensor::of(&value, format_args!("the parameter `{key}`"), None)?;
        let shape = match &tensor.shape {
            Some(shape) => shape.clone(),
            None => value.getattr("shape")?.extract()?,
        };
        parameters.add_tensor(key, (tensor.element.name, shape), tensor);
    }
    Ok(parameters)
}

fn request(words: Vec<String>, tensors: Option<Parameters>) -> anyhow::Result<Request> {
    let mut flags = Flags::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        anyhow!(
            "{}",
            text.lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
        )
    })?;
    flags.run.cxx.want(&mut flags.root);
    let (mut program, device) = (flags.run.program()?, flags.run.device);
    ensure!(
        !(device.is_model && program.is_sanitized()),
        "the `model` device takes no sanitizer"
    );
    program.warn = Some(failure::warn);
    // A user with no home folder has no cache.
    program.cache = DiskCache::for_user().ok().filter(|_| flags.cache);
    program.modeled = device.is_model.then_some(Modeling::Lines);
    let files = Some(flags.run.parameters()?).filter(|it| !it.is_empty());
    Ok(Request {
        program,
        root: flags.root,
        device,
        threads: flags.run.threads,
        parameters: tensors.or(files),
        checks_sizes: flags.check_sizes,
    })
}

/// `host` is a `_loading.Host`.
#[pyfunction]
pub fn load(
    host: &Bound<PyAny>,
    words: Vec<String>,
    tensors: Option<&Bound<PyDict>>,
) -> PyResult<Loaded> {
    let tensors = tensors.map(in_memory).transpose()?;
    Loaded::open(host, detached(host, || request(words, tensors))?)
}
