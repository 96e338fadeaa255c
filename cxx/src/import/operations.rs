//! `[[loom::op("name", words...)]]`: a call becomes that op, as its ODS record describes it.
//!
//! The arguments fill the operand groups in order. The words, and the template arguments that are
//! enumerators or integers, fill the attributes that take them.

use super::{
    Address, Imported, Importer, Val,
    emit::{known, term, twin},
    types::{Number, Shape},
};
use crate::ast::{Attribute, Constant, Decl, DeclId, TypeId};
use loom_dialects::{
    AttrValue, EncodingRole, Field, Flags, Kind, OpBuilder, Scalar, Term, Ty, Value,
    ops::{Arity, AttrShape, Constraint, Group},
};
use std::collections::VecDeque;

/// One part of an argument.
#[derive(Clone, Copy)]
pub enum Operand {
    Number(Value, Number),
    /// With the type that it points to.
    Pointer(Address, TypeId),
    Handle(Value),
}

/// The type that a group asks for, where C++ has none like it.
fn address_type(group: &Group) -> Option<Number> {
    match group.constraint {
        _ if group.arity == Arity::Terms => Some(Number::INDEX),
        Constraint::Index | Constraint::Address => Some(Number::INDEX),
        Constraint::Offset => Some(Number::signed(Scalar::Offset)),
        _ => None,
    }
}

impl Importer<'_> {
    /// What the unit's float model grants to an op.
    pub(super) fn fast_math_of(&self, kind: Kind) -> Flags {
        let mut attributes = kind.def().attributes.iter();
        match attributes.any(|it| it.field == Field::Flags && it.words.contains(&"fast")) {
            true => self.fast_math,
            false => Flags::NONE,
        }
    }

    fn op_kind(&self, attribute: &Attribute) -> Imported<Kind> {
        let name = self.text_argument(attribute, 0)?;
        let is_plain =
            |it: &Kind| it.def().regions.is_empty() && !it.has(loom_dialects::Trait::Terminator);
        let kind = Kind::from_name(&name).filter(is_plain);
        kind.ok_or_else(|| {
            self.error_at(
                attribute.at,
                format!("'{name}' is no op that a call can become"),
            )
        })
    }

    fn operands(&mut self, value: &Val, ty: TypeId, operands: &mut VecDeque<Operand>) -> Imported {
        let operand = match (self.shape(ty)?, value) {
            (_, Val::Unset) => return Err(self.error("a value is used before it is initialized")),
            (Shape::Function, _) => return Err(self.unknown_function()),
            (Shape::Number(number), _) => Operand::Number(value.one(), number),
            (Shape::Pointer(pointee), _) => Operand::Pointer(self.address(value), pointee),
            (_, Val::List(parts)) => {
                let mut parts = self.parts(ty)?.into_iter().zip(parts.iter());
                return parts.try_for_each(|((ty, _), part)| self.operands(part, ty, operands));
            }
            _ => Operand::Handle(value.one()),
        };
        operands.push_back(operand);
        Ok(())
    }

    /// Reads a variable that stands for a query, such as `threadIdx`. Each member names an axis.
    pub(super) fn query(&mut self, variable: &Decl) -> Imported<Val> {
        let kind = self.op_kind(variable.attribute("op").expect("it has the attribute"))?;
        let ask = |this: &mut Self, axis: Option<&str>, ty| {
            let op = this
                .b
                .op(kind)
                .attr(Field::Axis, axis.map(|it| this.b.ctx().string(it)));
            let (value, number) = (op.finish_as(&Ty::INDEX), this.number_type(ty)?);
            Ok(Val::One(this.convert(value, Number::INDEX, number)))
        };
        match self.shape(variable.ty)? {
            Shape::Record(record) => {
                let members = record
                    .members
                    .iter()
                    .map(|it| ask(self, Some(&it.name), it.ty));
                Ok(Val::List(members.collect::<Imported<_>>()?))
            }
            _ => ask(self, None, variable.ty),
        }
    }

    pub(super) fn operation(
        &mut self,
        id: DeclId,
        attribute: &Attribute,
        arguments: &[Val],
    ) -> Imported<Val> {
        let (callee, kind) = (&self.ast[id], self.op_kind(attribute)?);
        if kind == Kind::TemplateApply {
            let family = self.family(id)?;
            return self.call_symbol(kind, &family, (arguments, callee.ty));
        }
        let mut operands = VecDeque::new();
        for (argument, parameter) in arguments.iter().zip(&callee.parameters) {
            self.operands(argument, self.ast[*parameter].ty, &mut operands)?;
        }
        let words = (1..attribute.arguments.len()).map(|index| {
            match self.ast.integer(attribute.arguments[index]) {
                Some(number) => Ok(Constant::Int(number)),
                None => self.text_argument(attribute, index).map(Constant::Text),
            }
        });
        let mut words: Vec<Constant> = words.collect::<Imported<_>>()?;
        words.extend(callee.template_arguments.iter().cloned());
        if let Some(result) = self.memory_operation(kind, (callee, &words), &mut operands)? {
            return Ok(result);
        }

        let kind = match operands.front() {
            Some(Operand::Number(value, _)) => twin(kind, &value.ty()),
            _ => kind,
        };
        let mut op = self.with_operands(kind, &mut operands)?;
        if kind == Kind::VectorFragment {
            op = self.with_schema(op, &mut words, self.ast[callee.ty].size / 4);
        }
        // What is left of the arguments must be constants, for the attributes.
        for operand in operands {
            let constant = match operand {
                Operand::Number(value, _) => known(value),
                _ => None,
            };
            let message = || {
                format!(
                    "'{}' has an argument that `{}` does not take",
                    callee.name,
                    kind.name()
                )
            };
            words.push(Constant::Int(
                constant.ok_or_else(|| self.error(message()))?,
            ));
        }
        let op = self.with_attributes(kind, op, &words)?;

        let mut types = Vec::new();
        self.flat_types(callee.ty, &mut types)?;
        let groups = kind.def().results;
        let own_type = |(index, ty): (usize, Ty)| {
            groups
                .get(index)
                .and_then(address_type)
                .map_or(ty, Number::ty)
        };
        let op = op
            .results(types.into_iter().enumerate().map(own_type))
            .finish();
        let mut results = op.results();
        self.assemble(callee.ty, &mut |this, ty| {
            let result = results.next().expect("each type has a result");
            Ok(match (result.ty().scalar(), ty.scalar()) {
                (Some(from), Some(to)) => {
                    this.convert(result, Number::signed(from), Number::signed(to))
                }
                _ => result,
            })
        })
    }

    /// The word `u8`, `i4` or the like says what the words of a fragment are packed with.
    fn with_schema(&self, op: OpBuilder, words: &mut Vec<Constant>, words_held: i64) -> OpBuilder {
        const FORMATS: [&str; 6] = ["i8", "u8", "i4", "u4", "f8e4m3", "f8e5m2"];
        let is_format =
            |it: &mut Constant| matches!(it, Constant::Text(word) if FORMATS.contains(&&**word));
        let Some(Constant::Text(format)) = words.extract_if(.., is_format).next() else {
            return op;
        };
        let per_word = if format.len() == 2 && format.ends_with('4') {
            8
        } else {
            4
        };
        let parameters = vec![
            ("element_format".into(), AttrValue::Word(format)),
            (
                "payload_elements".into(),
                AttrValue::Int(per_word * words_held),
            ),
        ];
        let spec = AttrValue::Family("encoding.operand".into(), parameters);
        let schema = self.b.op(Kind::EncodingDefine).set(Field::Spec, spec);
        let schema = schema.finish_as(&Ty::Encoding(Some(EncodingRole::Schema)));
        let names = AttrValue::Array(vec![AttrValue::String("schema".into())]);
        op.value(Field::Named, schema).set(Field::Names, names)
    }

    fn with_operands(
        &mut self,
        kind: Kind,
        operands: &mut VecDeque<Operand>,
    ) -> Imported<OpBuilder> {
        let (mut op, groups) = (self.b.op(kind), kind.def().operands);
        // The subscripts that the last view or vector takes, and whether it was a pointer.
        let (mut rank, mut is_pointer) = (None, false);
        for (position, group) in groups.iter().enumerate() {
            let needed = groups[position + 1..]
                .iter()
                .filter(|it| it.arity == Arity::One)
                .count();
            let spare = operands.len().saturating_sub(needed);
            let count = match group.arity {
                Arity::One => 1,
                Arity::Optional => spare.min(1),
                Arity::Terms => rank.unwrap_or(spare),
                Arity::Variadic if group.field == Field::Named => 0,
                Arity::Variadic => spare,
            };
            let mut values = Vec::new();
            for _ in 0..count {
                let missing = || self.error(format!("`{}` needs more arguments", kind.name()));
                let value = match operands.pop_front().ok_or_else(missing)? {
                    Operand::Number(value, number) if group.constraint == Constraint::Mask => {
                        self.convert(value, number, number.with(Scalar::I1))
                    }
                    Operand::Number(value, number) => {
                        let to = address_type(group).filter(|_| number.lanes.is_none());
                        to.map_or(value, |to| self.convert(value, number, to))
                    }
                    Operand::Handle(value) => value,
                    Operand::Pointer(address, _) if group.constraint == Constraint::Buffer => {
                        let [buffer, offset] = self.passed(address);
                        let number = Number::signed(Scalar::Offset);
                        operands.push_front(Operand::Number(offset, number));
                        buffer
                    }
                    Operand::Pointer(address, pointee) => {
                        is_pointer = true;
                        let place = self.dereference(&Val::Address(address), pointee);
                        self.view_at(&place, self.number_type(pointee)?)?
                    }
                };
                rank = value
                    .ty()
                    .shaped()
                    .map(|it| if is_pointer { 0 } else { it.dims.len() });
                values.push(value);
            }
            op = match group.arity {
                Arity::Terms if is_pointer => op.terms(group.field, &[Term::Literal(0)]),
                Arity::Terms => {
                    op.terms(group.field, &Vec::from_iter(values.into_iter().map(term)))
                }
                _ => op.values(group.field, values),
            };
        }
        Ok(op)
    }

    fn with_attributes(
        &self,
        kind: Kind,
        mut op: OpBuilder,
        words: &[Constant],
    ) -> Imported<OpBuilder> {
        let mut open = Vec::from_iter(kind.def().attributes);
        let mut flags = self.fast_math_of(kind);
        for word in words {
            let position = open.iter().position(|it| match word {
                Constant::Text(word) => {
                    it.words.contains(&word.as_str()) || it.shape == AttrShape::String
                }
                _ => it.shape == AttrShape::Integer,
            });
            op = match (word, position) {
                (Constant::Text(word), Some(at)) if open[at].field == Field::Flags => {
                    flags = flags | Flags::parse(word).unwrap_or_default();
                    op
                }
                (Constant::Text(word), Some(at)) => op.set(open.remove(at).field, word.as_str()),
                (Constant::Int(number), Some(at)) => op.set(open.remove(at).field, *number),
                (Constant::Text(word), None) if word != "none" => {
                    return Err(self.error(format!("`{}` takes no '{word}'", kind.name())));
                }
                // The other template arguments are part of the types.
                _ => op,
            };
        }
        Ok(op.flags(flags))
    }
}
