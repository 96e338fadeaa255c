//! What the disassembly of an AMDGPU kernel shows.

mod class;
mod cost;
mod flow;
mod mix;
mod moves;
mod operands;
mod pressure;
mod trips;
mod waits;

#[cfg(test)]
mod tests;

pub use class::{Class, Family, packet_name};
pub use cost::{Cost, Unit};
pub use flow::Flow;
pub use mix::{Count, Mix};
pub use moves::{Move, moves};
pub use operands::{File, Part, REGISTERS, Registers, integer};
pub use pressure::{Peak, peaks};
pub use trips::executions;
pub use waits::{Wait, waits};

use crate::evidence::{Direction, Instruction};
use smallvec::SmallVec;

/// An instruction, taken apart.
pub struct Decoded<'a> {
    pub raw: &'a Instruction,
    /// Two for a pair that issues together, and else one.
    pub parts: SmallVec<[Part<'a>; 1]>,
    pub class: Class,
}

impl<'a> Decoded<'a> {
    pub fn of(raw: &'a Instruction) -> Self {
        let parts: SmallVec<[Part; 1]> = match raw.text.starts_with("v_dual_") {
            true => raw.text.split(" :: ").map(Part::parse).collect(),
            false => [Part::parse(&raw.text)].into(),
        };
        Self {
            raw,
            class: Class::of(parts[0].mnemonic),
            parts,
        }
    }

    pub fn mnemonic(&self) -> &'a str {
        self.parts[0].mnemonic
    }

    pub fn operand(&self, index: usize) -> &'a str {
        self.parts[0]
            .operands
            .get(index)
            .copied()
            .unwrap_or_default()
    }

    pub fn writes(&self) -> impl Iterator<Item = Registers> {
        self.parts
            .iter()
            .flat_map(|part| part.writes.iter().copied())
    }

    pub fn reads(&self) -> impl Iterator<Item = Registers> {
        self.parts
            .iter()
            .flat_map(|part| part.reads.iter().copied())
    }
}

/// The code of one kernel.
pub struct Program<'a> {
    pub code: Vec<Decoded<'a>>,
    pub flow: Flow,
    /// For each register, the instructions that write it, in order.
    writers: Vec<Vec<usize>>,
}

impl<'a> Program<'a> {
    pub fn of(instructions: &'a [Instruction]) -> Self {
        let code: Vec<_> = instructions.iter().map(Decoded::of).collect();
        let mut writers = vec![Vec::new(); operands::REGISTERS];
        for (index, instruction) in code.iter().enumerate() {
            for register in instruction.writes().flat_map(Registers::numbers) {
                writers[register].push(index);
            }
        }
        Self {
            flow: Flow::of(&code),
            code,
            writers,
        }
    }

    /// The last instruction before `at`, in the order of the code, that writes a register.
    pub fn writer_before(&self, register: usize, at: usize) -> Option<usize> {
        let writers = &self.writers[register];
        writers[..writers.partition_point(|it| *it < at)]
            .last()
            .copied()
    }

    /// The instruction that wrote a register in the previous iteration of the loop around `at`.
    pub fn carried_writer(&self, register: usize, at: usize) -> Option<usize> {
        let inner = self.flow.innermost(self.flow.block_of(at))?;
        let is_inside = |index: &usize| inner.contains(self.flow.block_of(*index));
        if self
            .writer_before(register, at)
            .is_some_and(|it| is_inside(&it))
        {
            return None;
        }
        self.writers[register].iter().copied().rfind(is_inside)
    }
}
