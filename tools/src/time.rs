//! Times, for people.

use loom_runtime::model::Span;

pub use loom_report::duration;

/// It never reads as a measurement.
pub fn estimated(time: &Span) -> String {
    let [likely, low, high] = [time.estimated_ns, time.low_ns, time.high_ns].map(duration);
    format!("estimated {likely} ({low} to {high})")
}
