//! The facts of parameters and of the values that loops define.

use super::{
    Facts, element_of,
    fact::{Detail, Fact, Memory, Uniformity},
    interval::Interval,
    prove::{at_least, at_most},
    range::{LARGEST_DIVISOR, Range},
};
use loom_dialects::{
    Block, Field, Kind, Lanewise, Op, Ty, Value,
    words::{Role, Space},
};
use num_integer::gcd;

/// How often a counted loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Trips {
    pub least: u64,
    pub most: u64,
}

impl Trips {
    pub fn exact(self) -> Option<u64> {
        (self.least == self.most).then_some(self.most)
    }
}

/// How many ops the search for a carried value's increment looks through.
const INCREMENT_DEPTH: usize = 6;

impl Facts {
    /// Gives facts to the parameters in `block`, a region of `symbol` or of a copy of it.
    pub(crate) fn define_parameters(&mut self, symbol: Op, block: Block) {
        let is_entry = !symbol.has(loom_dialects::Trait::Callable) && !symbol.is(Kind::TemplateDef);
        let parameters: Vec<Value> = block.arguments().collect();
        for parameter in &parameters {
            let mut fact = Fact::of_type(element_of(*parameter));
            let ty = parameter.ty();
            if ty == Ty::Buffer || ty.as_view().is_some() {
                fact.detail = Detail::Memory(Memory {
                    space: if is_entry {
                        Space::Global
                    } else {
                        Space::Unknown
                    },
                    root: Some(*parameter),
                    grain: LARGEST_DIVISOR,
                    ..Memory::UNKNOWN
                });
            }
            if !is_entry {
                fact.uniformity = Uniformity::Varying;
            }
            self.define(*parameter, fact);
        }
        let mut predicates = symbol.predicates();
        let is_here = |value: Value| value.block() == Some(block);
        predicates.retain(|it| it.arguments.iter().filter_map(|it| it.value()).all(is_here));
        if !predicates.is_empty() {
            self.assume(&parameters, &parameters, &predicates);
        }
    }

    pub(crate) fn trips(&self, lower: Value, upper: Value, step: Value) -> Trips {
        let distance = self.difference(&self.copy_of(upper), &self.copy_of(lower));
        let step = self.range(step).narrowed(Range::new(1, i64::MAX));
        let count = |distance: i128, step: i64| (distance.max(0) as u64).div_ceil(step as u64);
        Trips {
            least: count(distance.low, step.high),
            most: count(distance.high, step.low),
        }
    }

    /// The fact of the induction variable of an `scf.for`.
    pub(crate) fn induction(&self, op: Op) -> Fact {
        let [lower, upper, step] = [0, 1, 2].map(|index| self.copy_of(op.operand(index)));
        let trips = self.trips(op.operand(0), op.operand(1), op.operand(2));
        let steps = Interval::new(0, i128::from(trips.most.max(1)) - 1);
        let travel = steps.times(step.range.narrowed(Range::new(1, i64::MAX)).wide());
        let last = (lower.range.wide().plus(travel).high).min(i128::from(upper.range.high) - 1);
        let low = i128::from(lower.range.low);
        let mut fact = Fact::within(Interval::new(low, last.max(low)).clamped(Range::FULL))
            .with_uniformity(lower.uniformity.max(step.uniformity))
            .divided_by(gcd(lower.divisor, step.divisor));
        self.relate(&mut fact, &lower, at_least(0));
        self.relate(&mut fact, &upper, at_most(-1));
        fact
    }

    /// The first guess at a carried value: that it stays as it starts.
    pub(super) fn hopeful(&self, init: Value) -> Fact {
        let mut fact = self.fact(init).unrelated();
        // These two nearly always change, and saying so now saves a walk of the loop.
        if init.ty().as_vector().is_some() {
            fact.uniformity = Uniformity::Varying;
        }
        if let Detail::Fragment(fragment) = &mut fact.detail
            && fragment.role == Role::Init
        {
            fragment.role = Role::Result;
        }
        fact
    }

    /// A fact of a carried value that needs no look at the loop.
    pub(crate) fn cautious(&self, init: Value) -> Fact {
        let range = element_of(init).map_or(Range::FULL, Range::of_type);
        let fact = Fact::within(range).with_uniformity(Uniformity::Varying);
        match self.hopeful(init).detail {
            detail @ Detail::Fragment(_) => fact.with_detail(detail),
            _ => fact,
        }
    }

    /// What `value - carried` may be, modulo the width, if `value` is built by adding to it.
    pub(super) fn increment(&self, value: Value, carried: Value) -> Option<Interval> {
        self.increment_within(value, carried, INCREMENT_DEPTH)
    }

    fn increment_within(&self, value: Value, carried: Value, depth: usize) -> Option<Interval> {
        if value == carried {
            return Some(Interval::exactly(0));
        }
        let op = value.defining_op().filter(|_| depth > 0)?;
        let of = |value| self.increment_within(value, carried, depth - 1);
        let range = |index| self.range(op.operand(index)).wide();
        let either = |a: Interval, b: Interval| Interval::new(a.low.min(b.low), a.high.max(b.high));
        match (op.lanewise(), op.kind()?) {
            (Some(Lanewise::Addi), _) => (of(op.operand(0)).map(|it| it.plus(range(1))))
                .or_else(|| Some(of(op.operand(1))?.plus(range(0)))),
            (Some(Lanewise::Subi), _) => Some(of(op.operand(0))?.minus(range(1))),
            (_, Kind::IndexAssume | Kind::ScalarAssume) => of(op.operand(value.position())),
            (_, Kind::ScfSelect) => Some(either(of(op.operand(1))?, of(op.operand(2))?)),
            (_, Kind::ScfIf) => {
                let side = |field| of(op.block(field)?.last()?.operand(value.position()));
                Some(either(side(Field::ThenBody)?, side(Field::ElseBody)?))
            }
            _ => None,
        }
    }
}
