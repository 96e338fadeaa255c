//! The table of results, in Markdown. Each row is printed when it is known.

use loom_replay::{Plan, Recording, Row, Verdict};
use std::io::{self, Write};

#[derive(Default)]
pub struct Table {
    /// Of the name and of the target.
    widths: [usize; 2],
    passed: usize,
    /// Each name, with the cause.
    failures: Vec<String>,
    skipped: usize,
}

impl Table {
    pub fn start(recording: &Recording, plan: &Plan) -> io::Result<Self> {
        let names = plan
            .rows
            .iter()
            .chain(&plan.skipped)
            .map(|it| it.name.len());
        let targets = plan.rows.iter().map(|it| it.target.len());
        let table = Self {
            widths: [names.fold(6, usize::max), targets.fold(6, usize::max)],
            ..Self::default()
        };
        let (kind, description, release) = (plan.kind, &plan.description, &recording.release);
        writeln!(
            io::stdout(),
            "Recorded by Loom {release}, replayed on {kind}: {description}\n"
        )?;
        table.line(["Sample", "Target", "Result", "Time (µs)"])?;
        let [name, target] = table.widths.map(|width| "-".repeat(width));
        table.line([&name, &target, "------", "-----------:"])?;
        Ok(table)
    }

    fn line(&self, [name, target, result, time]: [&str; 4]) -> io::Result<()> {
        let [first, second] = self.widths;
        writeln!(
            io::stdout(),
            "| {name:first$} | {target:second$} | {result:6} | {time:>12} |"
        )
    }

    pub fn add(&mut self, row: &Row, verdict: Verdict) -> io::Result<()> {
        let (name, target) = (&row.name, &row.target);
        match verdict {
            Verdict::Passed(time) => {
                self.passed += 1;
                let time =
                    time.map_or(String::new(), |it| format!("{:.1}", it.as_secs_f64() * 1e6));
                self.line([name, target, "PASS", &time])
            }
            Verdict::Failed(cause) => {
                self.failures.push(format!("{name}: {cause}"));
                self.line([name, target, "FAIL", ""])
            }
            Verdict::Skipped => {
                self.skipped += 1;
                self.line([name, "", "SKIP", ""])
            }
        }
    }

    /// Gives the number of failures.
    pub fn finish(self) -> io::Result<usize> {
        let (passed, failed, skipped) = (self.passed, self.failures.len(), self.skipped);
        let mut out = io::stdout();
        writeln!(
            out,
            "\n{passed} passed, {failed} failed, {skipped} with no code for this device"
        )?;
        (self.failures.iter()).try_for_each(|failure| writeln!(out, "- {failure}"))?;
        Ok(failed)
    }
}
