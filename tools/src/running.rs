//! The flags that `loom-run`, `loom-test` and `loom-benchmark` share.

use crate::{
    ConfigFlags, CxxFlags, DebugFlags, Input, files::note_input, is_standard_stream,
    message::print_once, tell,
};
use anyhow::{Result, bail};
use loom_compiler::{Source, SourceRole};
use loom_runtime::{
    DeviceChoice, DeviceKind, Modeling, Parameters, Program, SanitizerRuntimeOptions,
    check::{Comparison, Options, Selection, Suite},
    inputs,
};
use std::{
    num::{NonZeroU64, NonZeroUsize},
    path::{Path, PathBuf},
    time::Duration,
};

/// A source and the folder that it lies in.
type Placed = (Source, PathBuf);

/// What to run, and on what.
#[derive(clap::Args)]
pub struct RunFlags {
    /// The sources, as text or bytecode [default: standard input]
    files: Vec<PathBuf>,
    /// A module that offers its exports and template providers (repeatable)
    #[arg(long, value_name = "FILE")]
    library: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigFlags,
    /// The weights of a command program: a safetensors or GGUF file, an index of shards, or a model's
    /// folder. They fill the bindings that hold parameters (repeatable)
    #[arg(long, value_name = "PATH")]
    parameters: Vec<PathBuf>,
    /// cpu, emulator (the real machine code, interpreted), hip (an AMD GPU), cuda (an NVIDIA GPU), vulkan
    /// or vulkan:N (any GPU), or wasm (WebAssembly, in Node).
    /// loom-benchmark and loom-tune also take model, which estimates the time on an AMD GPU
    #[arg(long, default_value = "cpu")]
    pub device: DeviceChoice,
    /// The GPU to compile for or to imitate [default: the GPU's own, or amdgpu:gfx1151]
    #[arg(long)]
    target: Option<String>,
    /// Compiles kernels that are pinned to another target, instead of refusing them
    #[arg(long)]
    retarget: bool,
    /// The most threads of the cpu device [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Stops a case, a run or one step of a benchmark after this long; 0 never does
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: Duration,
    /// Renames the files that start with OLD in reports; the last match wins (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = crate::prefix_map)]
    source_prefix_map: Vec<(String, String)>,
    #[command(flatten)]
    pub debug: DebugFlags,
    /// The room for one launch's reports, a power of two
    #[arg(long, value_name = "BYTES", default_value = "65536", value_parser = capacity)]
    sanitizer_capacity: usize,
    /// The most shadow memory of one launch [default: 64 MiB, and no limit on cpu]
    #[arg(long, value_name = "BYTES")]
    sanitizer_shadow_limit: Option<u64>,
    #[command(flatten)]
    lacking: Lacking,
    #[command(flatten)]
    pub cxx: CxxFlags,
}

/// Upstream's flags for what these tools lack.
#[derive(clap::Args)]
struct Lacking {
    #[arg(long, hide = true)]
    pipeline: Vec<String>,
}

/// Refuses a flag for a feature that is missing, unless its values are `idle` ones, which ask for
/// nothing.
pub fn refuse_flag(flag: &str, given: &[String], idle: &[&str], feature: &str) -> Result<()> {
    match given.iter().find(|value| !idle.contains(&value.as_str())) {
        Some(value) => bail!("--{flag}={value} is not supported: this tool has no {feature}"),
        None => Ok(()),
    }
}

pub fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn capacity(text: &str) -> Result<usize> {
    let options = SanitizerRuntimeOptions {
        capacity_bytes: text.parse()?,
        ..<_>::default()
    };
    options.validate()?;
    Ok(options.capacity_bytes)
}

impl RunFlags {
    fn sanitizer_runtime(&self) -> SanitizerRuntimeOptions {
        let defaults = SanitizerRuntimeOptions::default();
        // Only the pages of a CPU's shadow that are touched take any memory.
        let limit = (self.sanitizer_shadow_limit)
            .or((self.device.kind == DeviceKind::Cpu).then_some(u64::MAX));
        SanitizerRuntimeOptions {
            capacity_bytes: self.sanitizer_capacity,
            maximum_shadow_bytes: limit.unwrap_or(defaults.maximum_shadow_bytes),
            ..defaults
        }
    }

    pub fn time_limit(&self) -> Option<Duration> {
        Some(self.timeout).filter(|limit| !limit.is_zero())
    }

    pub fn parameters(&self) -> Result<Parameters> {
        let mut parameters = Parameters::default();
        self.parameters
            .iter()
            .try_for_each(|it| parameters.add(it))?;
        Ok(parameters)
    }

    /// Makes inputs of the files that flags name, for a tool that writes even if it cannot read them all.
    pub fn note_inputs(&self) {
        let lists = [
            &self.files,
            &self.library,
            &self.config.config_file,
            &self.parameters,
        ];
        lists.into_iter().flatten().for_each(|it| note_input(it));
        if self.files.is_empty() {
            note_input(Path::new("-"));
        }
    }

    /// The files and the libraries.
    fn read(&self) -> Result<(Vec<Placed>, Vec<Source>)> {
        let lacking = &self.lacking;
        refuse_flag(
            "pipeline",
            &lacking.pipeline,
            &["default"],
            "other pipelines",
        )?;

        let source = |input| self.cxx.source(input, &self.source_prefix_map);
        let files = Input::read_all_or_stdin(&self.files)?
            .into_iter()
            .map(|input| {
                let folder = Path::new(&input.name).with_file_name("");
                Ok((source(input)?, folder))
            });
        let libraries = Input::read_all(&self.library)?.into_iter();
        let libraries = libraries.map(|input| Ok(source(input)?.with_role(SourceRole::Library)));
        Ok((
            files.collect::<Result<_>>()?,
            libraries.collect::<Result<_>>()?,
        ))
    }

    /// All the files as one program.
    pub fn program(&self) -> Result<Program> {
        let (files, libraries) = self.read()?;
        Ok(Program {
            sources: files.into_iter().map(|it| it.0).chain(libraries).collect(),
            config: self.config.bindings()?,
            target: self.target.clone(),
            retarget: self.retarget,
            sanitizer: self.debug.sanitizer(),
            debug: self.debug.options(),
            sanitizer_runtime: self.sanitizer_runtime(),
            cache: None,
            modeled: None,
            warn: Some(print_once),
        })
    }
}

/// A second device to hold the results against.
#[derive(clap::Args)]
pub struct CompareFlags {
    /// Repeats each launch on this device, with the same inputs, and fails if a buffer differs
    #[arg(long, value_name = "DEVICE")]
    compare_with: Option<DeviceChoice>,
    /// How far floats may differ, as a share of their size; 0 compares their bits [default: 1e-12
    /// for f64, 1e-4 for f32, 2e-3 for f16, 1.6e-2 for bf16]
    #[arg(long, value_name = "SHARE", requires = "compare_with", value_parser = share)]
    compare_tolerance: Option<f64>,
}

fn share(text: &str) -> Result<f64> {
    match text.parse()? {
        share @ 0.0..1.0 => Ok(share),
        _ => bail!("it must be at least 0, and less than 1"),
    }
}

impl CompareFlags {
    /// `first` is the device of `--device`.
    pub fn comparison(&self, first: DeviceKind) -> Option<Comparison> {
        let (device, tolerance) = (self.compare_with?, self.compare_tolerance);
        if device.kind == first && device.index == 0 {
            tell(&format!(
                "warning: --device is `{first}` too, so --compare-with finds only results that vary from run to run"
            ));
        }
        Some(Comparison { device, tolerance })
    }
}

/// Which checks to run, and how.
#[derive(clap::Args)]
pub struct CheckFlags {
    #[command(flatten)]
    pub run: RunFlags,
    /// A case or a scenario (repeatable) [default: all]
    #[arg(long, value_name = "@NAME")]
    pub case: Vec<String>,
    /// One sample of each case; -1 is all
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i64).range(-1..))]
    sample: i64,
    /// A case with more samples runs only its first ones
    #[arg(long, value_name = "N", default_value = "4096")]
    max_samples_per_case: NonZeroU64,
    /// Decides the random values of scenarios
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The folder under which check.file.write.npy writes
    #[arg(long, value_name = "FOLDER", alias = "file-output-dir")]
    file_output_root: Option<PathBuf>,
}

/// Fails if the report of a run would replace one of its inputs, or a file that its checks read.
pub fn spare_fixtures(suite: &Suite, output: &str) -> Result<()> {
    match is_standard_stream(output) {
        true => Ok(()),
        false => Ok(inputs::spare(Path::new(output), &suite.fixtures())?),
    }
}

impl CheckFlags {
    pub fn suite(&self) -> Result<Suite> {
        let (files, libraries) = self.run.read()?;
        let suite = Suite::load(files, libraries, self.run.target.as_deref())?;
        if !self.run.parameters.is_empty() && !suite.launches_a_program() {
            bail!("--parameters is for command programs, and no check launches one");
        }
        Ok(suite)
    }

    pub fn selection(&self) -> Selection {
        Selection {
            names: self
                .case
                .iter()
                .filter(|it| !it.is_empty())
                .cloned()
                .collect(),
            sample: self.sample.try_into().ok(),
            max_samples: self.max_samples_per_case.get(),
        }
    }

    pub fn options(&self) -> Result<Options> {
        self.run.device.require_real()?;
        self.options_for_timing(Modeling::Times)
    }

    /// The device may be `model`, which is then asked for this much.
    pub fn options_for_timing(&self, modeling: Modeling) -> Result<Options> {
        let is_model = self.run.device.is_model;
        if is_model && self.run.debug.is_sanitizing() {
            bail!("--device=model takes no sanitizer");
        }
        Ok(Options {
            cache: None,
            modeled: is_model.then_some(modeling),
            device: self.run.device.kind,
            index: self.run.device.index,
            architecture: self.run.device.architecture,
            parameters: self.run.parameters()?,
            comparison: None,
            recording: None,
            target: self.run.target.clone(),
            retarget: self.run.retarget,
            sanitizer: self.run.debug.sanitizer(),
            debug: self.run.debug.options(),
            sanitizer_runtime: self.run.sanitizer_runtime(),
            warn: Some(print_once),
            config: self.run.config.bindings()?,
            threads: self.run.threads,
            time_limit: self.run.time_limit(),
            seed: self.seed,
            output_root: self.file_output_root.clone(),
        })
    }
}
