//! The blocks and loops of machine code.

use super::{Decoded, Family, operands::integer};
use std::ops::Range;

pub struct Block {
    pub code: Range<usize>,
    /// The target of its branch comes first.
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// `None` if nothing reaches it. The entry has itself.
    dominator: Option<usize>,
}

pub struct Loop {
    pub header: usize,
    pub latches: Vec<usize>,
    /// Sorted.
    pub blocks: Vec<usize>,
}

impl Loop {
    pub fn contains(&self, block: usize) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

pub struct Flow {
    pub blocks: Vec<Block>,
    /// The reachable blocks, each before its successors except along back edges.
    pub order: Vec<usize>,
    pub loops: Vec<Loop>,
    /// No call, no computed jump, and no cycle with two entries.
    pub is_regular: bool,
}

fn is_direct_branch(instruction: &Decoded) -> bool {
    instruction.mnemonic() == "s_branch" || instruction.mnemonic().starts_with("s_cbranch")
}

fn target(code: &[Decoded], instruction: &Decoded) -> Option<usize> {
    let words = integer(instruction.operand(0)).filter(|_| is_direct_branch(instruction))? as i16;
    let offset = instruction
        .raw
        .offset
        .checked_add_signed(4 + 4 * i64::from(words))?;
    code.binary_search_by_key(&offset, |it| it.raw.offset).ok()
}

impl Flow {
    pub fn of(code: &[Decoded]) -> Self {
        let (mut starts, mut is_regular) = (vec![0, code.len()], true);
        for (index, instruction) in code.iter().enumerate() {
            if instruction.class.family == Family::Branch {
                let target = target(code, instruction);
                is_regular &= target.is_some();
                starts.extend(target.into_iter().chain([index + 1]));
            } else if instruction.mnemonic() == "s_endpgm" {
                starts.push(index + 1);
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let block = |range: &[usize]| {
            let last = &code[range[1] - 1];
            let falls =
                !matches!(last.mnemonic(), "s_branch" | "s_endpgm") && range[1] < code.len();
            let next = target(code, last)
                .into_iter()
                .chain(falls.then_some(range[1]));
            Block {
                code: range[0]..range[1],
                successors: next
                    .map(|start| starts.partition_point(|it| *it < start))
                    .collect(),
                predecessors: Vec::new(),
                dominator: None,
            }
        };
        let mut flow = Self {
            blocks: starts.windows(2).map(block).collect(),
            order: Vec::new(),
            loops: Vec::new(),
            is_regular,
        };
        if !code.is_empty() {
            let rank = flow.sort();
            flow.find_dominators(&rank);
            flow.find_loops(&rank);
        }
        flow
    }

    /// Fills in the order and the predecessors, and returns each block's place in the order.
    fn sort(&mut self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        let mut stack = vec![(0, 0)];
        seen[0] = true;
        while let Some((block, next)) = stack.pop() {
            let Some(&successor) = self.blocks[block].successors.get(next) else {
                self.order.push(block);
                continue;
            };
            self.blocks[successor].predecessors.push(block);
            stack.push((block, next + 1));
            if !std::mem::replace(&mut seen[successor], true) {
                stack.push((successor, 0));
            }
        }
        self.order.reverse();
        let mut rank = vec![0; self.blocks.len()];
        for (place, block) in self.order.iter().enumerate() {
            rank[*block] = place;
        }
        rank
    }

    /// One pass over the forward edges, which is exact if the flow is regular.
    fn find_dominators(&mut self, rank: &[usize]) {
        self.blocks[0].dominator = Some(0);
        for &block in &self.order[1..] {
            let earlier = self.blocks[block]
                .predecessors
                .iter()
                .copied()
                .filter(|it| rank[*it] < rank[block]);
            self.blocks[block].dominator = earlier.reduce(|mut a, mut b| {
                while a != b {
                    let later = if rank[a] > rank[b] { &mut a } else { &mut b };
                    *later = self.blocks[*later].dominator.unwrap_or(0);
                }
                a
            });
        }
    }

    fn find_loops(&mut self, rank: &[usize]) {
        for &header in &self.order {
            let later = self.blocks[header]
                .predecessors
                .iter()
                .copied()
                .filter(|it| rank[*it] >= rank[header]);
            let latches: Vec<_> = later.collect();
            if !latches.iter().all(|latch| self.dominates(header, *latch)) {
                self.is_regular = false;
            } else if !latches.is_empty() {
                let (mut blocks, mut open) =
                    (std::collections::BTreeSet::from([header]), latches.clone());
                while let Some(block) = open.pop() {
                    if blocks.insert(block) {
                        open.extend(&self.blocks[block].predecessors);
                    }
                }
                self.loops.push(Loop {
                    header,
                    latches,
                    blocks: blocks.into_iter().collect(),
                });
            }
        }
    }

    pub fn dominates(&self, upper: usize, lower: usize) -> bool {
        let up = |block: &usize| self.blocks[*block].dominator.filter(|_| *block != 0);
        std::iter::successors(Some(lower), up).any(|it| it == upper)
    }

    pub fn block_of(&self, instruction: usize) -> usize {
        self.blocks
            .partition_point(|block| block.code.end <= instruction)
    }

    pub fn innermost(&self, block: usize) -> Option<&Loop> {
        self.loops.iter().rfind(|it| it.contains(block))
    }
}
