//! Rebuilds `scf.if`, `scf.switch` and `scf.while`.

use super::{Result, Rewriter};
use crate::edit::{self, Values};
use loom_dialects::{Field, Kind, Op};
use smallvec::SmallVec;

impl Rewriter<'_, '_> {
    /// The one region that can run, if the facts show it.
    fn taken_arm(&self, op: Op) -> Option<usize> {
        let range = self.facts.range(self.get(op.operand(0)));
        if op.is(Kind::ScfIf) {
            return range.constant().map(|holds| usize::from(holds == 0));
        }
        let cases = op.ints(Field::Cases);
        match cases.iter().position(|key| range.contains(*key)) {
            Some(arm) => range.constant().map(|_| arm),
            None => Some(cases.len()),
        }
    }

    pub(super) fn branch(&mut self, op: Op) -> Result<()> {
        if let Some(arm) = self.taken_arm(op).filter(|_| self.steps.fold) {
            if let Some(block) = op.region(arm).entry() {
                let values = self.splice(block)?;
                self.map_all(op.results(), &values);
            }
            return Ok(());
        }
        let copy = self.shell(op);
        let mut arms = SmallVec::<[_; 2]>::new();
        let mut rows = SmallVec::<[Values; 2]>::new();
        for (arm, (from, to)) in op.regions().zip(copy.regions()).enumerate() {
            let Some((old, new)) = from.entry().zip(to.entry()) else {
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
