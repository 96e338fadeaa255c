//! Results for people, on standard error.

use super::verdict::{Judged, Verdict};
use anyhow::Result;
use loom_runtime::{
    DeviceKind,
    check::{Test, TestKind},
};
use loom_tools::{Colour, Message, is_speaking_json, show_progress, tell, write_stdout};
use std::time::Duration;

/// Such as `3 samples`.
fn size(test: &Test) -> String {
    let count = test.points.end - test.points.start;
    let noun = match test.kind {
        TestKind::Case => "sample",
        TestKind::Scenario => "trial",
    };
    match (count, test.omitted) {
        (1, 0) => format!("1 {noun}"),
        (_, 0) => format!("{count} {noun}s"),
        (_, omitted) => format!("the first {count} of {} {noun}s", count + omitted),
    }
}

pub fn list(tests: &[Test]) -> Result<()> {
    let line = |test: &Test| {
        let place = (test.location.as_ref()).map_or(test.file.into(), ToString::to_string);
        let remark = match (test.issues.first(), test.expectation_count) {
            (Some(issue), _) => format!("cannot run: {}", issue.message),
            (None, 0) => format!("{}, no expectation", size(test)),
            (None, _) => size(test),
        };
        format!("@{}\t{place}\t{remark}\n", test.name)
    };
    write_stdout(tests.iter().map(line).collect::<String>())
}

pub struct Terminal<'a> {
    tests: &'a [Test<'a>],
    quiet: bool,
    /// The file of the last result shown.
    file: Option<String>,
}

impl<'a> Terminal<'a> {
    pub fn new(tests: &'a [Test<'a>], quiet: bool) -> Self {
        Self {
            tests,
            quiet,
            file: None,
        }
    }

    pub fn running(&self, position: usize, done: usize) {
        let (test, count) = (&self.tests[position], self.tests.len());
        let (name, points) = (test.name.clone(), test.points.end - test.points.start);
        show_progress(format!(
            "[{}/{count}] {done}/{points} @{name}",
            position + 1
        ));
    }

    pub fn finished(&mut self, judged: &Judged) {
        let &Judged {
            test,
            result,
            verdict,
            ..
        } = judged;
        if is_speaking_json() && verdict.is_failure() {
            judged.messages().iter().for_each(Message::print);
        }
        if self.quiet && !verdict.is_failure() {
            return;
        }
        let several_files =
            self.tests.first().map(|it| it.file) != self.tests.last().map(|it| it.file);
        if several_files && self.file.replace(test.file.into()).as_deref() != Some(test.file) {
            tell(test.file);
        }
        let (label, colour) = match verdict {
            Verdict::Passed => ("PASS", Colour::Green),
            Verdict::Launched => ("LAUNCHED", Colour::Yellow),
            Verdict::Skipped => ("SKIP", Colour::Yellow),
            Verdict::FailedAsExpected => ("XFAIL", Colour::Yellow),
            Verdict::Failed | Verdict::FailedOtherwise => ("FAIL", Colour::Red),
            Verdict::PassedUnexpectedly => ("XPASS", Colour::Red),
        };
        let label = colour.paint(&format!("{label:8}"));
        let remark = match &result.skip {
            Some(skip) => skip.display_message.clone(),
            None if !test.issues.is_empty() => "not run".into(),
            None => format!("{}, {:.2} s", size(test), result.duration.as_secs_f64()),
        };
        tell(&format!("{label} @{} ({remark})", test.name));
        if verdict.is_failure() {
            tell(&judged.explanation().join("\n"));
        }
    }

    pub fn summarize(&self, judged: &[Judged], device: DeviceKind) {
        let count = |wanted| judged.iter().filter(|it| it.verdict == wanted).count();
        let failed = judged.iter().filter(|it| it.verdict.is_failure()).count();
        let mut parts = vec![format!("{} passed", count(Verdict::Passed))];
        let others = [
            (count(Verdict::Launched), "only launched"),
            (count(Verdict::Skipped), "skipped"),
            (count(Verdict::FailedAsExpected), "failed as expected"),
            (failed, "failed"),
        ];
        let others = others.into_iter().filter(|(count, _)| *count > 0);
        parts.extend(others.map(|(count, what)| format!("{count} {what}")));
        let duration: Duration = judged.iter().map(|it| it.result.duration).sum();
        let seconds = duration.as_secs_f64();
        tell(&format!(
            "{} on {device} in {seconds:.2} s",
            parts.join(", ")
        ));
    }
}
