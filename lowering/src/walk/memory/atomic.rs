//! Atomic accesses. A vector atomic is one atomic for each lane.

use super::{View, access::with_hints};
use crate::{
    emit::{AccessOptions, Atomic, Emitter},
    native::Native,
    values,
    walk::{Walk, index::Linear},
};
use loom_dialects::{
    Field, Flags, Op, Scalar, Value,
    words::{
        AtomicKind,
        IntPredicate::{Eq, Ne},
        Ordering, Scope, Word,
    },
};

/// The case of MLIR's `LLVM::AtomicBinOp`.
pub fn llvm_case(kind: AtomicKind) -> i64 {
    use AtomicKind::*;
    match kind {
        Xchgi | Xchgf => 0,
        Addi => 1,
        Subi => 2,
        Andi => 3,
        Ori => 5,
        Xori => 6,
        Maxsi => 7,
        Minsi => 8,
        Maxui => 9,
        Minui => 10,
        Addf => 11,
        Maxnumf => 13,
        Minnumf => 14,
        Maximumf => 19,
        Minimumf => 20,
    }
}

impl Walk<'_> {
    /// A vector of what each lane read. It is poison for a store.
    pub(super) fn atomics(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        positions: &[Linear],
    ) -> Value {
        let [values, expected, mask, passthrough] = [
            Field::Value,
            Field::Expected,
            Field::Mask,
            Field::Passthrough,
        ]
        .map(|field| op.optional(field).map(|it| e.scalars(self.number(e, it))));
        let ordering = Ordering::find(op).or(Ordering::at(op, Field::SuccessOrdering));
        let atomic = Some(Atomic {
            ordering: ordering.expect("an atomic has an ordering"),
            scope: Scope::of(op),
        });
        if view.element.bytes() < 4 {
            self.kernel.has_sub_word_atomics.set(true);
        }
        let lanes = positions.iter().enumerate().map(|(lane, position)| {
            let pick = |lanes: &Option<Vec<Value>>| lanes.as_ref().map(|it| it[lane]);
            let mut access = |e: &Emitter| {
                let (pointer, options) = self.element_address(e, view, position);
                // An atomic that is not naturally aligned is undefined.
                let alignment = view.element.bytes().into();
                let options = AccessOptions {
                    atomic,
                    alignment,
                    ..with_hints(options, op)
                };
                let (place, operands) = (
                    (pointer, view.element, &options),
                    [pick(&values), pick(&expected)],
                );
                let Some(is_private) = e.machine().bars_atomics(e, view.buffer.space, pointer)
                else {
                    return one_atomic(e, op, place, operands);
                };
                e.branch(
                    is_private,
                    &[e.ty(view.element)],
                    |e| vec![unshared(e, op, place, operands)],
                    |e| vec![one_atomic(e, op, place, operands)],
                )[0]
            };
            match pick(&mask) {
                Some(active) => {
                    let otherwise =
                        pick(&passthrough).unwrap_or_else(|| e.poison(e.ty(view.element)));
                    e.guarded(active, otherwise, access)
                }
                None => access(e),
            }
        });
        e.vector_of(&lanes.collect::<Vec<_>>())
    }
}

type Place<'a> = (Value, Scalar, &'a AccessOptions);

fn one_atomic(e: &Emitter, op: Op, place: Place, operands: [Option<Value>; 2]) -> Value {
    let (pointer, element, options) = place;
    let bits = Scalar::integer(element.bits()).expect("every width has an integer type");
    match (operands, AtomicKind::find(op)) {
        ([None, _], _) => e.reinterpret(e.load(pointer, e.ty(bits), options), element),
        ([Some(new), Some(expected)], _) => {
            let pair = [expected, new].map(|it| e.reinterpret(it, bits));
            let old = e.compare_exchange(
                pointer,
                pair,
                Ordering::at(op, Field::FailureOrdering).expect("an exchange has both orderings"),
                options,
            );
            e.reinterpret(old, element)
        }
        ([Some(value), None], None) => {
            e.store(e.reinterpret(value, bits), pointer, options);
            e.poison(e.ty(element))
        }
        ([Some(value), None], Some(kind)) if !is_direct(e, op, element, kind) => {
            update_by_exchange(e, place, |e, old| {
                updated(e, (op, kind), element, [old, value])
            })
        }
        ([Some(value), None], Some(kind)) => {
            let update = e.atomic_update(llvm_case(kind), pointer, value, options);
            if kind == AtomicKind::Addf && !op.flags().has(Flags::NOFTZ) {
                e.machine().let_atomic_flush(update);
            }
            if let Some(atomic) = options.atomic {
                e.machine()
                    .place_atomic_update(update, element, atomic.scope);
                e.machine().order_atomic_update(e, update, atomic);
            }
            update.result(0)
        }
    }
}

/// [`one_atomic`], on memory that no other invocation can reach.
fn unshared(e: &Emitter, op: Op, place: Place, operands: [Option<Value>; 2]) -> Value {
    let (pointer, element, options) = place;
    let options = &AccessOptions {
        atomic: None,
        ..*options
    };
    let bits = Scalar::integer(element.bits()).expect("every width has an integer type");
    let old = e.load(pointer, e.ty(element), options);
    let new = match (operands, AtomicKind::find(op)) {
        ([None, _], _) => return old,
        ([Some(new), Some(expected)], _) => {
            let [found, expected] = [old, expected].map(|it| e.reinterpret(it, bits));
            e.select(e.cmpi(Eq, found, expected), new, old)
        }
        ([Some(value), None], None) => value,
        ([Some(value), None], Some(kind)) => updated(e, (op, kind), element, [old, value]),
    };
    e.store(new, pointer, options);
    old
}

fn updated(
    e: &Emitter,
    (op, kind): (Op, AtomicKind),
    element: Scalar,
    [old, value]: [Value; 2],
) -> Value {
    // In `f32`, only these formats have subnormals.
    let is_at_risk = matches!(element, Scalar::BF16 | Scalar::F32 | Scalar::F64);
    if kind == AtomicKind::Addf && op.flags().has(Flags::NOFTZ) && is_at_risk {
        let wide = if element == Scalar::F64 {
            element
        } else {
            Scalar::F32
        };
        let terms = [old, value].map(|it| values::convert(e, it, element, wide));
        if let Some(sum) = e.machine().native(e, Native::SumOfSubnormals, &terms) {
            return values::convert(e, sum, wide, element);
        }
    }
    (kind.lanewise()).map_or(value, |step| values::combine(e, step, element, old, value))
}

/// Whether one `llvm.atomicrmw` does the update.
fn is_direct(e: &Emitter, op: Op, element: Scalar, kind: AtomicKind) -> bool {
    let (machine, keeps_subnormals) = (e.machine(), op.flags().has(Flags::NOFTZ));
    let needs_arithmetic = element.is_float() && kind != AtomicKind::Xchgf;
    (!needs_arithmetic || machine.has_atomic_arithmetic(element))
        && machine.has_atomic_update(element, Scope::of(op), keeps_subnormals)
}

/// For the floats that LLVM does not know, and what it cannot update on this machine.
fn update_by_exchange(
    e: &Emitter,
    place: Place,
    update: impl FnOnce(&Emitter, Value) -> Value,
) -> Value {
    let (pointer, element, options) = place;
    let bits = Scalar::integer(element.bits()).expect("every width has an integer type");
    let old = e.repeat(&[e.int(bits, 0)], |e, guess| {
        let new = e.reinterpret(update(e, e.reinterpret(guess[0], element)), bits);
        let old = e.compare_exchange(pointer, [guess[0], new], Ordering::Relaxed, options);
        (e.cmpi(Ne, old, guess[0]), vec![old])
    });
    e.reinterpret(old[0], element)
}
