//! Walks finished IR, and finds the facts of carried values by iteration.
//!
//! A whole nest of loops is walked again until no carried value changes. Iterating each loop on
//! its own would take time exponential in the depth.

use super::{
    Facts, Geometry, element_of,
    fact::{Fact, Uniformity},
    interval::Interval,
    range::Range,
};
use loom_dialects::{Block, Field, Kind, Op, Region, Value, words::IntPredicate};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The walks of a nest in which ranges grow only as far as they must.
const PATIENT_WALKS: usize = 2;
/// The walks after which every carried integer is given up, which bounds the time for long chains.
const MAX_WALKS: usize = 12;

pub(crate) type Yielded = SmallVec<[Fact; 2]>;

#[derive(Default)]
struct Walk {
    facts: Facts,
    /// The current guess at each carried value of the nest.
    carried: FxHashMap<Value, Fact>,
    /// How often the nest has been walked, or `None` outside loops.
    walks: Option<usize>,
    has_changed: bool,
    in_branch: Vec<((Block, Value), Range)>,
}

impl Facts {
    pub(crate) fn with_geometry(symbol: Op, geometry: Geometry) -> Self {
        let mut walk = Walk::default();
        walk.facts.geometry = geometry;
        for region in symbol.regions() {
            if let Some(entry) = region.entry() {
                walk.facts.define_parameters(symbol, entry);
                walk.region(region);
            }
        }
        walk.facts.in_branch.extend(walk.in_branch);
        walk.facts
    }

    /// Learns what entering one region of an `scf.if` or an `scf.switch` says.
    pub(crate) fn enter_arm(&mut self, op: Op, selector: Value, arm: usize) {
        if op.is(Kind::ScfIf) {
            self.learn_condition(selector, arm == 0);
        } else if let Some(key) = op.ints(Field::Cases).get(arm) {
            self.learn_comparison(selector, IntPredicate::Eq, &Fact::exactly(*key));
        }
    }

    /// The facts of what a block yields, as they stand at its end.
    pub(crate) fn yielded(&self, block: Block) -> Yielded {
        let operands = block.last().into_iter().flat_map(Op::declared_operands);
        operands.map(|value| self.copy_of(value)).collect()
    }

    /// Gives the results of a branching op what all its arms agree on.
    pub(crate) fn define_choices(&mut self, op: Op, arms: &[Yielded]) {
        for (index, result) in op.results().enumerate() {
            let choices = arms.iter().filter_map(|arm| arm.get(index).cloned());
            let fact = self.choice(op.operand(0), choices);
            self.define(result, fact);
        }
    }

    /// Gives the results of an `scf.while` the facts of what `end`, its `scf.condition`, forwards.
    pub(crate) fn define_while_results(&mut self, op: Op, end: Op) {
        let branch = self.open_branch();
        let control = self.uniformity(end.operand(0));
        self.learn_condition(end.operand(0), false);
        let results: Yielded = end
            .values(Field::Values)
            .iter()
            .map(|it| self.fact(*it))
            .collect();
        self.close_branch(branch);
        for (result, mut fact) in op.results().zip(results) {
            fact.uniformity = fact.uniformity.max(control);
            self.define(result, fact.unrelated().tightened());
        }
    }

    /// Gives the results of an `scf.for` their facts.
    pub(crate) fn define_loop_results(&mut self, op: Op, yielded: Yielded) {
        let trips = self.trips(op.operand(0), op.operand(1), op.operand(2));
        let bounds = (0..3).map(|index| self.uniformity(op.operand(index)));
        let control = bounds.max().filter(|_| trips.exact().is_none());
        for ((result, init), last) in op.results().zip(op.values(Field::Inits)).zip(yielded) {
            let mut fact = match trips.least {
                0 => self.copy_of(init).join(&last),
                _ => last,
            }
            .unrelated();
            fact.uniformity = fact
                .uniformity
                .max(control.unwrap_or(Uniformity::Workgroup));
            self.define(result, fact.tightened());
        }
    }
}

impl Walk {
    fn region(&mut self, region: Region) {
        // Specialization leaves one block. The values of later ones keep the facts of their types.
        if let Some(block) = region.entry() {
            self.block(block);
        }
    }

    fn block(&mut self, block: Block) {
        for op in block.ops() {
            match op.kind() {
                _ if op.region_count() == 0 => self.facts.infer(op),
                Some(Kind::ScfIf | Kind::ScfSwitch) => self.branch(op),
                Some(Kind::ScfFor | Kind::ScfWhile) => self.nest(op),
                _ => op.regions().for_each(|region| self.region(region)),
            }
        }
    }

    /// Walks a block under what `learn` says, and returns the facts of what it yields.
    fn guarded(&mut self, block: Block, learn: impl FnOnce(&mut Facts)) -> Yielded {
        let branch = self.facts.open_branch();
        learn(&mut self.facts);
        for (value, _) in &self.facts.replaced[branch.0..] {
            self.in_branch
                .push(((block, *value), self.facts.known[value].range));
        }
        self.block(block);
        let yielded = self.facts.yielded(block);
        self.facts.close_branch(branch);
        yielded
    }

    fn branch(&mut self, op: Op) {
        let blocks = op
            .regions()
            .enumerate()
            .filter_map(|(arm, it)| Some((arm, it.entry()?)));
        let arms: SmallVec<[Yielded; 2]> = blocks
            .map(|(arm, block)| {
                self.guarded(block, |facts| facts.enter_arm(op, op.operand(0), arm))
            })
            .collect();
        self.facts.define_choices(op, &arms);
    }

    fn nest(&mut self, op: Op) {
        if self.walks.is_some() {
            return self.walk_loop(op);
        }
        let recorded = self.in_branch.len();
        for walks in 0.. {
            (self.walks, self.has_changed) = (Some(walks), false);
            self.walk_loop(op);
            if !self.has_changed {
                break;
            }
            // What a branch said under a guess that was too hopeful does not hold.
            self.in_branch.truncate(recorded);
        }
        self.walks = None;
        self.carried.clear();
    }

    fn walk_loop(&mut self, op: Op) {
        let inits = op.values(Field::Inits);
        let is_counted = op.is(Kind::ScfFor);
        let Some(head) = op.region(0).entry() else {
            return;
        };
        let carried: SmallVec<[Value; 4]> = head.arguments().skip(is_counted.into()).collect();
        for (argument, init) in carried.iter().zip(&inits) {
            let start = self.facts.hopeful(*init);
            let guess = self.widened(*argument, start);
            self.facts.define(*argument, guess);
        }
        match is_counted {
            true => self.counted(op, &carried),
            false => self.conditional(op, head, &carried),
        }
    }

    fn counted(&mut self, op: Op, carried: &[Value]) {
        let body = op.body();
        let induction = self.facts.induction(op);
        self.facts.define(body.argument(0), induction);
        self.block(body);
        let yielded = self.facts.yielded(body);
        let trips = self
            .facts
            .trips(op.operand(0), op.operand(1), op.operand(2));
        let earlier_trips = Interval::new(0, i128::from(trips.most.max(1)) - 1);
        let inits = op.values(Field::Inits);
        for (index, (argument, next)) in carried.iter().zip(&yielded).enumerate() {
            let mut next = next.clone().unrelated();
            // A counter moves only so far in the trips that there are.
            let last = body.last().map(|it| it.operand(index));
            let scalar = argument
                .mlir_type()
                .scalar()
                .filter(|it| !it.is_float() && it.bits() > 1);
            if let Some(scalar) = scalar
                && let Some(increment) = last.and_then(|it| self.facts.increment(it, *argument))
                && let start = self.facts.range(inits[index]).wide()
                && let reach = start.plus(increment.times(earlier_trips))
                && reach.within(Range::of_type(scalar).wide())
            {
                next.range = reach.clamped(Range::FULL);
            }
            self.revise(*argument, next);
        }
        self.facts.define_loop_results(op, yielded);
    }

    fn conditional(&mut self, op: Op, test: Block, carried: &[Value]) {
        self.block(test);
        let Some(end) = test.last() else {
            return;
        };
        let (condition, forwarded) = (end.operand(0), end.values(Field::Values));
        let body = op.body();
        let yielded = self.guarded(body, |facts| {
            facts.learn_condition(condition, true);
            for (argument, value) in body.arguments().zip(&forwarded) {
                facts.define(argument, facts.copy_of(*value));
            }
        });
        for (argument, next) in carried.iter().zip(yielded) {
            self.revise(*argument, next.unrelated());
        }
        self.facts.define_while_results(op, end);
    }

    /// Lets a carried value also be `next`, and asks for another walk if that is news.
    fn revise(&mut self, argument: Value, next: Fact) {
        let before = self.carried.get(&argument).cloned();
        self.has_changed |= before != Some(self.widened(argument, next));
    }

    /// Grows the guess at a carried value to cover `next`, and returns it.
    fn widened(&mut self, argument: Value, mut next: Fact) -> Fact {
        next.marks = next.all_marks();
        let Some(guess) = self.carried.get_mut(&argument) else {
            return self.carried.entry(argument).or_insert(next).clone();
        };
        let mut joined = guess.join(&next);
        let walks = self.walks.unwrap_or(0);
        let limits = element_of(argument).map_or(Range::FULL, Range::of_type);
        if walks >= MAX_WALKS {
            (joined.range, joined.divisor, joined.marks) = (limits, 1, 0);
            joined.uniformity = Uniformity::Varying;
        } else if walks >= PATIENT_WALKS {
            let Range { low, high } = &mut joined.range;
            if *low < guess.range.low {
                *low = if *low >= 0 { 0 } else { limits.low };
            }
            if *high > guess.range.high {
                // Stopping at 32 bits first keeps what a loop's own test says of its counter.
                let stop = i64::from(i32::MAX).min(limits.high);
                *high = if *high <= stop { stop } else { limits.high };
            }
        }
        guess.clone_from(&joined);
        joined
    }
}
