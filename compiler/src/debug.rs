//! What helps to find a wrong value.

use crate::{Error, Result, SanitizerOptions, Source};
use loom_passes::{Sanitizers, Watcher};
use serde::Serialize;
use std::{ops::RangeInclusive, str::FromStr};

/// What a [`Specialization`](crate::Specialization) adds to its code for debugging. Start from the
/// default, which is nothing, and assign the fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct DebugOptions {
    /// Whether the code has line tables. They change no instruction.
    pub line_tables: bool,
    /// The values that the code prints.
    pub watches: Vec<Watch>,
    /// The workgroups that print them, or all if it is empty.
    pub watched_workgroups: Vec<[u32; 3]>,
    /// The same for the flat positions in a workgroup.
    pub watched_lanes: Vec<RangeInclusive<u32>>,
    /// Turns on the sanitizer of ops that make a NaN.
    pub checks_nan: bool,
    /// Turns on the sanitizer of reads of transient memory that nothing has written.
    pub checks_transient: bool,
}

/// A value at a line of a source. It parses from `FILE:LINE:%NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Watch {
    file: String,
    line: u32,
    name: String,
}

impl Watch {
    #[doc(hidden)]
    pub fn is_in(&self, source: &Source) -> bool {
        Watcher::names(&self.file, source.identifier())
    }
}

impl FromStr for Watch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (place, name) = text.rsplit_once(':')?;
            let (file, line) = place.rsplit_once(':')?;
            let name = name.strip_prefix('%').unwrap_or(name);
            (!file.is_empty() && !name.is_empty() && !text.contains('\0')).then_some(Self {
                file: file.into(),
                line: line.parse().ok()?,
                name: name.into(),
            })
        };
        parse().ok_or_else(|| Error::Invalid(format!("`{text}` is not FILE:LINE:%NAME")))
    }
}

impl DebugOptions {
    /// Its own sanitizers, with those of a compiler.
    #[doc(hidden)]
    pub fn sanitizers(&self, others: SanitizerOptions) -> Sanitizers {
        Sanitizers {
            checks: others.checks,
            nan: self.checks_nan,
            transient: self.checks_transient,
            reporting: others.reporting,
        }
    }

    pub(crate) fn watchers(&self) -> Result<impl Iterator<Item = Watcher<'_>>> {
        if let Some(empty) = self.watched_lanes.iter().find(|it| it.is_empty()) {
            return Err(Error::Invalid(format!("no lane lies in {empty:?}")));
        }
        Ok(self.watches.iter().map(|watch| Watcher {
            file: &watch.file,
            line: watch.line,
            name: &watch.name,
            workgroups: &self.watched_workgroups,
            lanes: &self.watched_lanes,
        }))
    }
}
