//! The `pipeline` policy: issues a loop's loads `depth - 1` iterations ahead of their use.
//!
//! A prologue fills a queue, each steady iteration adds one record and consumes the oldest, and an
//! epilogue drains it. A record holds loaded values alone. The consumer works out again whatever
//! else it needs, which costs less than the registers that would carry it.

mod split;

use crate::{
    Decided, Decisions, Facts, Stage,
    edit::{self, Values},
    symbols::Symbols,
};
use loom_dialects::{
    Builder, Diagnostic, Field, Kind, Literal, Mapping, Op, Predicate, Term, Trait, Ty, Value,
    limits::{PIPELINE_DEPTH, SPECIALIZED_SIZE},
    words::IntPredicate,
};
use rustc_hash::{FxHashMap, FxHashSet};
use split::Split;
use std::collections::VecDeque;

/// Pipelines each loop of `symbol` that asks for it, inner loops first. `analyse` gives its facts.
pub(crate) fn apply(
    symbol: Op,
    analyse: impl Fn() -> Facts,
    symbols: &Symbols,
    decisions: &mut Decisions,
) -> Result<(), Diagnostic> {
    let has_policy = |op: Op| op.optional(Field::Pipeline).is_some();
    loop {
        let mut loops = Vec::<Op>::new();
        symbol.walk(&mut |op| {
            if has_policy(op) {
                loops.pop_if(|outer| outer.contains(op));
                loops.push(op);
            }
        });
        if loops.is_empty() {
            return Ok(());
        }
        // Each loop is judged before any is replaced, since the facts are of the old values.
        let facts = analyse();
        let plans: Result<Vec<_>, _> = loops
            .into_iter()
            .map(|op| plan(op, &facts, symbols, symbol, decisions))
            .collect();
        plans?.into_iter().flatten().for_each(|it| it.emit());
    }
}

/// The ops to which a steady loop may grow by unrolling that its author has not asked for.
const MOST_UNROLLED: usize = 4096;
/// An iteration with more matrix products hides a load by itself, and has no registers to spare.
const MOST_PRODUCTS: usize = 8;

struct Pipeline {
    op: Op,
    split: Split,
    /// The records in the queue.
    lead: usize,
    step: i64,
    /// The iterations in each trip of the steady loop, if those are more than the author asks for.
    copies: Option<i64>,
    /// Whether a bound is so far out that the distance between two positions may overflow.
    may_overflow: bool,
}

/// Whether a branch, an inner loop or a call in the loop prints. It could not move ahead with its
/// loads, and a watch must not cost a loop its compile.
fn hides_a_print(the_loop: Op, symbols: &Symbols) -> bool {
    let mut found = false;
    symbols.walk_reached(the_loop, &mut |op| {
        found |= op.is(Kind::KernelPrint) && op.parent() != Some(the_loop)
    });
    found
}

/// `None` where the loop stays serial.
fn plan(
    op: Op,
    facts: &Facts,
    symbols: &Symbols,
    symbol: Op,
    decisions: &mut Decisions,
) -> Result<Option<Pipeline>, Diagnostic> {
    let range = facts.range_at(op.value(Field::Pipeline), op);
    let most = PIPELINE_DEPTH.most;
    let depth = range
        .constant()
        .and_then(|it| u64::try_from(it).ok())
        .filter(|it| (1..=most).contains(it));
    let depth = depth.ok_or_else(|| {
        op.error(format!(
            "the `pipeline` depth must be a constant from 1 to {most}, and this one is {range}"
        ))
    })?;
    edit::edit_operands(op, |field, values| {
        values.retain(|_| field != Field::Pipeline)
    });
    let mut record = |values_per_record, reads, stages| {
        decisions.record(
            symbol,
            op.loc(),
            Decided::Pipeline {
                depth,
                values_per_record,
                reads,
                stages,
            },
        );
    };
    if depth == 1 || hides_a_print(op, symbols) {
        record(0, 0, Vec::new());
        return Ok(None);
    }
    let step = facts
        .range_at(op.operand(2), op)
        .constant()
        .filter(|it| *it > 0);
    let step =
        step.ok_or_else(|| op.error("the policy of this loop needs a positive constant step"))?;
    let own = op.own_values();
    if own
        .iter()
        .any(|value| value.ty().mentions().any(|it| own.contains(&it)))
    {
        return Err(op.error(
            "this loop cannot be pipelined: the type of a carried value changes between iterations",
        ));
    }
    let split = split::split(op, facts, symbols)?;
    let size = edit::body_ops(op.body()).count() as u64;
    if size * depth > SPECIALIZED_SIZE.most {
        let excess = format!("a depth of {depth} makes this loop too large");
        return Err(op.error(SPECIALIZED_SIZE.exceeded(excess)));
    }
    let stage = |op: Op| {
        let stage = match op {
            _ if split.divided.contains(&op) => Stage::Both,
            _ if split.producer.contains(&op) => Stage::Producer,
            _ => Stage::Consumer,
        };
        (op.kind().map_or("", Kind::name), stage)
    };
    let is_added = |op: &Op| {
        split.roots.contains(op) && op.next().is_some_and(|it| split.divided.contains(&it))
    };
    let stages = edit::body_ops(op.body())
        .filter(|it| !is_added(it))
        .map(stage)
        .collect();
    record(
        split.roots.iter().map(|it| it.result_count()).sum(),
        split.reads,
        stages,
    );
    let lead = depth as usize - 1;
    let [lower, upper] = [0, 1].map(|index| facts.range_at(op.operand(index), op));
    // No loop is long enough for a lead that is farther than an index can count.
    let reach = step.checked_mul(lead as i64).filter(|_| split.reads > 0);
    Ok(reach.map(|reach| Pipeline {
        op,
        copies: copies_for_turn(op, facts, lead + usize::from(!split.is_staging))
            .filter(|_| lead > 1),
        split,
        lead,
        step,
        may_overflow: lower.high.checked_add(reach).is_none()
            || upper.high.checked_sub(lower.low).is_none(),
    }))
}

/// A record that moves up the queue is copied to other registers, and a copy waits for its load. None
/// moves if a trip has as many iterations as there are `records` at once.
fn copies_for_turn(op: Op, facts: &Facts, records: usize) -> Option<i64> {
    let asked = op.optional(Field::UnrollFactor);
    let asked = asked.map_or(Some(1), |it| facts.range_at(it, op).constant())?;
    let copies = records.next_multiple_of(asked.max(1) as usize);
    let (mut size, mut products) = (0, 0);
    op.walk(&mut |it| {
        size += 1;
        products += usize::from(it.is(Kind::VectorMma));
    });
    let is_wanted = copies as i64 > asked.max(1) && !op.is_set(Field::Unroll);
    (is_wanted && size * copies <= MOST_UNROLLED && products <= MOST_PRODUCTS)
        .then_some(copies as i64)
}

fn binary(builder: &Builder, kind: Kind, lhs: Value, rhs: Value) -> Value {
    builder
        .op(kind)
        .value(Field::Lhs, lhs)
        .value(Field::Rhs, rhs)
        .finish_as(&lhs.ty())
}

fn cast(builder: &Builder, value: Value, ty: &Ty) -> Value {
    match value.ty() == *ty {
        true => value,
        false => builder
            .op(Kind::IndexCast)
            .value(Field::Source, value)
            .finish_as(ty),
    }
}

impl Pipeline {
    fn steps(&self, builder: &Builder, count: usize) -> Value {
        let distance = self.step * count as i64;
        builder.constant(Literal::Int(distance), &self.op.operand(0).ty())
    }

    /// The position `count` iterations after `from`, which is known to be one that the loop visits.
    fn position(&self, builder: &Builder, from: Value, count: usize) -> Value {
        let position = binary(builder, Kind::IndexAdd, from, self.steps(builder, count));
        let against = |relation, bound| {
            let arguments = [position, self.op.operand(bound)].map(Term::Value);
            Predicate::new(relation, arguments.into_iter().collect())
        };
        let predicates = against("ge", 0)
            .into_iter()
            .chain(against("lt", 1))
            .collect();
        let assume = builder.op(Kind::IndexAssume).value(Field::Values, position);
        assume.predicates(predicates).finish_as(&position.ty())
    }

    fn queued(&self) -> impl Iterator<Item = Value> {
        self.split.roots.iter().flat_map(|it| it.results())
    }

    /// Whether the loop has more iterations than the queue has records. One whose bounds lie too far
    /// apart for an index counts as short.
    fn is_long(&self, builder: &Builder) -> Value {
        let is_below = |lhs, rhs| {
            let test = builder
                .op(Kind::IndexCmp)
                .set(Field::Predicate, IntPredicate::Slt);
            (test.value(Field::Lhs, lhs).value(Field::Rhs, rhs)).finish_as(&Ty::I1)
        };
        let [lower, upper] = [0, 1].map(|index| self.op.operand(index));
        if !self.may_overflow {
            let reach = self.steps(builder, self.lead);
            return is_below(binary(builder, Kind::IndexAdd, lower, reach), upper);
        }
        let reach = self.step * self.lead as i64;
        let [lower, upper] = [lower, upper].map(|it| cast(builder, it, &Ty::INDEX));
        let with = |kind, value, constant| binary(builder, kind, value, builder.index(constant));
        let ahead = with(Kind::IndexMin, lower, i64::MAX - reach);
        let is_long = is_below(with(Kind::IndexAdd, ahead, reach), upper);
        let farthest = with(Kind::IndexAdd, with(Kind::IndexMin, lower, 0), i64::MAX);
        binary(
            builder,
            Kind::ScalarAndi,
            is_long,
            is_below(upper, farthest),
        )
    }

    fn emit(self) {
        let op = self.op;
        let builder = Builder::before(op).with_loc(op.loc().with_notes(&Default::default()));
        let is_long = self.is_long(&builder);
        let choice = Builder::before(op)
            .op(Kind::ScfIf)
            .value(Field::Condition, is_long);
        let choice = choice.results(op.results().map(Value::ty)).finish();
        op.results()
            .zip(choice.results())
            .for_each(|(old, new)| old.replace_with(new));

        let [long, short] =
            [0, 1].map(|it| Builder::at_end(choice.region(it).add_empty_block(), builder.loc));
        edit::end_with_yield(&long, self.stages(&long));
        edit::end_with_yield(&short, short.insert(op).results());
    }

    /// Emits the prologue, the steady loop and the epilogue, and returns the results.
    fn stages(&self, builder: &Builder) -> Values {
        let (op, lower) = (self.op, self.op.operand(0));
        let mut inits = op.values(Field::Inits);
        for iteration in 0..self.lead {
            let mut producer = Producer::new(self, self.position(builder, lower, iteration));
            producer.emit(builder, &self.split.roots);
            inits.extend(producer.record());
        }
        let upper = binary(
            builder,
            Kind::IndexSub,
            op.operand(1),
            self.steps(builder, self.lead),
        );
        let types: Vec<Ty> = op
            .results()
            .chain((0..self.lead).flat_map(|_| self.queued()))
            .map(Value::ty)
            .collect();
        let copies = self.copies.map(|it| builder.index(it));
        let start = builder
            .with_loc(op.loc())
            .op(Kind::ScfFor)
            .attrs_of(op)
            .values(Field::Inits, inits);
        let steady = (start.value(Field::Lower, lower).value(Field::Upper, upper))
            .value(Field::Step, op.operand(2))
            .values(
                Field::UnrollFactor,
                copies.or(op.optional(Field::UnrollFactor)),
            )
            .results(types.clone())
            .finish();
        let locations = op
            .body()
            .arguments()
            .map(Value::loc)
            .chain(std::iter::repeat(builder.loc));
        let arguments: Vec<_> = [lower.ty()]
            .into_iter()
            .chain(types)
            .zip(locations)
            .collect();
        let body = steady.region(0).add_block(&arguments);

        let inside = Builder::at_end(body, builder.loc);
        let (carried, mut queue) = self.unpack(body.arguments().skip(1).collect());
        let mut producer = Producer::new(self, self.position(&inside, body.argument(0), self.lead));
        let mut issues = self.issue_points();
        producer.emit(&inside, &issues.remove(&None).unwrap_or_default());
        let record = queue.pop_front().unwrap_or_default();
        let next = self.consume(&inside, body.argument(0), &carried, &record, |done| {
            producer.emit(&inside, &issues.remove(&Some(done)).unwrap_or_default());
        });
        edit::end_with_yield(
            &inside,
            next.into_iter()
                .chain(queue.into_iter().flatten())
                .chain(producer.record()),
        );

        let (mut carried, queue) = self.unpack(steady.results().collect());
        let end = self.first_beyond(builder, upper);
        for (iteration, record) in queue.iter().enumerate() {
            carried = self.consume(
                builder,
                self.position(builder, end, iteration),
                &carried,
                record,
                |_| (),
            );
        }
        carried
    }

    /// The original's carried values, and the records of the queue.
    fn unpack(&self, values: Values) -> (Values, VecDeque<Values>) {
        let (carried, queue) = values.split_at(self.op.result_count());
        let records = queue.chunks((queue.len() / self.lead).max(1));
        let mut records: VecDeque<Values> = records.map(Values::from).collect();
        records.resize(self.lead, Values::new());
        (carried.into(), records)
    }

    /// The first position of the loop that is not below `limit`, which is above the lower bound.
    fn first_beyond(&self, builder: &Builder, limit: Value) -> Value {
        let [lower, limit] = [self.op.operand(0), limit].map(|it| cast(builder, it, &Ty::INDEX));
        let mut distance = binary(builder, Kind::IndexSub, limit, lower);
        for (kind, operand) in [
            (Kind::IndexAdd, self.step - 1),
            (Kind::IndexDiv, self.step),
            (Kind::IndexMul, self.step),
        ] {
            distance = binary(builder, kind, distance, builder.index(operand));
        }
        cast(
            builder,
            binary(builder, Kind::IndexAdd, lower, distance),
            &self.op.operand(0).ty(),
        )
    }

    /// The roots to issue after each op of the consumer, and under `None` those that come first.
    ///
    /// In a staging body a load waits until the value that it replaces has been stored, at the next
    /// barrier. Both then share registers, and the load still overlaps the work after the barrier.
    fn issue_points(&self) -> FxHashMap<Option<Op>, Vec<Op>> {
        let body = self.op.body();
        let mut before_barrier = FxHashMap::<Op, Op>::default();
        let mut point = None;
        for op in
            std::iter::successors(body.last(), |it| it.previous()).filter(|_| self.split.is_staging)
        {
            before_barrier.extend(point.map(|point| (op, point)));
            let is_barrier = op.has(Trait::Synchronizes);
            point = op.previous().filter(|_| is_barrier).or(point);
        }
        let in_body = |op: Op| {
            std::iter::successors(Some(op), |it| it.parent())
                .find(|it| it.parent_block() == Some(body))
        };
        let mut points = FxHashMap::<Option<Op>, Vec<Op>>::default();
        for root in &self.split.roots {
            let users = root
                .results()
                .flat_map(Value::uses)
                .filter_map(|it| in_body(it.0));
            let last = users.reduce(|a, b| if a.is_before(b) { b } else { a });
            points
                .entry(last.and_then(|it| before_barrier.get(&it).copied()))
                .or_default()
                .push(*root);
        }
        points
    }

    /// Emits one iteration with its loads taken from `record`, and returns what it yields. `after`
    /// is told of each op of the original body that has been seen to.
    fn consume(
        &self,
        builder: &Builder,
        position: Value,
        carried: &[Value],
        record: &[Value],
        mut after: impl FnMut(Op),
    ) -> Values {
        let body = self.op.body();
        let mut mapping = Mapping::default();
        let given = [&[position], carried, record].concat();
        (body.arguments().chain(self.queued()).zip(given))
            .for_each(|(old, new)| mapping.insert(old, new));
        let mut roots = self.split.roots.iter().peekable();
        for op in edit::body_ops(body) {
            if roots.next_if_eq(&&op).is_none() {
                builder.clone_op(op, &mut mapping);
            }
            after(op);
        }
        edit::yielded(body)
            .into_iter()
            .map(|it| mapping.get(it))
            .collect()
    }
}

/// The loads of one iteration, which may be emitted a few at a time.
struct Producer<'a> {
    pipeline: &'a Pipeline,
    mapping: Mapping,
    emitted: FxHashSet<Op>,
}

impl<'a> Producer<'a> {
    fn new(pipeline: &'a Pipeline, position: Value) -> Self {
        let mut mapping = Mapping::default();
        mapping.insert(pipeline.op.body().argument(0), position);
        Self {
            pipeline,
            mapping,
            emitted: FxHashSet::default(),
        }
    }

    fn emit(&mut self, builder: &Builder, roots: &[Op]) {
        let mut needed: Vec<Op> = split::slice(self.pipeline.op.body(), roots)
            .into_iter()
            .collect();
        needed.retain(|it| self.emitted.insert(*it));
        needed.sort_by(|a, b| b.is_before(*a).cmp(&a.is_before(*b)));
        needed
            .into_iter()
            .for_each(|op| _ = builder.clone_op(op, &mut self.mapping));
    }

    fn record(&self) -> Values {
        self.pipeline
            .queued()
            .map(|it| self.mapping.get(it))
            .collect()
    }
}
