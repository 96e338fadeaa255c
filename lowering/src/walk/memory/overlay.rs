//! Lays out a kernel's workgroup allocations, so that those which are never needed together share
//! bytes. Real kernels fit the hardware's limit, and keep their occupancy, only that way.
//!
//! Two allocations can share when all accesses to one come before all accesses to the other, outside
//! any common loop, and every path between them has a workgroup barrier.

use super::{Stages, fresh::Slots, space_of};
use crate::emit::machine::AddressSpace;
use loom_dialects::{
    Attr, Block, Field, Kind, Op, Region, Trait, Ty, Value,
    words::{Scope, Space},
};
use loom_passes::{Facts, Uniformity, allocations::Lifetime};
use rustc_hash::{FxHashMap, FxHashSet};

/// Positions count ops in the order of the text.
type Span = (usize, usize);

struct Allocation {
    op: Op,
    bytes: u64,
    /// Where it is accessed, widened to whole loops.
    span: Option<Span>,
}

/// The allocations that some invocation may still be accessing.
type Busy = FxHashSet<usize>;

struct Survey<'a> {
    facts: &'a Facts,
    stages: &'a Stages,
    allocations: Vec<Allocation>,
    numbers: FxHashMap<Value, usize>,
    /// Pairs with no barrier between their accesses.
    racing: FxHashSet<(usize, usize)>,
    position: usize,
}

/// An allocation and its place.
pub struct Placed {
    pub op: Op,
    pub offset: u64,
    pub bytes: u64,
}

/// Places each workgroup allocation of `kernel` whose size has a bound, in their order.
pub fn overlay(kernel: Op, facts: &Facts, stages: &Stages) -> Vec<Placed> {
    let mut survey = Survey {
        facts,
        stages,
        allocations: Vec::new(),
        numbers: FxHashMap::default(),
        racing: FxHashSet::default(),
        position: 0,
    };
    kernel.walk(&mut |op| survey.note_allocation(op));
    if survey.allocations.len() > 1 {
        survey.block(kernel.body(), &mut Busy::default());
    }
    let mut placed = Vec::<Placed>::new();
    for (number, Allocation { op, bytes, .. }) in survey.allocations.iter().enumerate() {
        let rivals = placed
            .iter()
            .enumerate()
            .filter(|it| survey.conflict(it.0, number));
        let mut taken: Vec<_> = rivals
            .map(|(_, it)| (it.offset, it.offset + it.bytes))
            .collect();
        taken.sort_unstable();
        let alignment = op.int(Field::Align).unwrap_or(1) as u64;
        let offset = taken.into_iter().fold(0, |offset: u64, (start, end)| {
            match offset + bytes <= start {
                true => offset,
                false => offset.max(end.next_multiple_of(alignment.min(1 << 32))),
            }
        });
        placed.push(Placed {
            op: *op,
            offset,
            bytes: *bytes,
        });
    }
    placed
}

impl Survey<'_> {
    fn note_allocation(&mut self, op: Op) {
        let bytes = match op.kind() {
            Some(Kind::BufferAlloca) => self.facts.range_at(op.value(Field::Bytes), op).high,
            Some(Kind::BufferAllocaInit) => op
                .attr(Field::Data)
                .and_then(Attr::bytes)
                .map_or(0, |it| it.len() as i64),
            _ => return,
        };
        if let (Space::Workgroup, Ok(bytes)) = (Space::of(op), u32::try_from(bytes)) {
            let alignment = op.int(Field::Align).unwrap_or(1) as u64;
            self.numbers.insert(op.result(0), self.allocations.len());
            self.allocations.push(Allocation {
                op,
                bytes: Slots::new(
                    self.stages.bytes(op, bytes.into()),
                    alignment,
                    Lifetime::of(op).holders.len(),
                )
                .bytes(),
                span: None,
            });
        }
    }

    fn conflict(&self, a: usize, b: usize) -> bool {
        let overlap = |(a, b): (Span, Span)| a.0 <= b.1 && b.0 <= a.1;
        self.allocations[a]
            .span
            .zip(self.allocations[b].span)
            .is_none_or(overlap)
            || self.racing.contains(&(a, b))
            || self.racing.contains(&(b, a))
    }

    fn block(&mut self, block: Block, busy: &mut Busy) {
        for op in block.ops() {
            self.position += 1;
            match op.kind() {
                _ if self.stages.is_dropped(op) => {}
                Some(Kind::KernelBarrier)
                    if (Space::of(op), Scope::of(op)) == (Space::Workgroup, Scope::Workgroup) =>
                {
                    busy.clear()
                }
                Some(Kind::ScfFor | Kind::ScfWhile) => self.repeated(op, busy),
                Some(Kind::ScfIf | Kind::ScfSwitch) => self.branches(op, busy),
                Some(Kind::BufferAllocaInit) => self.access(op.result(0), busy),
                _ if op.has(Trait::NoMemoryEffect) => {}
                _ => op
                    .declared_operands()
                    .for_each(|operand| self.access(operand, busy)),
            }
        }
    }

    fn access(&mut self, operand: Value, busy: &mut Busy) {
        if !matches!(operand.ty(), Ty::Buffer) && operand.ty().as_view().is_none() {
            return;
        }
        let memory = self.facts.memory(operand);
        let reached = match (memory.root, space_of(memory.space)) {
            (Some(root), _) => self.numbers.get(&root).map_or(0..0, |it| *it..it + 1),
            (None, AddressSpace::Workgroup | AddressSpace::Generic) => 0..self.allocations.len(),
            (None, _) => 0..0,
        };
        for number in reached {
            let span = &mut self.allocations[number].span;
            *span = Some((span.map_or(self.position, |it| it.0), self.position));
            self.racing
                .extend(busy.iter().map(|other| (*other, number)));
            busy.insert(number);
        }
    }

    /// The branches exclude each other only if the whole workgroup takes the same one.
    fn branches(&mut self, op: Op, busy: &mut Busy) {
        let is_exclusive = self.facts.uniformity(op.operand(0)) == Uniformity::Workgroup;
        let before = std::mem::take(busy);
        for region in op.regions() {
            let mut inside = before.clone();
            if !is_exclusive {
                inside.extend(busy.iter());
            }
            region
                .entry()
                .into_iter()
                .for_each(|block| self.block(block, &mut inside));
            busy.extend(inside);
        }
    }

    fn repeated(&mut self, op: Op, busy: &mut Busy) {
        let (start, before) = (self.position, busy.clone());
        let range = |field| self.facts.range_at(op.value(field), op);
        let always_runs = op.is(Kind::ScfFor) && range(Field::Lower).high < range(Field::Upper).low;
        let mut at_exits = if always_runs { Busy::default() } else { before };
        for block in op.regions().filter_map(Region::entry) {
            self.block(block, busy);
            at_exits.extend(busy.iter());
        }
        *busy = at_exits;
        // What one trip leaves, the next may read.
        let spans = self
            .allocations
            .iter_mut()
            .filter_map(|it| it.span.as_mut());
        for span in spans.filter(|span| span.1 > start) {
            *span = (span.0.min(start), self.position);
        }
    }
}
