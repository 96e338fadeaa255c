//! What C++ types are in Loom.

use super::{Address, Imported, Importer, Val};
use crate::ast::{Constant, Decl, TypeId, TypeKind};
use loom_dialects::{EncodingRole, Literal, Scalar, Ty, Value};

/// The most parts of an array that is held as a value.
const MAX_ELEMENTS: i64 = 4096;

/// A scalar, or a vector of them.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub scalar: Scalar,
    pub is_signed: bool,
    pub lanes: Option<i64>,
}

impl Number {
    pub const INDEX: Self = Self::signed(Scalar::Index);

    pub const fn signed(scalar: Scalar) -> Self {
        Self {
            scalar,
            is_signed: true,
            lanes: None,
        }
    }

    pub fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn ty(self) -> Ty {
        (self.lanes).map_or(self.scalar.into(), |lanes| {
            Ty::vector(&[lanes], self.scalar)
        })
    }
}

#[derive(Clone)]
pub enum Shape<'a> {
    Void,
    Number(Number),
    /// A reference too.
    Pointer(TypeId),
    /// A pointer to one.
    Function,
    Array(TypeId, i64),
    Record(&'a Decl),
    /// Its value is its bytes, as this many integers.
    Union(Scalar, i64),
    /// A class that `[[loom::type]]` makes a type of Loom's.
    Handle(Ty),
    /// The same for a view, whose type may mention values.
    View(&'a Decl),
}

impl<'a> Importer<'a> {
    pub(super) fn shape(&self, id: TypeId) -> Imported<Shape<'a>> {
        let ty = &self.ast[id];
        let refusal =
            |why: &str| self.error(format!("the type '{}' is not supported{why}", ty.name));
        let number = |scalar: Option<Scalar>| {
            Ok(Shape::Number(Number {
                scalar: scalar.ok_or_else(|| refusal(": Loom has no number of its width"))?,
                is_signed: ty.kind != TypeKind::Unsigned,
                lanes: None,
            }))
        };
        let decl = ty.decl.map(|it| &self.ast[it]);
        if let Some((decl, attribute)) = decl.and_then(|it| Some((it, it.attribute("type")?))) {
            let name = self.text_argument(attribute, 0)?;
            return match (name.as_str(), ty.kind) {
                ("view", TypeKind::Record) => Ok(Shape::View(decl)),
                ("buffer", TypeKind::Record) => Ok(Shape::Handle(Ty::Buffer)),
                ("encoding", TypeKind::Record) => {
                    Ok(Shape::Handle(Ty::Encoding(Some(EncodingRole::Layout))))
                }
                ("kernel.async.token" | "kernel.async.group", TypeKind::Record) => {
                    Ok(Shape::Handle(Ty::Opaque(name)))
                }
                (_, TypeKind::Record) => Err(refusal(": it names no type of Loom's")),
                _ => number(Scalar::from_name(&name).filter(|it| i64::from(it.bits()) == ty.count)),
            };
        }
        match (ty.kind, decl) {
            (TypeKind::Void, _) => Ok(Shape::Void),
            (TypeKind::Signed | TypeKind::Unsigned, _) => {
                let is_whole = ty.count > 1 || ty.is_boolean;
                number(Scalar::integer(ty.count as u32).filter(|_| is_whole))
            }
            (TypeKind::BFloat, _) => number(Some(Scalar::BF16)),
            (TypeKind::Float, _) => number(Scalar::from_name(&format!("f{}", ty.count))),
            (TypeKind::Vector, _) => Ok(Shape::Number(Number {
                lanes: Some(ty.count),
                ..self.number_type(ty.inner)?
            })),
            (TypeKind::Pointer | TypeKind::Reference, _) => Ok(Shape::Pointer(ty.inner)),
            (TypeKind::FunctionPointer, _) => Ok(Shape::Function),
            (TypeKind::Array, _) => Ok(Shape::Array(ty.inner, ty.count)),
            (TypeKind::Record, Some(record)) => match record {
                _ if record.is_virtual => Err(refusal(": it has virtual functions or bases")),
                _ if record.has_destructor => Err(refusal(": it has a destructor")),
                _ if record.has_bit_fields => Err(refusal(": it has bit-fields")),
                _ if record.is_union => {
                    let bytes = ty.align.clamp(1, 4);
                    let word = Scalar::integer(8 * bytes as u32).expect("it is a power of two");
                    Ok(Shape::Union(word, ty.size / bytes))
                }
                _ => Ok(Shape::Record(record)),
            },
            _ if ty.name.contains('[') => Err(refusal(": its length is not a constant")),
            _ => Err(refusal("")),
        }
    }

    pub(super) fn number_type(&self, id: TypeId) -> Imported<Number> {
        match self.shape(id)? {
            Shape::Number(number) => Ok(number),
            _ => Err(self.error(format!("'{}' is not a number", self.ast[id].name))),
        }
    }

    /// The type and the offset of each member or element. Empty for any other type.
    pub(super) fn parts(&self, id: TypeId) -> Imported<Vec<(TypeId, i64)>> {
        let ty = &self.ast[id];
        Ok(match self.shape(id)? {
            Shape::Array(..) | Shape::Record(_) | Shape::Union(..)
                if ty.size > 64 * MAX_ELEMENTS =>
            {
                return Err(self.error(format!("'{}' is too large to be a value", ty.name)));
            }
            Shape::Array(element, count) => {
                Vec::from_iter((0..count).map(|index| (element, index * self.ast[element].size)))
            }
            Shape::Record(record) => record.members.iter().map(|it| (it.ty, it.offset)).collect(),
            _ => Vec::new(),
        })
    }

    /// Whether the type, or that of any member or element, is `wanted`.
    pub(super) fn holds(&self, id: TypeId, wanted: &impl Fn(&Shape) -> bool) -> bool {
        self.shape(id).is_ok_and(|shape| match &shape {
            _ if wanted(&shape) => true,
            Shape::Array(element, _) => self.holds(*element, wanted),
            Shape::Record(record) => record.members.iter().any(|it| self.holds(it.ty, wanted)),
            _ => false,
        })
    }

    /// A value of a type, with each SSA value from `next`.
    pub(super) fn assemble(
        &mut self,
        id: TypeId,
        next: &mut dyn FnMut(&mut Self, &Ty) -> Imported<Value>,
    ) -> Imported<Val> {
        Ok(match self.shape(id)? {
            Shape::Number(number) => Val::One(next(self, &number.ty())?),
            Shape::Handle(ty) => Val::One(next(self, &ty)?),
            Shape::View(view) => {
                let ty = self.view_type(view, &mut std::iter::empty(), None)?;
                Val::One(next(self, &ty)?)
            }
            Shape::Pointer(_) => {
                let (buffer, offset) = (next(self, &Ty::Buffer)?, next(self, &Ty::OFFSET)?);
                let offset = self.cast_index(offset, Scalar::Index);
                Val::Address(Address { buffer, offset })
            }
            Shape::Function => return Err(self.unknown_function()),
            Shape::Union(word, count) => {
                let words = (0..count).map(|_| next(self, &word.into()).map(Val::One));
                Val::List(words.collect::<Imported<_>>()?)
            }
            Shape::Void | Shape::Array(..) | Shape::Record(_) => {
                let parts = self.parts(id)?.into_iter();
                let parts = parts.map(|(part, _)| self.assemble(part, next));
                Val::List(parts.collect::<Imported<_>>()?)
            }
        })
    }

    /// The values in which `value` is passed to a Loom function: the inverse of `assemble`.
    pub(super) fn flatten(&mut self, value: &Val, values: &mut Vec<Value>) -> Imported {
        match value {
            Val::One(value) => values.push(*value),
            Val::List(parts) => parts.iter().try_for_each(|it| self.flatten(it, values))?,
            Val::Unset => return Err(self.error("a value is used before it is initialized")),
            Val::Function(_) => return Err(self.unknown_function()),
            Val::Address(_) | Val::Variable(_) | Val::Either(..) => {
                let address = self.address(value);
                values.extend(self.passed(address));
            }
        }
        Ok(())
    }

    /// The types of the values that `flatten` gives.
    pub(super) fn flat_types(&self, id: TypeId, types: &mut Vec<Ty>) -> Imported {
        match self.shape(id)? {
            Shape::Number(number) => types.push(number.ty()),
            Shape::Handle(ty) => types.push(ty),
            Shape::View(view) => types.push(self.view_type(view, &mut std::iter::empty(), None)?),
            Shape::Pointer(_) => types.extend([Ty::Buffer, Ty::OFFSET]),
            Shape::Function => return Err(self.unknown_function()),
            Shape::Union(word, count) => types.extend((0..count).map(|_| Ty::from(word))),
            _ => (self.parts(id)?.iter()).try_for_each(|it| self.flat_types(it.0, types))?,
        }
        Ok(())
    }

    /// Zeros and null pointers. A handle has no such value, and stays unset.
    pub(super) fn zero(&mut self, id: TypeId) -> Imported<Val> {
        match self.shape(id)? {
            Shape::Handle(_) | Shape::View(_) => Ok(Val::Unset),
            Shape::Function => Ok(Val::Function(None)),
            Shape::Array(..) | Shape::Record(_) => {
                let parts = self.parts(id)?.into_iter().map(|(part, _)| self.zero(part));
                Ok(Val::List(parts.collect::<Imported<_>>()?))
            }
            _ => self.assemble(id, &mut |this, ty| Ok(this.zero_of(ty))),
        }
    }

    /// What Clang has evaluated.
    pub(super) fn constant_value(&mut self, value: &Constant, id: TypeId) -> Imported<Val> {
        match (self.shape(id)?, value) {
            (Shape::Number(number), Constant::Int(value)) => {
                Ok(Val::One(self.integer(*value, number)))
            }
            (Shape::Number(number), Constant::Float(bits)) => {
                let literal = Literal::Float(f64::from_bits(*bits as u64));
                Ok(Val::One(self.constant(literal, &number.ty())))
            }
            (Shape::Number(number), Constant::List(lanes)) => {
                let element = self.ast[id].inner;
                let lanes = (lanes.iter()).map(|it| Ok(self.constant_value(it, element)?.one()));
                let lanes: Vec<Value> = lanes.collect::<Imported<_>>()?;
                Ok(Val::One(self.vector_of(&lanes, number)))
            }
            (Shape::Pointer(_) | Shape::Function, Constant::List(_)) => self.zero(id),
            (Shape::Function, Constant::Function(function)) => Ok(Val::Function(Some(*function))),
            (Shape::Array(..) | Shape::Record(_), Constant::List(values)) => {
                let values = values.iter().chain(values.last().into_iter().cycle());
                let parts = self.parts(id)?.into_iter().zip(values);
                let parts = parts.map(|((part, _), value)| self.constant_value(value, part));
                Ok(Val::List(parts.collect::<Imported<_>>()?))
            }
            _ => Err(self.error(format!(
                "a constant of type '{}' is not supported",
                self.ast[id].name
            ))),
        }
    }
}
