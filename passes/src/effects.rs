//! What an op does to memory, with all that its regions do.

use crate::{Facts, Memory, symbols::Symbols};
use loom_dialects::{Field, Flags, Kind, Op, Trait, words::Purity};

pub(crate) struct Access {
    pub memory: Memory,
    pub writes: bool,
}

#[derive(Default)]
pub(crate) struct Effects {
    pub accesses: Vec<Access>,
    /// Whether it does something else, such as a barrier or a call, that nothing may move across.
    pub is_fence: bool,
}

/// The plain load or store that this op itself is, if it is one.
pub(crate) fn access(op: Op, facts: &Facts) -> Option<Access> {
    let (reads, writes) = (op.has(Trait::Reads), op.has(Trait::Writes));
    if reads == writes || op.flags().has(Flags::VOLATILE) {
        return None;
    }
    let place = op
        .optional(Field::View)
        .or_else(|| op.optional(Field::Buffer));
    let is_single = op.optional(Field::Other).is_none();
    let memory = place
        .filter(|_| is_single)
        .map_or(Memory::UNKNOWN, |it| facts.memory(it));
    Some(Access { memory, writes })
}

/// Whether this op itself touches no memory.
pub(crate) fn is_inert(op: Op) -> bool {
    let is_collective =
        op.has(Trait::Convergent) && !op.has(Trait::Reads) && !op.has(Trait::Writes);
    op.has(Trait::NoMemoryEffect)
        || op.has(Trait::RecursiveMemoryEffects)
        || op.has(Trait::Allocates)
        || is_collective
        || (op.is(Kind::FuncCall) && Purity::find(op) == Some(Purity::Pure))
}

/// Whether `root` may hold an op whose result depends on which lanes run it together, also in a
/// function or a provider that it reaches.
pub(crate) fn holds_collective(root: Op, symbols: &Symbols) -> bool {
    let mut found = false;
    symbols.walk_reached(root, &mut |op| {
        found |= op.has(Trait::Convergent) || op.is(Kind::LowInvoke);
    });
    found
}

impl Effects {
    pub fn of(root: Op, facts: &Facts) -> Self {
        let mut effects = Self::default();
        root.walk(&mut |op| match access(op, facts) {
            Some(access) => effects.accesses.push(access),
            None => effects.is_fence |= !is_inert(op),
        });
        effects
    }
}
