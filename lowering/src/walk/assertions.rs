//! The `sanitizer` ops that a program writes itself, with no sanitizer on. A failure traps.

use super::{Lowered, Outcome, Walk, index::Linear};
use crate::{emit::Emitter, values};
use loom_dialects::{
    Field, Kind, Literal, Op, Predicate, Relation, Scalar, Term, Value,
    words::{
        FloatPredicate::{Oeq, One, Ord, Une},
        IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult},
    },
};

fn all(e: &Emitter, conditions: impl IntoIterator<Item = Value>) -> Value {
    conditions
        .into_iter()
        .fold(e.bool(true), |all, it| e.andi(all, it))
}

impl Walk<'_> {
    pub(super) fn sanitizer_op(&mut self, e: &Emitter, op: Op) -> Outcome {
        let mut conditions = Vec::new();
        match op.kind() {
            Some(Kind::SanitizerAssertValue | Kind::SanitizerAssertOp) => {
                if op.is_set(Field::Rule) {
                    return Err(op.error("a check with a `rule` needs a sanitizer to be on"));
                }
                let tests = op.predicates().into_iter();
                conditions.extend(tests.map(|it| holds(e, &it, |value| self.number(e, value))));
            }
            Some(Kind::SanitizerAssertAccess | Kind::SanitizerAssertAccesses) => {
                conditions = self.lies_in_view(e, op);
            }
            Some(Kind::SanitizerAssertLayout) => {
                let source = self.view(op.value(Field::Source));
                let view = self.view_of_type(e, source.buffer, op.result(0), op)?;
                let actual = source.extents.iter().chain(&source.strides);
                for (a, b) in actual.zip(view.extents.iter().chain(&view.strides)) {
                    conditions.push(self.integers.compare(e, Eq, a, b));
                }
                self.bind(op.result(0), Lowered::View(view.into()));
            }
            // The others tell the race detector of something, and there is none to tell.
            _ => return Ok(()),
        }
        let message = format!("`{}` failed", op.name());
        e.when(e.not(all(e, conditions)), |e| e.machine().trap(e, &message));
        if op.is(Kind::SanitizerAssertValue) {
            op.results()
                .zip(op.operands())
                .for_each(|(result, it)| self.alias(e, result, it));
        }
        Ok(())
    }

    fn lies_in_view(&mut self, e: &Emitter, op: Op) -> Vec<Value> {
        let view = self.view(op.value(Field::View));
        let repeats = op.int(Field::StaticCount).unwrap_or(1) - 1;
        // Both lists cover the last axes.
        let [blocks, strides] = [Field::StaticExtents, Field::StaticStrides].map(|it| op.ints(it));
        let (mut blocks, mut strides) = (blocks.into_iter().rev(), strides.into_iter().rev());
        let mut conditions = Vec::new();
        for (first, extent) in self.subscripts(op).iter().zip(&view.extents).rev() {
            let (block, stride) = (blocks.next().unwrap_or(1), strides.next().unwrap_or(0));
            for start in [
                first.clone(),
                first.plus(&Linear::from(stride).times(repeats)),
            ] {
                conditions.push(self.integers.compare(e, Sge, &start, &0.into()));
                conditions.push(self.integers.compare(e, Sle, &start.shifted(block), extent));
            }
        }
        conditions
    }
}

/// An `i1`, or one for each lane of a vector. `number` gives the lowered form of a value.
pub fn holds(e: &Emitter, predicate: &Predicate, mut number: impl FnMut(Value) -> Value) -> Value {
    let subject = predicate.arguments.iter().find_map(|it| it.value());
    let element = subject.map_or(Scalar::I64, super::element_of);
    // Literals need not fit the subject's type, so the comparison is made in the widest one.
    let unsigned = matches!(
        predicate.relation,
        Relation::Ult | Relation::Ule | Relation::Ugt | Relation::Uge
    );
    let wide = if element.is_float() {
        Scalar::F64
    } else {
        Scalar::I64
    };
    let widen = |term: &Term| match *term {
        Term::Literal(literal) if unsigned => e.extui(e.int(element, literal), wide),
        Term::Literal(literal) => e.constant(e.ty(wide), Literal::Int(literal)),
        Term::Value(value) if element.is_float() => {
            values::convert(e, number(value), element, wide)
        }
        Term::Value(value) => e.resize(number(value), wide, !unsigned && element != Scalar::I1),
    };
    let arguments: Vec<_> = predicate.arguments.iter().map(widen).collect();
    let shaped = |it: &Value| {
        e.lanes(*it)
            .map_or_else(|| e.splat_like(*it, arguments[0]), |_| *it)
    };
    let arguments: Vec<_> = arguments.iter().map(shaped).collect();
    let (a, b) = (arguments[0], arguments[arguments.len().min(2) - 1]);
    let zero = e.int_like(a, 0);
    let magnitude = |order| e.cmpf(order, e.absf(a), e.float_like(a, f64::INFINITY));
    match predicate.relation {
        Relation::Eq if element.is_float() => e.cmpf(Oeq, a, b),
        Relation::Ne if element.is_float() => e.cmpf(Une, a, b),
        Relation::Eq => e.cmpi(Eq, a, b),
        Relation::Ne => e.cmpi(Ne, a, b),
        Relation::Lt => e.cmpi(Slt, a, b),
        Relation::Le => e.cmpi(Sle, a, b),
        Relation::Gt => e.cmpi(Sgt, a, b),
        Relation::Ge => e.cmpi(Sge, a, b),
        Relation::Ult => e.cmpi(Ult, a, b),
        Relation::Ule => e.cmpi(Ule, a, b),
        Relation::Ugt => e.cmpi(Ugt, a, b),
        Relation::Uge => e.cmpi(Uge, a, b),
        Relation::Range => e.andi(e.cmpi(Sle, b, a), e.cmpi(Sle, a, arguments[2])),
        Relation::MultipleOf => {
            let is_defined = e.cmpi(Ugt, e.addi(b, e.int_like(a, 1)), e.int_like(a, 1));
            let rest = e.remsi(a, e.select(is_defined, b, e.int_like(a, 1)));
            e.cmpi(Eq, e.select(e.cmpi(Eq, b, zero), a, rest), zero)
        }
        Relation::PowerOfTwo => e.andi(
            e.cmpi(Sgt, a, zero),
            e.cmpi(Eq, e.ctpop(a), e.int_like(a, 1)),
        ),
        Relation::NotNan => e.cmpf(Ord, a, a),
        Relation::NotInf => magnitude(Une),
        Relation::Finite => magnitude(One),
    }
}
