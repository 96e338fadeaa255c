//! Rebuilds `scf.for`, and applies its `unroll` policy.

use super::{Result, Rewriter, branch::is_mentioned, schedule::Order};
use crate::{
    Decided,
    edit::{self, Values},
};
use loom_dialects::{
    Field, Kind, Op, Predicate, Term, Ty, Value,
    limits::{PIPELINE_DEPTH, UNROLL_COPIES},
};

#[derive(Clone, Copy)]
struct Span {
    lower: Value,
    upper: Value,
    step: Value,
}

/// What to do with a loop.
enum Plan {
    /// A later walk or pass sees to its policies.
    Wait,
    Plain,
    Expand(u64),
    Unroll(u64),
}

impl Rewriter<'_, '_> {
    pub(super) fn counted_loop(&mut self, op: Op) -> Result<()> {
        let [lower, upper, step] = [0, 1, 2].map(|index| self.get(op.operand(index)));
        let span = Span { lower, upper, step };
        let inits = self.get_all(op.values(Field::Inits));
        let results = match self.plan(op, span)? {
            Plan::Wait => self.emit_loop(op, span, &inits, None)?,
            Plan::Plain => self.emit_loop(op, span, &inits, Some(1))?,
            Plan::Expand(copies) => self.copies(op, span, inits, copies)?,
            Plan::Unroll(factor) => self.unroll_by(op, span, inits, factor)?,
        };
        self.map_all(op.results(), &results);
        Ok(())
    }

    /// Fails with `message`, unless more facts may come.
    fn wait_or_fail(&mut self, op: Op, message: String) -> Result<Plan> {
        match self.defer() || !self.steps.is_final {
            true => Ok(Plan::Wait),
            false => Err(self.loc(op).error(message)),
        }
    }

    fn plan(&mut self, op: Op, span: Span) -> Result<Plan> {
        let trips = self.facts.trips(span.lower, span.upper, span.step);
        let step = self.facts.range(span.step);
        if step.high < 1 {
            return Err(self.loc(op).error(format!(
                "the step of a loop must be positive, and this one is {step}"
            )));
        }
        let is_short = self.steps.fold && trips.exact().is_some_and(|it| it <= 1);
        if !self.steps.unroll {
            let has_pipeline = op.optional(Field::Pipeline).is_some();
            return Ok(if is_short && !has_pipeline {
                Plan::Expand(trips.most)
            } else {
                Plan::Wait
            });
        }
        let mut policies = [None; 2];
        let operands = [
            (Field::Pipeline, "`pipeline` depth", 1, PIPELINE_DEPTH),
            (Field::UnrollFactor, "`unroll` factor", 0, UNROLL_COPIES),
        ];
        for (policy, (field, what, least, limit)) in policies.iter_mut().zip(operands) {
            let most = limit.most;
            let Some(range) = op.optional(field).map(|it| self.facts.range(self.get(it))) else {
                continue;
            };
            if range.low > most as i64 {
                return Err(self
                    .loc(op)
                    .error(limit.exceeded(format!("the {what} is {range}"))));
            }
            *policy = range
                .constant()
                .and_then(|it| u64::try_from(it).ok())
                .filter(|it| (least..=most).contains(it));
            if policy.is_none() {
                return self.wait_or_fail(op, format!("the {what} must be a constant from {least} to {most}, and this one is {range}"));
            }
        }
        let [depth, factor] = policies;
        let is_full = op.is_set(Field::Unroll);
        if step.constant().is_none() && (is_full || factor > Some(1) || depth > Some(1)) {
            return self.wait_or_fail(
                op,
                format!("the policy of this loop needs a constant step, and the step is {step}"),
            );
        }
        if depth.is_some() {
            self.leftovers.has_pipeline = true;
            return Ok(Plan::Wait);
        }
        let plan = match trips.exact() {
            None if is_full => {
                let count =
                    crate::Range::new(trips.least as i64, trips.most.min(i64::MAX as u64) as i64);
                return self.wait_or_fail(
                    op,
                    format!("`unroll` needs an exact trip count, and that of this loop is {count}"),
                );
            }
            Some(count) if is_full && count > UNROLL_COPIES.most => {
                let message = UNROLL_COPIES.exceeded(format!("this loop has {count} trips"));
                return Err(self.loc(op).error(message));
            }
            Some(count) if is_full || is_short => Plan::Expand(count),
            _ => factor
                .filter(|it| *it > 1)
                .map_or(Plan::Plain, Plan::Unroll),
        };
        if is_full || factor.is_some() {
            let (trips, schedule) = (trips.exact(), Order::of(op).name());
            self.session.decisions.record(
                self.entry,
                op.loc(),
                Decided::Unroll {
                    factor,
                    trips,
                    schedule,
                },
            );
        }
        Ok(plan)
    }

    /// `value + count * step`, for a constant step unless `count` is 0.
    fn advance(&mut self, op: Op, value: Value, step: Value, count: u64) -> Value {
        if count == 0 {
            return value;
        }
        let distance = self.facts.range(step).high.saturating_mul(count as i64);
        match self.facts.constant(value) {
            Some(start) if start >= 0 || value.ty() == Ty::INDEX => {
                self.integer(start.saturating_add(distance), &value.ty(), op)
            }
            _ => {
                let distance = self.integer(distance, &value.ty(), op);
                self.binary(Kind::IndexAdd, value, distance, op)
            }
        }
    }

    /// Emits the first `count` iterations of `span`, one after another, and then schedules them.
    fn copies(&mut self, op: Op, span: Span, mut carried: Values, count: u64) -> Result<Values> {
        let body = op.body();
        let mut schedule = Order::of(op).recorder(body, self.block, count);
        for copy in 0..count {
            self.spend(op)?;
            let mut position = [self.advance(op, span.lower, span.step, copy)];
            let bounds = [position[0], span.upper]
                .into_iter()
                .map(Term::Value)
                .collect();
            let is_inside = Predicate::new("lt", bounds).filter(|_| count > 1);
            self.promise(&mut position, is_inside.as_slice(), op, |_| false);
            self.mapping.insert(body.argument(0), position[0]);
            self.map_all(body.arguments().skip(1), &carried);
            for (index, inner) in edit::body_ops(body).enumerate() {
                self.op(inner)?;
                if let Some(schedule) = &mut schedule {
                    schedule.note(copy, index);
                }
            }
            carried = self.get_all(edit::yielded(body));
        }
        if let Some(schedule) = schedule {
            schedule.apply(&self.facts);
        }
        Ok(carried)
    }

    /// Emits a loop over `span`. With `copies`, it has no policy, and each trip makes that many
    /// iterations of the original.
    fn emit_loop(
        &mut self,
        op: Op,
        span: Span,
        inits: &[Value],
        copies: Option<u64>,
    ) -> Result<Values> {
        let stride = match copies {
            Some(copies @ 2..) => {
                let step = self.facts.range(span.step).high;
                self.integer(step.saturating_mul(copies as i64), &span.step.ty(), op)
            }
            _ => span.step,
        };
        let copy = self.shell(op);
        for (index, value) in [span.lower, span.upper, stride]
            .iter()
            .chain(inits)
            .enumerate()
        {
            copy.set_operand(index, *value);
        }
        if copies.is_some() {
            edit::strip_policies(copy);
        }
        self.fit_operands(copy);
        let (old_body, body) = (op.body(), copy.body());
        self.facts
            .define(body.argument(0), self.facts.induction(copy));
        let is_dependent = edit::has_dependent_types(copy);
        let mut carried = Values::new();
        let mut invariant = smallvec::SmallVec::<[bool; 8]>::new();
        for (index, (next, init)) in edit::yielded(old_body).into_iter().zip(inits).enumerate() {
            let (old, new) = (old_body.argument(index + 1), body.argument(index + 1));
            invariant.push(self.steps.fold && next == old && !is_dependent);
            let fact = match invariant[index] {
                true => self.facts.fact(*init).unrelated(),
                false => self.carried_fact(old, *init),
            };
            self.facts.define(new, fact);
            carried.push(match invariant[index] {
                _ if is_dependent => new,
                true => *init,
                false => self.known(new),
            });
        }
        let yielded = self.within(body, |this| {
            let lower = body.argument(0);
            let upper = this.get(op.operand(1));
            let next = this.copies(
                op,
                Span {
                    lower,
                    upper,
                    ..span
                },
                carried,
                copies.unwrap_or(1),
            )?;
            let end = this.builder(old_body.last().unwrap_or(op));
            edit::end_with_yield(&end, next);
            body.last()
                .into_iter()
                .for_each(|end| this.fit_operands(end));
            Ok(this.facts.yielded(body))
        })?;
        self.facts.define_loop_results(copy, yielded);
        let result = |(index, result)| match invariant[index] {
            _ if is_dependent && is_mentioned(copy, result) => result,
            true => inits[index],
            false => self.known(result),
        };
        Ok(copy.results().enumerate().map(result).collect())
    }

    /// A loop of `factor` iterations a trip, and then the iterations that are left.
    fn unroll_by(&mut self, op: Op, span: Span, inits: Values, factor: u64) -> Result<Values> {
        let trips = self.facts.trips(span.lower, span.upper, span.step);
        if let Some(count) = trips.exact() {
            let grouped = count - count % factor;
            let middle = self.advance(op, span.lower, span.step, grouped);
            let carried = match grouped <= factor {
                true => self.copies(op, span, inits, grouped)?,
                false => self.emit_loop(
                    op,
                    Span {
                        upper: middle,
                        ..span
                    },
                    &inits,
                    Some(factor),
                )?,
            };
            return self.copies(
                op,
                Span {
                    lower: middle,
                    ..span
                },
                carried,
                count % factor,
            );
        }
        if trips.most < factor {
            return self.emit_loop(op, span, &inits, Some(1));
        }
        let middle = self.end_of_groups(op, span, factor);
        let carried = self.emit_loop(
            op,
            Span {
                upper: middle,
                ..span
            },
            &inits,
            Some(factor),
        )?;
        let stride = (self.facts.range(span.step).high as u64).saturating_mul(factor);
        let is_multiple = |it: Value| self.facts.fact(it).divisor.is_multiple_of(stride);
        match is_multiple(span.lower) && is_multiple(span.upper) {
            true => Ok(carried),
            false => self.emit_loop(
                op,
                Span {
                    lower: middle,
                    ..span
                },
                &carried,
                Some(1),
            ),
        }
    }

    /// The first position that no whole group of `factor` iterations covers.
    fn end_of_groups(&mut self, op: Op, span: Span, factor: u64) -> Value {
        let ty = span.lower.ty();
        let step = self.facts.range(span.step).high;
        let [lower, upper] = [span.lower, span.upper].map(|it| self.cast(op, it, &Ty::INDEX));
        let [slack, stride] = [step - 1, step.saturating_mul(factor as i64)]
            .map(|it| self.integer(it, &Ty::INDEX, op));
        let end = self.binary(Kind::IndexMax, upper, lower, op);
        let mut length = self.binary(Kind::IndexSub, end, lower, op);
        for (kind, operand) in [
            (Kind::IndexAdd, slack),
            (Kind::IndexDiv, stride),
            (Kind::IndexMul, stride),
        ] {
            length = self.binary(kind, length, operand, op);
        }
        let middle = self.binary(Kind::IndexAdd, lower, length, op);
        self.cast(op, middle, &ty)
    }

    fn cast(&mut self, near: Op, value: Value, ty: &Ty) -> Value {
        if value.ty() == *ty {
            return value;
        }
        let cast = self
            .builder(near)
            .op(Kind::IndexCast)
            .value(Field::Source, value);
        self.settle(cast.result(ty).finish())[0]
    }
}
