//! Which samples to time, and in what order.

use crate::{
    Result,
    check::{Point, Selection, Suite, Test, TestKind, hint},
    error::refuse,
};
use loom_dialects::{Attr, Field, Kind, Op, Text};

/// A `check.benchmark`, which is one candidate.
pub struct Benchmark<'s> {
    pub name: Text,
    /// Its case or scenario, with the parameters that it fixes.
    pub test: Test<'s>,
    /// The work item of each of the test's points.
    pub items: Vec<usize>,
}

/// One sample to check and to time. Benchmarks that ask for the same one share it.
#[derive(Clone, Copy)]
pub struct WorkItem {
    /// The first benchmark that asks for it, and that one's number for it.
    pub benchmark: usize,
    pub point: u64,
}

#[derive(Default)]
pub struct Plan<'s> {
    pub benchmarks: Vec<Benchmark<'s>>,
    pub items: Vec<WorkItem>,
    /// The work items of each window of timing. All of one job are checked before any is timed.
    pub(super) jobs: Vec<Vec<usize>>,
}

/// The order of the windows of a comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interleave {
    /// The baseline, and then the candidate and the baseline in turn.
    Ababa,
    RoundRobin,
}

impl Suite {
    /// The benchmarks that `names` lists, in that order, or else all, of the selected cases.
    pub fn plan_benchmarks(&self, names: &[String], selection: &Selection) -> Result<Plan<'_>> {
        let all = self.records(&[Kind::CheckBenchmark]);
        let known: Vec<_> = all.iter().filter_map(|(_, op)| op.symbol_name()).collect();
        let mut chosen = if names.is_empty() {
            all.clone()
        } else {
            Vec::new()
        };
        for name in names.iter().map(|name| name.trim_start_matches('@')) {
            if !known.contains(&name.into()) {
                refuse!("there is no benchmark `@{name}`{}", hint(name, &known));
            }
            chosen.extend(all.iter().filter(|(_, op)| op.is_named(name)));
        }
        let cases = || selection.names.iter().map(|it| it.trim_start_matches('@'));
        let times = |op: Op, case: &str| op.word(Field::Callee) == case;
        if let Some(case) = cases().find(|case| !chosen.iter().any(|it| times(it.1, case))) {
            refuse!("no benchmark times `@{case}`");
        }
        chosen.retain(|(_, op)| cases().len() == 0 || cases().any(|case| times(*op, case)));
        if chosen.is_empty() {
            refuse!("there is no `check.benchmark` to run");
        }
        let mut plan = Plan::default();
        for (file, op) in chosen {
            plan.add(op, self.timed_test(file, op, selection)?);
        }
        plan.jobs = (0..plan.items.len()).map(|item| vec![item]).collect();
        Ok(plan)
    }

    fn timed_test(&self, file: usize, benchmark: Op, selection: &Selection) -> Result<Test<'_>> {
        let name = benchmark.word(Field::Callee);
        let is_test = |op: &Op| op.is(Kind::CheckCase) || op.is(Kind::CheckScenario);
        let Some(record) = self.files[file].symbol(&name).filter(is_test) else {
            refuse!("`@{name}` is neither a case nor a scenario");
        };
        let mut fixed = Vec::new();
        let options = benchmark.attr(Field::Options);
        let options = options.as_ref().and_then(Attr::entries);
        for (key, value) in options.into_iter().flatten() {
            let Some(literal) = value.literal() else {
                let error = benchmark.error(format!("the value of `{key}` must be a number"));
                return Err(crate::Error::Source(vec![(
                    error.clone(),
                    self.render(error),
                )]));
            };
            fixed.push((benchmark, key, literal));
        }
        self.test(file, record, &fixed).sampled(selection)
    }
}

/// A sample's ordinal depends on what a benchmark fixes; its values do not.
fn same_values(a: Point, b: Point) -> bool {
    match (a, b) {
        (Point::Sample { parameters: a, .. }, Point::Sample { parameters: b, .. }) => a == b,
        (a, b) => a == b,
    }
}

impl<'s> Plan<'s> {
    fn add(&mut self, op: Op, test: Test<'s>) {
        let (benchmark, earlier) = (self.benchmarks.len(), self.items.len());
        let mut items = Vec::new();
        for point in test.points.clone() {
            let shared = (0..earlier).find(|item| {
                let (other, number) = self.sample(*item);
                other.op == test.op && same_values(other.point(number), test.point(point))
            });
            items.push(shared.unwrap_or_else(|| {
                self.items.push(WorkItem { benchmark, point });
                self.items.len() - 1
            }));
        }
        let name = op.symbol_name().unwrap_or_default();
        self.benchmarks.push(Benchmark { name, test, items });
    }

    /// The test of a work item, and the number of its point.
    pub fn sample(&self, item: usize) -> (&Test<'s>, u64) {
        let WorkItem { benchmark, point } = self.items[item];
        (&self.benchmarks[benchmark].test, point)
    }

    /// Makes the plan one comparison of its benchmarks, the first of which is the baseline. Each
    /// gets a work item of its own, so that a benchmark can be compared with itself.
    pub fn interleave(&mut self, order: Interleave, repetitions: usize) -> Result<()> {
        let count = self.benchmarks.len();
        match (count, order) {
            (0 | 1, _) => refuse!("a comparison needs at least two benchmarks"),
            (3.., Interleave::Ababa) => refuse!("ABABA compares two benchmarks; round_robin, more"),
            _ => {}
        }
        if self.benchmarks.iter().any(|it| !it.test.issues.is_empty()) {
            self.jobs.clear();
            return Ok(());
        }
        let baseline = &self.benchmarks[0];
        for Benchmark { name, test, items } in &self.benchmarks {
            if items.len() != 1 {
                refuse!(
                    "`@{name}` has {} samples; a comparison needs one",
                    items.len()
                );
            }
            let point = |test: &Test| test.point(test.points.start);
            if !same_values(point(test), point(&baseline.test)) {
                let (ours, theirs, other) =
                    (point(test), point(&baseline.test), baseline.name.clone());
                refuse!("`@{name}` is {ours}, but `@{other}` is {theirs}");
            }
        }
        let entropy_name = baseline.test.name.clone();
        self.items.clear();
        for (index, benchmark) in self.benchmarks.iter_mut().enumerate() {
            if benchmark.test.kind == TestKind::Scenario {
                benchmark.test.entropy_name = entropy_name.clone();
            }
            benchmark.items = vec![index];
            self.items.push(WorkItem {
                benchmark: index,
                point: benchmark.test.points.start,
            });
        }
        let windows = (count * repetitions) + usize::from(order == Interleave::Ababa);
        self.jobs = vec![(0..windows).map(|window| window % count).collect()];
        Ok(())
    }
}
