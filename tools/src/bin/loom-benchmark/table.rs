//! Results for people, on standard error.

use loom_runtime::benchmark::{ItemResult, Plan};
use loom_tools::{Colour, Message, show_progress, tell};

pub fn correctness(result: &ItemResult) -> &'static str {
    match result.correct {
        Some(true) => "passed",
        Some(false) => "failed",
        None => "unchecked",
    }
}

/// All the benchmarks that ask for a work item, and which sample it is if that is not plain.
fn title(plan: &Plan, item: usize) -> String {
    let askers = plan.benchmarks.iter().filter(|it| it.items.contains(&item));
    let names: Vec<_> = askers.map(|it| format!("@{}", it.name)).collect();
    match plan.sample(item) {
        (test, point) if test.points.end > 1 => {
            format!("{}, {}", names.join(" "), test.point(point))
        }
        _ => names.join(" "),
    }
}

fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let (size, unit) = (units.into_iter().find(|it| nanoseconds >= it.0)).unwrap_or((1.0, "ns"));
    format!("{:7.2} {unit:2}", nanoseconds / size)
}

pub fn plan(plan: &Plan) {
    (0..plan.items.len()).for_each(|item| tell(&title(plan, item)));
}

pub fn result(plan: &Plan, item: usize, result: &ItemResult) {
    let title = title(plan, item);
    tell(
        &match (&result.failure, &result.skip, &result.measurement) {
            (Some(_), ..) => format!("{} {title}", Colour::Red.paint("FAIL")),
            (_, Some(skip), _) => format!("SKIP {title} ({})", skip.display_message),
            (_, _, None) => format!("COMPILED {title}"),
            (_, _, Some(measurement)) => {
                let timing = measurement.timing();
                let (p50, p90, count) = (duration(timing.p50), duration(timing.p90), timing.count);
                format!(
                    "p50 {p50}  p90 {p90}  {count:4} batches  {:9}  {title}",
                    correctness(result)
                )
            }
        },
    );
    let messages = result.failure.iter().flat_map(Message::of_failure);
    messages.for_each(|it| it.print());
}

pub fn progress(plan: &Plan, item: usize) {
    let count = plan.items.len();
    if item < count {
        show_progress(format!("[{}/{count}] {}", item + 1, title(plan, item)));
    }
}

/// `ratio` is the candidate's median over the baseline's.
pub fn comparison(plan: &Plan, item: usize, ratio: f64) {
    let (candidate, baseline) = (title(plan, item), title(plan, 0));
    tell(&format!(
        "{candidate} takes {ratio:.3} times as long as {baseline}"
    ));
}
