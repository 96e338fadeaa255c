//! Unrolls the counted loops that a C compiler would.
//!
//! A Loom policy is a demand, and `#pragma unroll` is a hint: it becomes a policy only where that
//! is sure to be met. A short loop gets one unasked, since the elements of a local array reach
//! registers only if their subscripts are constants.

use super::{Imported, Importer, emit::known};
use crate::ast::Attribute;
use loom_dialects::{Builder, Field, Kind, Op, Trait, Value, words::Space};
use rustc_hash::FxHashMap;

/// The most ops that unrolling may make of one loop: unasked, unasked where that may put a local
/// array in registers, and for a pragma.
const MOST_OPS: [i64; 3] = [128, 4096, 1 << 18];
/// What a count that only specialization knows is taken for.
const LIKELY_TRIPS: i64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    None,
    Full,
    Factor(i64),
}

fn bounds(op: Op) -> [Value; 3] {
    [Field::Lower, Field::Upper, Field::Step].map(|it| op.value(it))
}

fn trips(op: Op) -> Option<i64> {
    let [lower, upper, step] = bounds(op).map(known);
    Some((upper?.saturating_sub(lower?).max(0) as u64).div_ceil(step? as u64) as i64)
}

/// Whether specialization is sure to make the value a constant.
fn is_static(value: Value, depth: usize) -> bool {
    let Some(op) = value.defining_op() else {
        let owner = value.block().and_then(|it| it.parent_op());
        return value.position() == 0
            && owner.is_some_and(|it| it.is(Kind::ScfFor) && it.is_set(Field::Unroll));
    };
    op.has(Trait::ConstantLike)
        || op.is(Kind::ConfigGet)
        || op.lanewise().is_some() && depth < 8 && op.operands().all(|it| is_static(it, depth + 1))
}

/// Whether the op picks a part of a local array at run time.
fn is_private_view(op: Op) -> bool {
    let allocation = (op.is(Kind::BufferView) || op.is(Kind::BufferAdvance))
        .then(|| op.operand(0).defining_op())
        .flatten();
    allocation.is_some_and(|it| it.is(Kind::BufferAlloca) && Space::of(it) == Space::Private)
        && op.operand(1).constant().is_none()
}

/// The ops in a loop's body, with those of the inner loops that will be unrolled.
fn size(op: Op, copies: &FxHashMap<Op, i64>) -> i64 {
    let inner = op
        .regions()
        .flat_map(|it| it.blocks())
        .flat_map(|it| it.ops());
    inner.fold(1, |sum: i64, it| {
        let call = if it.has(Trait::Call) { 32 } else { 1 };
        sum.saturating_add(size(it, copies).saturating_mul(*copies.get(&it).unwrap_or(&call)))
    })
}

impl Importer<'_> {
    pub(super) fn hint(&self, attributes: &[Attribute]) -> Imported<Hint> {
        let Some(pragma) = attributes.iter().find(|it| it.name.starts_with("pragma")) else {
            return Ok(Hint::None);
        };
        Ok(match (pragma.name.as_str(), pragma.arguments.is_empty()) {
            ("pragma nounroll", _) => Hint::Factor(1),
            (_, true) => Hint::Full,
            (_, false) => Hint::Factor(self.integer_arguments(pragma)?[0]),
        })
    }

    /// Decides for each loop of the body that has no policy.
    pub(super) fn unroll_loops(&mut self) {
        let (mut copies, mut later) = (FxHashMap::default(), Vec::new());
        for (op, hint) in std::mem::take(&mut self.body.loops) {
            let mut has_array = false;
            op.walk(&mut |it| has_array |= is_private_view(it));
            let most = MOST_OPS[if hint == Hint::None {
                has_array.into()
            } else {
                2
            }];
            let fits = |count: i64| count.saturating_mul(size(op, &copies)) <= most;
            match (hint, trips(op)) {
                (Hint::Factor(factor @ 2..), _) if fits(factor) => {
                    copies.insert(self.with_factor(op, factor), factor);
                }
                (Hint::Factor(_), _) => {}
                (_, Some(trips)) if fits(trips) => {
                    op.set_attr(Field::Unroll, op.ctx().unit());
                    copies.insert(op, trips);
                }
                (Hint::Full, None) if fits(LIKELY_TRIPS) => later.push(op),
                _ => {}
            }
        }
        // A count may depend on the counter of an outer loop, or on configuration.
        for op in later.into_iter().rev() {
            if bounds(op).into_iter().all(|it| is_static(it, 0)) {
                op.set_attr(Field::Unroll, op.ctx().unit());
            }
        }
    }

    /// The same loop with `unroll(factor)`.
    fn with_factor(&mut self, old: Op, factor: i64) -> Op {
        let factor = self.index(factor);
        let [lower, upper, step] = bounds(old);
        let new = (Builder::before(old).op(Kind::ScfFor))
            .value(Field::Lower, lower)
            .value(Field::Upper, upper)
            .value(Field::Step, step)
            .values(Field::Inits, old.values(Field::Inits))
            .value(Field::UnrollFactor, factor)
            .results(old.results().map(Value::ty))
            .finish();
        new.region(0).take_body(old.region(0));
        old.results()
            .zip(new.results())
            .for_each(|(old, new)| old.replace_with(new));
        old.erase();
        new
    }
}
