//! The registers that are live in the final code. This is pressure after allocation, so it never
//! exceeds the registers that the kernel has.

use super::{Decoded, File, Program, operands::REGISTERS};

/// Two bits for each register, one for each half.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Live([u64; REGISTERS / 32]);

impl Live {
    /// Makes it the set before `instruction`, from the set after.
    fn step_back(&mut self, instruction: &Decoded) {
        let bits = |halves: u8, register: usize| u64::from(halves) << (register % 32 * 2);
        for written in instruction.writes() {
            written
                .numbers()
                .for_each(|it| self.0[it / 32] &= !bits(written.halves, it));
        }
        for read in instruction.reads() {
            read.numbers()
                .for_each(|it| self.0[it / 32] |= bits(read.halves, it));
        }
    }

    fn count(&self, file: File) -> u32 {
        let words = &self.0[file.numbers().start / 32..file.numbers().end / 32];
        words
            .iter()
            .map(|word| ((word | word >> 1) & 0x5555_5555_5555_5555).count_ones())
            .sum()
    }

    fn registers(&self, file: File) -> Vec<usize> {
        file.numbers()
            .filter(|it| self.0[it / 32] >> (it % 32 * 2) & 3 != 0)
            .collect()
    }
}

/// The point at which most registers of a file are live.
pub struct Peak {
    pub file: File,
    /// They are live before this instruction.
    pub at: usize,
    pub registers: Vec<usize>,
}

/// One for each file that is used.
pub fn peaks(program: &Program) -> Vec<Peak> {
    let blocks = &program.flow.blocks;
    let mut at_start = vec![Live::default(); blocks.len()];
    let mut best = [(0, 0, Live::default()); 3];
    // The sets only grow, so the greatest of any pass is that of the last.
    let mut is_changing = true;
    while std::mem::take(&mut is_changing) {
        for &block in program.flow.order.iter().rev() {
            let mut live = Live::default();
            for successor in &blocks[block].successors {
                live.0
                    .iter_mut()
                    .zip(at_start[*successor].0)
                    .for_each(|(word, other)| *word |= other);
            }
            for at in blocks[block].code.clone().rev() {
                live.step_back(&program.code[at]);
                for (file, best) in File::ALL.into_iter().zip(&mut best) {
                    if live.count(file) > best.0 {
                        *best = (live.count(file), at, live);
                    }
                }
            }
            is_changing |= std::mem::replace(&mut at_start[block], live) != live;
        }
        is_changing &= !program.flow.loops.is_empty() || !program.flow.is_regular;
    }
    let used = File::ALL.into_iter().zip(best).filter(|it| it.1.0 > 0);
    used.map(|(file, (_, at, live))| Peak {
        file,
        at,
        registers: live.registers(file),
    })
    .collect()
}
