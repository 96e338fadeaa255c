//! Loops. Each takes every slot as an argument, and then drops those that it leaves unchanged.

use super::{
    Imported, Importer, Target, Val,
    branches::can_be_yielded,
    emit::{known, named},
    unrolling::Hint,
};
use crate::ast::{Attribute, NodeId};
use loom_dialects::{Block, Builder, Field, Kind, Op, OpBuilder, Trait, Value};

/// The most iterations that the importer itself writes out.
const MOST_PEELED: usize = 64;

/// The parts of any kind of loop.
pub struct Loop {
    pub id: NodeId,
    /// What declares the variable of the condition.
    pub declaration: Option<NodeId>,
    pub condition: Option<NodeId>,
    pub body: Vec<NodeId>,
    pub increment: Option<NodeId>,
}

/// One region of a loop, with what it was given and what it passes on.
pub struct Stage {
    pub block: Block,
    arguments: Vec<Value>,
    passed: Vec<Value>,
}

/// A value that was computed without effects.
pub struct Trial {
    pub value: Value,
    /// The slots that it read.
    pub reads: Vec<usize>,
}

impl Importer<'_> {
    pub(super) fn loop_statement(&mut self, id: NodeId, attributes: &[Attribute]) -> Imported {
        let node = &self.ast[id];
        let (setup, parts) = match (node.kind.as_str(), &node.children[..]) {
            ("ForStmt" | "WhileStmt", &[first, declaration, condition, increment, body]) => {
                (vec![first], (declaration, condition, vec![body], increment))
            }
            ("CXXForRangeStmt", &[ref setup @ .., condition, increment, variable, body]) => (
                setup.to_vec(),
                (None, condition, vec![variable, body], increment),
            ),
            ("DoStmt", &[body, condition]) => (Vec::new(), (None, condition, vec![body], None)),
            _ => {
                self.check_attributes(attributes, &[], "a statement that is no loop")?;
                return self.statement(id);
            }
        };
        let (declaration, condition, body, increment) = parts;
        let parts = Loop {
            id,
            declaration,
            condition,
            body: body.into_iter().flatten().collect(),
            increment,
        };
        let allowed = [
            "unroll",
            "pipeline",
            "schedule",
            "pragma unroll",
            "pragma nounroll",
        ];
        self.check_attributes(attributes, &allowed, "a loop")?;
        let own_slots = self.body.slots.len();
        setup.into_iter().try_for_each(|it| self.optional(it))?;
        // A `return` in the loop makes it carry the result, which then needs a first value.
        let (result, function) = (self.frame().result, self.frame().function);
        if self.body.values[result] == Val::Unset && self.contains(id, &["ReturnStmt"]) {
            self.body.values[result] = self.zero(self.ast[function].ty)?;
        }

        self.jump_target(true, |this, target| {
            if this.counted_loop(&parts, (target, own_slots), attributes)? {
                return Ok(());
            }
            if let Some(policy) = attributes.iter().find(|it| !it.name.starts_with("pragma")) {
                let message = format!(
                    "'loom::{}' needs a counted loop: an integer that rises by a constant step, \
                     without wrapping, to a bound that the body does not change",
                    policy.name
                );
                return Err(this.error_at(policy.at, message));
            }
            if this.is_worth_peeling(&parts, this.hint(attributes)?) && this.peel(&parts, target)? {
                return Ok(());
            }
            this.general_loop(&parts, target, node.kind == "DoStmt")
        })
    }

    /// Whether a statement holds one of these kinds.
    pub(super) fn contains(&self, id: NodeId, kinds: &[&str]) -> bool {
        let node = &self.ast[id];
        kinds.contains(&node.kind.as_str())
            || node.present_children().any(|it| self.contains(it, kinds))
    }

    /// Evaluates a number here, unless that has effects or reads memory.
    pub(super) fn try_value(
        &mut self,
        work: impl FnOnce(&mut Self) -> Imported<Value>,
    ) -> Imported<Option<Trial>> {
        let draft = self.b.op(Kind::ScfIf).finish();
        let (block, before) = (draft.region(0).add_empty_block(), self.body.values.clone());
        let outer = self.body.reads.replace(Vec::new());
        let (loops, fences) = (self.body.loops.len(), self.body.local_fences.len());
        let value = self.within(block, |this| this.scoped(work))?;
        let reads = std::mem::replace(&mut self.body.reads, outer).unwrap_or_default();
        self.body.reads.iter_mut().for_each(|it| it.extend(&reads));
        let mut is_pure = std::mem::replace(&mut self.body.values, before) == self.body.values;
        let is_quiet = |op: Op| op.has(Trait::NoMemoryEffect) || op.is(Kind::ScfIf);
        draft.walk(&mut |op| is_pure &= is_quiet(op));
        let ops = Vec::from_iter(block.ops().filter(|_| is_pure));
        ops.into_iter().for_each(|op| _ = self.b.insert(op));
        self.body.loops.truncate(loops);
        self.body.local_fences.truncate(fences);
        draft.discard();
        Ok(is_pure.then_some(Trial { value, reads }))
    }

    /// A loop over an array, or one whose counter halves or doubles, is short and not counted.
    fn is_worth_peeling(&self, parts: &Loop, hint: Hint) -> bool {
        let increment = parts.increment.map(|it| self.ast[it].op.as_str());
        let is_short = matches!(increment, Some(">>=" | "<<=" | "/=" | "*="))
            || self.ast[parts.id].kind == "CXXForRangeStmt";
        let is_tested_first = self.ast[parts.id].kind != "DoStmt" && parts.declaration.is_none();
        is_tested_first && (hint == Hint::Full || is_short && hint == Hint::None)
    }

    /// Writes out the iterations whose condition is a constant. Gives whether those were all.
    fn peel(&mut self, parts: &Loop, target: Target) -> Imported<bool> {
        let Some(condition) = parts.condition else {
            return Ok(false);
        };
        for _ in 0..MOST_PEELED {
            let trial = self.try_value(|this| this.condition(condition))?;
            match (
                known(self.flag(target.is_stopped)),
                trial.and_then(|it| known(it.value)),
            ) {
                (Some(1), _) | (_, Some(0)) => return Ok(true),
                (Some(_), Some(_)) => self.iteration(parts, target)?,
                _ => break,
            }
        }
        Ok(false)
    }

    pub(super) fn loop_body(&mut self, parts: &Loop) -> Imported {
        self.resume();
        self.scoped(|this| {
            let (Some(declaration), Some(condition)) = (parts.declaration, parts.condition) else {
                return this.statements(&parts.body);
            };
            // The variable of the condition lives as long as the body, so the test is made here.
            this.statement(declaration)?;
            let condition = this.condition(condition)?;
            this.branch(condition, &mut |this, holds| match holds {
                true => this.statements(&parts.body),
                false => this.jump("BreakStmt"),
            })
        })
    }

    /// What `continue` set ends with the iteration.
    pub(super) fn end_iteration(&mut self, target: Target) {
        let unset = Val::One(self.truth(false));
        for slot in target
            .is_continued
            .into_iter()
            .chain([self.frame().is_skipping])
        {
            self.body.values[slot] = unset.clone();
        }
    }

    fn iteration(&mut self, parts: &Loop, target: Target) -> Imported {
        self.loop_body(parts)?;
        self.end_iteration(target);
        match parts.increment {
            Some(increment) => {
                self.unless(target.is_stopped, &mut |this| this.statement(increment))
            }
            None => Ok(()),
        }
    }

    /// Whether the loop goes on. The condition is not evaluated after a `break`.
    fn test(&mut self, parts: &Loop, is_stopped: Value) -> Imported<Value> {
        let is_running = self.not(is_stopped);
        let goes_on = self.choose(is_running, &mut |this, is_running| {
            Ok(Val::One(
                match parts
                    .condition
                    .filter(|_| is_running && parts.declaration.is_none())
                {
                    Some(condition) => this.condition(condition)?,
                    None => this.truth(is_running),
                },
            ))
        });
        Ok(goes_on?.one())
    }

    fn general_loop(&mut self, parts: &Loop, target: Target, runs_first: bool) -> Imported {
        // Macros wrap their statements in such a loop.
        if runs_first && parts.condition.and_then(|it| self.ast.integer(it)) == Some(0) {
            return self.iteration(parts, target);
        }
        let can_stop =
            parts.declaration.is_some() || self.contains(parts.id, &["BreakStmt", "ReturnStmt"]);
        let (before, draft) = (self.body.values.clone(), self.b.op(Kind::ScfWhile).finish());
        let mut goes_on = self.truth(true);
        let test = self.stage(draft.region(0).add_empty_block(), |this| {
            if runs_first {
                this.iteration(parts, target)?;
            }
            let is_stopped = match can_stop {
                true => this.flag(target.is_stopped),
                false => this.truth(false),
            };
            goes_on = this.test(parts, is_stopped)?;
            Ok(())
        })?;
        self.body.values = before.clone();
        let body = self.stage(draft.region(1).add_empty_block(), |this| match runs_first {
            true => Ok(()),
            false => this.iteration(parts, target),
        })?;
        self.body.values = before;
        let ends = vec![
            (Builder::at_end(test.block, self.b.loc).op(Kind::ScfCondition))
                .value(Field::Condition, goes_on),
            Builder::at_end(body.block, self.b.loc).op(Kind::ScfYield),
        ];
        self.close_loop(draft, self.b.op(Kind::ScfWhile), vec![test, body], ends);
        Ok(())
    }

    /// Replaces each value that a loop may have to carry.
    fn map_carried(&mut self, replace: &mut impl FnMut(Value, &str) -> Value) {
        for (slot, held) in self.body.slots.iter().zip(&mut self.body.values) {
            if !slot.is_frozen {
                *held = held.map(&mut |it| {
                    if can_be_yielded(it) {
                        replace(it, slot.name)
                    } else {
                        it
                    }
                });
            }
        }
    }

    /// Builds one region of a loop.
    pub(super) fn stage(
        &mut self,
        block: Block,
        work: impl FnOnce(&mut Self) -> Imported,
    ) -> Imported<Stage> {
        let (loc, mut arguments, mut passed) = (self.b.loc, Vec::new(), Vec::new());
        self.map_carried(&mut |value, name| {
            *arguments.push_mut(block.add_argument(value.mlir_type(), named(loc, &[name])))
        });
        let start = self.body.values.clone();
        self.within(block, |this| this.scoped(work))?;
        for (slot, start) in start.iter().enumerate() {
            if !self.body.slots[slot].is_frozen {
                self.join(start, &self.body.values[slot].clone(), &mut |_, end| {
                    passed.extend(can_be_yielded(end).then_some(end));
                    end
                })?;
            }
        }
        Ok(Stage {
            block,
            arguments,
            passed,
        })
    }

    /// Makes the loop from its draft and the start of each terminator. The slots must hold what
    /// they held before the loop.
    pub(super) fn close_loop(
        &mut self,
        draft: Op,
        op: OpBuilder,
        stages: Vec<Stage>,
        ends: Vec<OpBuilder>,
    ) -> Op {
        let (mut inits, mut names) = (Vec::new(), Vec::new());
        self.map_carried(&mut |value, name| {
            names.push(name.to_owned());
            *inits.push_mut(value)
        });
        let is_carried = Vec::from_iter(inits.iter().enumerate().map(|(index, init)| {
            (stages.iter()).any(|it| ![it.arguments[index], *init].contains(&it.passed[index]))
        }));
        let carried = || (0..inits.len()).filter(|it| is_carried[*it]);
        for (stage, end) in stages.iter().zip(ends) {
            end.values(Field::Values, carried().map(|it| stage.passed[it]))
                .finish();
            for index in (0..inits.len()).rev().filter(|it| !is_carried[*it]) {
                stage.arguments[index].replace_with(inits[index]);
                stage
                    .block
                    .erase_argument(stage.arguments[index].position());
            }
        }
        let op = op.values(Field::Inits, carried().map(|it| inits[it]));
        let op = op.results(carried().map(|it| inits[it].ty())).finish();
        op.set_loc(named(
            op.loc(),
            &Vec::from_iter(carried().map(|it| names[it].as_str())),
        ));
        op.regions()
            .zip(draft.regions())
            .for_each(|(new, old)| new.take_body(old));
        draft.erase();
        let (mut results, mut is_carried) = (op.results(), is_carried.iter());
        self.map_carried(&mut |value, _| match is_carried.next() {
            Some(true) => results.next().expect("each carried value has a result"),
            _ => value,
        });
        op
    }
}
