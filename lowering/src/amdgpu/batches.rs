//! Issues the loads from global memory that do not depend on each other before it waits for any.
//!
//! The scheduler sees one block, and within it gives up a load's head start to save a register. So a
//! run of guarded loads, each stored to workgroup memory in its turn, makes one trip to memory after
//! another. This pass moves what needs a loaded value down, past the later loads and their guards, and
//! ends each batch with a scheduling barrier.
//!
//! A loop that reads ahead has an order of its own, in which a load follows the last use of the value
//! that it replaces. Barriers keep that order: any other would empty the queue, or copy from it.

use super::{GLOBAL, WORKGROUP};
use crate::foreign::ir::{Function, Value, is_plain_access, is_pure, is_speculatable, operands};
use inkwell::{
    basic_block::BasicBlock,
    values::{InstructionOpcode::*, InstructionValue},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::iter::successors;

/// A function without this attribute is left alone.
pub const SETTING: &str = "loom-batches-loads";

/// The registers that the loads of one batch may fill.
const MOST_WORDS: u32 = 32;
/// The results that may leave a guard, and are then computed in all lanes, for each register that it
/// loads. That is enough to scale and convert.
const MOST_FREED: u32 = 2;

type Instruction<'a> = InstructionValue<'a>;

/// A block that some lanes skip on their way from `head` to `join`.
#[derive(Clone, Copy)]
struct Guard<'a> {
    head: BasicBlock<'a>,
    inside: BasicBlock<'a>,
    join: BasicBlock<'a>,
    /// Which way of the branch leads inside.
    enters_if: bool,
}

/// Whether it only takes its operand apart or gives it another type.
fn is_copy(instruction: Instruction) -> bool {
    matches!(
        instruction.get_opcode(),
        BitCast | ShuffleVector | ExtractElement
    )
}

/// `None` unless it is made of numbers.
fn words_of(value: Value) -> Option<u32> {
    let bits = value.int_width().or(value.float_width())?;
    Some((bits * value.lanes().unwrap_or(1)).div_ceil(32))
}

/// By their heads.
fn guards(function: Function) -> FxHashMap<BasicBlock, Guard> {
    let successors = function.successors();
    let mut entries = FxHashMap::<BasicBlock, usize>::default();
    for block in successors.values().flatten() {
        *entries.entry(*block).or_default() += 1;
    }
    let guard = |(head, ways): (&BasicBlock<'_>, &Vec<_>)| {
        let is_branch = head.get_terminator()?.get_opcode() == Br;
        let [yes, no] = <[_; 2]>::try_from(&ways[..]).ok().filter(|_| is_branch)?;
        let orders = [(yes, no, true), (no, yes, false)];
        let (inside, join, enters_if) = orders.into_iter().find(|(inside, join, _)| {
            successors[inside] == [*join] && (entries[inside], entries[join]) == (1, 2)
        })?;
        Some((inside, join, enters_if))
    };
    let all = successors.iter().filter_map(|entry| {
        let ((inside, join, enters_if), head) = (guard(entry)?, *entry.0);
        let guard = Guard {
            head,
            inside,
            join,
            enters_if,
        };
        (join != head).then_some((head, guard))
    });
    all.collect()
}

#[derive(Default)]
struct Batch<'a> {
    /// The values that are not there until some load of the batch has arrived.
    awaited: FxHashSet<Value<'a>>,
    /// What needs those, and the accesses to workgroup memory from the first such one on, in order.
    waiting: Vec<Instruction<'a>>,
    holds_access: bool,
    words: u32,
    /// The loads, or their guards.
    members: usize,
    /// The instruction after the last member, and how many of `waiting` stand before it.
    end: Option<(Instruction<'a>, usize)>,
    /// Its first load, if that must stay after the use of a value that an earlier trip has loaded.
    start: Option<Instruction<'a>>,
    /// The guards, each with its instructions that need its loads.
    guards: Vec<(Guard<'a>, Vec<Instruction<'a>>)>,
}

impl<'a> Batch<'a> {
    fn needs_loads(&self, instruction: Instruction<'a>) -> bool {
        operands(instruction).any(|it| self.awaited.contains(&it))
    }

    fn hold(&mut self, instruction: Instruction<'a>) {
        self.awaited.extend(Value::result_of(instruction));
        self.waiting.push(instruction);
    }

    fn add_member(&mut self, words: u32, next: Instruction<'a>) {
        (self.words, self.members) = (self.words + words, self.members + 1);
        self.end = Some((next, self.waiting.len()));
    }
}

struct Search<'a> {
    divergent: FxHashSet<Value<'a>>,
    /// What the last trip of the loop has loaded for this one.
    carried: FxHashSet<Value<'a>>,
    /// A use of those has ended the last batch.
    is_in_turn: bool,
    open: Batch<'a>,
    closed: Vec<Batch<'a>>,
}

impl<'a> Search<'a> {
    fn close(&mut self) {
        let batch = std::mem::take(&mut self.open);
        self.closed
            .extend((batch.members > 1 || batch.start.is_some()).then_some(batch));
    }

    /// The registers that it fills, if it is a load for a batch.
    fn loaded_words(&self, instruction: Instruction<'a>) -> Option<u32> {
        let value = Value::result_of(instruction).filter(|it| it.is(Load))?;
        let pointer = value.operand(0);
        // A load that the lanes share starts no batch, but is not left behind by one.
        let is_wanted = is_plain_access(instruction)
            && pointer.address_space() == Some(GLOBAL)
            && (self.divergent.contains(&pointer) || self.open.members > 0);
        words_of(value).filter(|_| is_wanted)
    }

    fn start_at(&mut self, block: BasicBlock<'a>) {
        let is_loaded = |value: Value<'a>| {
            let source = |it: &Instruction<'a>| {
                Value::operand_of(*it, 0)
                    .filter(|_| is_copy(*it))?
                    .instruction()
            };
            successors(value.instruction(), source).any(|it| self.loaded_words(it).is_some())
        };
        let phis = block
            .get_instructions()
            .take_while(|it| it.get_opcode() == Phi);
        let carried = phis.filter(|it| operands(*it).any(is_loaded));
        (self.carried, self.is_in_turn) = (carried.filter_map(Value::result_of).collect(), false);
    }

    fn block(&mut self, block: BasicBlock<'a>) {
        let inner =
            (block.get_instructions()).filter(|it| it.get_opcode() != Phi && !it.is_terminator());
        inner.for_each(|it| self.instruction(it));
    }

    fn instruction(&mut self, instruction: Instruction<'a>) {
        let pointer = match instruction.get_opcode() {
            Load => Value::operand_of(instruction, 0),
            Store => Value::operand_of(instruction, 1),
            _ => None,
        };
        let is_plain = pointer.is_some() && is_plain_access(instruction);
        if operands(instruction).any(|it| self.carried.contains(&it)) {
            if is_copy(instruction) {
                self.carried.extend(Value::result_of(instruction));
            } else if self.open.members > 0 {
                self.closed.push(std::mem::take(&mut self.open));
                self.is_in_turn = true;
            }
        }
        let needs_loads = self.open.needs_loads(instruction);
        if needs_loads && self.is_harmless_load(instruction) {
            // It belongs to a later round of loads, which the scheduler puts together.
            self.open.hold(instruction);
        } else if let Some(words) = self.loaded_words(instruction) {
            if self.open.words + words > MOST_WORDS {
                self.close();
            }
            if std::mem::take(&mut self.is_in_turn) {
                self.open.start = Some(instruction);
            }
            let next = instruction.get_next_instruction();
            self.open.awaited.extend(Value::result_of(instruction));
            (self.open).add_member(words, next.expect("a block ends with a terminator"));
        } else if is_plain && pointer.and_then(Value::address_space) == Some(WORKGROUP) {
            if needs_loads || self.open.holds_access {
                self.open.holds_access = true;
                self.open.hold(instruction);
            }
        } else if is_pure(instruction) {
            if needs_loads {
                self.open.hold(instruction);
            }
        } else if !self.is_harmless_load(instruction) {
            self.close();
        }
    }

    /// Whether it is a load that no held store can change.
    fn is_harmless_load(&self, instruction: Instruction<'a>) -> bool {
        instruction.get_opcode() == Load
            && is_plain_access(instruction)
            && Value::operand_of(instruction, 0)
                .and_then(Value::address_space)
                .is_some_and(|it| it == GLOBAL || it == super::CONSTANT)
    }

    /// The registers that a guard's loads fill, and its instructions that need them. `None` if it does
    /// more than to load and compute, or if those instructions cannot leave it.
    fn survey(&self, guard: Guard<'a>) -> Option<(u32, Vec<Instruction<'a>>)> {
        let (mut awaited, mut late) = (FxHashSet::default(), Vec::new());
        let mut words = 0;
        for instruction in guard
            .inside
            .get_instructions()
            .filter(|it| !it.is_terminator())
        {
            let is_late = operands(instruction).any(|it| awaited.contains(&it));
            match self.loaded_words(instruction) {
                Some(more) if !is_late => words += more,
                None if is_late && is_speculatable(instruction) => late.push(instruction),
                None if !is_late && is_pure(instruction) => continue,
                _ => return None,
            }
            awaited.extend(Value::result_of(instruction));
        }
        // A guard that the whole wave skips saves its work, and keeps it.
        let condition = Value::operand_of(guard.head.get_terminator()?, 0)?;
        let most = MOST_FREED * words * u32::from(self.divergent.contains(&condition));
        let cost = |it: &Instruction| match it.get_opcode() {
            Call => None,
            _ if is_copy(*it) => Some(0),
            _ => words_of(Value::result_of(*it)?),
        };
        let freed: u32 = late.iter().map(cost).sum::<Option<_>>()?;
        (words > 0 && freed <= most).then_some((words, late))
    }

    fn guard(&mut self, guard: Guard<'a>) {
        let Some((words, late)) = self.survey(guard) else {
            return self.close();
        };
        let phis = guard
            .join
            .get_instructions()
            .take_while(|it| it.get_opcode() == Phi);
        let phis = Vec::from_iter(phis);
        let mut all = (guard.head.get_terminator().into_iter())
            .chain(guard.inside.get_instructions())
            .chain(phis.iter().copied());
        if all.any(|it| self.open.needs_loads(it)) || self.open.words + words > MOST_WORDS {
            self.close();
        }
        let next = guard.join.get_instructions().nth(phis.len());
        (self.open.awaited).extend(phis.into_iter().filter_map(Value::result_of));
        (self.open).add_member(words, next.expect("a block ends with a terminator"));
        self.open.guards.push((guard, late));
    }
}

impl<'a> Guard<'a> {
    /// Moves `late` out of the guard, in front of `place`. The lanes that skip the guard compute it
    /// on zeros, and then choose what they had before.
    fn free(self, function: Function<'a>, late: &[Instruction<'a>], place: Instruction<'a>) {
        let results = FxHashSet::from_iter(late.iter().copied().filter_map(Value::result_of));
        let phis = self
            .join
            .get_instructions()
            .take_while(|it| it.get_opcode() == Phi);
        let phis = Vec::from_iter(phis.filter_map(Value::result_of));
        let mut joined = FxHashMap::default();
        for &instruction in late {
            for index in 0..instruction.get_num_operands() {
                let stays = |it: &Value<'a>| {
                    let home = it.instruction().and_then(Instruction::get_parent);
                    home == Some(self.inside) && !results.contains(it)
                };
                if let Some(value) = Value::operand_of(instruction, index).filter(stays) {
                    let ways = [
                        (value, self.inside),
                        (Value(value.ty().const_zero()), self.head),
                    ];
                    let phi = joined
                        .entry(value)
                        .or_insert_with(|| function.phi(self.join, ways));
                    instruction.set_operand(index, phi.0);
                }
            }
            function.move_before(instruction, place);
        }
        let branch = self
            .head
            .get_terminator()
            .expect("a block ends with a terminator");
        let condition = Value::operand_of(branch, 0).expect("the branch has a condition");
        for phi in phis {
            let [loaded, other] = [self.inside, self.head].map(|it| phi.incoming_from(it));
            if results.contains(&loaded) {
                let [yes, no] = if self.enters_if {
                    [loaded, other]
                } else {
                    [other, loaded]
                };
                phi.replace_with(function.at(place).select(condition, yes, no));
            }
        }
    }
}

pub fn form(function: Function) {
    if !function.has_setting(SETTING) {
        return;
    }
    let guards = guards(function);
    let followers = FxHashSet::from_iter(guards.values().flat_map(|it| [it.inside, it.join]));
    let mut search = Search {
        divergent: function.divergent_values(),
        carried: FxHashSet::default(),
        is_in_turn: false,
        open: Batch::default(),
        closed: Vec::new(),
    };
    for first in function
        .blocks()
        .into_iter()
        .filter(|it| !followers.contains(it))
    {
        search.start_at(first);
        for block in successors(Some(first), |it| Some(guards.get(it)?.join)) {
            search.block(block);
            if let Some(guard) = guards.get(&block) {
                search.guard(*guard);
            }
        }
        search.close();
    }
    // A guard that joins no batch may hold some of its own.
    let members = search.closed.iter().flat_map(|it| &it.guards);
    let members = FxHashSet::from_iter(members.map(|it| it.0.head));
    for head in function.blocks().iter().filter(|it| !members.contains(it)) {
        if let Some(guard) = guards.get(head) {
            search.start_at(guard.inside);
            search.block(guard.inside);
            search.close();
        }
    }
    // Each batch gets its end first, since the instruction that marks it may move with a later one.
    let ends = search.closed.iter().map(|batch| {
        let (next, held) = batch.end.expect("the batch has members");
        for b in batch
            .start
            .into_iter()
            .chain([next])
            .map(|it| function.at(it))
        {
            b.perform("llvm.amdgcn.sched.barrier", &[b.int(32, 0)]);
        }
        (
            next.get_previous_instruction().expect("it was just added"),
            held,
        )
    });
    for (batch, (barrier, held)) in search.closed.iter().zip(Vec::from_iter(ends)) {
        let place = barrier
            .get_next_instruction()
            .expect("a block ends with a terminator");
        for (guard, late) in batch.guards.iter().filter(|it| !it.1.is_empty()) {
            guard.free(function, late, place);
        }
        for instruction in &batch.waiting[..held] {
            function.move_before(*instruction, place);
        }
    }
}
