//! Keeps a trip of a loop from writing workgroup memory that a slower invocation still uses in an
//! earlier trip.
//!
//! Where the workgroup is together, a barrier does that. In a loop where it is not, invocations cannot
//! wait for one another. Then either each of them touches the same bytes in every trip, or those that
//! cannot talk to each other get copies of their own.

use super::{
    Lifetime, allocates_workgroup_memory, blocks_around, blocks_of, is_allocation, is_loop,
    meetings::{Meetings, is_workgroup_barrier},
};
use crate::{Entry, Uniformity, symbols::Symbols};
use loom_dialects::{
    Block, Builder, Diagnostic, Field, Kind, Literal, Op, Region, Trait, Ty, Value,
    words::{Ordering, Space},
};
use rustc_hash::FxHashSet;
use std::iter::successors;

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

/// The ops around `op` in its kernel, the outermost first.
fn controls_around(op: Op) -> Vec<Op> {
    let around = successors(op.parent(), |it| it.parent());
    let mut around: Vec<_> = around.take_while(|it| !it.has(Trait::Symbol)).collect();
    around.reverse();
    around
}

fn unnamed_before(op: Op) -> Builder {
    Builder::before(op).with_loc(op.loc().with_notes(&Default::default()))
}

fn meet_before(op: Op, scope: &str) {
    if !op.previous().is_some_and(is_workgroup_barrier) {
        (unnamed_before(op).op(Kind::KernelBarrier))
            .set(Field::Space, Space::Workgroup)
            .set(Field::Scope, scope)
            .set(Field::Ordering, Ordering::AcqRel)
            .finish();
    }
}

/// Whether each invocation accesses the same bytes of the allocation in every trip of `the_loop`.
fn keeps_its_bytes(the_loop: Op, allocation: Op, lifetime: &Lifetime) -> bool {
    let mut pending: Vec<Value> = Vec::new();
    let mut is_plain = true;
    the_loop.walk(&mut |op| {
        if !lifetime.is_accessed_by(op) {
            return;
        }
        is_plain &= !op.is(Kind::FuncCall) && !op.is(Kind::LowInvoke);
        let data = [Field::Value, Field::Passthrough].map(|it| op.optional(it));
        pending.extend(op.operands().filter(|it| !data.contains(&Some(*it))));
        for control in successors(op.parent(), |it| it.parent()).take_while(|it| *it != the_loop) {
            match control.kind() {
                Some(Kind::ScfFor) => pending.extend(control.operands().take(3)),
                Some(Kind::ScfIf | Kind::ScfSwitch) => pending.push(control.operand(0)),
                _ => is_plain = false,
            }
        }
    });
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop().filter(|_| is_plain) {
        let owner = value
            .defining_op()
            .or(value.block().and_then(Block::parent_op));
        match owner.filter(|it| the_loop.contains(*it) && seen.insert(value)) {
            None => {}
            Some(op) if op == allocation => {}
            Some(op) if op.is(Kind::ScfFor) && op != the_loop && value == op.body().argument(0) => {
                pending.extend(op.operands().take(3));
            }
            Some(op) if op.has(Trait::NoMemoryEffect) && op.region_count() == 0 => {
                pending.extend(op.operands())
            }
            Some(_) => is_plain = false,
        }
    }
    is_plain
}

impl Meetings<'_> {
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

    /// The copy that a trip takes depends on those that the loop still holds, so all invocations must
    /// hold the same ones.
    fn check_holders(&self, kernel: Op, op: Op, lifetime: &Lifetime) -> Result<(), Diagnostic> {
        let decides = |control: Op| {
            let is_own = |it: &Value| it.block().and_then(Block::parent_op) == Some(control);
            lifetime.holders.iter().any(is_own)
                || control.results().any(|it| lifetime.reached.contains(&it)) && {
                    let later = Lifetime::of(control).reached;
                    lifetime.holders.iter().any(|it| later.contains(it))
                }
        };
        let mut parting = None;
        kernel.walk(&mut |control| {
            if parting.is_none()
                && decides(control)
                && !self.is_joint(control, Uniformity::Workgroup)
            {
                parting = Some(control);
            }
        });
        parting.map_or(Ok(()), |control| {
            let message = "a loop carries this workgroup allocation to its next trip, \
                so the whole workgroup must keep the same one";
            Err(op.error(message).with_note(
                control.loc().span(),
                "invocations may keep different ones here",
            ))
        })
    }

    /// Whether invocations meet between the allocation and its last access.
    fn may_pass_between_invocations(&self, op: Op, lifetime: &Lifetime) -> bool {
        let users = lifetime
            .reached
            .iter()
            .flat_map(|it| it.uses())
            .map(|it| it.0);
        let users: Vec<_> = users.chain([op]).collect();
        let holds_all = |block: &Block| {
            users
                .iter()
                .all(|it| blocks_around(*it).any(|it| it == *block))
        };
        let mut ops: Vec<_> = (blocks_around(op)
            .find(holds_all)
            .into_iter()
            .flat_map(Block::ops))
        .skip_while(|it| !it.contains(op))
        .collect();
        while ops
            .pop_if(|last| !users.iter().any(|it| last.contains(*it)))
            .is_some()
        {}
        let carrier = lifetime
            .holders
            .iter()
            .filter_map(|it| it.block()?.parent_op());
        (ops.into_iter().chain(carrier)).any(|it| self.holds_meeting(it, Uniformity::Subgroup))
    }

    fn make_private(&self, op: Op, lifetime: &Lifetime) -> Result<(), Diagnostic> {
        let users = lifetime.reached.iter().flat_map(|it| it.uses());
        let needs_space =
            |user: &Op| user.is(Kind::BufferAssumeMemorySpace) || user.has(Trait::Synchronizes);
        if let Some(user) = users
            .map(|it| it.0)
            .filter(needs_space)
            .min_by_key(|it| it.loc().span().map(|it| it.line))
        {
            let message = "invocations may be in different trips of this loop, \
                so each needs a private copy of this allocation";
            return Err(op
                .error(message)
                .with_note(user.loc().span(), "it must be workgroup memory here"));
        }
        op.set_attr(Field::Space, op.ctx().string(Space::Private.name()));
        Ok(())
    }

    fn copy_for_each_subgroup(&self, op: Op) {
        let most = self
            .facts
            .range_at(op.value(Field::Bytes), op)
            .high
            .clamp(0, 1 << 32) as u64;
        let stride =
            most.next_multiple_of(op.int(Field::Align).unwrap_or(1).min(1 << 32) as u64) as i64;
        let total = unnamed_before(op).constant(Literal::Int(stride * self.subgroups), &Ty::OFFSET);
        op.set_operand(0, total);
        let uses: Vec<_> = op.result(0).uses().collect();
        let b = unnamed_before(op.next().expect("a block ends in a terminator"));
        let subgroup = b.op(Kind::KernelSubgroupId).finish_as(&Ty::INDEX);
        let start =
            (b.op(Kind::IndexMul).value(Field::Lhs, subgroup)).value(Field::Rhs, b.index(stride));
        let own = (b.op(Kind::BufferAdvance).value(Field::Buffer, op.result(0)))
            .value(Field::Bytes, start.finish_as(&Ty::INDEX))
            .finish_as(&Ty::Buffer);
        uses.into_iter()
            .for_each(|(user, position)| user.set_operand(position, own));
    }

    fn separate(&self, kernel: Op, op: Op) -> Result<(), Diagnostic> {
        let lifetime = Lifetime::of(op);
        if !lifetime.holders.is_empty()
            && let Err(refusal) = self.check_holders(kernel, op, &lifetime)
        {
            return match self.may_pass_between_invocations(op, &lifetime) {
                true => Err(refusal),
                false => self.make_private(op, &lifetime),
            };
        }
        // `buffer.alloca.init` is a collective, and waits by itself.
        if !op.is(Kind::BufferAlloca) || !self.is_racing(op, &lifetime) {
            return Ok(());
        }
        let around = controls_around(op);
        let [workgroup, subgroup] = [Uniformity::Workgroup, Uniformity::Subgroup].map(|scope| {
            around
                .iter()
                .take_while(|it| self.is_joint(**it, scope))
                .count()
        });
        let roams = |joint: usize| {
            let the_loop = around[joint..].iter().copied().find(is_loop);
            the_loop.filter(|it| !keeps_its_bytes(*it, op, &lifetime))
        };
        let subgroups_talk = |the_loop| self.holds_meeting(the_loop, Uniformity::Subgroup);
        match roams(workgroup) {
            Some(the_loop) if !subgroups_talk(the_loop) || roams(subgroup).is_some() => {
                return self.make_private(op, &lifetime);
            }
            Some(_) => self.copy_for_each_subgroup(op),
            None => {}
        }
        let place = |joint: usize| around.get(joint).copied().unwrap_or(op);
        if around[..workgroup].iter().any(is_loop) {
            meet_before(place(workgroup), "workgroup");
        }
        if (around[workgroup..subgroup].iter()).any(|it| is_loop(it) && subgroups_talk(*it)) {
            meet_before(place(subgroup), "subgroup");
        }
        Ok(())
    }
}

/// `module` is specialized, so a call that allocates workgroup memory lies in no branch or loop.
pub(crate) fn separate(module: Op) -> Result<(), Diagnostic> {
    let symbols = Symbols::of(module);
    let functions = &|name: &str| symbols.get(name).filter(|it| it.is(Kind::FuncDef));
    for kernel in module.body().ops().filter(|op| op.is(Kind::KernelDef)) {
        let Some(entry) = Entry::of(kernel) else {
            continue;
        };
        let (mut calls, mut repeated) = (Vec::new(), Vec::new());
        kernel.walk(&mut |op| match op.kind() {
            Some(Kind::FuncCall) if allocates_workgroup_memory(op, functions) => calls.push(op),
            _ if is_allocation(op) && Space::of(op) == Space::Workgroup => {
                repeated.extend(controls_around(op).iter().any(is_loop).then_some(op));
            }
            _ => {}
        });
        calls
            .into_iter()
            .skip(1)
            .for_each(|call| meet_before(call, "workgroup"));
        if !repeated.is_empty() {
            let meetings = Meetings::new(kernel, entry, functions);
            (repeated.into_iter()).try_for_each(|op| meetings.separate(kernel, op))?;
        }
    }
    Ok(())
}
