//! Branches, which yield the slots that their arms change.

use super::{Address, Imported, Importer, Val, emit::known};
use loom_dialects::{Block, Builder, Field, Kind, Lanewise, Op, Trait, Ty, Value};

/// Arms with up to this many ops in all, none of which needs its guard, become a selection.
const MOST_SELECTED_OPS: usize = 8;

/// Whether a branch or a loop can yield the value, whatever it is.
pub fn can_be_yielded(value: Value) -> bool {
    matches!(value.ty(), Ty::Scalar(_) | Ty::Buffer) || value.ty().as_vector().is_some()
}

/// Whether the op has a defined result for any operands.
fn is_harmless(op: Op) -> bool {
    use Lanewise::*;
    let is_partial = matches!(
        op.lanewise(),
        Some(Shli | Shrsi | Shrui | Fptosi | Fptoui | IndexCast)
    );
    op.has(Trait::Pure) && !is_partial && !op.flags().has(loom_dialects::Flags::NSW)
}

impl Importer<'_> {
    /// Pairs the SSA values of two states of one object, and has `meet` give the joint one.
    pub(super) fn join(
        &mut self,
        a: &Val,
        b: &Val,
        meet: &mut impl FnMut(Value, Value) -> Value,
    ) -> Imported<Val> {
        Ok(match (a, b) {
            (Val::One(a), Val::One(b)) if a == b || can_be_yielded(*a) => Val::One(meet(*a, *b)),
            (Val::Address(a), Val::Address(b)) => Val::Address(Address {
                buffer: meet(a.buffer, b.buffer),
                offset: meet(a.offset, b.offset),
            }),
            (Val::Either(first, a), Val::Either(second, b)) => {
                let condition = meet(*first, *second);
                let sides = [
                    self.join(&a[0], &b[0], meet)?,
                    self.join(&a[1], &b[1], meet)?,
                ];
                Val::Either(condition, sides.into())
            }
            (Val::List(a), Val::List(b)) => {
                let parts = a.iter().zip(b.iter()).map(|(a, b)| self.join(a, b, meet));
                Val::List(parts.collect::<Imported<_>>()?)
            }
            _ if a == b => a.clone(),
            (Val::Variable(_) | Val::Address(_), Val::Variable(_) | Val::Address(_)) => {
                // Which object a pointer leads to is decided at run time, so both need addresses.
                _ = [a, b].map(|it| self.address(it));
                self.join(a, a, meet)?
            }
            (Val::Function(_), _) => return Err(self.unknown_function()),
            _ => {
                let message = "a view, a layout or a token cannot change in a branch or a loop";
                return Err(self.error(message));
            }
        })
    }

    /// An `if` statement. `arm` is given whether the condition holds.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        arm: &mut dyn FnMut(&mut Self, bool) -> Imported,
    ) -> Imported {
        let arm = &mut |this: &mut Self, holds| arm(this, holds).map(|()| Val::void());
        self.fork(condition, 0, arm).map(drop)
    }

    /// A branch that has a value.
    pub(super) fn choose(
        &mut self,
        condition: Value,
        arm: &mut dyn FnMut(&mut Self, bool) -> Imported<Val>,
    ) -> Imported<Val> {
        self.fork(condition, MOST_SELECTED_OPS, arm)
    }

    fn fork(
        &mut self,
        condition: Value,
        most_selected: usize,
        arm: &mut dyn FnMut(&mut Self, bool) -> Imported<Val>,
    ) -> Imported<Val> {
        if let Some(holds) = known(condition) {
            return self.scoped(|this| arm(this, holds != 0));
        }
        // An op's results are fixed when it is made, so the arms are built in a draft.
        let draft = self.b.op(Kind::ScfIf).finish();
        let blocks = [0, 1].map(|it| draft.region(it).add_empty_block());
        let before = self.body.values.clone();
        let mut states = [Vec::new(), Vec::new()];
        for (index, state) in states.iter_mut().enumerate() {
            let result = self.within(blocks[index], |this| {
                this.scoped(|this| arm(this, index == 0))
            })?;
            *state = std::mem::replace(&mut self.body.values, before.clone());
            state.push(result);
        }
        for (slot, old) in before.iter().enumerate() {
            let [yes, no] = states.each_mut().map(|it| &mut it[slot]);
            match (yes, no) {
                // An assumption holds only in its own arm.
                (yes, no) if self.body.slots[slot].is_frozen => {
                    (*yes, *no) = (old.clone(), old.clone())
                }
                (unset @ Val::Unset, set) | (set, unset @ Val::Unset) => {
                    *unset = self.stand_in(set, draft);
                }
                _ => {}
            }
        }
        let [yes, no] = states.each_mut().map(|it| &mut it[before.len()]);
        if self.stay_apart(yes, no) {
            let [for_yes, for_no] = [&*yes, &*no].map(|it| self.stand_in(it, draft));
            *yes = Val::Either(condition, [yes.clone(), for_no].into());
            *no = Val::Either(condition, [for_yes, no.clone()].into());
        }

        let mut pairs = Vec::new();
        self.join_states(&states, &mut |a, b| {
            if a != b && !pairs.contains(&[a, b]) {
                pairs.push([a, b]);
            }
            a
        })?;
        let ops = Vec::from_iter(
            blocks
                .iter()
                .flat_map(|it| it.ops())
                .take(most_selected + 1),
        );
        let results = if ops.len() <= most_selected && ops.iter().all(|it| is_harmless(*it)) {
            ops.iter().for_each(|op| _ = self.b.insert(*op));
            Vec::from_iter(pairs.iter().map(|pair| self.select(condition, *pair)))
        } else {
            self.finish_branch(condition, (draft, blocks), &pairs)
        };
        draft.erase();
        self.body.values = self.join_states(&states, &mut |a, b| {
            let position = pairs.iter().position(|it| *it == [a, b]);
            position.map_or(a, |position| results[position])
        })?;
        Ok(self.body.values.pop().expect("the result comes last"))
    }

    /// Whether a choice between two pointers keeps both, since one address would put a variable in
    /// memory. `std::max` has just read both objects, so a read through its result is then free.
    fn stay_apart(&mut self, yes: &Val, no: &Val) -> bool {
        let function = self.frame().function;
        match (yes, no) {
            _ if yes == no => false,
            (Val::Address(_), Val::Address(_)) => self.ast[function].is_builtin,
            _ => yes.is_pointer(),
        }
    }

    fn join_states(
        &mut self,
        [yes, no]: &[Vec<Val>; 2],
        meet: &mut impl FnMut(Value, Value) -> Value,
    ) -> Imported<Vec<Val>> {
        let join = |(a, b): (&Val, &Val)| match a == b {
            true => Ok(a.clone()),
            false => self.join(a, b, meet),
        };
        yes.iter().zip(no).map(join).collect()
    }

    /// What one arm may yield for a slot that only the other sets.
    fn stand_in(&mut self, set: &Val, draft: Op) -> Val {
        let mut is_possible = true;
        let other = set.map(&mut |value| {
            let owner = value.block().and_then(Block::parent_op);
            match owner.is_some_and(|it| it == draft || draft.contains(it)) {
                true if can_be_yielded(value) => self.zero_of(&value.ty()),
                is_inside => {
                    is_possible &= !is_inside;
                    value
                }
            }
        });
        if is_possible { other } else { Val::Unset }
    }

    pub(super) fn select(&mut self, condition: Value, [yes, no]: [Value; 2]) -> Value {
        match (yes.ty() == Ty::I1, known(yes), known(no)) {
            _ if yes == no => yes,
            (true, Some(1), _) => self.or(condition, no),
            (true, Some(0), Some(1)) => self.not(condition),
            (true, _, Some(0)) => self.apply(Kind::ScalarAndi, &[condition, yes]),
            _ => (self.start(Kind::ScfSelect, &[condition, yes, no])).finish_as(&yes.ty()),
        }
    }

    fn finish_branch(
        &mut self,
        condition: Value,
        (draft, blocks): (Op, [Block; 2]),
        pairs: &[[Value; 2]],
    ) -> Vec<Value> {
        let op = self.start(Kind::ScfIf, &[condition]);
        let op = op.results(pairs.iter().map(|it| it[0].ty())).finish();
        for (index, block) in blocks.into_iter().enumerate() {
            if index == 0 || block.first().is_some() || !pairs.is_empty() {
                let end = Builder::at_end(block, self.b.loc).op(Kind::ScfYield);
                end.values(Field::Values, pairs.iter().map(|it| it[index]))
                    .finish();
                op.region(index).take_body(draft.region(index));
            }
        }
        op.results().collect()
    }
}
