//! A JUnit XML report: a suite for each file, and a test case for each case or scenario.

use super::verdict::{Judged, Verdict};

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' => escaped += &format!("&#{};", character as u32),
            '\n' | '\t' => escaped.push(character),
            // XML cannot hold these at all.
            '\0'..' ' | '\u{FFFE}' | '\u{FFFF}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}

fn totals(judged: &[Judged]) -> String {
    let is_skipped =
        |it: &&Judged| matches!(it.verdict, Verdict::Skipped | Verdict::FailedAsExpected);
    let (tests, skipped) = (judged.len(), judged.iter().filter(is_skipped).count());
    let failures = judged.iter().filter(|it| it.verdict.is_failure()).count();
    let time: f64 = judged
        .iter()
        .map(|it| it.result.duration.as_secs_f64())
        .sum();
    format!(r#"tests="{tests}" failures="{failures}" skipped="{skipped}" time="{time:.3}""#)
}

fn case(judged: &Judged) -> String {
    let Judged { test, result, .. } = judged;
    let explanation = escape(&judged.explanation().join("\n"));
    let body = match (judged.verdict, &result.skip) {
        (_, Some(skip)) => format!(r#"<skipped message="{}"/>"#, escape(&skip.display_message)),
        (Verdict::Passed, _) => String::new(),
        (Verdict::Launched, _) => {
            "<system-out>only launched: it expects nothing</system-out>".into()
        }
        (Verdict::FailedAsExpected, _) => {
            format!(r#"<skipped message="failed as expected">{explanation}</skipped>"#)
        }
        _ => {
            let failures = result.outcomes.iter().flat_map(|it| &it.failures);
            let issues = test.issues.iter().map(|it| &it.message);
            let first = issues.chain(failures.map(|it| &it.message)).next();
            let message = escape(first.map_or("passed unexpectedly", |it| it));
            format!(r#"<failure message="{message}">{explanation}</failure>"#)
        }
    };
    let (name, file, time) = (
        escape(&test.name),
        escape(test.file),
        result.duration.as_secs_f64(),
    );
    format!(r#"    <testcase name="{name}" classname="{file}" time="{time:.3}">{body}</testcase>"#)
}

pub fn document(judged: &[Judged]) -> String {
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.into(),
        format!("<testsuites {}>", totals(judged)),
    ];
    for suite in judged.chunk_by(|a, b| a.test.file == b.test.file) {
        let name = escape(suite[0].test.file);
        lines.push(format!(r#"  <testsuite name="{name}" {}>"#, totals(suite)));
        lines.extend(suite.iter().map(case));
        lines.push("  </testsuite>".into());
    }
    lines.join("\n") + "\n</testsuites>\n"
}
