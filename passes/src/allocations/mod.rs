//! Keeps allocations fresh on a device, which has no heap.
//!
//! An op that runs many times gets the same bytes again, and that is safe once nothing can still
//! access what it gave before. [`Lifetime`] finds the values that may hold such storage, for which
//! lowering sets spare bytes aside. [`separate`] makes invocations wait for one another before
//! workgroup memory is given out again.

mod meetings;
mod reuse;

pub(crate) use reuse::separate;

use loom_dialects::{Block, Field, Kind, Op, Region, Trait, Ty, Value, words::Space};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use std::iter::successors;

/// Where the storage that one op gives can go.
pub struct Lifetime {
    /// The buffers and views that may lie in it.
    reached: FxHashSet<Value>,
    /// The values that a loop around the op carries, and that may hold what the op gave in an
    /// earlier trip.
    pub holders: Vec<Value>,
    /// Whether the function may return it.
    pub is_returned: bool,
}

fn is_memory(value: &Value) -> bool {
    let ty = value.ty();
    ty == Ty::Buffer || ty.as_view().is_some()
}

fn is_allocation(op: Op) -> bool {
    op.is(Kind::BufferAlloca) || op.is(Kind::BufferAllocaInit)
}

fn is_loop(op: &Op) -> bool {
    op.is(Kind::ScfFor) || op.is(Kind::ScfWhile)
}

fn blocks_around(op: Op) -> impl Iterator<Item = Block> {
    successors(op.parent_block(), |block| block.parent_op()?.parent_block())
}

fn blocks_of(op: Op) -> impl Iterator<Item = Block> {
    op.regions().filter_map(Region::entry)
}

/// The result of a branch or a loop at `position`, and the arguments that carry it.
fn joined(control: Op, position: usize) -> SmallVec<[Value; 3]> {
    let arguments = blocks_of(control).filter(|_| is_loop(&control));
    let mut values: SmallVec<_> = arguments
        .map(|block| block.argument(block.argument_count() - control.result_count() + position))
        .collect();
    values.push(control.result(position));
    values
}

impl Lifetime {
    /// `source` is an allocation, or a call that may return one.
    pub fn of(source: Op) -> Self {
        let mut pending: Vec<Value> = source.results().filter(is_memory).collect();
        let mut reached: FxHashSet<Value> = pending.iter().copied().collect();
        let mut is_returned = false;
        while let Some(value) = pending.pop() {
            for (user, operand) in value.uses() {
                let among = |field| operand - user.operand_range(field).start;
                let next = match (user.kind(), user.parent()) {
                    (Some(Kind::FuncReturn), _) => {
                        is_returned = true;
                        smallvec![]
                    }
                    (Some(Kind::ScfYield | Kind::ScfCondition), Some(control)) => {
                        joined(control, among(Field::Values))
                    }
                    (Some(Kind::ScfFor | Kind::ScfWhile), _) => joined(user, among(Field::Inits)),
                    _ => user.results().filter(is_memory).collect(),
                };
                pending.extend(next.into_iter().filter(|it| reached.insert(*it)));
            }
        }
        let carried = blocks_around(source).flat_map(Block::arguments);
        Self {
            holders: carried.filter(|it| reached.contains(it)).collect(),
            reached,
            is_returned,
        }
    }

    /// Whether `op` itself may read or write the storage.
    fn is_accessed_by(&self, op: Op) -> bool {
        !op.has(Trait::NoMemoryEffect)
            && !op.has(Trait::Terminator)
            && (op.operands().chain(op.results())).any(|it| self.reached.contains(&it))
            && !op.is(Kind::BufferAlloca)
    }
}

/// Finds a function by its name.
pub type Functions<'a> = &'a dyn Fn(&str) -> Option<Op>;

fn callee_of(call: Op, functions: Functions) -> Option<Op> {
    functions(
        &call
            .text(Field::Callee)
            .filter(|_| call.is(Kind::FuncCall))?,
    )
}

/// Whether `holds` is true of an op in `root`, or in a function that it reaches by calls.
fn reaches(root: Op, functions: Functions, holds: impl Fn(Op) -> bool) -> bool {
    let (mut pending, mut seen, mut found) = (vec![root], FxHashSet::default(), false);
    while let Some(next) = pending.pop().filter(|_| !found) {
        next.walk(&mut |op| {
            found |= holds(op);
            pending.extend(callee_of(op, functions).filter(|it| seen.insert(*it)));
        });
    }
    found
}

/// Whether `root`, or a function that it calls, allocates workgroup memory.
fn allocates_workgroup_memory(root: Op, functions: Functions) -> bool {
    reaches(root, functions, |op| {
        is_allocation(op) && Space::of(op) == Space::Workgroup
    })
}

/// Whether the results of `op` may lie in storage that `op` allocates.
pub fn gives_storage(op: Op, functions: Functions) -> bool {
    let returns = |inner: Op| is_allocation(inner) && Lifetime::of(inner).is_returned;
    is_allocation(op)
        || callee_of(op, functions).is_some_and(|callee| {
            op.results().any(|it| is_memory(&it)) && reaches(callee, functions, returns)
        })
}

/// Whether a loop in `root`, or in a function that it calls, carries storage from trip to trip.
pub fn carries_storage(root: Op, functions: Functions) -> bool {
    reaches(root, functions, |op| {
        gives_storage(op, functions) && !Lifetime::of(op).holders.is_empty()
    })
}
