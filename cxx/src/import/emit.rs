//! One-line builders of ops, which fold what is constant.

use super::{Imported, Importer, types::Number};
use loom_dialects::{
    Block, Builder, Dialect, Field, Kind, Literal, Loc, Notes, OpBuilder, Scalar, Term, Ty, Value,
    evaluate,
};

/// The op that does to a value of type `ty` what a `scalar` op does to a scalar.
pub fn twin(kind: Kind, ty: &Ty) -> Kind {
    let meaning = kind.def().lanewise;
    if ty.as_vector().is_none() || meaning.is_none() {
        return kind;
    }
    let is_twin = |it: &&Kind| it.def().lanewise == meaning && it.dialect() == Dialect::Vector;
    Kind::ALL.iter().find(is_twin).map_or(kind, |it| *it)
}

/// The integer that a value is known to be.
pub fn known(value: Value) -> Option<i64> {
    value.constant()?.int()
}

/// A location that gives values the name of a variable, as far as Loom's text can hold it.
pub fn named(loc: Loc, names: &[&str]) -> Loc {
    let is_plain = |it: &char| it.is_ascii_alphanumeric() || *it == '_';
    let plain = |name: &&str| name.chars().filter(is_plain).collect();
    loc.with_notes(&Notes {
        names: names.iter().map(plain).collect(),
        ..Notes::default()
    })
}

impl Importer<'_> {
    /// Builds at the start of the body.
    pub(super) fn prologue(&self) -> Builder {
        let end = self.body.prologue_end.expect("a body is open");
        Builder::before(end).with_loc(self.b.loc)
    }

    /// Runs `work` at the end of `block`.
    pub(super) fn within<T>(
        &mut self,
        block: Block,
        work: impl FnOnce(&mut Self) -> Imported<T>,
    ) -> Imported<T> {
        let outer = self.b;
        self.b = Builder::at_end(block, outer.loc);
        let result = work(self);
        self.b = outer;
        result
    }

    /// Equal constants are one value.
    pub(super) fn constant(&mut self, literal: Literal, ty: &Ty) -> Value {
        let bits = (literal.float().map(f64::to_bits)).or(literal.int().map(|it| it as u64));
        let prologue = self.prologue();
        let known = (self.body.constants).entry((bits.unwrap_or_default(), ty.clone()));
        *known.or_insert_with(|| prologue.constant(literal, ty))
    }

    /// An integer as any type of number.
    pub(super) fn integer(&mut self, value: i64, number: Number) -> Value {
        let literal = match number.scalar.is_float() {
            true => Literal::Float(value as f64),
            false => evaluate::integer_literal(value, number.scalar),
        };
        self.constant(literal, &number.ty())
    }

    pub(super) fn index(&mut self, value: i64) -> Value {
        self.integer(value, Number::INDEX)
    }

    pub(super) fn truth(&mut self, value: bool) -> Value {
        self.constant(Literal::Bool(value), &Ty::I1)
    }

    /// Of a scalar, a vector or a buffer.
    pub(super) fn zero_of(&mut self, ty: &Ty) -> Value {
        match ty.element() {
            Some(scalar) if scalar.is_float() => self.constant(Literal::Float(0.0), ty),
            Some(scalar) => self.constant(evaluate::integer_literal(0, scalar), ty),
            None => {
                let null = self.prologue().op(Kind::BufferNull);
                *(self.body.null).get_or_insert_with(|| null.finish_as(&Ty::Buffer))
            }
        }
    }

    /// Starts an op whose operand groups each take one of `operands`, in order.
    pub(super) fn start(&self, kind: Kind, operands: &[Value]) -> OpBuilder {
        let groups = kind.def().operands.iter().zip(operands);
        groups.fold(self.b.op(kind), |op, (it, value)| {
            op.value(it.field, *value)
        })
    }

    /// Finishes an op of one result, or gives the constant that it comes to.
    pub(super) fn fold(&mut self, op: OpBuilder, ty: &Ty) -> Value {
        let op = op.result(ty).finish();
        let operands = Vec::from_iter(op.operands().map(Value::constant));
        let is_constant = !operands.is_empty() && operands.iter().all(Option::is_some);
        match is_constant.then(|| evaluate::fold(op, &operands)).flatten() {
            Some(literal) => {
                op.erase();
                self.constant(literal, ty)
            }
            None => op.result(0),
        }
    }

    /// A `scalar` or `index` op, or its `vector` twin, whose result has the type of its operands.
    pub(super) fn apply(&mut self, kind: Kind, operands: &[Value]) -> Value {
        let ty = operands[0].ty();
        self.fold(self.start(twin(kind, &ty), operands), &ty)
    }

    pub(super) fn compare(&mut self, predicate: &str, a: Value, b: Value) -> Value {
        let ty = a.ty();
        let kind = match ty.element() {
            Some(scalar) if scalar.is_float() => Kind::ScalarCmpf,
            Some(scalar) if scalar.is_address() => Kind::IndexCmp,
            _ => Kind::ScalarCmpi,
        };
        let lanes = ty.as_vector().and_then(|it| it.extents());
        let result = lanes.map_or(Ty::I1, |lanes| Ty::vector(&lanes, Scalar::I1));
        let op = self.start(twin(kind, &ty), &[a, b]);
        self.fold(op.set(Field::Predicate, predicate), &result)
    }

    pub(super) fn not(&mut self, condition: Value) -> Value {
        let truth = self.constant(Literal::Bool(true), &condition.ty());
        self.apply(Kind::ScalarXori, &[condition, truth])
    }

    pub(super) fn or(&mut self, a: Value, b: Value) -> Value {
        match (known(a), known(b)) {
            (Some(0), _) | (_, Some(1)) => b,
            (_, Some(0)) | (Some(1), _) => a,
            _ => self.apply(Kind::ScalarOri, &[a, b]),
        }
    }

    /// Between an `index` or an `offset` and any integer.
    pub(super) fn cast_index(&mut self, value: Value, to: Scalar) -> Value {
        let source = value.defining_op().filter(|op| op.is(Kind::IndexCast));
        let is_whole = value.ty().scalar().is_some_and(Scalar::is_address) && to.is_address();
        match source.map(|op| op.operand(0)) {
            _ if value.ty() == to.into() => value,
            Some(source) if is_whole && source.ty() == to.into() => source,
            _ => self.fold(self.start(Kind::IndexCast, &[value]), &to.into()),
        }
    }

    pub(super) fn splat(&mut self, value: Value, vector: Number) -> Value {
        match value.constant() {
            Some(literal) => self.constant(literal, &vector.ty()),
            None => (self.start(Kind::VectorSplat, &[value])).finish_as(&vector.ty()),
        }
    }

    pub(super) fn vector_of(&mut self, lanes: &[Value], vector: Number) -> Value {
        if lanes.iter().all(|lane| *lane == lanes[0]) {
            return self.splat(lanes[0], vector);
        }
        let op = self.b.op(Kind::VectorFromElements);
        (op.values(Field::Values, lanes.iter().copied())).finish_as(&vector.ty())
    }

    pub(super) fn extract(&mut self, vector: Value, lane: Value) -> Value {
        let element = vector.ty().element().expect("a vector has elements");
        if let Some(literal) = vector.constant() {
            return self.constant(literal, &element.into());
        }
        let op = self.start(Kind::VectorExtract, &[vector]);
        (op.terms(Field::Indices, &[term(lane)])).finish_as(&element.into())
    }

    pub(super) fn lanes_of(&mut self, vector: Value) -> Vec<Value> {
        let count = vector.ty().as_vector().and_then(|it| it.count());
        let lane = |lane| {
            let lane = self.index(lane);
            self.extract(vector, lane)
        };
        (0..count.unwrap_or(0)).map(lane).collect()
    }
}

/// An `index` as a subscript.
pub fn term(index: Value) -> Term {
    known(index).map_or(Term::Value(index), Term::Literal)
}
