//! Reorders the copies of an unrolled body, as far as dependences allow.

use crate::{
    Facts,
    edit::{self, each_use},
    effects::Effects,
};
use loom_dialects::{Block, Op, Value, words::Schedule};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cmp::Reverse, collections::BinaryHeap};

/// `interleaved` is the first op of every copy, then the second of every copy, and so on. Under
/// `recurrence`, what does not depend on carried values runs one copy ahead of what does. Running all
/// copies ahead would keep all their values live at once.
pub(super) fn schedule_of(the_loop: Op) -> Schedule {
    Schedule::find(the_loop).unwrap_or(Schedule::Linear)
}

impl Recorder {
    /// Starts to watch `copies` copies of `body` being appended to `block`, if their order may change.
    pub fn start(order: Schedule, body: Block, block: Block, copies: u64) -> Option<Self> {
        (order != Schedule::Linear && copies > 1).then(|| Self {
            order,
            block,
            last: block.last(),
            is_in_chain: chain(body),
            ops: Vec::new(),
        })
    }
}

/// For each op of a loop's body, whether it depends on a carried value or writes.
fn chain(body: Block) -> Vec<bool> {
    let mut dependent: FxHashSet<Value> = body.arguments().skip(1).collect();
    edit::body_ops(body)
        .map(|op| {
            let mut depends = op.result_count() == 0;
            each_use(op, &mut |value| depends |= dependent.contains(&value));
            dependent.extend(op.results().filter(|_| depends));
            depends
        })
        .collect()
}

/// The less, the earlier.
type Rank = (u64, u64);

pub(super) struct Recorder {
    order: Schedule,
    block: Block,
    /// The last op that has been noted, or that was there before.
    last: Option<Op>,
    is_in_chain: Vec<bool>,
    ops: Vec<(Op, Rank)>,
}

impl Recorder {
    /// Notes that the newest ops come from op `index` of the body, in this copy.
    pub fn note(&mut self, copy: u64, index: usize) {
        let rank = match self.order {
            Schedule::Recurrence if self.is_in_chain[index] => (copy + 1, 1),
            Schedule::Recurrence => (copy, 0),
            _ => (index as u64, copy),
        };
        let first = self.last.map_or(self.block.first(), Op::next);
        self.ops
            .extend(std::iter::successors(first, |op| op.next()).map(|op| (op, rank)));
        self.last = self.block.last();
    }

    pub fn apply(self, facts: &Facts) {
        let mut waiting = vec![0; self.ops.len()];
        let mut users = vec![Vec::new(); self.ops.len()];
        for (index, earlier) in self.dependences(facts).into_iter().enumerate() {
            waiting[index] = earlier.len();
            earlier.into_iter().for_each(|it| users[it].push(index));
        }
        let entry = |index: usize| Reverse((self.ops[index].1, index));
        let mut ready: BinaryHeap<_> = (0..self.ops.len())
            .filter(|it| waiting[*it] == 0)
            .map(entry)
            .collect();
        while let Some(Reverse((_, index))) = ready.pop() {
            self.ops[index].0.move_to(self.block, None);
            for user in &users[index] {
                waiting[*user] -= 1;
                ready.extend((waiting[*user] == 0).then(|| entry(*user)));
            }
        }
    }

    /// The earlier ops that each op must follow.
    fn dependences(&self, facts: &Facts) -> Vec<Vec<usize>> {
        /// The accesses to one piece of memory since its last write, with that write.
        struct Traffic {
            memory: crate::Memory,
            write: Option<usize>,
            reads: Vec<usize>,
        }
        let mut definitions = FxHashMap::<Value, usize>::default();
        let mut traffic = Vec::<Traffic>::new();
        let mut fence = None;
        let mut all = Vec::new();
        for (index, (op, _)) in self.ops.iter().enumerate() {
            let mut earlier: Vec<usize> = fence.into_iter().collect();
            each_use(*op, &mut |value| earlier.extend(definitions.get(&value)));
            definitions.extend(op.results().map(|result| (result, index)));
            let effects = Effects::of(*op, facts);
            if effects.is_fence {
                earlier.extend(fence.map_or(0, |it| it + 1)..index);
                (fence, traffic) = (Some(index), Vec::new());
            }
            for access in &effects.accesses {
                for other in traffic
                    .iter()
                    .filter(|it| it.memory.may_alias(access.memory))
                {
                    earlier.extend(other.write);
                    if access.writes {
                        earlier.extend(&other.reads);
                    }
                }
                let memory = crate::Memory {
                    alignment: 1,
                    grain: 1,
                    ..access.memory
                };
                let position = traffic
                    .iter()
                    .position(|it| it.memory == memory)
                    .unwrap_or_else(|| {
                        traffic.push(Traffic {
                            memory,
                            write: None,
                            reads: Vec::new(),
                        });
                        traffic.len() - 1
                    });
                match (&mut traffic[position], access.writes) {
                    (own, true) => (own.write, own.reads) = (Some(index), Vec::new()),
                    (own, false) => own.reads.push(index),
                }
            }
            earlier.retain(|it| *it != index);
            all.push(earlier);
        }
        all
    }
}
