//! `low.br` and `low.cond_br`, which move the whole wave.
//!
//! A variable holds the number of the block that comes next, and each block stands under a test of
//! it. Blocks are numbered so that only loops jump backwards, and a loop repeats its run of blocks
//! while the number lies among them. That suits any graph, and LLVM threads most of the tests away.

use super::{
    super::Outcome,
    registers::{Register, declared_words, is_declared, zeros},
    wave::{Variable, Wave},
};
use crate::emit::Emitter;
use loom_dialects::{
    Block, Field, Kind, Op, Scalar, Value,
    words::IntPredicate::{Eq, Ult},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// A loop that lies deeper is repeated by one around it.
const NESTED_LOOPS: usize = 32;

/// Lowers all of a block but its terminator.
type Lower<'w, 'a> = fn(&mut Wave<'w, 'a>, &Emitter, Block) -> Outcome;

struct Graph<'w, 'a> {
    blocks: Vec<Block>,
    numbers: FxHashMap<Block, usize>,
    /// For each block, the last one that jumps back to it.
    latches: Vec<Option<usize>>,
    next: Variable,
    lower: Lower<'w, 'a>,
}

fn end_of(block: Block) -> Op {
    block.last().expect("a verified block has a terminator")
}

/// The blocks that `entry` reaches, in reverse postorder.
fn in_order(entry: Block) -> Vec<Block> {
    let successors = |block| Vec::from_iter(end_of(block).successors());
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([entry]));
    let mut path = vec![(entry, successors(entry))];
    while let Some((block, rest)) = path.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => path.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Graph<'_, '_> {
    /// The run of blocks that a loop with this header repeats.
    fn loop_at(&self, header: usize) -> Option<Range<usize>> {
        let (mut last, mut inner) = (self.latches[header]?, header);
        while inner < last {
            inner += 1;
            last = last.max(self.latches[inner].unwrap_or(0));
        }
        Some(header..last + 1)
    }

    fn is_next_among(&self, e: &Emitter, run: &Range<usize>) -> Value {
        let place = e.subi(self.next.get(e), e.i32(run.start as i64));
        e.cmpi(Ult, place, e.i32(run.len() as i64))
    }
}

impl<'w, 'a> Wave<'w, 'a> {
    /// Runs the body, and gives what it returns.
    pub fn follow_jumps(&mut self, e: &Emitter, lower: Lower<'w, 'a>) -> Outcome<Vec<Register>> {
        let entry = self.function.body();
        lower(self, e, entry)?;
        let blocks = in_order(entry);
        if blocks.len() == 1 {
            let returned = end_of(entry).operands();
            return Ok(returned.map(|it| self.read(e, it)).collect());
        }
        let numbers = FxHashMap::from_iter(blocks.iter().copied().zip(0..));
        let mut latches = vec![None; blocks.len()];
        for (number, block) in blocks.iter().enumerate() {
            let targets = end_of(*block).successors().map(|it| numbers[&it]);
            for header in targets.filter(|it: &usize| *it <= number) {
                latches[header] = Some(number);
            }
        }
        let next = Variable::new(e, e.ty(Scalar::I32), 1);
        let graph = Graph {
            blocks,
            numbers,
            latches,
            next,
            lower,
        };
        self.leave(e, &graph, end_of(entry))?;
        self.run(e, &graph, 1..graph.blocks.len(), 0)?;

        self.start_block();
        let results = self.function.returns().into_iter();
        let returned = results.map(|it| match self.is_assigned(it) {
            true => self.read(e, it),
            false => Register::Words(zeros(e, declared_words(it).unwrap_or(1))),
        });
        Ok(returned.collect())
    }

    /// At a depth above 0 the run is a loop, whose first block starts no other.
    fn run(
        &mut self,
        e: &Emitter,
        graph: &Graph<'w, 'a>,
        run: Range<usize>,
        depth: usize,
    ) -> Outcome {
        let mut number = run.start;
        while number < run.end {
            let may_loop = depth < NESTED_LOOPS && (depth == 0 || number > run.start);
            let repeated = graph.loop_at(number).filter(|_| may_loop);
            let is_next = match &repeated {
                Some(inner) => graph.is_next_among(e, inner),
                None => e.cmpi(Eq, graph.next.get(e), e.i32(number as i64)),
            };
            let mut outcome = Ok(());
            e.when(is_next, |e| match &repeated {
                Some(inner) => {
                    e.repeat(&[], |e, _| {
                        outcome = self.run(e, graph, inner.clone(), depth + 1);
                        (graph.is_next_among(e, inner), Vec::new())
                    });
                }
                None => {
                    let block = graph.blocks[number];
                    self.start_block();
                    outcome = (graph.lower)(self, e, block)
                        .and_then(|()| self.leave(e, graph, end_of(block)));
                }
            });
            outcome?;
            number = repeated.map_or(number + 1, |it| it.end);
        }
        Ok(())
    }

    fn leave(&mut self, e: &Emitter, graph: &Graph, end: Op) -> Outcome {
        let e = &self.at(e, end);
        let number = |block| e.i32(graph.numbers[&block] as i64);
        let next = match Vec::from_iter(end.successors())[..] {
            [yes, no] => match self.read(e, end.value(Field::Condition)) {
                Register::Condition(it) => Some(e.select(it, number(yes), number(no))),
                _ => None,
            },
            [target] => {
                let arguments = Vec::from_iter(target.arguments());
                self.pass(e, end, &arguments).map(|()| number(target))
            }
            _ if end.is(Kind::KernelReturn) => Some(e.i32(0)),
            _ => self
                .pass(e, end, &self.function.returns())
                .map(|()| e.i32(0)),
        };
        graph
            .next
            .set(e, next.ok_or_else(|| self.refusal(e, end.name()))?);
        Ok(())
    }

    /// Reads all that `end` passes, and only then writes the destinations.
    fn pass(&mut self, e: &Emitter, end: Op, destinations: &[Value]) -> Option<()> {
        let passed = Vec::from_iter(end.operands().map(|it| self.read(e, it)));
        for (&destination, register) in destinations.iter().zip(passed) {
            let register = match (register, is_declared(destination, "amdgpu.scc")) {
                (Register::Condition(_), true) => register,
                (_, true) => return None,
                _ => Register::Words(register.words(e)?),
            };
            register
                .fits(e, Some(declared_words(destination)?))
                .then_some(())?;
            self.assign(
                e,
                destination,
                register,
                is_declared(destination, "amdgpu.vgpr"),
            );
        }
        Some(())
    }
}
