//! Rebuilds `scf.if`, `scf.switch` and `scf.while`.

use super::{Result, Rewriter};
use crate::edit::{self, Values};
use loom_dialects::{Field, Kind, Op};
use smallvec::SmallVec;

impl Rewriter<'_, '_> {
    /// The regions that the facts let run.
    fn live_arms(&self, op: Op) -> SmallVec<[usize; 4]> {
        let selector = self.facts.fact(self.get(op.operand(0)));
        let keys = match op.is(Kind::ScfIf) {
            true => vec![1],
            false => op.ints(Field::Cases).to_vec(),
        };
        let may_be = |key: i64| {
            selector.range.contains(key) && key.unsigned_abs().is_multiple_of(selector.divisor)
        };
        let mut arms: SmallVec<_> = (0..keys.len()).filter(|it| may_be(keys[*it])).collect();
        if arms.is_empty() || selector.constant().is_none() {
            arms.push(keys.len());
        }
        arms
    }

    /// An `scf.switch` like `op` with only these regions, which are empty. The last is its default.
    fn smaller_switch(&mut self, op: Op, arms: &[usize]) -> Op {
        let (ctx, keys) = (op.ctx(), op.ints(Field::Cases));
        let keys = arms[..arms.len() - 1].iter().map(|it| ctx.int(keys[*it]));
        let switch = (self.builder(op).op(Kind::ScfSwitch))
            .value(Field::Selector, self.get(op.operand(0)))
            .attr(Field::Cases, ctx.array(&keys.collect::<Vec<_>>()))
            .results(op.results().map(|it| it.ty().map(|it| self.get(it))))
            .regions(arms.len())
            .finish();
        switch.regions().for_each(|it| _ = it.add_empty_block());
        super::make_types_static(switch);
        switch
    }

    pub(super) fn branch(&mut self, op: Op) -> Result<()> {
        let all = || (0..op.region_count()).collect();
        let mut live = match self.steps.fold {
            true => self.live_arms(op),
            false => all(),
        };
        if let [arm] = live[..] {
            if let Some(block) = op.region(arm).entry() {
                let values = self.splice(block)?;
                self.map_all(op.results(), &values);
            }
            return Ok(());
        }
        let is_whole = live.len() == op.region_count();
        let copy = if is_whole || op.results().any(|it| is_mentioned(op, it)) {
            live = all();
            self.shell(op)
        } else {
            self.smaller_switch(op, &live)
        };
        let mut arms = SmallVec::<[_; 2]>::new();
        let mut rows = SmallVec::<[Values; 2]>::new();
        for (arm, (from, to)) in live.iter().zip(copy.regions()).enumerate() {
            let Some((old, new)) = op.region(*from).entry().zip(to.entry()) else {
                continue;
            };
            arms.push(self.within(new, |this| {
                this.facts.enter_arm(copy, copy.operand(0), arm);
                this.whole_block(old)?;
                Ok(this.facts.yielded(new))
            })?);
            rows.push(edit::yielded(new));
        }
        self.facts.define_choices(copy, &arms);
        let is_dependent = edit::has_dependent_types(copy);
        for (index, (old, new)) in op.results().zip(copy.results()).enumerate() {
            let first = rows[0][index];
            let value = match self.steps.fold && rows.iter().all(|row| row[index] == first) {
                _ if is_dependent && is_mentioned(copy, new) => new,
                true => first,
                false => self.known(new),
            };
            self.mapping.insert(old, value);
        }
        Ok(())
    }

    pub(super) fn while_loop(&mut self, op: Op) -> Result<()> {
        let copy = self.shell(op);
        self.fit_operands(copy);
        let inits = copy.values(Field::Inits);
        let (Some(old_test), Some(test)) = (op.block(Field::Test), copy.block(Field::Test)) else {
            return Ok(());
        };
        for ((old, new), init) in old_test.arguments().zip(test.arguments()).zip(&inits) {
            let fact = self.carried_fact(old, *init);
            self.facts.define(new, fact);
        }
        self.within(test, |this| this.whole_block(old_test))?;
        let Some(end) = test.last() else {
            return Ok(());
        };
        let forwarded = end.values(Field::Values);
        self.within(copy.body(), |this| {
            this.facts.learn_condition(end.operand(0), true);
            for (argument, value) in copy.body().arguments().zip(&forwarded) {
                this.facts
                    .define(argument, this.facts.fact(*value).unrelated());
            }
            this.whole_block(op.body())
        })?;
        self.facts.define_while_results(copy, end);
        Ok(())
    }
}

/// Whether the type of another value of `op` names this one, which must then keep its identity.
pub(super) fn is_mentioned(op: Op, value: loom_dialects::Value) -> bool {
    (op.own_values().into_iter()).any(|own| own.ty().mentions().any(|it| it == value))
}
