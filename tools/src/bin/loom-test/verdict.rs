//! What a result counts as, once expected failures are taken into account.

use anyhow::{Result, bail};
use loom_runtime::check::{Cause, Selection, Suite, Test, TestResult};
use loom_tools::Message;
use std::{collections::HashSet, str::FromStr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// It ran to its end, but it expects nothing, and nothing was compared.
    Launched,
    Skipped,
    FailedAsExpected,
    Failed,
    /// It failed, but not in the expected way.
    FailedOtherwise,
    PassedUnexpectedly,
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            Self::Failed | Self::FailedOtherwise | Self::PassedUnexpectedly
        )
    }
}

pub struct Judged<'a> {
    pub test: &'a Test<'a>,
    pub result: &'a TestResult,
    pub verdict: Verdict,
    pub excuse: Option<&'a Excuse>,
}

impl Judged<'_> {
    /// Why it fails or was expected to, with source lines. Of failures that differ only in their
    /// sample, it has the first.
    pub fn explanation(&self) -> Vec<String> {
        const SHOWN: usize = 3;
        let Self { test, result, .. } = self;
        let mut lines: Vec<_> = test.issues.iter().map(|it| it.text.clone()).collect();
        let numbered = test.points.clone().zip(&result.outcomes);
        let failed: Vec<_> = numbered.filter(|(_, outcome)| !outcome.passed()).collect();
        let mut shown = Vec::new();
        for (number, outcome) in &failed {
            let texts: Vec<_> = outcome.failures.iter().map(|it| it.text.clone()).collect();
            if shown.len() < SHOWN && !shown.contains(&texts) {
                lines.extend((test.points.end > 1).then(|| format!("in {}:", test.point(*number))));
                lines.extend(texts.clone());
                shown.push(texts);
            }
        }
        if failed.len() > shown.len() {
            lines.push(format!("and {} more that fail", failed.len() - shown.len()));
        }
        let unreached = (test.points.end - test.points.start) - result.outcomes.len() as u64;
        if unreached > 0 && result.skip.is_none() {
            lines.push(format!("the time limit left {unreached} more unrun"));
        }
        match (self.verdict, self.excuse) {
            (Verdict::PassedUnexpectedly, _) => {
                lines.push("it passed, but --xfail names it".into())
            }
            (Verdict::FailedOtherwise, Some(excuse)) => {
                lines.push(format!(
                    "it is expected to fail only with {}",
                    excuse.codes.join(" or ")
                ));
            }
            _ => {}
        }
        lines
    }

    /// The same as diagnostics: each distinct failure once, and at least one.
    pub fn messages(&self) -> Vec<Message> {
        let mut seen = HashSet::new();
        let failures = self.result.outcomes.iter().flat_map(|it| &it.failures);
        let failures = failures.filter(|it| seen.insert(&it.text));
        let issues = self.test.issues.iter().map(Message::from);
        let mut messages = Vec::from_iter(issues.chain(failures.flat_map(Message::of_failure)));
        if messages.is_empty() {
            let cause = format!("@{}: {}", self.test.name, self.explanation().join("; "));
            messages.push(Message::error(self.test.location.as_ref(), &cause, &cause));
        }
        messages
    }
}

/// The value of `--xfail` or `--allow-failure`.
#[derive(Clone)]
pub struct Excuse {
    name: String,
    /// With none, any failure will do.
    pub codes: Vec<String>,
    pub may_pass: bool,
}

/// Upstream names a compile error by a domain and a number, such as `TARGET/003`.
fn domain(code: &str) -> Option<&str> {
    let (domain, number) = code.split_once('/')?;
    (!domain.is_empty() && number.parse::<u16>().is_ok()).then_some(domain)
}

impl FromStr for Excuse {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        use Cause::{Compile, Device, Fault, Input, Mismatch, Sanitizer, Timeout};
        let (name, codes) = text.split_once('=').unwrap_or((text, ""));
        let codes: Vec<String> = codes.split_terminator(',').map(Into::into).collect();
        let own = [Compile, Input, Device, Fault, Sanitizer, Timeout, Mismatch].map(Cause::code);
        if let Some(code) = codes
            .iter()
            .find(|it| !own.contains(it) && domain(it).is_none())
        {
            bail!("`{code}` is none of {} and EXPECT/NNN", own.join(", "));
        }
        Ok(Self {
            name: name.trim_start_matches('@').into(),
            codes,
            may_pass: false,
        })
    }
}

impl Excuse {
    fn covers(&self, cause: Cause) -> bool {
        let is_upstreams = |code| domain(code).is_some_and(|domain| domain != "EXPECT");
        self.codes.is_empty()
            || (self.codes.iter()).any(|code| {
                *code == cause.code() || (cause == Cause::Compile && is_upstreams(code))
            })
    }
}

pub struct Excuses(Vec<Excuse>);

impl Excuses {
    /// Each must name a test of the suite, though not a selected one.
    pub fn new(mut required: Vec<Excuse>, allowed: Vec<Excuse>, suite: &Suite) -> Result<Self> {
        let may_pass = true;
        required.extend(allowed.into_iter().map(|it| Excuse { may_pass, ..it }));
        let names: Vec<_> = required.iter().map(|it| it.name.clone()).collect();
        if let Some(index) = (0..names.len()).find(|it| names[..*it].contains(&names[*it])) {
            bail!("`@{}` is expected to fail twice", names[index]);
        }
        if !names.is_empty() {
            suite.plan(&Selection {
                names,
                sample: None,
                max_samples: 1,
            })?;
        }
        Ok(Self(required))
    }

    pub fn judge<'a>(&'a self, test: &'a Test, result: &'a TestResult) -> Judged<'a> {
        let excuse = self.0.iter().find(|excuse| excuse.name == test.name);
        let mut failures = result
            .outcomes
            .iter()
            .flat_map(|it| &it.failures)
            .peekable();
        let is_compared = result.outcomes.iter().any(|it| it.comparison_count > 0);
        let verdict = match (failures.peek().is_some(), excuse) {
            _ if !test.issues.is_empty() => Verdict::Failed,
            _ if result.skip.is_some() => Verdict::Skipped,
            (true, None) => Verdict::Failed,
            (true, Some(excuse)) if failures.all(|it| excuse.covers(it.cause)) => {
                Verdict::FailedAsExpected
            }
            (true, Some(_)) => Verdict::FailedOtherwise,
            (false, Some(excuse)) if !excuse.may_pass => Verdict::PassedUnexpectedly,
            (false, _) if test.expectation_count == 0 && !is_compared => Verdict::Launched,
            (false, _) => Verdict::Passed,
        };
        Judged {
            test,
            result,
            verdict,
            excuse,
        }
    }
}
