//! What instrumented code and its host agree on: the sites, the records of the feedback channel, and
//! the state of a dispatch. `walk/sanitize` emits the code.

pub(crate) mod cell;
pub(crate) mod channel;
mod report;
pub(crate) mod state;

pub use report::{
    SanitizerAccess, SanitizerAddress, SanitizerCheck, SanitizerRace, SanitizerReport,
    SanitizerReports, SanitizerSite, SanitizerSpace,
};
pub use state::BoundBuffer;

pub(crate) use report::Accessed;

use loom_dialects::{Op, Value};
use serde::{Deserialize, Serialize};

/// What a host must provide to run an instrumented kernel, and needs to read its reports.
///
/// The kernel has more buffer arguments than its source: the state of the dispatch and then, if it
/// [has one](Self::has_channel), the feedback channel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instrumentation {
    pub(crate) has_channel: bool,
    /// Whether a report ends the dispatch.
    pub(crate) traps: bool,
    pub(crate) checks_arguments: bool,
    pub(crate) sites: Vec<SanitizerSite>,
    /// The site of each access that shadow memory can name.
    pub(crate) recorded: Vec<u32>,
    /// For each buffer argument of the source, whether the kernel may write it.
    pub(crate) written: Vec<bool>,
    pub(crate) workgroup_shadow_bytes: u64,
    /// Whether one thread runs all workgroups in turn, with one shadow for them.
    pub(crate) runs_in_order: bool,
    /// The bytes of global memory that one cell of shadow covers, if there is any.
    pub(crate) global_granule: Option<u32>,
}

impl Instrumentation {
    /// Whether the last argument is a feedback channel. Code that only traps has none.
    pub fn has_channel(&self) -> bool {
        self.has_channel
    }

    /// Whether a failed check ends the dispatch.
    pub fn traps(&self) -> bool {
        self.traps
    }

    /// Whether the code checks the kernel's `where` clause, which a host otherwise must.
    pub fn checks_arguments(&self) -> bool {
        self.checks_arguments
    }

    /// How many of the kernel's arguments, at the end, are not in its source.
    pub fn argument_count(&self) -> usize {
        1 + usize::from(self.has_channel)
    }

    /// Whether the workgroups must run one after another, in the order of the grid.
    pub fn runs_in_order(&self) -> bool {
        self.runs_in_order
    }

    /// Everything that is checked, by [`SanitizerReport::site_id`].
    pub fn sites(&self) -> &[SanitizerSite] {
        &self.sites
    }
}

/// The part that a lowered op plays in a check, for a machine that treats checks apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// An `scf.if` that a sound program does not enter.
    Check,
    /// Any op inside one.
    Cold,
    /// The load of a byte that is 0 unless the invocation has failed a check.
    Status,
    /// The same where a failure traps, so that it is 0 in any code that runs the checks.
    MootStatus,
    /// A store to shadow memory.
    Shadow,
    /// A read of the allocation with this number, or of any. An `scf.if` is entered in a sound program.
    Read(Option<u32>),
    Write(Option<u32>),
}

const PART: &str = "sanitizer_part";

impl Part {
    pub fn of(op: Op) -> Option<Self> {
        let number = op.named_attr(PART)?.int()?;
        let memory = u32::try_from((number >> 3) - 1).ok();
        Some(match number & 7 {
            0 => Self::Check,
            1 => Self::Cold,
            2 => Self::Status,
            3 => Self::MootStatus,
            4 => Self::Shadow,
            5 => Self::Read(memory),
            _ => Self::Write(memory),
        })
    }

    pub fn is_cold(op: Op) -> bool {
        Self::of(op) == Some(Self::Cold)
    }

    pub fn mark(self, op: Op) {
        let (case, memory) = match self {
            Self::Check => (0, None),
            Self::Cold => (1, None),
            Self::Status => (2, None),
            Self::MootStatus => (3, None),
            Self::Shadow => (4, None),
            Self::Read(memory) => (5, memory),
            Self::Write(memory) => (6, memory),
        };
        let number = case | memory.map_or(0, |it| i64::from(it) + 1) << 3;
        op.set_named_attr(PART, Some(op.ctx().int(number)));
    }

    /// Marks the op that made `value`.
    pub fn marked(self, value: Value) -> Value {
        self.mark(value.defining_op().expect("an op made the value"));
        value
    }
}
