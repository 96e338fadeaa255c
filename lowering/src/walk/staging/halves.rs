//! Finds the barriers that a second half of a workgroup allocation makes needless.
//!
//! A staging loop writes a tile, meets, reads the tile and meets again. The second barrier only keeps
//! the next stores from the last loads. If the next stores go to another half, it can go. One
//! barrier after the loop then stands for it, towards whatever uses the memory next.
//!
//! Turning to the other half forgets what the allocation held. That is right if the stores that follow,
//! a *renewal*, write every byte that any store has written so far. So all stores up to the last renewal
//! must belong to renewals that are alike: the same addresses under the same guards.

use crate::walk::{crossings::Crossings, memory::Halves, sanitize::touches};
use loom_dialects::{
    Attr, Block, Field, Flags, Kind, Op, Region, Trait, Type, Value,
    words::{Ordering, Scope, Space},
};
use loom_passes::{Facts, Uniformity};
use rustc_hash::{FxHashMap, FxHashSet};
use std::iter::successors;

fn is_loop(op: Op) -> bool {
    op.is(Kind::ScfFor) || op.is(Kind::ScfWhile)
}

fn ancestors(op: Op) -> impl Iterator<Item = Op> {
    successors(op.parent(), |it| it.parent())
}

/// Whether all invocations of the workgroup meet at `op`, and their workgroup memory is ordered.
fn is_meeting(op: Op) -> bool {
    op.is(Kind::KernelBarrier)
        && (Scope::of(op), Ordering::of(op)) == (Scope::Workgroup, Ordering::AcqRel)
}

/// Whether the invocations of a workgroup all take the same way to `op`.
fn is_reached_by_all(op: Op, facts: &Facts) -> bool {
    ancestors(op).all(|outer| {
        let steering = match outer.kind() {
            Some(Kind::ScfIf | Kind::ScfSwitch) => 1,
            Some(Kind::ScfFor) => 3,
            kind => return kind != Some(Kind::ScfWhile),
        };
        (outer.operands().take(steering)).all(|it| facts.uniformity(it) == Uniformity::Workgroup)
    })
}

/// Numbers the values that an invocation computes the same way at any time.
#[derive(Default)]
struct Numbering {
    numbers: FxHashMap<Form, usize>,
    known: FxHashMap<Value, Option<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Form {
    Itself(Value),
    /// The kind and the attributes of an op, its operands, and the position and type of the value.
    Made(Option<Kind>, Option<Attr>, Vec<usize>, usize, Option<Type>),
}

impl Numbering {
    fn intern(&mut self, form: Form) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(form).or_insert(next)
    }

    fn all(&mut self, values: impl Iterator<Item = Value>) -> Option<Vec<usize>> {
        values.map(|it| self.number(it)).collect()
    }

    fn number(&mut self, value: Value) -> Option<usize> {
        if let Some(known) = self.known.get(&value) {
            return *known;
        }
        let computes = |op: &Op| {
            op.has(Trait::NoMemoryEffect) && !op.has(Trait::Convergent) && op.region_count() == 0
        };
        let number = match value.defining_op().filter(computes) {
            Some(op) if op.is(Kind::IndexAssume) || op.is(Kind::ScalarAssume) => {
                self.number(op.operand(value.position()))
            }
            Some(op) => self.all(op.operands()).map(|operands| {
                let (attributes, ty) = (Some(op.attributes()), Some(value.mlir_type()));
                self.intern(Form::Made(
                    op.kind(),
                    attributes,
                    operands,
                    value.position(),
                    ty,
                ))
            }),
            None => {
                let owner = value.block().and_then(Block::parent_op);
                let is_repeated = successors(owner, |it| it.parent()).any(is_loop);
                (!is_repeated).then(|| self.intern(Form::Itself(value)))
            }
        };
        self.known.insert(value, number);
        number
    }

    /// Adds a number for each store of `op` to `root`, which names the bytes that it writes. `None` if
    /// those may change, or if `op` does anything else to `root`.
    fn stores(
        &mut self,
        op: Op,
        (root, facts): (Value, &Facts),
        guard: &[usize],
        found: &mut Vec<usize>,
    ) -> Option<()> {
        if !reaches(op, root, facts) {
            return Some(());
        }
        let steering = match op.kind()? {
            Kind::ScfIf => 1,
            Kind::ScfFor => 3,
            _ => {
                let is_plain = op.has(Trait::Writes) && !op.has(Trait::Reads) && !is_ordering(op);
                let data = op.optional(Field::Value).filter(|_| is_plain)?;
                let at = op.operand_range(Field::Value).start;
                let others = op.operands().enumerate().filter(|it| it.0 != at);
                let operands = [guard, &self.all(others.map(|it| it.1))?].concat();
                let (attributes, ty) = (Some(op.attributes()), Some(data.mlir_type()));
                found.push(self.intern(Form::Made(
                    op.kind(),
                    attributes,
                    operands,
                    guard.len(),
                    ty,
                )));
                return Some(());
            }
        };
        let operands = [guard, &self.all(op.operands().take(steering))?].concat();
        for (arm, block) in op
            .regions()
            .enumerate()
            .filter_map(|it| Some((it.0, it.1.entry()?)))
        {
            let inner = self.intern(Form::Made(op.kind(), None, operands.clone(), arm, None));
            // Within its loop, a position stands for all that the loop visits.
            self.known
                .extend(block.arguments().take(1).map(|it| (it, Some(inner))));
            (block.ops()).try_for_each(|it| self.stores(it, (root, facts), &[inner], found))?;
        }
        Some(())
    }
}

/// Whether `op`, or anything in it, accesses the allocation.
fn reaches(op: Op, root: Value, facts: &Facts) -> bool {
    let mut found = false;
    op.walk(&mut |op| {
        found |= touches(op)
            .into_iter()
            .any(|it| facts.memory(it.0).root == Some(root))
    });
    found
}

/// Whether this op itself does more to memory than a plain access does.
fn is_ordering(op: Op) -> bool {
    let is_plain = op.optional(Field::View).is_some()
        && !op.is_set(Field::Scope)
        && !op.flags().has(Flags::VOLATILE)
        && !op.has(Trait::Asynchronous);
    let is_inert = op.has(Trait::NoMemoryEffect)
        || op.has(Trait::RecursiveMemoryEffects)
        || op.has(Trait::Terminator)
        || matches!(op.kind(), Some(Kind::BufferAlloca | Kind::ScfScheduleFence))
        || (op.is(Kind::KernelBarrier) && Scope::of(op) == Scope::Subgroup)
        || (op.has(Trait::Convergent)
            && !op.has(Trait::Writes)
            && !op.has(Trait::WorkgroupCollective));
    !(is_plain || is_inert)
}

/// Ops in a row that only store to one allocation.
struct Run {
    ops: Vec<Op>,
    /// `None` if it is no renewal.
    stores: Option<Vec<usize>>,
}

struct Runs<'a> {
    root: Value,
    facts: &'a Facts,
    numbering: Numbering,
    found: Vec<Run>,
}

impl Runs<'_> {
    fn writes(&self, op: Op) -> bool {
        let mut found = false;
        op.walk(&mut |op| {
            let own = |place: Value| self.facts.memory(place).root == Some(self.root);
            found |= touches(op).into_iter().any(|it| it.1.writes && own(it.0));
        });
        found
    }

    fn block(&mut self, block: Block) {
        let mut is_open = false;
        for op in block.ops() {
            let mut meets = false;
            op.walk(&mut |it| meets |= is_meeting(it));
            if meets {
                op.regions()
                    .filter_map(Region::entry)
                    .for_each(|it| self.block(it));
                is_open = false;
            } else if self.writes(op) {
                if !std::mem::replace(&mut is_open, true) {
                    let stores = is_reached_by_all(op, self.facts).then(Vec::new);
                    self.found.push(Run {
                        ops: Vec::new(),
                        stores,
                    });
                }
                let run = self.found.last_mut().expect("a run is open");
                run.ops.push(op);
                let place = (self.root, self.facts);
                run.stores = run.stores.take().and_then(|mut stores| {
                    self.numbering.stores(op, place, &[], &mut stores)?;
                    stores.sort_unstable();
                    Some(stores)
                });
            } else if reaches(op, self.root, self.facts) {
                is_open = false;
            }
        }
    }
}

/// The ops of each renewal of an allocation.
fn renewals(kernel: Op, root: Value, facts: &Facts) -> Vec<Vec<Op>> {
    let mut runs = Runs {
        root,
        facts,
        numbering: Numbering::default(),
        found: Vec::new(),
    };
    runs.block(kernel.body());
    let mut runs = runs.found;
    let is_like_first = |run: &&Run| run.stores.is_some() && run.stores == runs[0].stores;
    let others = runs.split_off(runs.iter().take_while(is_like_first).count());
    // In a loop, what follows a renewal comes before it too.
    let around = others
        .first()
        .and_then(|it| ancestors(it.ops[0]).filter(|it| is_loop(*it)).last());
    runs.retain(|run| !around.is_some_and(|it| it.contains(run.ops[0])));
    runs.into_iter().map(|it| it.ops).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Access {
    Read(Value),
    Write(Value),
    /// The first op of a renewal, which stands for all of it.
    Renewal(Value),
    /// It may be to anything.
    Unknown,
}

/// What a kernel does to memory, in order.
enum Event {
    Access(Access),
    Meeting(Op),
    /// A loop has ended. It has these barriers, and is followed by another if any is dropped.
    End(Vec<Op>),
    /// Any one of the ways is taken.
    Choice(Vec<Vec<Event>>),
    /// It happens once or more.
    Repetition(Vec<Event>),
}

/// For each op of a renewal: its allocation, and whether the op is the first. An op may renew several.
type Renewing = FxHashMap<Op, Vec<(Value, bool)>>;

fn events(block: Block, facts: &Facts, renewing: &Renewing) -> Vec<Event> {
    let mut all = Vec::new();
    for op in block.ops() {
        let firsts = renewing.get(&op).into_iter().flatten().filter(|it| it.1);
        all.extend(firsts.map(|it| Event::Access(Access::Renewal(it.0))));
        let inner = op.regions().filter_map(Region::entry);
        let mut ways = Vec::from_iter(inner.map(|it| events(it, facts, renewing)));
        if is_meeting(op) {
            all.push(Event::Meeting(op));
        } else if op.region_count() > 0 {
            // A loop may end after any of its regions, or never run, and a branch may have one arm.
            ways.push(Vec::new());
            all.push(match is_loop(op) {
                true => Event::Repetition(vec![Event::Choice(ways)]),
                false => Event::Choice(ways),
            });
            if op.is(Kind::ScfFor) {
                all.push(Event::End(
                    op.body().ops().filter(|it| is_meeting(*it)).collect(),
                ));
            }
        } else if is_ordering(op) {
            all.push(Event::Access(Access::Unknown));
        } else {
            for (place, touch) in touches(op) {
                let is_renewing = |root| {
                    let around = ancestors(op).chain([op]).filter_map(|it| renewing.get(&it));
                    around.flatten().any(|it| it.0 == root)
                };
                all.extend(
                    match facts.memory(place).root {
                        None => Some(Access::Unknown),
                        Some(root) if is_renewing(root) => None,
                        Some(root) if touch.writes => Some(Access::Write(root)),
                        Some(root) => Some(Access::Read(root)),
                    }
                    .map(Event::Access),
                );
            }
        }
    }
    all
}

/// The accesses since the last barrier that stays, each with whether a dropped one lies after it.
type Open = FxHashSet<(Access, bool)>;

/// Visits each pair of accesses that no barrier parts, with whether a dropped one lies between them.
fn trace(
    events: &[Event],
    dropped: &FxHashSet<Op>,
    open: &mut Open,
    visit: &mut impl FnMut([Access; 2], bool),
) {
    for event in events {
        match event {
            Event::Access(access) => {
                open.iter().for_each(|it| visit([it.0, *access], it.1));
                open.insert((*access, false));
            }
            Event::Meeting(op) if dropped.contains(op) => {
                *open = open.iter().map(|it| (it.0, true)).collect()
            }
            Event::End(own) if !own.iter().any(|it| dropped.contains(it)) => {}
            Event::Meeting(_) | Event::End(_) => open.clear(),
            Event::Choice(ways) => {
                let before = std::mem::take(open);
                for way in ways {
                    let mut inside = before.clone();
                    trace(way, dropped, &mut inside, visit);
                    open.extend(inside);
                }
            }
            Event::Repetition(body) => loop {
                let mut inside = open.clone();
                trace(body, dropped, &mut inside, visit);
                if inside.is_subset(open) {
                    break;
                }
                open.extend(inside);
            },
        }
    }
}

/// The allocations that need a second half if these barriers go. `None` if that is not enough.
fn needed_halves(events: &[Event], dropped: &FxHashSet<Op>) -> Option<FxHashSet<Value>> {
    use Access::*;
    let (mut needed, mut is_safe) = (FxHashSet::default(), true);
    trace(
        events,
        dropped,
        &mut Open::default(),
        &mut |pair, was_parted| match pair {
            _ if !was_parted => {}
            [Read(_), Read(_)] => {}
            [Read(a), Renewal(b)] if a == b => _ = needed.insert(a),
            [
                Read(a) | Write(a) | Renewal(a),
                Read(b) | Write(b) | Renewal(b),
            ] if a != b => {}
            _ => is_safe = false,
        },
    );
    is_safe.then_some(needed)
}

/// All accesses to `allocations` are known.
pub fn find(
    kernel: Op,
    facts: &Facts,
    allocations: impl Iterator<Item = Op>,
    crossings: &Crossings,
) -> Halves {
    let mut renewing = Renewing::default();
    for root in allocations.map(|it| it.result(0)) {
        for ops in renewals(kernel, root, facts) {
            (ops.iter())
                .for_each(|it| renewing.entry(*it).or_default().push((root, *it == ops[0])));
        }
    }
    // Two turns with no barrier between them would reach the half that others still read.
    let mut hasty = FxHashSet::default();
    let mut note = |pair: [Access; 2], _| {
        if let [Access::Renewal(a), Access::Renewal(b)] = pair
            && a == b
        {
            hasty.insert(a);
        }
    };
    let all = events(kernel.body(), facts, &renewing);
    trace(&all, &FxHashSet::default(), &mut Open::default(), &mut note);
    (renewing.values_mut()).for_each(|all| all.retain(|it| !hasty.contains(&it.0)));

    let all = events(kernel.body(), facts, &renewing);
    let mut halves = Halves::default();
    kernel.walk(&mut |op| {
        if !is_meeting(op)
            || Space::of(op) != Space::Workgroup
            || !is_reached_by_all(op, facts)
            || crossings.is_crossed(op)
        {
            return;
        }
        let is_useful =
            needed_halves(&all, &FxHashSet::from_iter([op])).is_some_and(|it| !it.is_empty());
        halves.dropped.insert(op);
        match needed_halves(&all, &halves.dropped).filter(|_| is_useful) {
            Some(needed) => halves
                .doubled
                .extend(needed.iter().filter_map(|it| it.defining_op())),
            None => _ = halves.dropped.remove(&op),
        }
    });
    let parents = halves.dropped.iter().filter_map(|it| it.parent());
    halves.closed = parents.filter(|it| it.is(Kind::ScfFor)).collect();
    for (op, roots) in renewing {
        let firsts = roots
            .into_iter()
            .filter(|it| it.1)
            .filter_map(|it| it.0.defining_op());
        let doubled = firsts.filter(|it| halves.doubled.contains(it));
        halves.renewals.insert(op, doubled.collect());
    }
    halves
}
