//! Brings all invocations of a workgroup to each *meeting*, as Vulkan demands of a barrier.
//!
//! A branch or a loop that holds a meeting, and that invocations may take differently, is taken by all.
//! A mask says who is really there. What lies between two meetings is then guarded by the mask, and each
//! meeting is told of it. A loop goes on until the workgroup votes that nobody is left in it.

use super::{
    marker::{Marker, Markers, set_mask},
    uniformity::Uniformity,
};
use crate::{
    emit::Emitter,
    foreign,
    lowered::{loop_blocks, ops_where, terminator},
};
use loom_dialects::{Block, Builder, Literal, Op, Scalar, Type, Value, words::IntPredicate::Slt};
use rustc_hash::FxHashSet;

struct Lockstep<'a> {
    e: Emitter<'a>,
    markers: &'a Markers,
    /// The meetings, and the branches and loops that hold one.
    meetings: &'a FxHashSet<Op>,
    uniformity: Uniformity<'a>,
    /// They are erased at the end, so that no new op or value is taken for one of theirs.
    replaced: Vec<Op>,
}

pub fn run(e: &Emitter, function: Op, markers: &Markers, is_meeting: impl Fn(&Marker) -> bool) {
    let mut meetings = FxHashSet::default();
    for (op, _) in markers
        .all_in(function)
        .iter()
        .filter(|it| is_meeting(&it.1))
    {
        let mut outer = std::iter::successors(Some(*op), |it| it.parent());
        outer.any(|it| it == function || !meetings.insert(it));
    }
    if meetings.is_empty() {
        return;
    }
    let mut lockstep = Lockstep {
        e: *e,
        markers,
        meetings: &meetings,
        uniformity: Uniformity::of(e.entry(), markers, &meetings),
        replaced: Vec::new(),
    };
    lockstep.sequence(&contents(e.entry()), None);
    lockstep.replaced.into_iter().for_each(Op::erase);
}

/// All but the terminator.
fn contents(block: Block) -> Vec<Op> {
    Vec::from_iter(block.ops().filter(|it| it.next().is_some()))
}

fn types_of(values: impl IntoIterator<Item = Value>) -> Vec<Type> {
    Vec::from_iter(values.into_iter().map(Value::mlir_type))
}

/// What a masked invocation has in the place of a value.
fn filler(e: &Emitter, ty: Type) -> Value {
    match foreign::address_space_of(ty) {
        Some(_) => e.value("llvm.mlir.zero", &[], &[], ty),
        None => e.constant(ty, Literal::Int(0)),
    }
}

/// `new` where `condition` holds, and otherwise `old`.
fn select_all(e: &Emitter, condition: Value, new: &[Value], old: &[Value]) -> Vec<Value> {
    Vec::from_iter(
        new.iter()
            .zip(old)
            .map(|it| e.select(condition, *it.0, *it.1)),
    )
}

impl Lockstep<'_> {
    fn sequence(&mut self, ops: &[Op], mask: Option<Value>) {
        let meetings = self.meetings;
        for phase in ops.split_inclusive(|it| meetings.contains(it)) {
            let last = phase.last().filter(|it| meetings.contains(it));
            if let Some(mask) = mask {
                self.guard(&phase[..phase.len() - usize::from(last.is_some())], mask);
            }
            match (last, mask) {
                (Some(&op), _) if op.region_count() > 0 => self.control(op, mask),
                (Some(&op), Some(mask)) => set_mask(op, mask),
                _ => {}
            }
        }
    }

    /// Keeps masked invocations from all that is not pure among these neighbours.
    fn guard(&self, ops: &[Op], mask: Value) {
        let matters = |op: &Op| !self.markers.is_pure(*op);
        let (Some(first), Some(last)) =
            (ops.iter().position(matters), ops.iter().rposition(matters))
        else {
            return;
        };
        let is_shared =
            |op: &Op| !matters(op) && op.results().all(|it| !self.uniformity.varies(it));
        let (shared, own): (Vec<Op>, Vec<Op>) =
            ops[first..=last].iter().partition(|it| is_shared(it));
        let e = self.e.at(Builder::before(ops[first]));
        shared
            .iter()
            .for_each(|op| op.move_to(e.builder().block(), Some(ops[first])));

        let members = FxHashSet::from_iter(own.iter().copied());
        let is_outside = |user: Op| {
            !std::iter::successors(Some(user), |it| it.parent()).any(|it| members.contains(&it))
        };
        let escaping = own.iter().flat_map(|op| op.results()).filter_map(|value| {
            let uses = Vec::from_iter(value.uses().filter(|it| is_outside(it.0)));
            (!uses.is_empty()).then_some((value, uses))
        });
        let (values, uses): (Vec<_>, Vec<_>) = escaping.unzip();
        let types = types_of(values.iter().copied());
        let (branch, [taken, skipped]) = e.open_if(mask, &types);
        own.iter().for_each(|op| op.move_to(taken, None));
        e.at_end(taken).yield_values(&values);
        let e = e.at_end(skipped);
        e.yield_values(&Vec::from_iter(types.iter().map(|ty| filler(&e, *ty))));
        for (result, uses) in branch.results().zip(uses) {
            (uses.into_iter()).for_each(|(user, position)| user.set_operand(position, result));
        }
    }

    fn control(&mut self, op: Op, mask: Option<Value>) {
        if !self.uniformity.divides(op) {
            for block in op.regions().filter_map(|it| it.entry()) {
                self.sequence(&contents(block), mask);
            }
            return;
        }
        let e = self.e.at(Builder::before(op));
        let results = match op.mlir_name() {
            "scf.if" => self.branch(&e, op, mask),
            "scf.for" => self.counted_loop(&e, op, mask.unwrap_or(e.bool(true))),
            _ => self.while_loop(&e, op, mask.unwrap_or(e.bool(true))),
        };
        op.results()
            .zip(results)
            .for_each(|(old, new)| old.replace_with(new));
        self.replaced.push(op);
    }

    /// Moves the ops of `block` to `e`, under `mask`, and returns what its terminator is given.
    fn inline(
        &mut self,
        e: &Emitter,
        block: Block,
        arguments: &[Value],
        mask: Value,
    ) -> Vec<Value> {
        block
            .arguments()
            .zip(arguments)
            .for_each(|(old, new)| old.replace_with(*new));
        let ops = contents(block);
        for op in &ops {
            e.builder().insert(*op);
        }
        self.sequence(&ops, Some(mask));
        Vec::from_iter(terminator(block).operands())
    }

    /// Whether any invocation of the workgroup has `mask`.
    fn vote(&self, e: &Emitter, mask: Value) -> Value {
        let vote = self.markers.emit(e, Marker::Vote, &[], &[e.ty(Scalar::I1)]);
        set_mask(vote, mask);
        vote.result(0)
    }

    fn branch(&mut self, e: &Emitter, op: Op, mask: Option<Value>) -> Vec<Value> {
        let (condition, types) = (op.operand(0), types_of(op.results()));
        let [yes, no] = [condition, e.not(condition)]
            .map(|holds| mask.map_or(holds, |mask| e.andi(mask, holds)));
        let mut arm = |region: usize, mask: Value| {
            let Some(block) = op.region(region).entry() else {
                return Vec::new();
            };
            let is_loop = |it: Op| {
                self.meetings.contains(&it) && it.region_count() > 0 && it.mlir_name() != "scf.if"
            };
            // A loop that nobody reaches may never end.
            if block.ops().all(|it| ops_where(it, is_loop).is_empty()) {
                return self.inline(e, block, &[], mask);
            }
            let fillers = |e: &Emitter| Vec::from_iter(types.iter().map(|ty| filler(e, *ty)));
            let is_taken = self.vote(e, mask);
            e.branch(
                is_taken,
                &types,
                |e| self.inline(e, block, &[], mask),
                fillers,
            )
        };
        select_all(e, condition, &arm(0, yes), &arm(1, no))
    }

    fn counted_loop(&mut self, e: &Emitter, op: Op, mask: Value) -> Vec<Value> {
        let [lower, upper, step] = [0, 1, 2].map(|it| op.operand(it));
        let starts = Vec::from_iter([lower].into_iter().chain(op.operands().skip(3)));
        let types = [vec![mask.mlir_type()], types_of(starts.iter().copied())].concat();
        let (new, [test, body]) = e.open_while(&starts, &types);

        let (at, carried) = (e.at_end(test), Vec::from_iter(test.arguments()));
        let goes_on = at.andi(mask, at.cmpi(Slt, carried[0], upper));
        at.continue_if(
            self.vote(&at, goes_on),
            &[&[goes_on], &carried[..]].concat(),
        );

        let (at, is_active) = (e.at_end(body), body.argument(0));
        let carried = Vec::from_iter(body.arguments().skip(1));
        let old = op.region(0).entry().expect("a loop has a body");
        let next = self.inline(&at, old, &carried, is_active);
        let next = [vec![at.addi(carried[0], step)], next].concat();
        at.yield_values(&select_all(&at, is_active, &next, &carried));
        Vec::from_iter(new.results().skip(2))
    }

    /// The new loop also carries who is still in it, and the results of those who have left.
    fn while_loop(&mut self, e: &Emitter, op: Op, mask: Value) -> Vec<Value> {
        let ([old_test, old_body], count) = (loop_blocks(op), op.operand_count());
        let types = types_of(op.results());
        let fillers = types.iter().map(|ty| filler(e, *ty));
        let starts = Vec::from_iter([mask].into_iter().chain(op.operands()).chain(fillers));
        let (new, [test, body]) = e.open_while(&starts, &[vec![mask.mlir_type()], types].concat());

        let (at, carried) = (e.at_end(test), Vec::from_iter(test.arguments()));
        let given = self.inline(&at, old_test, &carried[1..=count], carried[0]);
        let results = select_all(&at, carried[0], &given[1..], &carried[1 + count..]);
        let goes_on = at.andi(carried[0], given[0]);
        at.continue_if(self.vote(&at, goes_on), &[vec![goes_on], results].concat());

        let (at, carried) = (e.at_end(body), Vec::from_iter(body.arguments()));
        let next = self.inline(&at, old_body, &carried[1..], carried[0]);
        at.yield_values(&[&carried[..1], &next, &carried[1..]].concat());
        Vec::from_iter(new.results().skip(1))
    }
}
