//! Atomic updates.

use super::{
    Raiser,
    access::Place,
    emit::{element_of, with_element},
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Field, Flags, Kind, Op, Scalar, Value,
    words::{AtomicKind, IntPredicate, Ordering, Scope},
};

/// How strongly an update is ordered, and for whom.
#[derive(Clone, Copy)]
pub struct Strength(pub Ordering, pub Scope);

/// What MLIR's own lowering gives the atomics of `memref`.
const OF_MEMREFS: Strength = Strength(Ordering::AcqRel, Scope::System);

impl Raiser<'_> {
    pub(super) fn atomic(&mut self, op: Op) -> Raised {
        let position = usize::from(op.region_count() == 0);
        let window = self.window(op.operand(position))?;
        let place = self.cell(op, &window, &self.terms(op.operands().skip(position + 1)))?;
        let zero = self.number(0, &window.cell.scalar.into());
        let old = self.only_if(place.inside, &[zero], |raiser| {
            Ok(vec![match position {
                0 => raiser.retry(&place, zero, |raiser, old| {
                    Ok(raiser.evaluate((op, 0), &[old])?[0])
                })?,
                _ => raiser.simple_update(op, &place, zero)?,
            }])
        })?;
        self.define(op, old)
    }

    fn simple_update(&mut self, op: Op, place: &Place, zero: Value) -> Raised<Value> {
        use AtomicKind::*;
        let value = self.get(op.operand(0));
        let is_float = element_of(value).is_float();
        // In the order of `arith::AtomicRMWKind`. The two that multiply have no instruction.
        let exchange = if is_float { Xchgf } else { Xchgi };
        let before = [
            Addf, Addi, Andi, exchange, Maximumf, Maxnumf, Maxsi, Maxui, Minimumf, Minnumf, Minsi,
            Minui,
        ];
        let mut kinds = before
            .map(Some)
            .into_iter()
            .chain([None, None, Some(Ori), Some(Xori)]);
        let kind = stock::integer(op, "kind").and_then(|it| kinds.nth(it as usize));
        match kind.ok_or_else(|| unsupported(op, " of this kind"))? {
            Some(kind) => Ok(self.update(place, kind, value, OF_MEMREFS)),
            None => {
                let times = if is_float {
                    Kind::ScalarMulf
                } else {
                    Kind::ScalarMuli
                };
                self.retry(place, zero, |raiser, old| {
                    Ok(raiser.apply(times, &[old, value]))
                })
            }
        }
    }

    /// Gives the old value.
    pub(super) fn update(
        &self,
        place: &Place,
        kind: AtomicKind,
        value: Value,
        strength: Strength,
    ) -> Value {
        let flags = if kind == AtomicKind::Addf {
            Flags::NOFTZ
        } else {
            Flags::NONE
        };
        let update = place
            .access(self.b.op(Kind::ViewAtomicRmw))
            .value(Field::Value, value);
        let update = update
            .set(Field::Kind, kind)
            .flags(flags)
            .set(Field::Ordering, strength.0);
        update.set(Field::Scope, strength.1).finish_as(&value.ty())
    }

    /// Gives the old value.
    pub(super) fn exchange(
        &self,
        place: &Place,
        [expected, value]: [Value; 2],
        strength: Strength,
    ) -> Value {
        let exchange = place.access(self.build(Kind::ViewAtomicCmpxchg, &[expected, value]));
        let exchange = exchange
            .set(Field::SuccessOrdering, strength.0)
            .set(Field::Scope, strength.1);
        exchange
            .set(Field::FailureOrdering, Ordering::Relaxed)
            .finish_as(&value.ty())
    }

    /// Replaces an element by what `change` makes of it, until no other invocation comes in between.
    fn retry(
        &mut self,
        place: &Place,
        zero: Value,
        change: impl FnOnce(&mut Self, Value) -> Raised<Value>,
    ) -> Raised<Value> {
        let types = [zero.ty()];
        let bits =
            Scalar::integer(element_of(zero).bits()).expect("every width has an integer type");
        let bits = with_element(&zero.ty(), bits);
        let first = place
            .access(self.b.op(Kind::ViewAtomicLoad))
            .set(Field::Ordering, Ordering::Relaxed);
        let first = first.set(Field::Scope, OF_MEMREFS.1).finish_as(&zero.ty());
        let op = self
            .b
            .op(Kind::ScfWhile)
            .value(Field::Inits, first)
            .results(types.clone())
            .finish();
        self.fill((op, 0), &types, Kind::ScfCondition, |raiser, guess| {
            let wanted = change(raiser, guess[0])?;
            let found = raiser.exchange(place, [guess[0], wanted], OF_MEMREFS);
            let [ours, theirs] = [guess[0], found].map(|it| raiser.bitcast(it, &bits));
            Ok(vec![raiser.compare(IntPredicate::Ne, ours, theirs), found])
        })?;
        self.fill((op, 1), &types, Kind::ScfYield, |_, found| Ok(found))?;
        Ok(op.result(0))
    }
}
