//! Upstream's `loom.test.v0` report.

use super::verdict::{Judged, Verdict};
use loom_runtime::{DeviceKind, check::TestKind};
use loom_tools::check_json::{self, merge};
use serde_json::{Value, json};

/// The entries of the tests of one kind.
struct Part {
    test_count: usize,
    runs: Vec<Value>,
    failed_count: usize,
    skipped: Vec<Value>,
}

impl Part {
    fn of(judged: &[Judged], kind: TestKind, key: &str) -> Self {
        let tests = || judged.iter().filter(|it| it.test.kind == kind);
        let (mut runs, mut skipped) = (Vec::new(), Vec::new());
        for Judged { test, result, .. } in tests() {
            let file = json!({"file": test.file});
            for (number, outcome) in test.points.clone().zip(&result.outcomes) {
                let point = check_json::point(test, number);
                runs.push(merge([point, file.clone(), check_json::outcome(outcome)]));
            }
            if let Some(skip) = &result.skip {
                skipped.push(merge([json!({key: test.name}), file, json!(skip)]));
            }
        }
        Self {
            test_count: tests().count(),
            failed_count: runs.iter().filter(|run| run["passed"] == false).count(),
            runs,
            skipped,
        }
    }
}

fn expected_failure(judged: &Judged) -> Option<Value> {
    let excuse = judged.excuse?;
    let outcome = match judged.verdict {
        Verdict::FailedAsExpected => "xfail",
        Verdict::PassedUnexpectedly => "xpass",
        Verdict::Failed | Verdict::FailedOtherwise => "mismatch",
        Verdict::Passed | Verdict::Launched => "passed",
        Verdict::Skipped => "skipped",
    };
    Some(json!({
        "record": judged.test.name,
        "codes": excuse.codes,
        "may_pass": excuse.may_pass,
        "outcome": outcome,
    }))
}

pub fn document(judged: &[Judged], device: DeviceKind, description: &str) -> Value {
    let cases = Part::of(judged, TestKind::Case, "case");
    let scenarios = Part::of(judged, TestKind::Scenario, "scenario");
    let issues: Vec<_> = (judged.iter().map(|it| it.test))
        .flat_map(|test| {
            test.issues
                .iter()
                .map(|it| check_json::planning_issue(test, it))
        })
        .collect();
    let count = |wanted| judged.iter().filter(|it| it.verdict == wanted).count();
    let omitted = judged.iter().map(|it| it.test.omitted);
    json!({
        "format": "loom.test.v0",
        "device": {"kind": device.to_string(), "description": description},
        "case_count": cases.test_count,
        "scenario_count": scenarios.test_count,
        "sample_count": cases.runs.len(),
        "failed_sample_count": cases.failed_count,
        "omitted_sample_count": omitted.fold(0, u64::saturating_add),
        "trial_count": scenarios.runs.len(),
        "failed_trial_count": scenarios.failed_count,
        "launched_only_count": count(Verdict::Launched),
        "skipped_case_count": cases.skipped.len(),
        "skipped_scenario_count": scenarios.skipped.len(),
        "planning_issue_count": issues.len(),
        "xfail_count": count(Verdict::FailedAsExpected),
        "xpass_count": count(Verdict::PassedUnexpectedly),
        "xfail_mismatch_count": count(Verdict::FailedOtherwise),
        "samples": cases.runs,
        "trials": scenarios.runs,
        "skipped_cases": cases.skipped,
        "skipped_scenarios": scenarios.skipped,
        "planning_issues": issues,
        "xfails": judged.iter().filter_map(expected_failure).collect::<Vec<_>>(),
    })
}
