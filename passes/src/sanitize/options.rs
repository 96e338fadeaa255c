//! Which sanitizers are on, and what a failed check does.

use loom_dialects::Op;
use std::{fmt, str::FromStr};

const ATTRIBUTE: &str = "loom.sanitizer";
/// In the order of their bits.
const NAMES: [&str; 6] = ["access", "value", "operation", "race", "nan", "transient"];

/// The checks that code is instrumented with. They are independent, and combine.
///
/// It parses from `none`, `all`, or names joined by `,` or `|`. `asan`, `ubsan` and `tsan` stand for
/// `access`, for `value` with `operation`, and for `race`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SanitizerChecks {
    /// Accesses outside a view or an allocation, and misaligned ones.
    pub access: bool,
    /// False assumptions, and a NaN or an infinity under a flag that excludes it.
    pub value: bool,
    /// Arithmetic that the language leaves undefined.
    pub operation: bool,
    /// Conflicting accesses that nothing orders, and reads of unwritten workgroup memory.
    pub race: bool,
}

/// What a failed check does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SanitizerReporting {
    /// It writes a report, and then traps.
    #[default]
    Default,
    /// It traps, with no report and no feedback channel.
    Trap,
    /// It writes a report, and the dispatch completes.
    ReportOnly,
}

/// The instrumentation of a compile. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SanitizerOptions {
    /// What is checked.
    pub checks: SanitizerChecks,
    /// What a failed check does.
    pub reporting: SanitizerReporting,
}

/// All that a symbol is instrumented with: [`SanitizerOptions`], and the checks of what a valid program
/// may do, which `all` leaves out. It parses from their names, and displays as them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sanitizers {
    pub checks: SanitizerChecks,
    /// An op that makes a NaN of operands that hold none.
    pub nan: bool,
    /// A read of a command program's transient memory that nothing has written.
    pub transient: bool,
    pub reporting: SanitizerReporting,
}

impl SanitizerChecks {
    /// All four.
    pub const ALL: Self = Self::from_bits(0b1111);

    const fn from_bits(bits: i64) -> Self {
        Self {
            access: bits & 1 != 0,
            value: bits & 2 != 0,
            operation: bits & 4 != 0,
            race: bits & 8 != 0,
        }
    }

    fn bits(self) -> i64 {
        let flags = [self.race, self.operation, self.value, self.access];
        (flags.into_iter()).fold(0, |bits, flag| bits << 1 | i64::from(flag))
    }
}

fn parse_bits(text: &str, known: &[&str]) -> Result<i64, String> {
    text.split([',', '|']).try_fold(0, |bits, name| {
        Ok(bits
            | match name.trim() {
                "none" => 0,
                "asan" => 1,
                "ubsan" => 6,
                "tsan" => 8,
                "all" => 15,
                own if let Some(bit) = known.iter().position(|it| *it == own) => 1 << bit,
                other => {
                    let known = known.join(", ");
                    return Err(format!("`{other}` is not one of {known}, all and none"));
                }
            })
    })
}

fn write_bits(f: &mut fmt::Formatter, bits: i64) -> fmt::Result {
    let on = (0..NAMES.len()).filter(|bit| bits >> bit & 1 == 1);
    match on.map(|bit| NAMES[bit]).collect::<Vec<_>>() {
        names if names.is_empty() => f.write_str("none"),
        names => f.write_str(&names.join(",")),
    }
}

impl FromStr for SanitizerChecks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_bits(text, &NAMES[..4]).map(Self::from_bits)
    }
}

impl fmt::Display for SanitizerChecks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_bits(f, self.bits())
    }
}

impl Sanitizers {
    fn from_bits(bits: i64, reporting: SanitizerReporting) -> Self {
        Self {
            checks: SanitizerChecks::from_bits(bits),
            nan: bits & 16 != 0,
            transient: bits & 32 != 0,
            reporting,
        }
    }

    fn bits(self) -> i64 {
        self.checks.bits() | i64::from(self.nan) << 4 | i64::from(self.transient) << 5
    }

    /// See [`SanitizerOptions::is_enabled`].
    pub fn is_enabled(&self) -> bool {
        self.bits() != 0 || self.reporting == SanitizerReporting::ReportOnly
    }
}

impl FromStr for Sanitizers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_bits(text, &NAMES).map(|bits| Self::from_bits(bits, SanitizerReporting::Default))
    }
}

impl fmt::Display for Sanitizers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_bits(f, self.bits())
    }
}

impl SanitizerReporting {
    const CASES: [(Self, &str); 3] = [
        (Self::Default, "default"),
        (Self::Trap, "trap"),
        (Self::ReportOnly, "report-only"),
    ];
}

impl FromStr for SanitizerReporting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::CASES.into_iter().find(|it| it.1 == text);
        let unknown = || format!("`{text}` is not one of default, trap and report-only");
        found.map(|it| it.0).ok_or_else(unknown)
    }
}

impl fmt::Display for SanitizerReporting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::CASES[*self as usize].1)
    }
}

impl SanitizerOptions {
    /// Whether the code differs from plain code. With no check, that is so only if the program's own
    /// `sanitizer.assert` ops are to report and go on.
    pub fn is_enabled(&self) -> bool {
        self.checks.bits() != 0 || self.reporting == SanitizerReporting::ReportOnly
    }
}

/// What a kernel or a function is to be lowered with.
pub fn sanitizer_of(symbol: Op) -> Option<Sanitizers> {
    let &[bits, reporting] = &symbol.named_attr(ATTRIBUTE)?.i64s()?[..] else {
        return None;
    };
    let reporting = SanitizerReporting::CASES.get(reporting as usize)?.0;
    Some(Sanitizers::from_bits(bits, reporting))
}

/// Adds to the checks that the symbol has already.
pub(super) fn mark(symbol: Op, options: Sanitizers) {
    let earlier = sanitizer_of(symbol).map_or(0, Sanitizers::bits);
    let numbers = [earlier | options.bits(), options.reporting as i64];
    symbol.set_named_attr(ATTRIBUTE, Some(symbol.ctx().i64s(&numbers)));
}
