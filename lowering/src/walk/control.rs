//! Branches, loops and selections.

use super::{
    Outcome, Walk,
    carrier::{Carrier, types_of},
    index::{Interval, Linear},
};
use crate::emit::Emitter;
use loom_dialects::{
    Block, Field, Kind, Op, Value,
    words::IntPredicate::{Eq, Slt},
};

/// The counter of a lowered loop, which runs over signed integers.
struct Counter {
    bounds: [Linear; 3],
    /// What the induction variable adds to the counter.
    origin: Linear,
}

impl Counter {
    /// When a loop such as `[%workitem to 5120 step 256]` has one trip count in every lane, the
    /// lanes share a counter and need no masking.
    fn of(lower: Linear, upper: Linear, step: Linear) -> Self {
        let distance = upper.minus(&lower).range();
        if let Some(stride @ 1..) = step.as_constant()
            && lower.as_constant().is_none()
            && distance.within(Interval::new(1, i32::MAX.into()))
            && (distance.low - 1) / i128::from(stride) == (distance.high - 1) / i128::from(stride)
        {
            let bounds = [0.into(), (distance.high as i64).into(), step];
            return Self {
                bounds,
                origin: lower,
            };
        }
        Self {
            bounds: [lower, upper, step],
            origin: 0.into(),
        }
    }

    fn range(&self) -> Interval {
        let [lower, upper, step] = &self.bounds;
        let (first, end) = (lower.range().low, upper.range().high);
        let last = match (lower.as_constant(), step.as_constant()) {
            (Some(_), Some(step @ 1..)) => end - 1 - (end - 1 - first).rem_euclid(step.into()),
            _ => end - 1,
        };
        Interval::new(first, last.max(first))
    }

    /// Whether the counter stays in `limits`, also after the step that takes it past the end.
    fn fits(&self, limits: Interval) -> bool {
        let past_the_end = self.range().plus(self.bounds[2].range());
        (self.bounds.iter().map(Linear::range).chain([past_the_end])).all(|it| it.within(limits))
    }

    fn may_overflow(&self) -> bool {
        let last = self.range().high.min(i128::from(i64::MAX) - 1);
        last + self.bounds[2].range().high > i64::MAX.into()
    }
}

/// A counted loop whose body is still empty. Its arguments are the counter and the carried values.
struct OpenLoop {
    op: Op,
    body: Block,
    /// What the body yields before the carried values.
    control: Vec<Value>,
}

impl OpenLoop {
    fn plain(e: &Emitter, bounds: [Value; 3], inits: &[Value]) -> Self {
        let (op, body) = e.open_for(bounds, inits);
        let control = Vec::new();
        Self { op, body, control }
    }

    /// A loop that decides whether to go on before it adds the step, which may overflow at the end.
    fn looking_ahead(e: &Emitter, [lower, upper, step]: [Value; 3], inits: &[Value]) -> Self {
        let last_but_one = e.subi(e.maxsi(upper, e.addi(e.i64(i64::MIN), step)), step);
        let inits = [&[e.cmpi(Slt, lower, upper), lower], inits].concat();
        let forwarded: Vec<_> = inits[1..].iter().map(|it| it.mlir_type()).collect();
        let (op, [test, body]) = e.open_while(&inits, &forwarded);
        let carried: Vec<_> = test.arguments().collect();
        e.at_end(test).continue_if(carried[0], &carried[1..]);
        let (inside, counter) = (e.at_end(body), body.argument(0));
        let control = vec![
            inside.cmpi(Slt, counter, last_but_one),
            inside.addi(counter, step),
        ];
        Self { op, body, control }
    }
}

impl Walk<'_> {
    /// Runs `body` for the code in `lowered`, which the whole subgroup enters together only if
    /// `uniform`.
    fn under<T>(
        &mut self,
        (lowered, uniform): (Op, bool),
        loops: u32,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if uniform {
            self.kernel.machine.note_uniform(lowered);
        }
        let converged = self.converged;
        self.converged &= uniform;
        self.integers.depth += loops;
        let result = body(self);
        self.integers.depth -= loops;
        self.converged = converged;
        result
    }

    /// Lowers a block that ends in `scf.yield`.
    fn yielding(&mut self, e: &Emitter, block: Block, carriers: &[Carrier]) -> Outcome {
        let end = self.block(e, block)?;
        e.yield_values(&self.pack(e, end, carriers, &end.values(Field::Values))?);
        Ok(())
    }

    fn bind_results(&mut self, e: &Emitter, op: Op, carriers: &[Carrier], lowered: Op) -> Outcome {
        let results: Vec<_> = op.results().collect();
        self.unpack(e, op, carriers, (&results, lowered.results()))
    }

    pub(super) fn conditional(&mut self, e: &Emitter, op: Op) -> Outcome {
        let condition = op.value(Field::Condition);
        let carriers = self.carriers(e, op.results());
        let (lowered, blocks) = e.open_if(self.number(e, condition), &types_of(e, &carriers));
        self.under((lowered, self.is_uniform(condition)), 0, |walk| {
            for (region, block) in op.regions().zip(blocks) {
                match region.entry() {
                    Some(source) => walk.yielding(&e.at_end(block), source, &carriers)?,
                    None => block.discard(),
                }
            }
            Outcome::Ok(())
        })?;
        self.bind_results(e, op, &carriers, lowered)
    }

    fn is_key(&mut self, e: &Emitter, op: Op, key: i64) -> Value {
        let selector = self.linear_at(op.value(Field::Selector), op);
        self.integers.compare(e, Eq, &selector, &key.into())
    }

    /// A chain of branches, each in the `else` of the one before.
    pub(super) fn switch(&mut self, e: &Emitter, op: Op) -> Outcome {
        let carriers = self.carriers(e, op.results());
        let types = types_of(e, &carriers);
        let keys = op.ints(Field::Cases);
        let body = |index: usize| op.region(index).entry().expect("each case has a block");
        let (outermost, [first, unreached]) = e.open_if(e.bool(true), &types);
        let poison: Vec<_> = types
            .iter()
            .map(|ty| e.at_end(unreached).poison(*ty))
            .collect();
        e.at_end(unreached).yield_values(&poison);
        self.under(
            (outermost, self.is_uniform(op.value(Field::Selector))),
            0,
            |walk| {
                let mut rest = e.at_end(first);
                for (index, key) in keys.iter().enumerate() {
                    let (branch, [taken, other]) =
                        rest.open_if(walk.is_key(&rest, op, *key), &types);
                    rest.yield_values(&branch.results().collect::<Vec<_>>());
                    walk.yielding(&e.at_end(taken), body(index), &carriers)?;
                    rest = e.at_end(other);
                }
                walk.yielding(&rest, body(keys.len()), &carriers)
            },
        )?;
        self.bind_results(e, op, &carriers, outermost)
    }

    /// `scf.select` and `scf.lookup`.
    pub(super) fn choice(&mut self, e: &Emitter, op: Op) -> Outcome {
        let (conditions, rows) = if op.is(Kind::ScfSelect) {
            let rows = [Field::Lhs, Field::Rhs].map(|it| op.value(it));
            (
                vec![self.number(e, op.value(Field::Condition))],
                rows.to_vec(),
            )
        } else {
            let keys = op
                .ints(Field::Cases)
                .into_iter()
                .map(|key| self.is_key(e, op, key));
            (keys.collect(), op.values(Field::Values).to_vec())
        };
        let results: Vec<_> = op.results().collect();
        let carriers = self.carriers(e, op.results());
        let (rows, default) = rows.split_at(rows.len() - results.len());
        let mut chosen = self.pack(e, op, &carriers, default)?;
        for (row, condition) in rows.chunks(results.len().max(1)).zip(conditions) {
            for (chosen, offered) in chosen.iter_mut().zip(self.pack(e, op, &carriers, row)?) {
                *chosen = e.select(condition, offered, *chosen);
            }
        }
        self.unpack(e, op, &carriers, (&results, chosen.into_iter()))
    }

    /// The carriers of a loop, whose `blocks` end in its carried values.
    fn loop_carriers(&self, e: &Emitter, op: Op, blocks: &[Block]) -> Vec<Carrier> {
        let inits = op.values(Field::Inits);
        let carrier = |(index, init): (usize, &Value)| {
            let arguments = blocks
                .iter()
                .map(|it| it.argument(it.argument_count() - inits.len() + index));
            self.carrier(
                e,
                &arguments
                    .chain([*init, op.result(index)])
                    .collect::<Vec<_>>(),
            )
        };
        inits.iter().enumerate().map(carrier).collect()
    }

    pub(super) fn counted_loop(&mut self, e: &Emitter, op: Op) -> Outcome {
        let fields = [Field::Lower, Field::Upper, Field::Step];
        let [lower, upper, step] = fields.map(|it| self.linear_at(op.value(it), op));
        let counter = Counter::of(lower, upper, step);
        let uniform = counter.bounds.iter().all(Linear::is_uniform)
            || fields.iter().all(|it| self.is_uniform(op.value(*it)));
        let bounds = counter
            .bounds
            .each_ref()
            .map(|it| self.integers.sized(e, it, counter.fits(Interval::I32)));
        let carriers = self.loop_carriers(e, op, &[op.body()]);
        let inits = self.pack(e, op, &carriers, &op.values(Field::Inits))?;
        // A loop that is known to run needs no test before its first trip.
        let trips = counter.bounds[1].minus(&counter.bounds[0]);
        if trips.as_constant().is_none() && trips.range().low > 0 {
            e.machine().assume(e, &|| e.cmpi(Slt, bounds[0], bounds[1]));
        }
        let OpenLoop {
            op: lowered,
            body: block,
            control,
        } = match counter.may_overflow() {
            true => OpenLoop::looking_ahead(e, bounds, &inits),
            false => OpenLoop::plain(e, bounds, &inits),
        };

        self.under((lowered, uniform), 1, |walk| {
            let (inside, arguments) = (e.at_end(block), op.body().arguments().collect::<Vec<_>>());
            let [lower, _, step] = &counter.bounds;
            let count = walk.integers.atom(
                block.argument(0),
                counter.range(),
                lower.is_uniform() && step.is_uniform(),
            );
            let count = count.bounded(
                Interval::I64,
                super::index::gcd(lower.divisor(), step.divisor()),
            );
            walk.define_linear(&inside, arguments[0], count.plus(&counter.origin));
            walk.unpack(
                &inside,
                op,
                &carriers,
                (&arguments[1..], block.arguments().skip(1)),
            )?;
            let end = walk.block(&inside, op.body())?;
            let next = walk.pack(&inside, end, &carriers, &end.values(Field::Values))?;
            inside.yield_values(&[control, next].concat());
            Outcome::Ok(())
        })?;
        let carried = lowered.results().skip(lowered.result_count() - inits.len());
        self.unpack(
            e,
            op,
            &carriers,
            (&op.results().collect::<Vec<_>>(), carried),
        )
    }

    pub(super) fn while_loop(&mut self, e: &Emitter, op: Op) -> Outcome {
        let sources =
            [Field::Test, Field::Body].map(|it| op.block(it).expect("the loop has both regions"));
        let carriers = self.loop_carriers(e, op, &sources);
        let inits = self.pack(e, op, &carriers, &op.values(Field::Inits))?;
        let (lowered, blocks) = e.open_while(&inits, &types_of(e, &carriers));
        let end = sources[0].last().expect("the test ends in `scf.condition`");
        let condition = end.value(Field::Condition);

        self.under((lowered, self.is_uniform(condition)), 1, |walk| {
            let [test, body] = blocks.map(|block| e.at_end(block));
            let arguments = sources.map(|block| block.arguments().collect::<Vec<_>>());
            walk.unpack(&test, op, &carriers, (&arguments[0], blocks[0].arguments()))?;
            walk.block(&test, sources[0])?;
            let forwarded = walk.pack(&test, end, &carriers, &end.values(Field::Values))?;
            test.continue_if(walk.number(&test, condition), &forwarded);
            walk.unpack(&body, op, &carriers, (&arguments[1], blocks[1].arguments()))?;
            walk.yielding(&body, sources[1], &carriers)
        })?;
        self.bind_results(e, op, &carriers, lowered)
    }
}
