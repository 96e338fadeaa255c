//! Conversions.

use super::{
    Address, Imported, Importer, Origin, Place, Val,
    emit::twin,
    types::{Number, Shape},
};
use crate::ast::{Node, NodeId, TypeId, TypeKind};
use loom_dialects::{Kind, Scalar, Value};

impl Importer<'_> {
    /// As C converts a number, in each lane.
    pub(super) fn convert(&mut self, value: Value, from: Number, to: Number) -> Value {
        let (source, target) = (from.scalar, to.scalar);
        let through = |this: &mut Self, middle: Number| {
            let value = this.convert(value, from, middle);
            this.convert(value, middle, to)
        };
        let widens = source.bits() < target.bits();
        let kind = match (source.is_float(), target.is_float()) {
            _ if source == target => return value,
            (is_float, _) if target == Scalar::I1 => {
                let zero = self.integer(0, from);
                return self.compare(if is_float { "une" } else { "ne" }, value, zero);
            }
            (false, false) if source.is_address() || target.is_address() => {
                // A cast to `index` extends the sign, and one to `offset` does not.
                let is_short = source.bits() < 64;
                return match (target, from.is_signed) {
                    (Scalar::Index, false) if is_short => through(self, from.with(Scalar::Offset)),
                    _ => self.cast_index(value, target),
                };
            }
            _ if source.is_address() || target.is_address() => {
                return through(self, Number::signed(Scalar::I64));
            }
            (true, true) if source.bits() == target.bits() => {
                return through(self, from.with(Scalar::F32));
            }
            (true, true) if widens => Kind::ScalarExtf,
            (true, true) => Kind::ScalarFptrunc,
            (true, false) if to.is_signed => Kind::ScalarFptosi,
            (true, false) => Kind::ScalarFptoui,
            (false, true) if from.is_signed => Kind::ScalarSitofp,
            (false, true) => Kind::ScalarUitofp,
            (false, false) if !widens => Kind::ScalarTrunci,
            (false, false) if from.is_signed => Kind::ScalarExtsi,
            (false, false) => Kind::ScalarExtui,
        };
        self.fold(self.start(twin(kind, &to.ty()), &[value]), &to.ty())
    }

    /// The value of an integer expression as an `index`.
    pub(super) fn subscript(&mut self, id: NodeId) -> Imported<Value> {
        let value = self.value(id)?.one();
        let number = self.number_type(self.ast[id].ty)?;
        Ok(self.convert(value, number, Number::INDEX))
    }

    /// The value of an expression as an `i1`. C, unlike C++, has no cast for that.
    pub(super) fn condition(&mut self, id: NodeId) -> Imported<Value> {
        let value = self.value(id)?;
        self.at(id, |this| this.is_nonzero(&value, this.ast[id].ty))
    }

    pub(super) fn is_nonzero(&mut self, value: &Val, ty: TypeId) -> Imported<Value> {
        match value {
            Val::Variable(_) => Ok(self.truth(true)),
            Val::Function(function) => Ok(self.truth(function.is_some())),
            Val::Address(_) | Val::Either(..) => {
                let buffer = self.address(value).buffer;
                let op = self.start(Kind::BufferCompareNull, &[buffer]);
                let is_null = op.finish_as(&Scalar::I1.into());
                Ok(self.not(is_null))
            }
            _ => {
                let (value, number) = (value.one(), self.number_type(ty)?);
                let extension = value.defining_op().filter(|op| op.is(Kind::ScalarExtui));
                let source = extension.map(|op| op.operand(0));
                let truth = source.filter(|it| it.ty().scalar() == Some(Scalar::I1));
                Ok(truth.unwrap_or_else(|| self.convert(value, number, number.with(Scalar::I1))))
            }
        }
    }

    pub(super) fn bitcast(&mut self, value: Value, from: Number, to: Number) -> Value {
        let as_vector = |it: Number| Number {
            lanes: it.lanes.or(Some(1)),
            ..it
        };
        if from.ty() == to.ty() {
            return value;
        }
        if from.lanes.or(to.lanes).is_none() {
            return self.fold(self.start(Kind::ScalarBitcast, &[value]), &to.ty());
        }
        let source = (from.lanes).map_or_else(|| self.splat(value, as_vector(from)), |_| value);
        let result = (self.start(Kind::VectorBitcast, &[source])).finish_as(&as_vector(to).ty());
        (to.lanes).map_or_else(|| self.lanes_of(result)[0], |_| result)
    }

    /// The same bytes as another type.
    fn reinterpret(&mut self, id: NodeId, value: Val, from: TypeId) -> Imported<Val> {
        let to = self.ast[id].ty;
        let bits = |it: Number| i64::from(it.scalar.bits()) * it.lanes.unwrap_or(1);
        if let (Shape::Number(from), Shape::Number(to)) = (self.shape(from)?, self.shape(to)?)
            && bits(from) == bits(to)
            && !(from.scalar.is_address() || to.scalar.is_address())
        {
            return Ok(Val::One(self.bitcast(value.one(), from, to)));
        }
        let bytes = self.index(self.ast[from].size);
        let align = self.ast[from].align.max(self.ast[to].align);
        let place = self.storage(Origin::Temporary(id), "private", (bytes, align), "");
        self.store_memory(&place, (from, false), &value)?;
        self.load_memory(&place, to, false)
    }

    /// From a class to one of its bases, or back. `derived` is the type of the class.
    fn rebased(&mut self, node: &Node, mut place: Place, derived: TypeId) -> Imported<Place> {
        let (mut ty, mut offset) = (derived, 0);
        for &base in &node.path {
            if node.op == "BaseToDerived" {
                let (part, skipped) = self.parts(ty)?[base];
                (ty, offset) = (part, offset - skipped);
            } else {
                (place, ty) = self.part((&place, ty), base)?;
            }
        }
        match place {
            _ if node.op != "BaseToDerived" => Ok(place),
            Place::Variable(mut path) if path.members.ends_with(&node.path) => {
                path.members.truncate(path.members.len() - node.path.len());
                Ok(Place::Variable(path))
            }
            _ => self.inside(&place, offset),
        }
    }

    /// A cast whose result is an object.
    pub(super) fn cast_place(&mut self, node: &Node) -> Imported<Place> {
        let place = self.place(node.child(0))?;
        match node.op.as_str() {
            "NoOp" | "UserDefinedConversion" => Ok(place),
            "DerivedToBase" | "UncheckedDerivedToBase" => {
                self.rebased(node, place, self.ast[node.child(0)].ty)
            }
            "BaseToDerived" => self.rebased(node, place, node.ty),
            "LValueBitCast" => {
                let address = self.located(&place)?.0;
                Ok(self.dereference(&Val::Address(address), node.ty))
            }
            other => Err(self.error(format!("this conversion ({other}) is not supported"))),
        }
    }

    pub(super) fn cast(&mut self, id: NodeId) -> Imported<Val> {
        let node = &self.ast[id];
        let operand = node.child(0);
        let (from, to) = (self.ast[operand].ty, node.ty);
        match node.op.as_str() {
            "ToVoid" => return self.discard(operand).map(|()| Val::void()),
            "NullToPointer" => return self.zero(to),
            "ArrayToPointerDecay" => {
                let array = self.place(operand)?;
                let first = self.part((&array, from), 0)?.0;
                return self.pointer_to(&first);
            }
            "FunctionToPointerDecay" => return self.function_pointer(operand),
            "IntegralToPointer" => {
                return Err(self.error("an integer cannot be converted to a pointer"));
            }
            _ => {}
        }
        let value = self.value(operand)?;
        let is_pointer = self.ast[to].kind == TypeKind::Pointer;
        Ok(match node.op.as_str() {
            "LValueToRValue" | "NoOp" | "ConstructorConversion" | "UserDefinedConversion" => value,
            "IntegralToBoolean" | "FloatingToBoolean" | "PointerToBoolean" => {
                Val::One(self.is_nonzero(&value, from)?)
            }
            "IntegralCast" | "FloatingCast" | "IntegralToFloating" | "FloatingToIntegral" => {
                Val::One(self.convert(value.one(), self.number_type(from)?, self.number_type(to)?))
            }
            "BooleanToSignedIntegral" => {
                let from = Number::signed(Scalar::I1);
                Val::One(self.convert(value.one(), from, self.number_type(to)?))
            }
            "VectorSplat" => Val::One(self.splat(value.one(), self.number_type(to)?)),
            "BitCast" | "PointerToIntegral" if matches!(value, Val::Function(_)) => {
                return Err(self.unknown_function());
            }
            "PointerToIntegral" => {
                let bits = self.address_bits(&value);
                Val::One(self.convert(bits, Number::signed(Scalar::I64), self.number_type(to)?))
            }
            "BitCast" if is_pointer => Val::Address(self.address(&value)),
            "BitCast" | "LValueToRValueBitCast" => self.reinterpret(id, value, from)?,
            "DerivedToBase" | "UncheckedDerivedToBase" | "BaseToDerived" if is_pointer => {
                let place = self.dereference(&value, self.ast[from].inner);
                let derived = if node.op == "BaseToDerived" { to } else { from };
                let place = self.rebased(node, place, self.ast[derived].inner)?;
                let rebased = self.pointer_to(&place)?;
                if node.op == "UncheckedDerivedToBase"
                    || !value.any(&|it| matches!(it, Val::Address(_)))
                    || rebased == value
                {
                    return Ok(rebased);
                }
                // A null pointer stays null.
                let is_set = self.is_nonzero(&value, from)?;
                let [old, new] = [&value, &rebased].map(|it| self.address(it));
                let offset = self.select(is_set, [new.offset, old.offset]);
                Val::Address(Address { offset, ..new })
            }
            other => return Err(self.error(format!("this conversion ({other}) is not supported"))),
        })
    }
}
