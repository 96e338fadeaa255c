//! Divides the body of a loop into the loads that move ahead and the rest.

use crate::{
    Facts, Uniformity,
    edit::{self, each_use},
    effects::{access, holds_collective, is_inert},
    is_inserted_check,
    symbols::Symbols,
};
use loom_dialects::{
    Block, Builder, Diagnostic, Dialect, Field, Kind, Mapping, Op, Trait, Value, words::Space,
};
use rustc_hash::FxHashSet;

type Result<T> = std::result::Result<T, Diagnostic>;

pub(super) struct Split {
    /// The ops of the body whose results are queued, in order: loads, and regions around loads.
    pub roots: Vec<Op>,
    /// The roots, and all in the body that their addresses and guards need.
    pub producer: FxHashSet<Op>,
    /// The branches whose loads have been taken out into a root of their own.
    pub divided: FxHashSet<Op>,
    /// The loads that move ahead.
    pub reads: usize,
    /// Whether the body stores to workgroup memory or has a barrier.
    pub is_staging: bool,
}

struct Splitter {
    the_loop: Op,
    loads: FxHashSet<Op>,
    /// The values that only the consumer can compute, each with the reason.
    late: rustc_hash::FxHashMap<Value, &'static str>,
    divided: FxHashSet<Op>,
}

fn refuse(the_loop: Op, culprit: Op, reason: String) -> Diagnostic {
    let error = the_loop.error(format!("this loop cannot be pipelined: {reason}"));
    error.with_note(
        culprit.loc().span(),
        format!("because of this `{}`", culprit.name()),
    )
}

/// Checks what the body does, and says whether it stages data through workgroup memory.
fn is_staging(the_loop: Op, ops: &[Op], facts: &Facts, symbols: &Symbols) -> Result<bool> {
    let mut is_staging = false;
    let varies = (0..2).any(|it| facts.uniformity(the_loop.operand(it)) == Uniformity::Varying);
    for op in ops.iter().copied() {
        let fail = |reason: &str| Err(refuse(the_loop, op, reason.into()));
        let meets = match op.kind() {
            Some(Kind::KernelBarrier | Kind::KernelBarrierArrive) => {
                Space::of(op) == Space::Workgroup
            }
            Some(
                Kind::KernelBarrierWait
                | Kind::SanitizerRaceSync
                | Kind::SanitizerRaceFragmentAccess,
            ) => true,
            _ => op.has(Trait::WorkgroupCollective),
        };
        // Checks, prints and hints stay in the consumer, and write nothing that a load could see.
        let is_harmless = op.kind().is_some_and(|it| {
            matches!(
                it,
                Kind::KernelAssert | Kind::KernelPrint | Kind::ViewPrefetch
            ) || it.dialect() == Dialect::Sanitizer
        });
        match access(op, facts) {
            _ if varies && op.region_count() == 0 && holds_collective(op, symbols) => {
                return fail("it holds a collective, and its bounds may differ between lanes");
            }
            Some(it) if it.writes && it.memory.space != Space::Workgroup => {
                return fail("it stores outside workgroup memory");
            }
            Some(it) => is_staging |= it.writes,
            None if meets => is_staging = true,
            None if is_inert(op) || is_harmless => {}
            None => return fail("it holds an op that loads may not move across"),
        }
    }
    Ok(is_staging)
}

/// Moves what computes `value` in front of the loop, if every trip gives the same.
fn hoist(value: Value, the_loop: Op) -> bool {
    if value.block() != Some(the_loop.body()) {
        return true;
    }
    let is_movable = |op: &Op| op.has(Trait::Pure) && op.region_count() == 0;
    value.defining_op().filter(is_movable).is_some_and(|op| {
        let is_invariant = op.operands().all(|it| hoist(it, the_loop));
        if is_invariant {
            let around = the_loop.parent_block().expect("a loop is in a block");
            op.move_to(around, Some(the_loop));
        }
        is_invariant
    })
}

pub(super) fn split(the_loop: Op, facts: &Facts, symbols: &Symbols) -> Result<Split> {
    let body = the_loop.body();
    let mut ops = Vec::new();
    body.ops().for_each(|op| op.walk(&mut |it| ops.push(it)));
    let is_staging = is_staging(the_loop, &ops, facts, symbols)?;
    let moves = |op: &Op| {
        access(*op, facts)
            .is_some_and(|it| !it.writes && (!is_staging || it.memory.space.is_global()))
    };
    let mut splitter = Splitter {
        the_loop,
        loads: ops.into_iter().filter(moves).collect(),
        late: body
            .arguments()
            .skip(1)
            .map(|it| (it, "a carried value"))
            .collect(),
        divided: FxHashSet::default(),
    };
    let reads = splitter.loads.len();
    let roots = splitter.roots(body)?;
    for root in &roots {
        let varies = |value: Value| !hoist(value, the_loop);
        if root.results().any(|it| it.ty().mentions().any(varies)) {
            return Err(refuse(
                the_loop,
                *root,
                "the type of a loaded value changes between iterations".into(),
            ));
        }
    }
    let producer = slice(body, &roots);
    Ok(Split {
        roots,
        producer,
        divided: splitter.divided,
        reads,
        is_staging,
    })
}

/// `roots`, with the ops of `block` that they depend on.
pub(super) fn slice(block: Block, roots: &[Op]) -> FxHashSet<Op> {
    let mut ops: FxHashSet<Op> = roots.iter().copied().collect();
    let mut pending = roots.to_vec();
    while let Some(op) = pending.pop() {
        each_use(op, &mut |value| {
            let definition = value
                .defining_op()
                .filter(|it| it.parent_block() == Some(block));
            pending.extend(definition.filter(|it| ops.insert(*it)));
        });
    }
    ops
}

impl Splitter {
    /// Why the op must stay in the consumer, if it must.
    fn lateness(&self, root: Op) -> Option<&'static str> {
        let mut reason = None;
        root.walk(&mut |op| {
            let own = match op {
                _ if self.loads.contains(&op) || is_inserted_check(op) => None,
                _ if op.has(Trait::Convergent) => Some("a collective or a barrier"),
                _ if !is_inert(op) || op.has(Trait::Allocates) => {
                    Some("workgroup memory or another effect")
                }
                _ => None,
            };
            reason = reason
                .or(own)
                .or_else(|| op.operands().find_map(|it| self.late.get(&it).copied()));
        });
        reason
    }

    fn holds_load(&self, root: Op) -> bool {
        let mut found = false;
        root.walk(&mut |op| found |= self.loads.contains(&op));
        found
    }

    /// Whether a branch only yields what it loads. Computing with it would wait for the load.
    fn only_loads(&self, op: Op) -> bool {
        let blocks = op.regions().filter_map(|it| it.entry());
        blocks
            .flat_map(Block::ops)
            .filter(|it| self.holds_load(*it))
            .all(|inner| {
                inner
                    .results()
                    .flat_map(Value::uses)
                    .all(|it| it.0.is(Kind::ScfYield))
                    && self.only_loads(inner)
            })
    }

    /// The ops of `block` that move ahead whole. It divides the branches that cannot.
    fn roots(&mut self, block: Block) -> Result<Vec<Op>> {
        let mut roots = Vec::new();
        for op in edit::body_ops(block) {
            let is_branch = op.is(Kind::ScfIf) || op.is(Kind::ScfSwitch);
            let fail = |reason| {
                refuse(
                    self.the_loop,
                    op,
                    format!("a load that must move ahead depends on {reason}"),
                )
            };
            match self.lateness(op) {
                _ if !self.holds_load(op) => {}
                None if !is_branch || self.only_loads(op) => roots.push(op),
                Some(reason) if !is_branch => return Err(fail(reason)),
                _ => match self.late.get(&op.operand(0)) {
                    Some(reason) => return Err(fail(reason)),
                    None => roots.push(self.divide(op)?),
                },
            }
            if let Some(reason) = self.lateness(op) {
                self.late.extend(op.results().map(|it| (it, reason)));
            }
        }
        Ok(roots)
    }

    /// Takes the loads of a branch out into a branch of their own before it, and returns that.
    fn divide(&mut self, op: Op) -> Result<Op> {
        let mut arms = Vec::new();
        for region in op.regions() {
            let roots = region.entry().map(|it| self.roots(it)).transpose()?;
            arms.push((region.entry(), roots.unwrap_or_default()));
        }
        let loaded: Vec<Value> = arms
            .iter()
            .flat_map(|it| &it.1)
            .flat_map(|it| it.results())
            .collect();
        let builder = Builder::before(op).with_loc(op.loc().with_notes(&Default::default()));
        let field = if op.is(Kind::ScfIf) {
            Field::Condition
        } else {
            Field::Selector
        };
        let start = builder
            .op(op.kind().unwrap_or(Kind::ScfIf))
            .attrs_of(op)
            .value(field, op.operand(0));
        let ahead = start
            .regions(arms.len())
            .results(loaded.iter().map(|it| it.ty()))
            .finish();
        for ((source, roots), region) in arms.iter().zip(ahead.regions()) {
            let inside = Builder::at_end(region.add_empty_block(), builder.loc);
            let mut mapping = Mapping::default();
            if let Some(source) = source {
                let needed = slice(*source, roots);
                for old in source.ops().filter(|it| needed.contains(it)) {
                    self.copy_marks(old, inside.clone_op(old, &mut mapping));
                }
            }
            let value = |old: &Value| match old.block() == *source {
                true => Some(mapping.get(*old)),
                false => edit::filler(&inside, &old.ty()),
            };
            let values: Option<Vec<Value>> = loaded.iter().map(value).collect();
            let no_filler = || {
                refuse(
                    self.the_loop,
                    op,
                    "a guarded value has a type that cannot be queued".into(),
                )
            };
            edit::end_with_yield(&inside, values.ok_or_else(no_filler)?);
        }
        loaded
            .iter()
            .zip(ahead.results())
            .for_each(|(old, new)| old.replace_with(new));
        for root in arms.into_iter().flat_map(|it| it.1) {
            root.walk(&mut |it| _ = self.loads.remove(&it));
            root.erase();
        }
        self.divided.insert(op);
        Ok(ahead)
    }

    /// Marks the copies of the loads in `old`.
    fn copy_marks(&mut self, old: Op, new: Op) {
        let mut marks = Vec::new();
        old.walk(&mut |op| marks.push(self.loads.contains(&op)));
        let mut marks = marks.into_iter();
        new.walk(&mut |op| self.loads.extend(marks.next().filter(|it| *it).map(|_| op)));
    }
}
