//! `loom-benchmark`: checks and times the benchmarks of Loom files.

mod bundle;
mod flags;
mod output;
mod rows;
mod table;

use anyhow::{Result, bail};
use flags::{Flags, Order};
use loom_runtime::{
    benchmark::{self, Interleave, Task},
    check::{Options, Suite},
};
use loom_tools::{Failure, spare_fixtures};
use output::Output;
use rows::Rows;
use serde_json::json;
use std::process::ExitCode;

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|flags: Flags| {
        // The output also records a failure to read, so it is opened once all inputs are known.
        flags.check.run.note_inputs();
        let (options, suite) = (
            flags
                .check
                .options_for_timing(loom_runtime::Modeling::Lines),
            flags.check.suite(),
        );
        if let (Ok(suite), Some(path)) = (&suite, &flags.output) {
            spare_fixtures(suite, path)?;
        }
        let mut output = Output::open(&flags)?;
        let result = options.and_then(|options| measure(&flags, (&suite?, options), &mut output));
        if let Err(error) = &result {
            output.row("failure", json!({"message": format!("{error:#}")}))?;
        }
        let failed = output.finish()?;
        result?;
        if failed {
            bail!(Failure::Reported);
        }
        Ok(())
    })
}

fn measure(flags: &Flags, (suite, options): (&Suite, Options), output: &mut Output) -> Result<()> {
    let (policy, evidence) = (flags.policy()?, flags.evidence()?);
    let compares = !flags.compare.is_empty();
    let names = if compares {
        &flags.compare
    } else {
        &flags.benchmark
    };
    let mut plan = (suite.plan_benchmarks(names, &flags.check.selection()))?;
    if compares {
        let order = match flags.interleave {
            Order::Ababa => Interleave::Ababa,
            Order::RoundRobin => Interleave::RoundRobin,
        };
        plan.interleave(order, flags.repetitions.get())?;
    }
    let mut rows = Rows::new(&plan, &policy, &options, compares, output);
    rows.plan()?;
    if flags.dry_run {
        table::plan(&plan);
        return Ok(());
    }
    let task = match flags.compile_only {
        true => Task::Compile,
        false => Task::Time(policy.clone()),
    };
    benchmark::run(suite, &plan, (&options, &task), evidence, |event| {
        rows.event(event)
    })?;
    rows.comparisons()
}
