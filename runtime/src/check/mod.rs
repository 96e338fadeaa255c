//! Runs `check.case` and `check.scenario` records.
//!
//! A [`Suite`] holds parsed files. [`Suite::plan`] turns their records into [`Test`]s, each a list
//! of samples, and [`run`] executes those in a worker process.

mod caller;
mod events;
mod expect;
mod frame;
mod kinds;
mod options;
mod oracle;
mod outcome;
mod parameter;
mod plan;
mod requirement;
pub(crate) mod runner;
mod suite;
mod supervise;

pub(crate) use kinds::is_command_program;
pub use loom_devices::compare::{Difference, Element};
pub use options::{Comparison, Options, Recording};
pub use outcome::{Cause, Failure, Outcome, Skip};
pub(crate) use plan::hint;
pub use plan::{PlanningIssue, Point, Selection, Test, TestKind};
pub use suite::Suite;
pub(crate) use suite::location;
pub use supervise::{Progress, Report, TestResult, run};
