//! Keeps allocations fresh on a device, which has no heap.
//!
//! An op that runs many times gets the same bytes again, and that is safe once nothing can still
//! access what it gave before. [`Lifetime`] finds the values that may hold such storage, for which
//! lowering sets spare bytes aside. [`separate`] makes invocations wait for one another before
//! workgroup memory is given out again.

use crate::{Entry, Facts, Uniformity, symbols::Symbols};
use loom_dialects::{Block, Builder, Diagnostic, Field, Kind, Op, Region, Trait, Ty, Value};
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
        call.text(Field::Callee)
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
pub fn allocates_workgroup_memory(root: Op, functions: Functions) -> bool {
    reaches(root, functions, |op| {
        is_allocation(op) && op.word(Field::Space) == "workgroup"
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

/// Whether the whole workgroup meets at `op`, and its accesses to workgroup memory are ordered.
pub fn is_workgroup_barrier(op: Op) -> bool {
    op.is(Kind::KernelBarrier)
        && op.word(Field::Scope) == "workgroup"
        && op.word(Field::Ordering) == "acq_rel"
}

/// How a stretch of code accesses one allocation, between its barriers.
#[derive(Clone, Copy, Default)]
struct Exposure {
    /// There may be an access before its first barrier.
    head: bool,
    /// There may be an access after its last barrier.
    tail: bool,
    /// Every path has a barrier.
    meets: bool,
}

impl Exposure {
    fn then(self, next: Self) -> Self {
        Self {
            head: self.head || !self.meets && next.head,
            tail: next.tail || !next.meets && self.tail,
            meets: self.meets || next.meets,
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            head: self.head || other.head,
            tail: self.tail || other.tail,
            meets: self.meets && other.meets,
        }
    }
}

/// One kernel, or one function that a kernel calls.
struct Separator {
    symbol: Op,
    facts: Facts,
    /// What a value must be for the whole workgroup to agree on it.
    shared: Uniformity,
}

impl Separator {
    fn new(symbol: Op, entry: Entry) -> Self {
        let size = entry.workgroup_size.iter().map(|it| it.high);
        let is_one_subgroup = size.fold(1, i64::saturating_mul) <= entry.subgroup_size.into();
        Self {
            symbol,
            facts: Facts::of(symbol),
            shared: match is_one_subgroup {
                true => Uniformity::Subgroup,
                false => Uniformity::Workgroup,
            },
        }
    }

    fn exposure(&self, ops: impl Iterator<Item = Op>, lifetime: &Lifetime) -> Exposure {
        ops.fold(Exposure::default(), |before, op| {
            let mut inner = (op.regions().map(Region::entry))
                .map(|block| self.exposure(block.into_iter().flat_map(Block::ops), lifetime));
            let own = match op.kind() {
                Some(Kind::ScfIf | Kind::ScfSwitch) => inner.reduce(Exposure::or),
                Some(Kind::ScfFor) => inner.next().map(|body| {
                    let trips = (self.facts).trips(op.operand(0), op.operand(1), op.operand(2));
                    let meets = body.meets && trips.least > 0;
                    Exposure { meets, ..body }
                }),
                Some(Kind::ScfWhile) => (inner.next().zip(inner.next()))
                    .map(|(test, body)| test.or(test.then(body).then(test))),
                _ => Some(Exposure {
                    head: lifetime.is_accessed_by(op),
                    tail: lifetime.is_accessed_by(op),
                    meets: is_workgroup_barrier(op),
                }),
            };
            before.then(own.unwrap_or_default())
        })
    }

    /// Whether all invocations that reach a branch, a loop or a selection go the same way. A barrier
    /// of the program's own shows that too.
    fn is_joint(&self, control: Op) -> bool {
        let is_shared = |value: Value| self.facts.uniformity(value) <= self.shared;
        blocks_of(control).any(|block| block.ops().any(is_workgroup_barrier))
            || match control.kind() {
                Some(Kind::ScfFor) => {
                    let [lower, upper, step] = [0, 1, 2].map(|index| control.operand(index));
                    self.facts.trips(lower, upper, step).exact().is_some()
                        || [lower, upper, step].into_iter().all(is_shared)
                }
                Some(Kind::ScfWhile) => (control.block(Field::Test).and_then(Block::last))
                    .is_some_and(|end| is_shared(end.operand(0))),
                Some(Kind::ScfIf | Kind::ScfSwitch | Kind::ScfSelect | Kind::ScfLookup) => {
                    is_shared(control.operand(0))
                }
                _ => true,
            }
    }

    fn is_reached_by_all(&self, op: Op) -> bool {
        for block in blocks_around(op) {
            match block.parent_op() {
                _ if block.ops().any(is_workgroup_barrier) => return true,
                Some(control) if control != self.symbol && self.is_joint(control) => {}
                control => return control == Some(self.symbol) && self.symbol.is(Kind::KernelDef),
            }
        }
        false
    }

    /// Whether an access to what `op` gave before may be unordered with one to what it gives next.
    fn is_racing(&self, op: Op, lifetime: &Lifetime) -> bool {
        let Some(the_loop) = successors(op.parent(), |it| it.parent()).find(is_loop) else {
            return false;
        };
        let trip = self.exposure(blocks_of(the_loop).flat_map(Block::ops), lifetime);
        // The test of an `scf.while` also runs without its body.
        let is_in_test = (the_loop.block(Field::Test))
            .is_some_and(|test| blocks_around(op).any(|block| block == test));
        trip.head && trip.tail || is_in_test || !lifetime.holders.is_empty()
    }

    fn separate(&self, op: Op, functions: Functions) -> Result<(), Diagnostic> {
        let lifetime = Lifetime::of(op);
        if !lifetime.holders.is_empty() && gives_storage(op, functions) {
            let mut parting = None;
            self.symbol.walk(&mut |control| {
                let passes_on = control.results().any(|it| lifetime.reached.contains(&it));
                parting = parting.or((passes_on && !self.is_joint(control)).then_some(control));
            });
            if let Some(control) = parting {
                let message = "a loop carries this workgroup allocation to its next trip, \
                    so the whole workgroup must keep the same one";
                let note = "invocations may keep different ones here";
                return Err(op.error(message).with_note(control.loc().span(), note));
            }
        }
        let callee = callee_of(op, functions);
        // `buffer.alloca.init` is a collective, and waits by itself.
        let is_needed =
            callee.is_some() || op.is(Kind::BufferAlloca) && self.is_racing(op, &lifetime);
        if !is_needed || op.previous().is_some_and(is_workgroup_barrier) {
            return Ok(());
        }
        let meets_inside = callee.is_some_and(|it| it.body().ops().any(is_workgroup_barrier));
        let scope = match meets_inside || self.is_reached_by_all(op) {
            true => "workgroup",
            false => "subgroup",
        };
        let builder = Builder::before(op).with_loc(op.loc().with_notes(&Default::default()));
        (builder.op(Kind::KernelBarrier))
            .set(Field::Space, "workgroup")
            .set(Field::Scope, scope)
            .set(Field::Ordering, "acq_rel")
            .finish();
        Ok(())
    }
}

/// Puts a barrier before each allocation of workgroup memory, and each call that makes one, whose
/// bytes a slower invocation may still be using. `module` is specialized.
pub(crate) fn separate(module: Op) -> Result<(), Diagnostic> {
    let symbols = Symbols::of(module);
    let functions = &|name: &str| symbols.get(name).filter(|it| it.is(Kind::FuncDef));
    for symbol in module.body().ops() {
        let Some(entry) = Entry::of(symbol) else {
            continue;
        };
        let mut sources = Vec::new();
        symbol.walk(&mut |op| {
            let may_repeat = match op.kind() {
                Some(Kind::FuncCall) => true,
                Some(Kind::BufferAlloca | Kind::BufferAllocaInit) => {
                    successors(op.parent(), |it| it.parent()).any(|it| is_loop(&it))
                }
                _ => false,
            };
            if may_repeat && allocates_workgroup_memory(op, functions) {
                sources.push(op);
            }
        });
        if !sources.is_empty() {
            let separator = Separator::new(symbol, entry);
            (sources.into_iter()).try_for_each(|op| separator.separate(op, functions))?;
        }
    }
    Ok(())
}
