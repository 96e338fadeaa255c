//! Turns what happens into rows. Those of one candidate share its `candidate_id`.

use super::{output::Output, table};
use anyhow::Result;
use loom_runtime::{
    benchmark::{Event, ItemResult, LaunchRecord, Measure, Measurement, Plan, Policy},
    check::{Options, TestKind},
    model::{LaunchEstimate, Span},
};
use loom_tools::{
    Message,
    check_json::{self, merge},
    tell,
};
use serde_json::{Value, json};

pub struct Rows<'a> {
    plan: &'a Plan<'a>,
    policy: &'a Policy,
    options: &'a Options,
    compares: bool,
    output: &'a mut Output,
    /// The work item and the p50 of each window of timing so far.
    windows: Vec<(usize, f64)>,
    /// For each work item that has been timed.
    measurements: Vec<Option<Measurement>>,
    /// Or that has been estimated.
    estimates: Vec<Option<Span>>,
}

impl<'a> Rows<'a> {
    pub fn new(
        plan: &'a Plan,
        policy: &'a Policy,
        options: &'a Options,
        compares: bool,
        output: &'a mut Output,
    ) -> Self {
        Self {
            plan,
            policy,
            options,
            compares,
            output,
            windows: Vec::new(),
            measurements: vec![None; plan.items.len()],
            estimates: vec![None; plan.items.len()],
        }
    }

    fn candidate(&self, index: usize) -> Value {
        let benchmark = &self.plan.benchmarks[index];
        let key = match benchmark.test.kind {
            TestKind::Case => "case",
            TestKind::Scenario => "scenario",
        };
        json!({
            "candidate_id": format!("c{index}"),
            "candidate_index": index,
            "benchmark": benchmark.name,
            key: benchmark.test.name,
        })
    }

    /// Writes a row for each candidate that asks for the work item.
    fn row(&mut self, kind: &str, item: usize, fields: Value) -> Result<()> {
        for (index, benchmark) in self.plan.benchmarks.iter().enumerate() {
            let points = benchmark.test.points.clone().zip(&benchmark.items);
            for (point, _) in points.filter(|(_, other)| **other == item) {
                let sample = json!({
                    "sample_id": format!("s{point}"),
                    "sample_index": point,
                    "work_item_index": item,
                    "sample": check_json::point(&benchmark.test, point),
                });
                let row = merge([self.candidate(index), sample, fields.clone()]);
                self.output.row(kind, row)?;
            }
        }
        Ok(())
    }

    pub fn plan(&mut self) -> Result<()> {
        for (index, benchmark) in self.plan.benchmarks.iter().enumerate() {
            for issue in &benchmark.test.issues {
                Message::from(issue).print();
                let issue = check_json::planning_issue(&benchmark.test, issue);
                self.output
                    .row("failure", merge([self.candidate(index), issue]))?;
            }
        }
        table::progress(self.plan, 0);
        (0..self.plan.items.len()).try_for_each(|item| self.row("plan", item, json!({})))
    }

    pub fn event(&mut self, event: Event) -> Result<()> {
        if let Event::Compiled(item, _) | Event::Checked(item, _) | Event::Timed(item, _) = event {
            table::progress(self.plan, item);
        }
        match event {
            Event::Opened(description) => {
                let kind = (self.options.modeled)
                    .map_or(self.options.device.to_string(), |_| "model".into());
                if self.output.has("device") {
                    return Ok(());
                }
                tell(&format!("on {kind}: {description}"));
                (self.output).row("device", json!({"kind": kind, "description": description}))
            }
            Event::Compiled(item, entry) => {
                let reports: Vec<_> = entry.reports.iter().map(|it| it.json()).collect();
                let mut fields = json!({
                    "compile_report": reports.first().filter(|_| reports.len() == 1),
                    "compile_reports": (reports.len() > 1).then_some(&reports),
                    "entry": entry.entry,
                    "state": if entry.failure.is_some() { "failed" } else { "ok" },
                    "target": entry.target,
                    "config": self.options.config,
                    "artifact_bytes": entry.artifact_bytes,
                    "duration_ns": entry.duration_ns,
                    "diagnostics": entry.failure.map(|it| [check_json::failure(&it)]),
                });
                if let Some(bundle) = &mut self.output.bundle {
                    bundle.keep_code(&entry.code, &mut fields)?;
                }
                self.row("compile", item, fields)
            }
            Event::Checked(item, outcome) => {
                let kind = match self.plan.sample(item).0.kind {
                    TestKind::Case => "sample",
                    TestKind::Scenario => "trial_result",
                };
                self.row(kind, item, check_json::outcome(&outcome))
            }
            Event::Timed(item, window) if self.compares => {
                let fields = json!({
                    "order_index": self.windows.len(),
                    "schedule_token": char::from_u32('A' as u32 + item as u32),
                    "measurement": measurement(&window),
                });
                self.windows.push((item, window.timing().p50));
                self.row("benchmark.repetition", item, fields)
            }
            Event::Timed(..) => Ok(()),
            Event::Finished(item, result) => {
                table::result(self.plan, item, &result);
                table::progress(self.plan, item + 1);
                let fields = json!({"benchmark_result": self.result(item, &result)});
                self.estimates[item] = result.estimates.as_deref().map(LaunchEstimate::total);
                self.measurements[item] = result.measurement;
                self.row("benchmark", item, fields)
            }
        }
    }

    fn result(&self, item: usize, result: &ItemResult) -> Value {
        let (test, point) = self.plan.sample(item);
        let state = match result {
            ItemResult {
                failure: Some(_), ..
            } => "failed",
            ItemResult { skip: Some(_), .. } => "skipped",
            ItemResult {
                estimates: Some(_), ..
            } => "estimated",
            ItemResult {
                measurement: None, ..
            } => "compiled",
            _ => "ok",
        };
        let entry = json!({"entry": result.failed_entry});
        let measure = json!({"measure": self.policy.measure_of(test.kind)});
        let fields = json!({
            "work_item_index": item,
            "state": state,
            "failure": result.failure.as_ref().map(|it| merge([entry, check_json::failure(it)])),
            "skip_reason": result.skip,
            "sample": check_json::point(test, point),
            "policy": self.options.modeled.is_none().then(|| merge([json!(self.policy), measure])),
            "correctness": {"state": table::correctness(result)},
            "measurement": result.measurement.as_ref().map(measurement),
            "estimate": result.estimates.as_deref().map(estimate),
            "launches": result.launches.iter().map(launch).collect::<Vec<_>>(),
            "data_cache": result.data_cache,
        });
        merge([self.candidate(self.plan.items[item].benchmark), fields])
    }

    /// How far apart the medians of a work item's windows are.
    fn spread_ppm(&self, item: usize) -> u64 {
        let medians = || self.windows.iter().filter(|it| it.0 == item).map(|it| it.1);
        let (least, most) = (
            medians().fold(f64::MAX, f64::min),
            medians().fold(0.0, f64::max),
        );
        ((most / least - 1.0) * 1e6) as u64
    }

    fn estimated_comparisons(&mut self, baseline: Span) -> Result<()> {
        for (item, time) in self.estimates.clone().into_iter().enumerate().skip(1) {
            let Some(time) = time else { continue };
            let ratio = time.estimated_ns / baseline.estimated_ns;
            let is_tie = !time.is_surely_below(&baseline) && !baseline.is_surely_below(&time);
            table::estimated_comparison(self.plan, item, ratio, is_tie);
            let fields =
                json!({"baseline_candidate_id": "c0", "estimated_ratio": ratio, "tie": is_tie});
            self.row("comparison", item, fields)?;
        }
        Ok(())
    }

    pub fn comparisons(&mut self) -> Result<()> {
        if let (true, [Some(baseline), ..]) = (self.compares, self.estimates.as_slice()) {
            return self.estimated_comparisons(*baseline);
        }
        let timings = self
            .measurements
            .iter()
            .map(|it| Some(it.as_ref()?.timing()));
        let timings: Vec<_> = timings.collect();
        let (true, [Some(baseline), ..]) = (self.compares, timings.as_slice()) else {
            return Ok(());
        };
        for (item, timing) in timings.iter().enumerate().skip(1) {
            let Some(timing) = timing else { continue };
            table::comparison(self.plan, item, timing.p50 / baseline.p50);
            let fields = json!({
                "baseline_candidate_id": "c0",
                "ratio_p50": timing.p50 / baseline.p50,
                "speedup_p50": baseline.p50 / timing.p50,
                "ratio_p90": timing.p90 / baseline.p90,
                "speedup_p90": baseline.p90 / timing.p90,
                "baseline_p50_spread_ppm": self.spread_ppm(0),
                "candidate_p50_spread_ppm": self.spread_ppm(item),
            });
            self.row("comparison", item, fields)?;
        }
        Ok(())
    }
}

fn estimate(launches: &[LaunchEstimate]) -> Value {
    merge([
        json!(LaunchEstimate::total(launches)),
        json!({"launches": launches}),
    ])
}

fn measurement(measurement: &Measurement) -> Value {
    let (timing, batch, each) = (
        measurement.timing(),
        measurement.batch_size,
        measurement.dispatches,
    );
    let (key, per_dispatch) = match measurement.measure {
        Measure::CaseEndToEnd => ("timing_ns", None),
        Measure::DispatchComplete => ("operation_timing_ns", Some(timing.mean / each as f64)),
    };
    merge([json!({
        key: timing,
        "p90_to_p50_ppm": timing.spread_ppm(),
        "stop_reason": measurement.stop_reason,
        "logical_operations_per_batch": batch,
        "physical_dispatches_per_batch": batch * each,
        "physical_dispatches_per_logical_operation": each,
        "measured_logical_operation_count": timing.count * batch,
        "measured_physical_dispatch_count": timing.count * batch * each,
        "mean_physical_dispatch_duration_ns": per_dispatch,
        "timing_interpretation": {"warnings": measurement.warnings()},
    })])
}

fn launch(launch: &LaunchRecord) -> Value {
    let workload = launch.workload.iter().map(|(ty, text)| {
        json!({"type": ty, "value": serde_json::from_str(text).unwrap_or_else(|_| json!(text))})
    });
    let config = json!({
        "workgroup_count": launch.workgroup_count,
        "workgroup_size": launch.workgroup_size,
        "subgroup_size": launch.subgroup_size,
        "workgroup_storage_bytes": launch.workgroup_storage_bytes,
    });
    json!({
        "entry": launch.kernel,
        "workload": workload.collect::<Vec<_>>(),
        "launch_config": merge([config]),
    })
}
