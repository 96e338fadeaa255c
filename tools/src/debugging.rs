//! The flags for sanitizers, line tables and watched values, in every tool that compiles.

use anyhow::{Result, ensure};
use loom_compiler::{DebugOptions, SanitizerOptions, SanitizerReporting, Watch};
use loom_passes::Sanitizers;
use std::ops::RangeInclusive;

#[derive(clap::Args)]
pub struct DebugFlags {
    /// Checks the code as it runs: some of access, value, operation and race, which are `all`, and of
    /// nan and transient
    #[arg(long, value_name = "CHECKS", default_value = "none")]
    sanitizer: Sanitizers,
    /// What a failed check does: default (reports and stops), trap or report-only
    #[arg(long, value_name = "MODE", default_value = "default")]
    sanitizer_reporting: SanitizerReporting,
    /// Adds line tables for debuggers and profilers, and changes no instruction
    #[arg(short = 'g', long)]
    line_tables: bool,
    /// Prints a value each time that a line runs (repeatable)
    #[arg(long, value_name = "FILE:LINE:%NAME")]
    watch: Vec<Watch>,
    /// A workgroup that prints the watched values, or all (repeatable) [default: 0,0,0]
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "watch", value_parser = workgroup)]
    watch_workgroup: Vec<Chosen>,
    /// The work-items of those that print, by their flat positions, such as 0-3,32 [default: all]
    #[arg(long, value_name = "LIST", requires = "watch", value_delimiter = ',', value_parser = lanes)]
    watch_lanes: Vec<RangeInclusive<u32>>,
}

/// `None` for all.
type Chosen = Option<[u32; 3]>;

fn workgroup(text: &str) -> Result<Chosen> {
    if text == "all" {
        return Ok(None);
    }
    ensure!(text.split(',').count() <= 3, "there are three axes");
    let mut position = [0; 3];
    for (axis, word) in position.iter_mut().zip(text.split(',')) {
        *axis = word.parse()?;
    }
    Ok(Some(position))
}

fn lanes(text: &str) -> Result<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let run = first.parse()?..=last.parse()?;
    ensure!(!run.is_empty(), "the first is greater than the last");
    Ok(run)
}

impl DebugFlags {
    pub fn is_sanitizing(&self) -> bool {
        self.options().sanitizers(self.sanitizer()).is_enabled()
    }

    pub fn sanitizer(&self) -> SanitizerOptions {
        SanitizerOptions {
            checks: self.sanitizer.checks,
            reporting: self.sanitizer_reporting,
        }
    }

    pub fn options(&self) -> DebugOptions {
        let mut options = DebugOptions::default();
        options.line_tables = self.line_tables;
        options.checks_nan = self.sanitizer.nan;
        options.checks_transient = self.sanitizer.transient;
        options.watches = self.watch.clone();
        options.watched_lanes = self.watch_lanes.clone();
        options.watched_workgroups = match &self.watch_workgroup[..] {
            [] if !self.watch.is_empty() => vec![[0; 3]],
            chosen => Option::from_iter(chosen.iter().copied()).unwrap_or_default(),
        };
        options
    }
}
