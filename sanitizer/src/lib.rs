//! What instrumented code and its host agree on: the sites, the records of the feedback channel, and
//! the state of a dispatch. `walk/sanitize` emits the code. [`prints`] is the same for `kernel.print`.

pub mod cell;
pub mod channel;
pub mod prints;
mod report;
pub mod state;

pub use report::{
    SanitizerAccess, SanitizerAddress, SanitizerCheck, SanitizerRace, SanitizerReport,
    SanitizerReports, SanitizerSite, SanitizerSpace,
};
pub use state::BoundBuffer;

pub use report::Accessed;

use serde::{Deserialize, Serialize};

/// What a host must provide to run an instrumented kernel, and needs to read its reports.
///
/// The kernel has more buffer arguments than its source: the shadow of transient memory if it
/// [follows that](Self::follows_transient), the state of the dispatch and then, if it
/// [has one](Self::has_channel), the feedback channel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instrumentation {
    #[doc(hidden)]
    pub has_channel: bool,
    /// Whether a report ends the dispatch.
    #[doc(hidden)]
    pub traps: bool,
    #[doc(hidden)]
    pub checks_arguments: bool,
    #[doc(hidden)]
    pub sites: Vec<SanitizerSite>,
    /// The site of each access that shadow memory can name.
    #[doc(hidden)]
    pub recorded: Vec<u32>,
    /// For each buffer argument of the source, whether the kernel may write it.
    #[doc(hidden)]
    pub written: Vec<bool>,
    #[doc(hidden)]
    pub workgroup_shadow_bytes: u64,
    /// Whether one thread runs all workgroups in turn, with one shadow for them.
    #[doc(hidden)]
    pub runs_in_order: bool,
    /// The bytes of global memory that one cell of shadow covers, if there is any.
    #[doc(hidden)]
    pub global_granule: Option<u32>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_transient: bool,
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
        1 + usize::from(self.has_channel) + usize::from(self.follows_transient)
    }

    /// Whether it takes a byte for each byte of a command program's transient buffer, which is 0 until
    /// that is written. The argument may be null if no other is [marked](Self::mark_transient).
    pub fn follows_transient(&self) -> bool {
        self.follows_transient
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
