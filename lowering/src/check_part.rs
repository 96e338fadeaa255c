//! Marks the ops that the sanitizers add, so that a machine can treat them apart.

use loom_dialects::{Op, Value};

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
