//! The parts of upstream's JSON that `loom-test` and `loom-benchmark` share.

use loom_runtime::{
    Location, Number,
    check::{Cause, Failure, Outcome, PlanningIssue, Point, Test},
};
use serde_json::{Map, Value, json};

/// The fields of all the objects, in order, without those that are null.
pub fn merge(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = objects.into_iter().flat_map(|object| match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    });
    Value::Object(fields.filter(|(_, value)| !value.is_null()).collect())
}

fn location(location: &Location) -> Value {
    json!({
        "filename": location.file,
        "start_line": location.line,
        "start_column": location.column,
        "end_line": location.end_line,
        "end_column": location.end_column,
    })
}

/// A JSON number or boolean, or a string for an infinity or a NaN.
fn number(number: Number) -> Value {
    let text = number.to_string();
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}

/// The fields that say which execution of a test this is.
pub fn point(test: &Test, position: u64) -> Value {
    match test.point(position) {
        Point::Sample {
            ordinal,
            parameters,
        } => {
            let values = parameters.into_iter().map(|(name, it)| (name, number(it)));
            let parameters: Map<_, _> = values.collect();
            json!({"case": test.name, "sample_ordinal": ordinal, "parameters": parameters})
        }
        Point::Trial {
            configuration,
            index,
            ordinal,
        } => json!({
            "scenario": test.name,
            "configuration_ordinal": configuration,
            "trial_index": index,
            "trial_ordinal": ordinal,
        }),
    }
}

pub fn failure(failure: &Failure) -> Value {
    let kind = match failure.cause {
        Cause::Expectation(_) => {
            let op = failure.op.as_deref().unwrap_or_default();
            json!({"kind": op.trim_start_matches("check.expect.")})
        }
        Cause::Compile => json!({
            "category": "compile", "provider": "compiler", "stage": "compile", "kind": "compile",
        }),
        cause => json!({
            "category": "execution", "provider": "device", "stage": "run", "kind": cause.code(),
        }),
    };
    let details = json!({
        "code": failure.cause.code(),
        "op": failure.op,
        "source_location": failure.location.as_ref().map(location),
        "detail": failure.message,
        "text": failure.text,
    });
    merge([kind, details, json!(failure.difference)])
}

pub fn outcome(outcome: &Outcome) -> Value {
    let (missed, issues): (Vec<_>, Vec<_>) =
        (outcome.failures.iter()).partition(|it| matches!(it.cause, Cause::Expectation(_)));
    let list = |failures: &[&Failure]| failures.iter().map(|it| failure(it)).collect::<Vec<_>>();
    merge([json!({
        "entropy": outcome.entropy,
        "passed": outcome.passed(),
        "compared_launch_count": Some(outcome.comparison_count).filter(|count| *count > 0),
        "expectations": {
            "expectation_count": outcome.expectation_count,
            "passed_count": outcome.expectation_count - missed.len(),
            "failure_count": missed.len(),
            "failures": list(&missed),
        },
        "issues": Some(list(&issues)).filter(|issues| !issues.is_empty()),
    })])
}

pub fn planning_issue(test: &Test, issue: &PlanningIssue) -> Value {
    merge([json!({
        "kind": issue.kind,
        "case": test.name,
        "op": issue.op,
        "source_location": issue.location.as_ref().map(location),
        "fix_hint": issue.message,
    })])
}
