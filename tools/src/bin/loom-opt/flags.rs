//! The flags that `loom-opt` has and `mlir-opt` lacks.

use super::{foreign::Pipeline, reference::Page};
use anyhow::{Result, bail};
use clap::{ArgAction, CommandFactory, Parser, ValueEnum};
use loom_dialects::Pass;
use loom_lowering::Target;
use loom_tools::{ConfigFlags, Syntax, usage_error};
use std::ffi::OsString;

/// Runs passes on a module of Loom or MLIR. It takes these flags, and all those of `mlir-opt`,
/// which --help-list shows.
#[derive(Parser, Default)]
#[command(name = "loom-opt", version)]
#[command(after_help = "Examples:
  loom-opt axpy.loom --cse --loom-dce
  loom-opt axpy.loom --pipeline=source-low --target=amdgpu:gfx1151 -o lowered.mlir")]
#[command(override_usage = "loom-opt [FILE] [FLAGS]")]
pub struct Flags {
    /// The syntax of the input [default: by its contents]
    #[arg(long)]
    pub from: Option<Syntax>,
    /// The syntax of the output [default: by the output's name, or Loom if the input and the result
    /// are]
    #[arg(long)]
    pub to: Option<Syntax>,
    /// The target of each Loom pass that is given none, such as `amdgpu:gfx1151`
    #[arg(long)]
    target: Option<String>,
    /// A root for each Loom pass that is given none (repeatable)
    #[arg(long, value_name = "SYMBOL")]
    root: Vec<String>,
    #[command(flatten)]
    pub config: ConfigFlags,
    /// Fail if a `config.decl` is left in the result
    #[arg(long)]
    pub require_resolved_config: bool,
    /// Print the result's configuration values as JSON, in the place of the module
    #[arg(long)]
    pub print_config_schema: bool,
    /// Print a page of the reference, as Markdown, and exit
    #[arg(long, value_name = "PAGE")]
    pub reference: Option<Page>,
    /// Append `name` or `name{option=value}`, or several with commas (repeatable)
    #[arg(long)]
    pass: Vec<String>,
    /// Append a whole pipeline
    #[arg(long, conflicts_with = "pass")]
    pipeline: Option<Named>,
    /// Describe a Loom pass and exit
    #[arg(long, value_name = "PASS")]
    pub pass_help: Option<String>,
    /// Print a record of the passes that ran, on standard error
    #[arg(long, value_name = "FORMAT")]
    pub pass_report: Option<Report>,
    /// Dump the module before a pass (repeatable)
    #[arg(long, value_name = "PASS")]
    pub dump_ir_before: Vec<String>,
    /// Dump the module after a pass (repeatable)
    #[arg(long, value_name = "PASS")]
    pub dump_ir_after: Vec<String>,
    /// Dump the module before every pass
    #[arg(long)]
    pub dump_ir_before_all: bool,
    /// Dump the module after every pass
    #[arg(long)]
    pub dump_ir_after_all: bool,
    /// The form of the dumps
    #[arg(long, value_name = "FORMAT")]
    pub dump_ir_format: Option<Form>,
    /// `stderr`, `stdout`, a file, or an existing folder [default: stderr]
    #[arg(long, value_name = "PLACE")]
    pub dump_ir_output: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Form {
    Text,
    #[value(alias = "jsonl")]
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Report {
    None,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Named {
    /// Specialize, and lower to MLIR's own dialects
    SourceLow,
    /// Go on to the LLVM and ROCDL dialects
    #[value(alias = "default")]
    PreparedLow,
}

/// Upstream's names for flags that `mlir-opt` has too.
const SYNONYMS: [(&str, &str); 3] = [
    ("output", "-o"),
    ("verify", "--verify-each"),
    ("pass-reproducer", "--mlir-pass-pipeline-crash-reproducer"),
];

/// Upstream's names for passes. `canonicalize` and `cse` are MLIR's too.
const PASS_SYNONYMS: [(&str, &str); 3] = [
    ("dce", "loom-dce"),
    ("combine", "loom-fold"),
    ("source-to-low", "loom-specialize,loom-lower"),
];

impl Flags {
    /// Takes our flags out of a command line, and returns the other words. `None` if it has none.
    pub fn take(words: Vec<OsString>) -> Result<(Option<Self>, Vec<OsString>)> {
        let command = Self::command();
        let (mut ours, mut others) = (vec!["loom-opt".into()], vec!["loom-opt".into()]);
        let mut words = words.into_iter().skip(1);
        while let Some(word) = words.next() {
            let flag = word
                .to_str()
                .and_then(|it| it.strip_prefix("--"))
                .unwrap_or_default();
            let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
            if let Some((_, stock)) = SYNONYMS.iter().find(|it| it.0 == name) {
                let value = if value == "=" { "=-" } else { value };
                others.push(format!("{stock}{value}").into());
                continue;
            }
            match command
                .get_arguments()
                .find(|it| it.get_long() == Some(name))
            {
                None => others.push(word),
                Some(flag) if matches!(flag.get_action(), ArgAction::SetTrue) => match value {
                    "=false" => {}
                    "=true" => ours.push(format!("--{name}").into()),
                    _ => ours.push(word),
                },
                Some(_) => {
                    let value = value.is_empty().then(|| words.next()).flatten();
                    ours.extend([word].into_iter().chain(value));
                }
            }
        }
        let flags = (ours.len() > 1)
            .then(|| Self::try_parse_from(ours))
            .transpose();
        Ok((flags.map_err(usage_error)?, others))
    }

    pub fn to_pipeline(&self) -> Result<Pipeline> {
        let mut pipeline = Pipeline::default();
        if let Some(target) = &self.target {
            Target::parse(target)?;
        }
        let roots = (!self.root.is_empty()).then(|| self.root.join(","));
        for (option, value) in [("root", &roots), ("target", &self.target)] {
            let passes = super::reference::all_passes();
            let takers = passes.filter(|pass| pass.options.iter().any(|it| it.0 == option));
            let entry = |pass: &Pass| Some(format!("{} {option}={}", pass.name, value.as_ref()?));
            pipeline.defaults.extend(takers.filter_map(entry));
        }
        pipeline.appended = match self.pipeline {
            None => {
                let passes = self
                    .pass
                    .iter()
                    .flat_map(|list| list.split(','))
                    .map(|pass| {
                        let synonym = PASS_SYNONYMS.iter().find(|it| it.0 == pass.trim());
                        synonym.map_or(pass, |it| it.1)
                    });
                Vec::from_iter(passes).join(",")
            }
            Some(_) if self.target.is_none() => bail!("--pipeline needs --target"),
            Some(Named::SourceLow) => "loom-specialize,loom-lower".to_owned(),
            Some(Named::PreparedLow) => "loom-specialize,loom-lower,gpu.module(convert-scf-to-cf,\
                convert-gpu-to-rocdl,reconcile-unrealized-casts)"
                .to_owned(),
        };
        Ok(pipeline)
    }
}
