//! Unary and binary operators.

use super::{
    Address, Imported, Importer, Place, Val,
    emit::{known, twin},
    types::{Number, Shape},
};
use crate::ast::{Node, TypeId};
use loom_dialects::{Field, Flags, Kind, Scalar, Ty, Value};

/// The predicate of a comparison, for floats, signed and unsigned integers.
fn predicates(operator: &str) -> Option<[&'static str; 3]> {
    Some(match operator {
        "==" => ["oeq", "eq", "eq"],
        "!=" => ["une", "ne", "ne"],
        "<" => ["olt", "slt", "ult"],
        "<=" => ["ole", "sle", "ule"],
        ">" => ["ogt", "sgt", "ugt"],
        ">=" => ["oge", "sge", "uge"],
        _ => return None,
    })
}

/// The op of an operator, in the same order.
fn kinds(operator: &str) -> Option<[Kind; 3]> {
    use Kind::*;
    Some(match operator {
        "+" => [ScalarAddf, ScalarAddi, ScalarAddi],
        "-" => [ScalarSubf, ScalarSubi, ScalarSubi],
        "*" => [ScalarMulf, ScalarMuli, ScalarMuli],
        "/" => [ScalarDivf, ScalarDivsi, ScalarDivui],
        "%" => [ScalarRemf, ScalarRemsi, ScalarRemui],
        "<<" => [ScalarShli; 3],
        ">>" => [ScalarShrsi, ScalarShrsi, ScalarShrui],
        "&" => [ScalarAndi; 3],
        "|" => [ScalarOri; 3],
        "^" => [ScalarXori; 3],
        _ => return None,
    })
}

fn column(number: Number) -> usize {
    match (number.scalar.is_float(), number.is_signed) {
        (true, _) => 0,
        (false, true) => 1,
        (false, false) => 2,
    }
}

pub fn is_comparison(node: &Node) -> bool {
    node.kind == "BinaryOperator" && predicates(&node.op).is_some()
}

impl Importer<'_> {
    /// `operator` on two values of one type. `node` says what floats may do.
    fn arithmetic(
        &mut self,
        node: &Node,
        operator: &str,
        operands: [Value; 2],
        number: Number,
    ) -> Imported<Value> {
        let kinds = kinds(operator);
        let kinds =
            kinds.ok_or_else(|| self.error(format!("'{operator}' is not supported here")))?;
        let permitted = |is_permitted, flags| if is_permitted { flags } else { Flags::NONE };
        let flags = match number.scalar.is_float() {
            true => {
                self.fast_math
                    | permitted(node.contracts, Flags::CONTRACT)
                    | permitted(node.reassociates, Flags::REASSOC)
            }
            // Only what is not promoted can overflow, and lanes wrap.
            false => {
                let overflows =
                    number.is_signed && number.lanes.is_none() && number.scalar.bits() >= 32;
                permitted(overflows && matches!(operator, "+" | "-" | "*"), Flags::NSW)
            }
        };
        let op = self.start(twin(kinds[column(number)], &number.ty()), &operands);
        Ok(self.fold(op.flags(flags), &number.ty()))
    }

    /// The right operand of a shift or of a compound assignment has a type of its own.
    fn matched(&mut self, value: Value, from: Number, to: Number) -> Value {
        let lanes = from.lanes;
        let value = self.convert(value, from, Number { lanes, ..to });
        match lanes == to.lanes {
            true => value,
            false => self.splat(value, to),
        }
    }

    /// The pointer `count` objects further on. The count is an `index`.
    pub(super) fn offset_pointer(&mut self, pointer: &Val, count: Value, pointee: TypeId) -> Val {
        match (pointer, known(count)) {
            (_, Some(0)) => pointer.clone(),
            _ => {
                let address = self.address(pointer);
                Val::Address(self.advanced(address, count, self.ast[pointee].size.max(1)))
            }
        }
    }

    fn combine(
        &mut self,
        node: &Node,
        operator: &str,
        operands: [(&Val, TypeId); 2],
        result: TypeId,
    ) -> Imported<Val> {
        let [(a, left), (b, right)] = operands;
        match (self.shape(left)?, self.shape(right)?) {
            (Shape::Number(left), Shape::Number(right)) => {
                let number = self.number_type(result)?;
                let operands =
                    [(a, left), (b, right)].map(|it| self.matched(it.0.one(), it.1, number));
                self.arithmetic(node, operator, operands, number)
                    .map(Val::One)
            }
            (Shape::Number(_), Shape::Pointer(_)) => {
                self.combine(node, operator, [(b, right), (a, left)], result)
            }
            (Shape::Pointer(pointee), Shape::Number(number)) => {
                let mut count = self.convert(b.one(), number, Number::INDEX);
                if operator == "-" {
                    let zero = self.index(0);
                    count = self.apply(Kind::IndexSub, &[zero, count]);
                }
                Ok(self.offset_pointer(a, count, pointee))
            }
            (Shape::Pointer(pointee), Shape::Pointer(_)) if operator == "-" => {
                let bytes = self.distance(a, b);
                let size = self.integer(self.ast[pointee].size.max(1), Number::signed(Scalar::I64));
                Ok(Val::One(self.apply(Kind::ScalarDivsi, &[bytes, size])))
            }
            _ => Err(self.error(format!("'{operator}' is not supported here"))),
        }
    }

    /// The bytes from `b` to `a`, as an `i64`. C defines it only within one object.
    fn distance(&mut self, a: &Val, b: &Val) -> Value {
        let [a, b] = [a, b].map(|it| self.address(it));
        if a.buffer == b.buffer {
            let bytes = self.apply(Kind::IndexSub, &[a.offset, b.offset]);
            return self.cast_index(bytes, Scalar::I64);
        }
        let operands = [a, b].map(|it| self.position(it)).concat();
        (self.start(Kind::BufferDistance, &operands)).finish_as(&Scalar::I64.into())
    }

    /// A pointer as an `i64`. Nothing turns one back, so no access can come of it.
    pub(super) fn address_bits(&mut self, pointer: &Val) -> Value {
        let null = Address {
            buffer: self.zero_of(&Ty::Buffer),
            offset: self.index(0),
        };
        self.distance(pointer, &Val::Address(null))
    }

    fn comparison(&mut self, node: &Node, predicates: [&str; 3]) -> Imported<Value> {
        let ty = self.ast[node.child(0)].ty;
        let (a, b) = (self.value(node.child(0))?, self.value(node.child(1))?);
        let is_equality = predicates[1] == predicates[2];
        let null = self.zero(ty)?;
        let is_same = match (&a, &b) {
            (Val::One(a), Val::One(b)) => {
                // Vectors that differ only in their signs are compared as the first.
                return Ok(self.compare(predicates[column(self.number_type(ty)?)], *a, *b));
            }
            (Val::Function(a), Val::Function(b)) if is_equality => self.truth(a == b),
            (Val::Function(_), _) => return Err(self.unknown_function()),
            // A global constant has a slot for each use.
            (Val::Variable(a), Val::Variable(b))
                if is_equality && (a.slot == b.slot || a.origin != b.origin) =>
            {
                self.truth(a == b)
            }
            (pointer, other) | (other, pointer) if is_equality && *other == null => {
                let is_set = self.is_nonzero(pointer, ty)?;
                self.not(is_set)
            }
            _ => {
                let [x, y] = [&a, &b].map(|it| self.address(it));
                if x.buffer == y.buffer {
                    return Ok(self.compare(predicates[1], x.offset, y.offset));
                }
                if !is_equality {
                    let (bytes, zero) = (self.distance(&a, &b), self.zero_of(&Scalar::I64.into()));
                    return Ok(self.compare(predicates[1], bytes, zero));
                }
                let operands = [x, y].map(|it| self.position(it)).concat();
                let op = self.start(Kind::BufferCompareAddress, &operands);
                return Ok(op.set(Field::Predicate, predicates[1]).finish_as(&Ty::I1));
            }
        };
        Ok(if node.op == "==" {
            is_same
        } else {
            self.not(is_same)
        })
    }

    /// An `i1`, or lanes of them, as a `bool`, as C's `int` or as lanes of all ones.
    pub(super) fn truth_as(&mut self, truth: Value, ty: TypeId) -> Imported<Val> {
        let to = self.number_type(ty)?;
        let from = Number {
            is_signed: to.lanes.is_some(),
            ..to.with(Scalar::I1)
        };
        Ok(Val::One(self.convert(truth, from, to)))
    }

    pub(super) fn binary(&mut self, node: &Node) -> Imported<Val> {
        let (left, right) = (node.child(0), node.child(1));
        if let Some(predicates) = predicates(&node.op) {
            let truth = self.comparison(node, predicates)?;
            return self.truth_as(truth, node.ty);
        }
        if let "&&" | "||" = node.op.as_str() {
            let (first, is_and) = (self.condition(left)?, node.op == "&&");
            let truth = if first.ty() == Ty::I1 {
                let both = self.choose(first, &mut |this, holds| match holds == is_and {
                    true => this.condition(right).map(Val::One),
                    false => Ok(Val::One(this.truth(holds))),
                });
                both?.one()
            } else {
                let kind = if is_and {
                    Kind::ScalarAndi
                } else {
                    Kind::ScalarOri
                };
                let second = self.condition(right)?;
                self.apply(kind, &[first, second])
            };
            return self.truth_as(truth, node.ty);
        }
        let (a, b) = (self.value(left)?, self.value(right)?);
        let operands = [(&a, self.ast[left].ty), (&b, self.ast[right].ty)];
        self.combine(node, &node.op, operands, node.ty)
    }

    /// `=` or a compound assignment. Gives the object and its new value.
    pub(super) fn assign(&mut self, node: &Node) -> Imported<(Place, Val)> {
        let (target, source) = (node.child(0), node.child(1));
        let ty = self.ast[target].ty;
        let mut value = self.value(source)?;
        let place = self.place(target)?;
        if let Some(wide) = node.computed_in {
            let operands = [(&self.load(&place, ty)?, ty), (&value, self.ast[source].ty)];
            value = self.combine(node, node.op.trim_end_matches('='), operands, wide)?;
            if let Val::One(result) = &mut value {
                *result = self.convert(*result, self.number_type(wide)?, self.number_type(ty)?);
            }
        }
        self.store(&place, ty, value.clone())?;
        Ok((place, value))
    }

    /// `++` or `--`. Gives the object and the value of the expression.
    pub(super) fn step(&mut self, node: &Node) -> Imported<(Place, Val)> {
        let (place, ty) = (self.place(node.child(0))?, self.ast[node.child(0)].ty);
        let old = self.load(&place, ty)?;
        let change = if node.op.ends_with('+') { 1 } else { -1 };
        let new = match self.shape(ty)? {
            Shape::Pointer(pointee) => {
                let count = self.index(change);
                self.offset_pointer(&old, count, pointee)
            }
            Shape::Number(number) if number.scalar == Scalar::I1 => Val::One(match change {
                1 => self.truth(true),
                _ => self.not(old.one()),
            }),
            _ => {
                let number = self.number_type(ty)?;
                let operands = [old.one(), self.integer(change, number)];
                Val::One(self.arithmetic(node, "+", operands, number)?)
            }
        };
        self.store(&place, ty, new.clone())?;
        Ok((place, if node.op.starts_with('x') { old } else { new }))
    }

    pub(super) fn unary(&mut self, node: &Node) -> Imported<Val> {
        let operand = node.child(0);
        match node.op.as_str() {
            "&" if matches!(self.shape(node.ty)?, Shape::Function) => {
                return self.function_pointer(operand);
            }
            "&" => return self.reference(operand),
            "+" | "__extension__" => return self.value(operand),
            "++" | "--" | "x++" | "x--" => return Ok(self.step(node)?.1),
            "!" => {
                let truth = self.condition(operand)?;
                let truth = self.not(truth);
                return self.truth_as(truth, node.ty);
            }
            _ => {}
        }
        let (number, value) = (self.number_type(node.ty)?, self.value(operand)?.one());
        Ok(Val::One(match node.op.as_str() {
            "-" if number.scalar.is_float() => self.apply(Kind::ScalarNegf, &[value]),
            "-" => self.apply(Kind::ScalarNegi, &[value]),
            "~" => {
                let ones = self.integer(-1, number);
                self.apply(Kind::ScalarXori, &[value, ones])
            }
            other => return Err(self.error(format!("'{other}' is not supported"))),
        }))
    }
}
