//! The instructions of a kernel, as the replay needs them.

use crate::launch::Kernel;
use loom_processors::timing::Timing;
use loom_report::{
    evidence::Direction,
    isa::{Cost, Decoded, Family, Unit, integer},
};
use smallvec::SmallVec;
use std::ops::Range;

/// Their places among the scalar registers. `SCC` has a number that no register has.
const VCC: usize = 106;
const EXEC: usize = 126;
const SCC: usize = 125;

/// What a wait can wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Load,
    Store,
    Lds,
    Scalar,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A hint, whose effect the dependences have already.
    Hint,
    Plain,
    Branch,
    /// Until no more than so many accesses of each [`Counter`] are outstanding.
    Wait([Option<u8>; 4]),
    /// Until all vector instructions have their results.
    Drain,
    Barrier,
    Priority(u8),
    End,
    Access(Counter),
}

pub struct Op {
    pub address: u64,
    pub kind: Kind,
    pub cost: Cost,
    pub reads: SmallVec<[Range<usize>; 4]>,
    pub writes: SmallVec<[Range<usize>; 2]>,
}

fn wait(instruction: &Decoded) -> Kind {
    let operands = &instruction.parts[0].operands;
    let count = operands.last().and_then(|it| integer(it)).unwrap_or(0);
    let limits: Vec<(&str, i64)> = match instruction.mnemonic().split('_').collect::<Vec<_>>()[..] {
        [_, _, first, second] => vec![(first, count >> 8), (second, count & 0xff)],
        [_, _, name] => vec![(name, count)],
        _ => (operands.iter())
            .filter_map(|it| it.strip_suffix(')')?.split_once('('))
            .filter_map(|(name, count)| Some((name, integer(count)?)))
            .collect(),
    };
    let mut counters = [None; 4];
    for (name, limit) in limits {
        let waited: &[Counter] = match name {
            "vmcnt" | "loadcnt" => &[Counter::Load],
            "vscnt" | "storecnt" => &[Counter::Store],
            // Scalar loads return in any order, so only a wait for all is a wait for one of them.
            "lgkmcnt" if limit == 0 => &[Counter::Lds, Counter::Scalar],
            "lgkmcnt" | "dscnt" => &[Counter::Lds],
            "kmcnt" => &[Counter::Scalar],
            _ => &[],
        };
        for counter in waited {
            counters[*counter as usize] = Some(limit.clamp(0, 63) as u8);
        }
    }
    Kind::Wait(counters)
}

fn kind(instruction: &Decoded, timing: &Timing) -> Kind {
    let name = instruction.mnemonic();
    match instruction.class.family {
        Family::Wait => wait(instruction),
        Family::Branch => Kind::Branch,
        Family::Barrier => Kind::Barrier,
        Family::Local => Kind::Access(Counter::Lds),
        Family::ScalarMemory => Kind::Access(Counter::Scalar),
        Family::Global | Family::Buffer | Family::Flat | Family::Private => {
            let returns = instruction.class.direction == Some(Direction::Load)
                || instruction.writes().next().is_some();
            Kind::Access(match returns || !timing.has_store_counter {
                true => Counter::Load,
                false => Counter::Store,
            })
        }
        _ if name == "s_endpgm" => Kind::End,
        _ if name == "s_setprio" => {
            Kind::Priority(integer(instruction.operand(0)).unwrap_or(0) as u8)
        }
        Family::Insertion if instruction.raw.text.contains("va_vdst(0)") => Kind::Drain,
        _ if matches!(name, "s_delay_alu" | "s_clause") => Kind::Hint,
        _ => Kind::Plain,
    }
}

impl Op {
    fn of(instruction: &Decoded, timing: &Timing, wave_size: u32) -> Self {
        let mut op = Self {
            address: instruction.raw.offset,
            kind: kind(instruction, timing),
            cost: Cost::of(instruction, timing, wave_size),
            reads: instruction.reads().map(|it| it.numbers()).collect(),
            writes: instruction.writes().map(|it| it.numbers()).collect(),
        };
        if instruction.mnemonic() == "s_nop" {
            op.cost.busy *= 1.0 + integer(instruction.operand(0)).unwrap_or(0) as f64;
        }
        op.add_conditions(instruction);
        // A wait counter guards these.
        if matches!(op.kind, Kind::Access(_)) {
            op.writes.clear();
        }
        op
    }

    /// The registers that have names, or that the text leaves out.
    fn add_conditions(&mut self, instruction: &Decoded) {
        let (part, name) = (&instruction.parts[0], instruction.mnemonic());
        let one = |register: usize| register..register + 1;
        let named = |word: &str| {
            let mut names = [("vcc", VCC), ("exec", EXEC), ("scc", SCC)].into_iter();
            names.find(|it| word.starts_with(it.0)).map(|it| one(it.1))
        };
        for (index, operand) in part.operands.iter().enumerate() {
            match index < part.result_count() {
                true => self.writes.extend(named(operand)),
                false => self.reads.extend(named(operand)),
            }
        }
        (self.reads).extend(name.strip_prefix("s_cbranch_").and_then(named));
        if name.starts_with("v_cmpx") || name.contains("saveexec") {
            self.writes.push(one(EXEC));
        }
        if name.starts_with("s_cmp") || name.starts_with("s_bitcmp") {
            self.writes.push(one(SCC));
        }
        if name.starts_with("s_cselect") {
            self.reads.push(one(SCC));
        }
        if !matches!(self.cost.unit, Unit::Scalar | Unit::None) {
            self.reads.push(one(EXEC));
        }
    }
}

/// One for each of the kernel's instructions.
pub fn ops(kernel: &Kernel, timing: &Timing) -> Vec<Op> {
    let op = |it| Op::of(&Decoded::of(it), timing, kernel.usage.wave_size);
    kernel.instructions.iter().map(op).collect()
}
