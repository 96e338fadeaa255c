//! Results for people, on standard error.

use loom_runtime::{
    benchmark::{ItemResult, Plan},
    model::{Cycles, LaunchEstimate},
};
use loom_tools::{Colour, Message, duration, estimated, show_progress, tell};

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

pub fn plan(plan: &Plan) {
    (0..plan.items.len()).for_each(|item| tell(&title(plan, item)));
}

/// The share of `total` that each use of some cycles has, without those that are negligible.
fn shares(cycles: &Cycles, total: f64) -> String {
    let uses = [
        ("executing", cycles.executing),
        ("lost to memory", cycles.memory),
        ("lost to LDS", cycles.lds),
        ("lost to barriers", cycles.barrier),
        ("lost to dependences", cycles.dependence),
        ("starting and ending", cycles.start),
    ];
    let percents = uses.map(|(name, cycles)| (name, (100.0 * cycles / total).round()));
    let shown = percents.iter().filter(|it| it.1 >= 1.0);
    Vec::from_iter(shown.map(|(name, percent)| format!("{percent}% {name}"))).join(", ")
}

/// A line for each launch, and for the longest also where its cycles go.
fn launches(launches: &[LaunchEstimate]) {
    const SHOWN_LINES: usize = 5;
    let time = |it: &LaunchEstimate| it.estimate.time.estimated_ns;
    let longest = launches.iter().max_by(|a, b| time(a).total_cmp(&time(b)));
    for launch in launches {
        let ([x, y, z], estimate) = (launch.workgroup_count, &launch.estimate);
        tell(&format!(
            "  @{} {x}x{y}x{z}: about {}, bound by {}, {:.0}% of the roofline",
            launch.entry,
            duration(time(launch)),
            estimate.bound,
            100.0 * estimate.roofline_share,
        ));
        if !longest.is_some_and(|it| std::ptr::eq(it, launch)) {
            continue;
        }
        let total = estimate.cycles.total();
        tell(&format!("    cycles: {}", shares(&estimate.cycles, total)));
        for line in launch.lines.iter().take(SHOWN_LINES) {
            let shares = shares(&line.cycles, total);
            if !shares.is_empty() {
                tell(&format!("    {}:{}: {shares}", line.file, line.line));
            }
        }
    }
    if let Some(launch) = longest {
        let caveat = if launch.validated {
            ""
        } else {
            ", for which the model is not validated"
        };
        tell(&format!(
            "  with the figures of the {}{caveat}",
            launch.product
        ));
    }
}

pub fn result(plan: &Plan, item: usize, result: &ItemResult) {
    let title = title(plan, item);
    tell(
        &match (&result.failure, &result.skip, &result.measurement) {
            (Some(_), ..) => format!("{} {title}", Colour::Red.paint("FAIL")),
            (_, Some(skip), _) => format!("SKIP {title} ({})", skip.display_message),
            (_, _, None) => match result.estimates.as_deref().map(LaunchEstimate::total) {
                Some(time) => format!("{}  {}  {title}", estimated(&time), correctness(result)),
                None => format!("COMPILED {title}"),
            },
            (_, _, Some(measurement)) => {
                let timing = measurement.timing();
                let (p50, p90, count) = (duration(timing.p50), duration(timing.p90), timing.count);
                format!(
                    "p50 {p50:>10}  p90 {p90:>10}  {count:4} batches  {:9}  {title}",
                    correctness(result)
                )
            }
        },
    );
    launches(result.estimates.as_deref().unwrap_or_default());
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

pub fn estimated_comparison(plan: &Plan, item: usize, ratio: f64, is_tie: bool) {
    let (candidate, baseline) = (title(plan, item), title(plan, 0));
    let verdict = if is_tie { ", which is a tie" } else { "" };
    tell(&format!(
        "{candidate} is estimated at {ratio:.2} times {baseline}{verdict}"
    ));
}
