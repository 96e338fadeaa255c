//! Times the `check.benchmark` records of a suite, after checking them.
//!
//! [`Suite::plan_benchmarks`](crate::check::Suite::plan_benchmarks) gives a [`Plan`], and [`run`]
//! carries it out in a worker process, as a stream of [`Event`]s.

mod compile;
mod execute;
mod measure;
mod plan;

pub(crate) use compile::compile;
pub(crate) use execute::measure as time_window;

pub use compile::{CompiledEntry, Evidence, KeptCode};
pub use execute::{Event, ItemResult, LaunchRecord, Task, run};
pub use measure::{DataCache, Measure, Measurement, Policy, Timing};
pub use plan::{Benchmark, Interleave, Plan, WorkItem};
