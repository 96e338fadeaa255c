//! Writes Loom ops: arithmetic on any type, changes of shape, loops and branches.

use super::Raiser;
use crate::Raised;
use loom_dialects::{
    AttrValue, Block, Builder, Field, Kind, Literal, Op, OpBuilder, Scalar, Term, Trait, Ty, Value,
    evaluate,
    words::{IntPredicate, Ordering, Scope, Space},
};

/// Empty for a scalar.
pub fn shape_of(ty: &Ty) -> Vec<i64> {
    ty.shaped()
        .and_then(|it| it.extents())
        .map_or(Vec::new(), |it| it.to_vec())
}

/// A scalar if the shape is empty.
pub fn shaped(shape: &[i64], element: Scalar) -> Ty {
    match shape {
        [] => element.into(),
        _ => Ty::vector(shape, element),
    }
}

pub fn element_of(value: Value) -> Scalar {
    value
        .ty()
        .element()
        .expect("the value is a scalar or a vector")
}

pub fn with_element(ty: &Ty, element: Scalar) -> Ty {
    shaped(&shape_of(ty), element)
}

/// The literal, if the value is a constant.
pub fn term(value: Value) -> Term {
    Term::Value(value)
        .constant()
        .map_or(Term::Value(value), Term::Literal)
}

pub fn list(numbers: impl IntoIterator<Item = i64>) -> AttrValue {
    AttrValue::Array(numbers.into_iter().map(AttrValue::Int).collect())
}

impl Raiser<'_> {
    /// An op whose operand groups each take one of `operands`, in order.
    pub(super) fn build(&self, kind: Kind, operands: &[Value]) -> OpBuilder {
        let groups = kind.def().operands.iter().zip(operands);
        groups.fold(self.b.op(kind), |op, (group, value)| {
            op.value(group.field, *value)
        })
    }

    /// Where a value that the whole body may use goes.
    pub(super) fn at_start(&self) -> Builder {
        Builder::before(self.start)
    }

    pub(super) fn index(&self, term: impl Into<Index>) -> Value {
        match term.into().0 {
            Term::Value(value) => value,
            Term::Literal(literal) => {
                let mut known = self.indices.borrow_mut();
                *known
                    .entry(literal)
                    .or_insert_with(|| self.at_start().index(literal))
            }
        }
    }

    /// A constant of any type. An integer keeps its low bits.
    pub(super) fn number(&self, number: i64, ty: &Ty) -> Value {
        let element = ty.element().expect("a constant is a scalar or a vector");
        let unused = 64 - element.bits();
        let literal = match element {
            _ if *ty == Ty::INDEX => return self.index(number),
            Scalar::I1 => Literal::Bool(number & 1 == 1),
            _ if element.is_float() => Literal::Float(number as f64),
            _ => Literal::Int(number << unused >> unused),
        };
        self.b.constant(literal, ty)
    }

    pub(super) fn like(&self, number: i64, other: Value) -> Value {
        self.number(number, &other.ty())
    }

    pub(super) fn word(&self, number: i64) -> Value {
        self.number(number, &Scalar::I32.into())
    }

    pub(super) fn is_natural(&self, value: Value) -> bool {
        match term(value) {
            Term::Literal(literal) => literal >= 0 && element_of(value) == Scalar::Index,
            Term::Value(_) => self.naturals.borrow().contains(&value),
        }
    }

    /// Notes that an index cannot be negative.
    pub(super) fn natural(&self, value: Value) -> Value {
        self.naturals.borrow_mut().insert(value);
        value
    }

    /// The result of a new op, or the constant that it is.
    fn folded(&self, op: Op) -> Value {
        let result = op.result(0);
        let literals = Vec::from_iter(op.operands().map(Value::constant));
        match evaluate::fold(op, &literals).filter(|_| result.ty().scalar().is_some()) {
            Some(Literal::Int(number)) => self.number(number, &result.ty()),
            Some(Literal::Bool(truth)) => self.number(truth.into(), &result.ty()),
            _ => result,
        }
    }

    /// Converts, with sign extension, between an index and an integer, or lanes of them.
    pub(super) fn convert_index(&self, value: Value, ty: &Ty) -> Value {
        if value.ty() == *ty {
            return value;
        }
        let kind = match ty.shaped() {
            Some(_) => Kind::VectorIndexCast,
            None => Kind::IndexCast,
        };
        self.folded(self.build(kind, &[value]).result(ty).finish())
    }

    /// Converts an integer to another width, or a float to another format.
    pub(super) fn resize(&self, value: Value, element: Scalar, is_signed: bool) -> Value {
        let (from, ty) = (element_of(value), with_element(&value.ty(), element));
        let kind = match (element.is_float(), from.bits() < element.bits()) {
            _ if from == element => return value,
            _ if from == Scalar::Index => return self.convert_index(value, &ty),
            // Loom's cast extends the sign of all but an `i1`, so the other cases widen first.
            _ if element == Scalar::Index => {
                let is_direct = is_signed == (from != Scalar::I1);
                let wide = if is_direct {
                    value
                } else {
                    self.resize(value, Scalar::I64, is_signed)
                };
                let index = self.convert_index(wide, &ty);
                return if is_signed || from == Scalar::I64 {
                    index
                } else {
                    self.natural(index)
                };
            }
            (true, _) if from.bits() == element.bits() => {
                return self.resize(self.resize(value, Scalar::F32, true), element, true);
            }
            (true, true) => Kind::ScalarExtf,
            (true, false) => Kind::ScalarFptrunc,
            (false, true) if is_signed => Kind::ScalarExtsi,
            (false, true) => Kind::ScalarExtui,
            (false, false) => Kind::ScalarTrunci,
        };
        self.lanewise(kind, &[value], &ty, |op| op)
    }

    pub(super) fn bitcast(&self, value: Value, ty: &Ty) -> Value {
        match (value.ty().shaped(), ty.shaped()) {
            _ if value.ty() == *ty => value,
            (None, None) => self.build(Kind::ScalarBitcast, &[value]).finish_as(ty),
            (None, Some(_)) => self.bitcast(self.spread(value, &[1]), ty),
            (Some(_), Some(_)) => self.build(Kind::VectorBitcast, &[value]).finish_as(ty),
            (Some(_), None) => {
                let one = Ty::vector(&[1], ty.element().expect("bits are cast to a number"));
                self.extract(self.bitcast(value, &one), &[Term::Literal(0)])
            }
        }
    }

    /// The op of the `index` dialect that a `scalar` op is on these indices.
    fn on_indices(&self, kind: Kind, operands: &[Value]) -> Option<Kind> {
        use Kind::*;
        let are_natural = operands.iter().all(|it| self.is_natural(*it));
        Some(match kind {
            ScalarAddi => IndexAdd,
            ScalarSubi => IndexSub,
            ScalarMuli => IndexMul,
            ScalarMinsi => IndexMin,
            ScalarMaxsi => IndexMax,
            ScalarCmpi => IndexCmp,
            ScalarAndi => IndexAndi,
            ScalarOri => IndexOri,
            ScalarXori => IndexXori,
            ScalarShli => IndexShli,
            ScalarShrsi => IndexShrsi,
            ScalarShrui => IndexShrui,
            ScalarMinui if are_natural => IndexMin,
            ScalarMaxui if are_natural => IndexMax,
            ScalarDivsi | ScalarDivui | ScalarFloordivsi if are_natural => IndexDiv,
            ScalarRemsi | ScalarRemui if are_natural => IndexRem,
            _ => return None,
        })
    }

    /// A `scalar` op, or its twin for vectors or indices. `describe` adds its attributes.
    pub(super) fn lanewise(
        &self,
        kind: Kind,
        operands: &[Value],
        ty: &Ty,
        describe: impl FnOnce(OpBuilder) -> OpBuilder,
    ) -> Value {
        use Kind::*;
        let is_index = operands[0].ty() == Ty::INDEX;
        if let Some(kind) = self.on_indices(kind, operands).filter(|_| is_index) {
            let op = self.build(kind, operands);
            let op = if kind == IndexCmp { describe(op) } else { op };
            let result = self.folded(op.result(ty).finish());
            let naturals = operands.iter().filter(|it| self.is_natural(**it)).count();
            // The overflow of an index is undefined, so sums and products keep their sign.
            let is_natural = match kind {
                IndexMax | IndexAndi => naturals > 0,
                IndexSub | IndexShli | IndexCmp => false,
                _ => naturals == operands.len(),
            };
            return if is_natural {
                self.natural(result)
            } else {
                result
            };
        }
        // What the `index` dialect lacks, or defines for fewer values, is done in 64 bits.
        let widen = |ty: &Ty| match ty.element() {
            Some(Scalar::Index) => with_element(ty, Scalar::I64),
            _ => ty.clone(),
        };
        let wide = operands
            .iter()
            .map(|it| self.convert_index(*it, &widen(&it.ty())));
        let twin = || Kind::from_name(&kind.def().name.replace("scalar.", "vector."));
        let kind = ty.shaped().and_then(|_| twin()).unwrap_or(kind);
        let op = describe(self.build(kind, &Vec::from_iter(wide)));
        let result = self.folded(op.result(&widen(ty)).finish());
        self.convert_index(result, ty)
    }

    /// The same for an op whose result has the type of its operands.
    pub(super) fn apply(&self, kind: Kind, operands: &[Value]) -> Value {
        self.lanewise(kind, operands, &operands[0].ty(), |op| op)
    }

    /// The same with a constant as the second operand.
    pub(super) fn apply_with(&self, kind: Kind, value: Value, number: i64) -> Value {
        self.apply(kind, &[value, self.like(number, value)])
    }

    pub(super) fn compare(&self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        use IntPredicate::{Sge, Slt};
        let ty = with_element(&lhs.ty(), Scalar::I1);
        if self.is_natural(lhs) && term(rhs) == Term::Literal(0) && [Slt, Sge].contains(&predicate)
        {
            return self.number((predicate == Sge).into(), &ty);
        }
        self.lanewise(Kind::ScalarCmpi, &[lhs, rhs], &ty, |op| {
            op.set(Field::Predicate, predicate)
        })
    }

    pub(super) fn compare_with(&self, predicate: IntPredicate, value: Value, number: i64) -> Value {
        self.compare(predicate, value, self.like(number, value))
    }

    /// Both conditions. `None` always holds.
    pub(super) fn both(&self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.apply(Kind::ScalarAndi, &[a, b])),
            _ => a.or(b),
        }
    }

    pub(super) fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        let kind = match (condition.constant().and_then(Literal::int), condition.ty()) {
            (Some(truth), _) => return if truth != 0 { yes } else { no },
            (_, Ty::Shaped(_)) => Kind::VectorSelect,
            _ => Kind::ScfSelect,
        };
        let chosen = self.build(kind, &[condition, yes, no]).finish_as(&yes.ty());
        match self.is_natural(yes) && self.is_natural(no) {
            true => self.natural(chosen),
            false => chosen,
        }
    }

    pub(super) fn add(&self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::Literal(0), other) | (other, Term::Literal(0)) => other,
            _ => term(self.apply(Kind::ScalarAddi, &[self.index(a), self.index(b)])),
        }
    }

    pub(super) fn multiply(&self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::Literal(0), _) | (_, Term::Literal(0)) => Term::Literal(0),
            (Term::Literal(1), other) | (other, Term::Literal(1)) => other,
            _ => term(self.apply(Kind::ScalarMuli, &[self.index(a), self.index(b)])),
        }
    }

    pub(super) fn product(&self, terms: &[Term]) -> Term {
        terms
            .iter()
            .fold(Term::Literal(1), |all, it| self.multiply(all, *it))
    }

    /// Repeats a scalar or a vector over a shape.
    pub(super) fn spread(&self, value: Value, shape: &[i64]) -> Value {
        let ty = shaped(shape, element_of(value));
        match value.ty() {
            own if own == ty => value,
            Ty::Shaped(_) => self.build(Kind::VectorBroadcast, &[value]).finish_as(&ty),
            _ => self.build(Kind::VectorSplat, &[value]).finish_as(&ty),
        }
    }

    pub(super) fn reshape(&self, value: Value, shape: &[i64]) -> Value {
        self.bitcast(value, &shaped(shape, element_of(value)))
    }

    /// Axis `i` of the result is axis `order[i]` of the vector.
    pub(super) fn transpose(&self, value: Value, order: &[usize]) -> Value {
        let from = shape_of(&value.ty());
        let shape = Vec::from_iter(order.iter().map(|axis| from[*axis]));
        if order.iter().filter(|axis| from[**axis] != 1).is_sorted() {
            return if order.is_empty() {
                value
            } else {
                self.reshape(value, &shape)
            };
        }
        let op = self.build(Kind::VectorTranspose, &[value]);
        let op = op.set(Field::Order, list(order.iter().map(|axis| *axis as i64)));
        op.finish_as(&shaped(&shape, element_of(value)))
    }

    /// Repeats a vector of one axis over the other axes of a shape.
    pub(super) fn along(&self, value: Value, axis: usize, shape: &[i64]) -> Value {
        let mut own = vec![1; shape.len() - axis];
        own[0] = shape[axis];
        self.spread(self.reshape(value, &own), shape)
    }

    /// The lanes of `shape` whose position along `axis`, added to `first`, is below `limit`.
    pub(super) fn below(&self, [first, limit]: [Value; 2], axis: usize, shape: &[i64]) -> Value {
        let range = self.build(Kind::VectorMaskRange, &[first, limit, self.index(1)]);
        self.along(
            range.finish_as(&shaped(&[shape[axis]], Scalar::I1)),
            axis,
            shape,
        )
    }

    pub(super) fn extract(&self, value: Value, position: &[Term]) -> Value {
        if position.is_empty() {
            return value;
        }
        let ty = shaped(&shape_of(&value.ty())[position.len()..], element_of(value));
        let op = self.build(Kind::VectorExtract, &[value]);
        op.terms(Field::Indices, position).finish_as(&ty)
    }

    pub(super) fn insert(&self, part: Value, whole: Value, position: &[Term]) -> Value {
        if position.is_empty() {
            return self.reshape(part, &shape_of(&whole.ty()));
        }
        let part = self.reshape(part, &shape_of(&whole.ty())[position.len()..]);
        let op = self.build(Kind::VectorInsert, &[part, whole]);
        op.terms(Field::Indices, position).finish_as(&whole.ty())
    }

    pub(super) fn slice(&self, value: Value, origin: &[i64], shape: &[i64]) -> Value {
        if shape_of(&value.ty()) == shape {
            return value;
        }
        let origin = Vec::from_iter(origin.iter().map(|it| Term::Literal(*it)));
        let op = self
            .build(Kind::VectorSlice, &[value])
            .terms(Field::Indices, &origin);
        op.finish_as(&shaped(shape, element_of(value)))
    }

    pub(super) fn concat(&self, parts: &[Value], axis: usize) -> Value {
        if let [only] = parts {
            return *only;
        }
        let mut shape = shape_of(&parts[0].ty());
        shape[axis] = parts.iter().map(|it| shape_of(&it.ty())[axis]).sum();
        let op = self
            .b
            .op(Kind::VectorConcat)
            .values(Field::Values, parts.to_vec());
        op.set(Field::Axis, axis as i64)
            .finish_as(&shaped(&shape, element_of(parts[0])))
    }

    /// A coordinate that has no axis.
    pub(super) fn query(&self, kind: Kind) -> Value {
        self.natural(self.b.op(kind).finish_as(&Ty::INDEX))
    }

    pub(super) fn barrier(&self, spaces: &[Space], scope: Scope) {
        for &space in spaces {
            let barrier = self.b.op(Kind::KernelBarrier).set(Field::Space, space);
            barrier
                .set(Field::Scope, scope)
                .set(Field::Ordering, Ordering::AcqRel)
                .finish();
        }
    }

    /// Runs `work` with the builder at the end of another block.
    pub(super) fn within<T>(&mut self, block: Block, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.b, Builder::at_end(block, self.start.loc()));
        self.b.loc = outer.loc;
        let result = work(self);
        self.b = outer;
        result
    }

    /// Gives a region of a new op its block. `work` gets the arguments, and gives the operands of `end`.
    pub(super) fn fill(
        &mut self,
        (op, region): (Op, usize),
        types: &[Ty],
        end: Kind,
        work: impl FnOnce(&mut Self, Vec<Value>) -> Raised<Vec<Value>>,
    ) -> Raised {
        debug_assert!(end.has(Trait::Terminator));
        let block = op.region(region).add_empty_block();
        let add = |ty: &Ty| block.add_argument(op.ctx().ty(ty), self.b.loc);
        let arguments = types.iter().map(add).collect();
        self.within(block, |raiser| {
            let mut values = work(raiser, arguments)?.into_iter();
            let condition = (end == Kind::ScfCondition).then(|| values.next()).flatten();
            let end = raiser.b.op(end).values(Field::Condition, condition);
            end.values(Field::Values, values).finish();
            Ok(())
        })
    }

    /// A counted loop over indices. `work` gets the counter and the carried values.
    pub(super) fn repeat(
        &mut self,
        bounds: [Value; 3],
        inits: &[Value],
        work: impl FnOnce(&mut Self, Value, &[Value]) -> Raised<Vec<Value>>,
    ) -> Raised<Vec<Value>> {
        let mut types = Vec::from_iter(inits.iter().map(|it| it.ty()));
        let op = self
            .build(Kind::ScfFor, &bounds)
            .values(Field::Inits, inits.to_vec());
        let op = op.results(types.clone()).finish();
        types.insert(0, Ty::INDEX);
        self.fill((op, 0), &types, Kind::ScfYield, |raiser, arguments| {
            if raiser.is_natural(bounds[0]) {
                raiser.natural(arguments[0]);
            }
            work(raiser, arguments[0], &arguments[1..])
        })?;
        Ok(op.results().collect())
    }

    /// What `work` gives if the condition holds or there is none, and `otherwise` if not.
    pub(super) fn only_if(
        &mut self,
        condition: Option<Value>,
        otherwise: &[Value],
        work: impl FnOnce(&mut Self) -> Raised<Vec<Value>>,
    ) -> Raised<Vec<Value>> {
        let Some(condition) = condition else {
            return work(self);
        };
        if condition.constant() == Some(Literal::Bool(false)) {
            return Ok(otherwise.to_vec());
        }
        let op = self.build(Kind::ScfIf, &[condition]);
        let op = op.results(otherwise.iter().map(|it| it.ty())).finish();
        self.fill((op, 0), &[], Kind::ScfYield, |raiser, _| work(raiser))?;
        if !otherwise.is_empty() {
            self.fill((op, 1), &[], Kind::ScfYield, |_, _| Ok(otherwise.to_vec()))?;
        }
        Ok(op.results().collect())
    }
}

/// A literal or a term.
pub struct Index(Term);

impl From<Term> for Index {
    fn from(term: Term) -> Self {
        Self(term)
    }
}

impl From<i64> for Index {
    fn from(literal: i64) -> Self {
        Self(Term::Literal(literal))
    }
}
