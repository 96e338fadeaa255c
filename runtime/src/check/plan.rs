//! Turns the records of a suite into lists of samples, without running anything.

use super::{
    Suite,
    frame::Frame,
    kinds::{is_expectation, is_function},
    location,
    parameter::Parameter,
};
use crate::{Location, Number, Result, error::refuse};
use loom_dialects::{Field, Kind, Literal, Op, Text, Trait};
use std::ops::Range;

/// Which tests to plan.
#[derive(Clone, Debug)]
pub struct Selection {
    /// Names, with or without `@`. None means all.
    pub names: Vec<String>,
    /// One sample of each case.
    pub sample: Option<u64>,
    /// A case with more samples has only its first ones.
    pub max_samples: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestKind {
    Case,
    Scenario,
}

/// Why a test cannot be run.
#[derive(Clone, Debug)]
pub struct PlanningIssue {
    pub kind: &'static str,
    /// The name of the op at fault.
    pub op: Text,
    pub location: Option<Location>,
    pub message: String,
    /// The message with its source line.
    pub text: String,
}

/// One execution of a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Point {
    Sample {
        ordinal: u64,
        parameters: Vec<(String, Number)>,
    },
    Trial {
        configuration: u64,
        /// The position of the `check.trial` among those of the scenario.
        index: usize,
        ordinal: u64,
    },
}

/// A case or a scenario of a [`Suite`].
#[derive(Clone)]
pub struct Test<'s> {
    pub name: Text,
    pub file: &'s str,
    pub kind: TestKind,
    pub location: Option<Location>,
    /// The samples or trials to run: see [`Test::point`].
    pub points: Range<u64>,
    /// The samples that [`Selection::max_samples`] leaves out.
    pub omitted: u64,
    /// With none, a run shows only that the launches end.
    pub expectation_count: usize,
    /// A test with an issue has no points.
    pub issues: Vec<PlanningIssue>,
    pub(crate) file_index: usize,
    pub(crate) op: Op,
    /// The scenario whose random values it gets: itself, except in a comparison.
    pub(crate) entropy_name: Text,
    pub(crate) parameters: Vec<Parameter>,
}

fn count_of(op: Op) -> u64 {
    op.int(Field::Count).map_or(1, |count| count.max(0) as u64)
}

impl Suite {
    /// The selected tests, in source order. It is an error if there is none.
    pub fn plan(&self, selection: &Selection) -> Result<Vec<Test<'_>>> {
        let wanted: Vec<_> = (selection.names.iter())
            .map(|name| Text::new(name.trim_start_matches('@')))
            .collect();
        let all = self.records(&[Kind::CheckCase, Kind::CheckScenario]);
        let names: Vec<_> = all.iter().filter_map(|(_, op)| op.symbol_name()).collect();
        if let Some(name) = wanted.iter().find(|name| !names.contains(name)) {
            refuse!(
                "there is no case or scenario `@{name}`{}",
                hint(name, &names)
            );
        }
        if all.is_empty() {
            refuse!("there is no `check.case` or `check.scenario` to run");
        }
        let chosen = (all.into_iter().zip(names))
            .filter(|(_, name)| wanted.is_empty() || wanted.contains(name));
        chosen
            .map(|((file, op), _)| self.test(file, op, &[]).narrowed(selection))
            .collect()
    }

    /// The top-level ops of these kinds, each with its file.
    pub(crate) fn records(&self, kinds: &[Kind]) -> Vec<(usize, Op)> {
        (self.files.iter().enumerate())
            .flat_map(|(index, file)| file.ops().map(move |op| (index, op)))
            .filter(|(_, op)| kinds.iter().any(|kind| op.is(*kind)))
            .collect()
    }

    fn issue(&self, kind: &'static str, op: Op, message: String) -> PlanningIssue {
        PlanningIssue {
            kind,
            op: op.name().into(),
            location: location(op),
            text: self.render(op.error(&message)),
            message,
        }
    }

    /// All of a record, with the named parameters fixed. Each comes with the op that fixes it.
    pub(crate) fn test(&self, file: usize, op: Op, fixed: &[(Op, &str, Literal)]) -> Test<'_> {
        let is_case = op.is(Kind::CheckCase);
        let (mut issues, mut parameters, mut expectation_count) = (Vec::new(), Vec::new(), 0);
        op.walk(&mut |inner| {
            expectation_count += usize::from(is_expectation(inner));
            if is_case && Parameter::is_defined_by(inner) {
                match Parameter::of(inner) {
                    Ok(parameter) => parameters.push(parameter),
                    Err(error) => issues.push(("invalid_parameter", inner, error.to_string())),
                }
            } else if inner != op && !inner.has(Trait::Terminator) {
                let reason = Frame::refusal(inner, is_case);
                issues.extend(reason.map(|reason| ("unsupported_case_body_op", inner, reason)));
            }
        });
        for &(by, name, literal) in fixed {
            let result = match parameters.iter_mut().find(|it| it.name == name) {
                Some(parameter) => (parameter.fixed(literal))
                    .map(|fixed| *parameter = fixed)
                    .map_err(|error| error.to_string()),
                None => Err(format!("the case has no parameter `{name}`")),
            };
            issues.extend(
                result
                    .err()
                    .map(|it| ("invalid_benchmark_assignment", by, it)),
            );
        }
        let count = if is_case {
            (parameters.iter()).fold(1, |count: u64, it| count.saturating_mul(it.count))
        } else {
            count_of(op).saturating_mul(trials_per_configuration(op))
        };
        if count == 0 {
            issues.push(("empty_scenario", op, "the scenario has no trial".into()));
        }
        Test {
            name: op.symbol_name().unwrap_or_default(),
            file: self.files[file].source.identifier(),
            kind: if is_case {
                TestKind::Case
            } else {
                TestKind::Scenario
            },
            location: location(op),
            points: 0..if issues.is_empty() { count } else { 0 },
            omitted: 0,
            expectation_count,
            issues: (issues.into_iter())
                .map(|(kind, op, message)| self.issue(kind, op, message))
                .collect(),
            file_index: file,
            entropy_name: op.symbol_name().unwrap_or_default(),
            op,
            parameters,
        }
    }
}

/// Offers the nearest name, or else the first few, for the end of a message.
pub(crate) fn hint(name: &str, names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let nearest = loom_frontend::did_you_mean("@", name, names.iter().map(AsRef::as_ref));
    if !nearest.is_empty() || names.is_empty() {
        return nearest;
    }
    let first = Vec::from_iter(
        names
            .iter()
            .take(SHOWN)
            .map(|it| format!("`@{}`", it.as_ref())),
    );
    let more = if names.len() > SHOWN { " and more" } else { "" };
    format!("; the inputs have {}{more}", first.join(", "))
}

pub(crate) fn trials(scenario: Op) -> impl Iterator<Item = Op> {
    scenario.body().ops().filter(|op| op.is(Kind::CheckTrial))
}

fn trials_per_configuration(scenario: Op) -> u64 {
    trials(scenario).map(count_of).fold(0, u64::saturating_add)
}

impl Test<'_> {
    /// A scenario is tested over its whole domain.
    fn narrowed(self, selection: &Selection) -> Result<Self> {
        match (self.kind, selection.sample) {
            (TestKind::Case, _) => self.sampled(selection),
            (TestKind::Scenario, None) => Ok(self),
            (TestKind::Scenario, _) => {
                refuse!("`@{}` is a scenario, and has no samples", &self.name)
            }
        }
    }

    pub(crate) fn sampled(mut self, selection: &Selection) -> Result<Self> {
        let (name, count) = (&self.name, self.points.end);
        match selection.sample {
            _ if !self.issues.is_empty() => {}
            Some(sample) if sample < count => self.points = sample..sample + 1,
            Some(sample) => refuse!(
                "`@{name}` has no sample {sample}; its last is {}",
                count - 1
            ),
            None => {
                self.points.end = count.min(selection.max_samples);
                self.omitted = count - self.points.end;
            }
        }
        Ok(self)
    }

    /// The kernels and command programs that it starts: each definition once, with an op that does.
    pub(crate) fn subjects(&self, suite: &Suite) -> Vec<(Op, Op)> {
        let mut subjects: Vec<(Op, Op)> = Vec::new();
        self.op.walk(&mut |op| {
            let name = op
                .text(Field::Callee)
                .filter(|_| !op.is(Kind::CheckOracleCall));
            if let Some(callee) = name.and_then(|name| suite.files[self.file_index].symbol(&name))
                && !is_function(callee)
                && subjects.iter().all(|(known, _)| *known != callee)
            {
                subjects.push((callee, op));
            }
        });
        subjects
    }

    /// One of [`Test::points`]. The first parameter varies fastest.
    pub fn point(&self, number: u64) -> Point {
        if self.kind == TestKind::Case {
            let mut rest = number;
            let parameters = self.parameters.iter().map(|parameter| {
                let value = parameter.nth(rest % parameter.count);
                rest /= parameter.count;
                (parameter.name.clone(), value)
            });
            return Point::Sample {
                ordinal: number,
                parameters: parameters.collect(),
            };
        }
        let each = trials_per_configuration(self.op);
        let (mut index, mut ordinal) = (0, number % each);
        for count in trials(self.op).map(count_of) {
            if ordinal < count {
                break;
            }
            (index, ordinal) = (index + 1, ordinal - count);
        }
        Point::Trial {
            configuration: number / each,
            index,
            ordinal,
        }
    }
}

/// Such as `sample 3 (n = 200)`.
impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Sample {
                ordinal,
                parameters,
            } => {
                let values = parameters.iter().map(|(name, it)| format!("{name} = {it}"));
                match values.collect::<Vec<_>>().join(", ").as_str() {
                    "" => write!(f, "sample {ordinal}"),
                    values => write!(f, "sample {ordinal} ({values})"),
                }
            }
            Self::Trial {
                configuration,
                index,
                ordinal,
            } => write!(
                f,
                "configuration {configuration}, trial {index}, run {ordinal}"
            ),
        }
    }
}
