//! Inlines functions, providers and command programs.

use super::{Frame, Result, Rewriter, branch::is_mentioned, real_calls::obstacle};
use crate::{
    Decided, Explanation,
    edit::{self, Values},
    facts::Proof,
    select::{Choice, Guarded, Site, check_identity, is_precondition},
    target::{self, Place},
};
use loom_dialects::{
    Builder, Field, Kind, Op, Predicate, Value, limits::INLINE_DEPTH, words::Inlining,
};

impl Rewriter<'_, '_> {
    fn arguments(&self, call: Op) -> Values {
        call.declared_operands().map(|it| self.get(it)).collect()
    }

    fn is_running(&self, callee: Op) -> bool {
        let name = callee.symbol_name();
        self.entry.symbol_name() == name || self.frames.iter().any(|it| it.callee == callee)
    }

    /// `func.call` or `command.program.launch`.
    pub(super) fn call(&mut self, op: Op) -> Result<()> {
        let name = op.word(Field::Callee);
        let callee = self
            .session
            .symbols
            .get(&name)
            .filter(|_| self.steps.inline);
        let Some(callee) = callee else {
            self.plain(op);
            return Ok(());
        };
        let policy = Inlining::find(op).or(Inlining::find(callee));
        let has_body = !callee.has(loom_dialects::Trait::Declaration);
        let stays = match (policy, self.place) {
            _ if !has_body => true,
            // Neither of these becomes code, so there is nothing to call.
            (_, Place::Launch | Place::Program) => false,
            (Some(policy), _) => policy == Inlining::Noinline,
            (None, place) => place == Place::Host && self.is_running(callee),
        };
        if !stays {
            return self.inline(op, callee);
        }
        if has_body
            && self.place == Place::Device
            && let Some(why) = obstacle(
                (op, self.entry.is(Kind::KernelDef) && self.is_at_top()),
                callee,
                &self.arguments(op),
                (&self.facts, &self.session.symbols),
            )
        {
            let warning = self
                .loc(op)
                .error(format!("this `noinline` call is inlined: {why}"));
            self.session.decisions.warn(warning);
            return self.inline(op, callee);
        }
        if policy == Some(Inlining::Inline) && callee.is_set(Field::ImportModule) {
            return Err(self
                .loc(op)
                .error(format!("'@{name}' is imported, so it cannot be inlined")));
        }
        self.plain(op);
        let Some(call) = self.block.last() else {
            return Ok(());
        };
        if let Some(purity) = callee
            .attr(Field::Purity)
            .filter(|_| !call.is_set(Field::Purity))
        {
            call.set_attr(Field::Purity, purity);
        }
        if has_body {
            let variant = self
                .session
                .outline(self.entry, call, callee, (self.place, self.target));
            call.set_attr(Field::Callee, call.ctx().symbol(&variant));
        }
        Ok(())
    }

    /// `template.apply` or `template.call`.
    pub(super) fn application(&mut self, op: Op) -> Result<()> {
        let name = op.word(Field::Callee);
        let symbol = self
            .session
            .symbols
            .get(&name)
            .filter(|_| self.steps.select);
        let Some(symbol) = symbol else {
            self.plain(op);
            return Ok(());
        };
        let mut choice = self.choose(op, symbol, false);
        if let Ok(Choice::Waiting(possible)) = &choice
            && !self.defer()
            && self.steps.is_final
        {
            (possible.iter()).try_for_each(|it| check_identity(*it, &self.session.symbols))?;
            choice = self.choose(op, symbol, true);
        }
        match choice? {
            Choice::Selected(provider) => {
                check_identity(provider, &self.session.symbols)?;
                self.session.note_winners(&[provider], None);
                if provider.is(Kind::TemplateDef) {
                    return self.inline(op, provider);
                }
                if self.steps.is_final {
                    let name = provider.word(Field::SymName);
                    let message = format!(
                        "the provider '@{name}' is a `template.ukernel`, whose code lies outside Loom and cannot be compiled"
                    );
                    return Err(self
                        .loc(op)
                        .error(message)
                        .with_note(provider.loc().span(), "it is declared here"));
                }
            }
            Choice::Waiting(possible) | Choice::Failed(_, possible) => {
                self.session
                    .note_winners(&possible, Some((self.place, self.target)));
            }
        }
        self.plain(op);
        Ok(())
    }

    /// Judges a site and records the decision. A failure is an error only in a final compilation.
    fn choose(&mut self, op: Op, symbol: Op, is_final: bool) -> Result<Choice> {
        let is_named = op.is(Kind::TemplateCall);
        let family = self.session.family(if is_named {
            symbol.word(Field::Family)
        } else {
            op.word(Field::Callee)
        })?;
        let arguments = self.arguments(op);
        let site = Site {
            facts: &self.facts,
            arguments: &arguments,
            target: &self.target,
            subgroup_size: (self.subgroup_size).map_or(self.target.geometry.subgroup_size, |it| {
                self.facts.range(it)
            }),
            profile: self.session.profile,
            place: self.place,
            symbols: &self.session.symbols,
            is_final,
        };
        let Some(family) = family else {
            return Ok(Choice::Waiting(Vec::new()));
        };
        let choice = match is_named {
            true => match site.choose_named(&family, &Guarded::new(symbol, site.symbols)) {
                Choice::Waiting(_) => Choice::Waiting(vec![symbol]),
                choice => choice,
            },
            false => site.choose(&family),
        };
        let winner = match choice {
            Choice::Selected(winner) => Some(winner),
            Choice::Failed(message, _) if self.steps.is_final => {
                return Err(site.failure(&family, self.loc(op), message));
            }
            _ if self.steps.is_final => return Ok(choice),
            _ => None,
        };
        let selection = Decided::Selection {
            family: family.name().into(),
            winner: winner.map(|it| it.word(Field::SymName).into()),
        };
        let explanation = match self.session.decisions.is_explaining() {
            true => site.explain(&family, winner),
            false => Explanation::default(),
        };
        self.session
            .decisions
            .record_explained(self.entry, op.loc(), selection, explanation);
        Ok(choice)
    }

    /// `low.invoke`, whose callee's conditions must be proven as those of a provider must.
    pub(super) fn invocation(&mut self, op: Op) -> Result<()> {
        let arguments = self.arguments(op);
        if let Some(callee) = self.session.symbols.get(&op.word(Field::Callee)) {
            if self.steps.is_final && self.is_for_another_target(callee) {
                let name = callee.word(Field::SymName);
                let message =
                    format!("'@{name}' is written for another target than that of its caller");
                return Err(self.loc(op).error(message));
            }
            let is_open = |it: &Predicate| {
                let bound = || it.map(|it| arguments[it.position()]);
                is_precondition(callee, it) && self.facts.prove(&bound()) != Proof::Proven
            };
            let open = callee.predicates().into_iter().find(is_open);
            if let Some(open) = open.filter(|_| !self.defer() && self.steps.is_final) {
                let name = callee.word(Field::SymName);
                let message = format!("the condition `{open}` of '@{name}' is not proven here");
                return Err(self.loc(op).error(message));
            }
        }
        self.plain(op);
        Ok(())
    }

    /// Whether this is device code whose target contradicts the callee's record.
    fn is_for_another_target(&self, callee: Op) -> bool {
        let record = callee
            .text(Field::Target)
            .and_then(|it| self.session.symbols.get(&it));
        let record = record.filter(|_| self.place == Place::Device);
        let size = record.and_then(|it| target::option(it, "subgroup_size"));
        record.is_some_and(|it| {
            (target::machine(it).zip(self.session.profile))
                .is_some_and(|(name, profile)| !profile.accepts(&name))
        }) || size.is_some_and(|it| !self.target.geometry.subgroup_size.contains(it))
    }

    fn check_inlinable(&self, call: Op, callee: Op) -> Result<()> {
        let name = callee.word(Field::SymName);
        let message = if self.is_running(callee) {
            format!("'@{name}' is recursive, so it cannot be inlined")
        } else if self.frames.len() as u64 == INLINE_DEPTH.most {
            INLINE_DEPTH.exceeded(format!("'@{name}' is inlined too deep"))
        } else if callee.is(Kind::FuncDef) && self.is_for_another_target(callee) {
            format!("'@{name}' is written for another target than that of its caller")
        } else {
            return Ok(());
        };
        Err(self
            .loc(call)
            .error(message)
            .with_note(callee.loc().span(), "it is defined here"))
    }

    fn inline(&mut self, call: Op, callee: Op) -> Result<()> {
        self.check_inlinable(call, callee)?;
        self.session.structurize(callee)?;
        let body = callee.body();
        let mut arguments = self.arguments(call);
        let (before, after): (Vec<Predicate>, Vec<Predicate>) = callee
            .predicates()
            .into_iter()
            .partition(|it| is_precondition(callee, it));
        let bound: Vec<Predicate> = before
            .iter()
            .map(|it| it.map(|it| arguments[it.position()]))
            .collect();
        if self.place == Place::Program
            && let Some((violated, _)) = before
                .iter()
                .zip(&bound)
                .find(|it| self.facts.prove(it.1) == Proof::Disproven)
        {
            let message = format!(
                "the condition `{violated}` of '@{}' is false here",
                callee.word(Field::SymName)
            );
            return Err(self
                .loc(call)
                .error(message)
                .with_note(callee.loc().span(), "it is defined here"));
        }
        if !bound.is_empty() {
            self.promise(&mut arguments, &bound, call, |it| {
                is_mentioned(callee, body.argument(it))
            });
        }
        self.map_all(body.arguments(), &arguments);

        // A launched program is one child of a concurrent group, and keeps its own order.
        let is_in_group = self
            .block
            .parent_op()
            .is_some_and(|it| !it.has(loom_dialects::Trait::Symbol));
        let serial = (callee.is(Kind::CommandProgramDef) && is_in_group).then(|| {
            self.builder(call)
                .op(Kind::CommandSerial)
                .finish()
                .region(0)
                .add_empty_block()
        });
        self.frames.push(Frame {
            callee,
            call: self.loc(call),
        });
        let results = match serial {
            Some(block) => self.within(block, |this| this.splice(body)),
            None => self.splice(body),
        };
        self.frames.pop();
        let mut results = results?;
        if let Some(block) = serial {
            Builder::at_end(block, call.loc())
                .op(Kind::CommandYield)
                .finish();
        }
        if !after.is_empty() {
            let actual = |it: Value| {
                if it.block() == Some(body) {
                    arguments[it.position()]
                } else {
                    results[it.position()]
                }
            };
            let after: Vec<Predicate> = after.iter().map(|it| it.map(actual)).collect();
            let is_dependent = edit::has_dependent_types(call);
            self.promise(&mut results, &after, call, |it| {
                is_dependent && is_mentioned(call, call.result(it))
            });
        }
        self.map_all(call.results(), &results);
        Ok(())
    }
}
