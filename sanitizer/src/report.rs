//! Sites and reports, as plain data.

use serde::{Deserialize, Serialize};
use std::fmt::{self, Write};

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SanitizerCheck {
    /// An access outside a view or an allocation, or a misaligned one.
    InvalidAccess,
    /// A false assumption, `where` clause or assertion, or an operand outside an op's domain.
    Assertion,
    /// A NaN or an infinity under a flag that excludes it.
    FloatNanContract,
    /// A wrap under `nsw` or `nuw`, or a quotient or a conversion that does not fit.
    IntegerOverflow,
    /// A divisor of zero, or for an `index` one that is not positive.
    DivideByZero,
    /// A false `buffer.assume.alignment`.
    Alignment,
    /// `func.unreachable` was reached.
    Unreachable,
    /// Two accesses that conflict, and that nothing orders.
    DataRace,
    /// A read of workgroup memory, or of transient memory, that nothing has written.
    UninitializedRead,
    /// An op made a NaN of operands that held none.
    Nan,
}

impl SanitizerCheck {
    /// Whether a work-item that reports this and goes on performs no more stores.
    pub fn stops_the_workitem(self) -> bool {
        !matches!(self, Self::DataRace | Self::UninitializedRead | Self::Nan)
    }
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SanitizerAccess {
    /// A load.
    Read,
    /// A store.
    Write,
    /// Both, as a `sanitizer` op may say.
    ReadWrite,
    /// Any atomic op.
    Atomic,
}

/// Where memory lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SanitizerSpace {
    /// An argument, or read-only data.
    Global,
    /// The memory of one workgroup.
    Workgroup,
    /// The memory of one work-item.
    Private,
    /// It is decided at run time.
    Unknown,
}

/// One check in a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SanitizerSite {
    /// What it finds.
    pub check: SanitizerCheck,
    /// The op that is checked, such as `view.store`.
    pub operation: String,
    /// The kernel, without its `@`.
    pub function: String,
    /// The identifier of the source. Empty if the op has no location.
    pub source_name: String,
    /// The line and the column, from 1.
    pub start: [u32; 2],
    /// The end, which is exclusive.
    pub end: [u32; 2],
    /// The source and the start of each call that was inlined on the way, the innermost first.
    pub inlined_at: Vec<(String, [u32; 2])>,
    /// Such as `range(%i, 0, 63)`. Empty if the check is not a predicate.
    pub predicate: String,
    /// Each of `{}`, `{u}`, `{x}` and `{f}` stands for the next operand: signed, unsigned, in
    /// hexadecimal, or the bits of an `f64`.
    #[doc(hidden)]
    pub message: String,
    #[doc(hidden)]
    pub accessed: Option<Accessed>,
}

/// What is known of an access before it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Accessed {
    pub access: SanitizerAccess,
    pub space: SanitizerSpace,
    /// For a race: the width, and the bytes that a cell of shadow covers.
    pub bytes: u64,
    pub granule: u32,
}

impl SanitizerSite {
    /// One with no place yet.
    #[doc(hidden)]
    pub fn new(check: SanitizerCheck, operation: &str, function: &str, message: String) -> Self {
        Self {
            check,
            operation: operation.into(),
            function: function.into(),
            source_name: String::new(),
            start: [0; 2],
            end: [0; 2],
            inlined_at: Vec::new(),
            predicate: String::new(),
            message,
            accessed: None,
        }
    }

    #[doc(hidden)]
    pub fn accessing(self, accessed: Accessed) -> Self {
        let accessed = Some(accessed);
        Self { accessed, ..self }
    }

    /// The message, and how many operands it shows.
    pub(crate) fn message_with(&self, operands: &[u64]) -> (String, usize) {
        let (mut pieces, mut shown) = (self.message.split('{'), 0);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (form, rest) = piece.split_once('}').unwrap_or(("", piece));
            _ = match (form, operands.get(shown)) {
                (_, None) => write!(text, "?"),
                ("u", Some(bits)) => write!(text, "{bits}"),
                ("x", Some(bits)) => write!(text, "{bits:#x}"),
                ("f", Some(bits)) => match f64::from_bits(*bits) {
                    exact if f64::from(exact as f32) == exact => write!(text, "{:?}", exact as f32),
                    other => write!(text, "{other:?}"),
                },
                (_, Some(bits)) => write!(text, "{}", bits.cast_signed()),
            };
            text.push_str(rest);
            shown += 1;
        }
        (text, shown.min(operands.len()))
    }
}

/// A check that failed in one work-item. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SanitizerReport {
    /// What went wrong.
    pub check: SanitizerCheck,
    /// The number of the site in its kernel.
    pub site_id: u32,
    /// Where it went wrong.
    pub site: SanitizerSite,
    /// The cause, with the names and the actual values.
    pub message: String,
    /// The values in the message, in its order. A float is the bits of an `f64`.
    pub operands: Vec<u64>,
    /// The position of the workgroup in the grid.
    pub workgroup: [u32; 3],
    /// The position of the work-item in the workgroup.
    pub workitem: [u32; 3],
    /// For an invalid access, and for a read of what was never written.
    pub address: Option<SanitizerAddress>,
    /// For a race.
    pub race: Option<SanitizerRace>,
}

/// The access of a [`SanitizerReport`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SanitizerAddress {
    /// What it does.
    pub access: SanitizerAccess,
    /// Where it points.
    pub memory_space: SanitizerSpace,
    /// Its first byte. In workgroup and private memory this is an offset.
    pub fault_address: u64,
    /// The bytes from its first to its last.
    pub access_bytes: u64,
}

/// The two accesses of a race. The current one is that of the [`SanitizerReport`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SanitizerRace {
    /// Where they meet.
    pub memory_space: SanitizerSpace,
    /// What the current access does.
    pub current_access: SanitizerAccess,
    /// What the other does.
    pub prior_access: SanitizerAccess,
    /// The width of the current access.
    pub access_bytes: u64,
    /// The width of the other.
    pub prior_access_bytes: u64,
    /// The first byte of the current access. In workgroup memory this is an offset.
    pub memory_address: u64,
    /// The first byte of the other.
    pub prior_memory_address: u64,
    /// The same, from the start of the buffer that the message names.
    pub prior_offset: i64,
    /// The number of the other's site.
    pub prior_site_id: u32,
    /// Where the other was made.
    pub prior_site: SanitizerSite,
    /// The workgroup that made it.
    pub prior_workgroup: [u32; 3],
    /// The work-item that made it.
    pub prior_workitem: [u32; 3],
}

/// What a feedback channel held.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SanitizerReports {
    /// In the order in which they were made.
    pub reports: Vec<SanitizerReport>,
    /// How many more did not fit.
    pub dropped: u64,
}

impl fmt::Display for SanitizerAccess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["read", "write", "update", "atomic access"][*self as usize])
    }
}

impl fmt::Display for SanitizerReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (file, [line, column]) = (&self.site.source_name, self.site.start);
        let (item, group) = (self.workitem, self.workgroup);
        write!(f, "{file}:{line}:{column}: {}", self.message)?;
        write!(f, ", in work-item {item:?} of workgroup {group:?}")
    }
}
