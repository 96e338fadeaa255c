//! Rebuilds `scf.for`, and applies its `unroll` policy.

use super::{
    Result, Rewriter,
    branch::is_mentioned,
    schedule::{Recorder, schedule_of},
};
use crate::{
    Decided, Uniformity,
    edit::{self, Values},
    effects::holds_collective,
    facts::Yielded,
};
use loom_dialects::{
    Field, Kind, Op, Predicate, Term, Ty, Value,
    limits::{PIPELINE_DEPTH, UNROLL_COPIES},
    words::IntPredicate,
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
    /// Each copy but the first runs only in the lanes that have that iteration.
    UnrollGuarded(u64),
}

/// What each trip of a rebuilt loop runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trip {
    /// The body, and the loop keeps its policies.
    AsWritten,
    Copies(u64),
    GuardedCopies(u64),
}

impl Rewriter<'_, '_> {
    pub(super) fn counted_loop(&mut self, op: Op) -> Result<()> {
        let [lower, upper, step] = [0, 1, 2].map(|index| self.get(op.operand(index)));
        let span = Span { lower, upper, step };
        let inits = self.get_all(op.values(Field::Inits));
        let results = match self.plan(op, span)? {
            Plan::Wait => self.emit_loop(op, span, &inits, Trip::AsWritten)?,
            Plan::Plain => self.emit_loop(op, span, &inits, Trip::Copies(1))?,
            Plan::Expand(copies) => self.copies(op, span, inits, copies)?,
            Plan::Unroll(factor) => self.unroll_by(op, span, inits, factor)?,
            Plan::UnrollGuarded(factor) => {
                self.emit_loop(op, span, &inits, Trip::GuardedCopies(factor))?
            }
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
            let error = self.loc(op).error(format!(
                "the step of a loop must be positive, and this one is {step}"
            ));
            if self.is_at_top() {
                return Err(error);
            }
            (self.session.decisions)
                .warn(error.with_note(None, "the program is valid only if it never runs"));
            return Ok(Plan::Expand(0));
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
            // A group whose length overflows has more iterations than the loop.
            _ => match factor.filter(|it| *it > 1 && step.high.checked_mul(*it as i64).is_some()) {
                None => Plan::Plain,
                Some(factor) if !self.would_regroup(op, span) => Plan::Unroll(factor),
                Some(_) if self.defer() => return Ok(Plan::Wait),
                // A branch cannot pass on a value together with one that its type mentions.
                Some(_) if op.own_values().into_iter().any(|it| is_mentioned(op, it)) => {
                    let message = "this loop cannot be unrolled: it holds a collective, its trip \
                        count may differ between lanes, and the type of a carried value changes";
                    return Err(self.loc(op).error(message));
                }
                Some(factor) => Plan::UnrollGuarded(factor),
            },
        };
        if is_full || factor.is_some() {
            let (trips, schedule) = (trips.exact(), schedule_of(op).name());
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

    /// Whether a loop of whole groups and one for the rest would part lanes that run a collective
    /// together.
    fn would_regroup(&self, op: Op, span: Span) -> bool {
        let varies = |bound| self.facts.uniformity(bound) == Uniformity::Varying;
        let trips = self.facts.trips(span.lower, span.upper, span.step);
        trips.exact().is_none()
            && (varies(span.lower) || varies(span.upper))
            && holds_collective(op, &self.session.symbols)
    }

    /// `value + count * step`, which fits its type. The step is constant unless `count` is 0.
    fn advance(&mut self, op: Op, mut value: Value, step: Value, count: u64) -> Value {
        // From a negative value, the distance can be more than an index holds.
        let mut left = i128::from(self.facts.range(step).high) * i128::from(count);
        while left > 0 {
            let distance = i64::try_from(left).unwrap_or(i64::MAX);
            left -= i128::from(distance);
            value = match self.facts.constant(value) {
                Some(start) if start >= 0 || value.ty() == Ty::INDEX => {
                    self.integer(start.saturating_add(distance), &value.ty(), op)
                }
                _ => {
                    let distance = self.integer(distance, &value.ty(), op);
                    self.binary(Kind::IndexAdd, value, distance, op)
                }
            };
        }
        value
    }

    /// Emits the first `count` iterations of `span`, one after another, and then schedules them.
    fn copies(&mut self, op: Op, span: Span, mut carried: Values, count: u64) -> Result<Values> {
        let body = op.body();
        let mut schedule = Recorder::start(schedule_of(op), body, self.block, count);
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

    /// Emits the first `count` iterations of `span`. All but the first run only if the loop has them.
    fn guarded_copies(&mut self, op: Op, span: Span, inits: Values, count: u64) -> Result<Values> {
        let mut carried = self.copies(op, span, inits, 1)?;
        let [lower, upper] = [span.lower, span.upper].map(|it| self.cast(op, it, &Ty::INDEX));
        for copy in 1..count {
            let distance = self.facts.range(span.step).high * copy as i64;
            let farthest = self.with_constant(Kind::IndexMin, lower, i64::MAX - distance, op);
            let position = self.with_constant(Kind::IndexAdd, farthest, distance, op);
            let builder = self.unnamed_builder(op);
            let test = builder
                .op(Kind::IndexCmp)
                .set(Field::Predicate, IntPredicate::Slt);
            let test = test.value(Field::Lhs, position).value(Field::Rhs, upper);
            let exists = self.settle(test.result(&Ty::I1).finish())[0];
            if self.facts.constant(exists) == Some(0) {
                break;
            }
            let types = op.results().map(|it| it.ty().map(|it| self.get(it)));
            let branch = builder.op(Kind::ScfIf).value(Field::Condition, exists);
            let branch = branch.results(types).finish();
            let mut arms = Vec::new();
            for (arm, region) in branch.regions().enumerate() {
                let block = region.add_empty_block();
                arms.push(self.within(block, |this| {
                    this.facts.enter_arm(branch, exists, arm);
                    let mut next = carried.clone();
                    if arm == 0 {
                        let lower = this.cast(op, position, &span.lower.ty());
                        next = this.copies(op, Span { lower, ..span }, next, 1)?;
                    }
                    Ok(this.end_trip(op, next))
                })?);
            }
            self.facts.define_choices(branch, &arms);
            carried = branch.results().collect();
        }
        Ok(carried)
    }

    /// Ends the current block with what the next iteration of `op` gets, and returns its facts.
    fn end_trip(&mut self, op: Op, next: Values) -> Yielded {
        edit::end_with_yield(&self.builder(op.body().last().unwrap_or(op)), next);
        (self.block.last().into_iter()).for_each(|end| self.fit_operands(end));
        self.facts.yielded(self.block)
    }

    /// Emits a loop over `span`.
    fn emit_loop(&mut self, op: Op, span: Span, inits: &[Value], trip: Trip) -> Result<Values> {
        let stride = match trip {
            Trip::Copies(copies @ 2..) | Trip::GuardedCopies(copies) => {
                let step = self.facts.range(span.step).high;
                self.integer(step * copies as i64, &span.step.ty(), op)
            }
            Trip::AsWritten | Trip::Copies(_) => span.step,
        };
        let copy = self.shell(op);
        for (index, value) in [span.lower, span.upper, stride]
            .iter()
            .chain(inits)
            .enumerate()
        {
            copy.set_operand(index, *value);
        }
        if trip != Trip::AsWritten {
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
            let span = Span {
                lower: body.argument(0),
                upper: this.get(op.operand(1)),
                ..span
            };
            let next = match trip {
                Trip::AsWritten => this.copies(op, span, carried, 1)?,
                Trip::Copies(count) => this.copies(op, span, carried, count)?,
                Trip::GuardedCopies(count) => this.guarded_copies(op, span, carried, count)?,
            };
            Ok(this.end_trip(op, next))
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
        let step = self.facts.range(span.step).high;
        let is_multiple =
            |it: Value| (self.facts.fact(it).divisor).is_multiple_of(step as u64 * factor);
        let (groups, rest) = (Trip::Copies(factor), Trip::Copies(1));
        let until = |upper| Span { upper, ..span };
        let from = |lower| Span { lower, ..span };
        match trips.exact() {
            Some(count) if count < 2 * factor => {
                let carried = self.copies(op, span, inits, count - count % factor)?;
                self.last_copies(op, span, carried, count, count % factor)
            }
            Some(count) => {
                let grouped = count - count % factor;
                let beyond = i128::from(self.facts.range(span.lower).high)
                    + i128::from(step) * i128::from(grouped);
                let middle = match grouped == count && beyond > i64::MAX.into() {
                    true => span.upper,
                    false => self.advance(op, span.lower, span.step, grouped),
                };
                let carried = self.emit_loop(op, until(middle), &inits, groups)?;
                self.last_copies(op, span, carried, count, count % factor)
            }
            None if trips.most < factor => self.emit_loop(op, span, &inits, rest),
            None if is_multiple(span.lower) && is_multiple(span.upper) => {
                self.emit_loop(op, span, &inits, groups)
            }
            None => {
                let middle = self.end_of_groups(op, span, factor);
                let carried = self.emit_loop(op, until(middle), &inits, groups)?;
                self.emit_loop(op, from(middle), &carried, rest)
            }
        }
    }

    /// Emits the last `count` iterations of a loop of `trips`.
    fn last_copies(
        &mut self,
        op: Op,
        span: Span,
        carried: Values,
        trips: u64,
        count: u64,
    ) -> Result<Values> {
        if count == 0 {
            return Ok(carried);
        }
        let lower = self.advance(op, span.lower, span.step, trips - count);
        self.copies(op, Span { lower, ..span }, carried, count)
    }

    /// A position up to which the loop has whole groups of `factor` iterations. It is the last such
    /// one, unless the arithmetic to find that would overflow.
    fn end_of_groups(&mut self, op: Op, span: Span, factor: u64) -> Value {
        use Kind::*;
        let step = self.facts.range(span.step).high;
        let stride = step * factor as i64;
        let [lower, mut upper] = [span.lower, span.upper].map(|it| self.cast(op, it, &Ty::INDEX));
        let farthest = i64::MAX - (step - 1);
        if self.facts.range(upper).high > farthest + self.facts.range(lower).low.min(0) {
            let below_zero = self.with_constant(IndexMin, lower, 0, op);
            let limit = self.with_constant(IndexAdd, below_zero, farthest, op);
            upper = self.binary(IndexMin, upper, limit, op);
        }
        let end = self.binary(IndexMax, upper, lower, op);
        let mut length = self.binary(IndexSub, end, lower, op);
        for (kind, operand) in [(IndexAdd, step - 1), (IndexDiv, stride), (IndexMul, stride)] {
            length = self.with_constant(kind, length, operand, op);
        }
        let middle = self.binary(IndexAdd, lower, length, op);
        self.cast(op, middle, &span.lower.ty())
    }

    fn with_constant(&mut self, kind: Kind, index: Value, constant: i64, near: Op) -> Value {
        let constant = self.integer(constant, &Ty::INDEX, near);
        self.binary(kind, index, constant, near)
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
