//! The ops that make views and pointers, whose types the arguments alone do not give.

use super::{
    Address, Imported, Importer, Val,
    emit::term,
    operations::Operand,
    types::{Number, Shape},
};
use crate::ast::{Constant, Decl};
use loom_dialects::{
    Attachment, EncodingRole, Field, Kind, Scalar, Shaped, ShapedKind, Term, Ty, Value,
};
use std::collections::VecDeque;

impl Importer<'_> {
    /// The type of a `loom::type::view<shape<...>, T>`, with the values of its dynamic extents.
    pub(super) fn view_type(
        &self,
        view: &Decl,
        dynamic: &mut dyn Iterator<Item = Value>,
        layout: Option<Value>,
    ) -> Imported<Ty> {
        let refusal =
            || self.error("a view that is passed to or from Loom must have constant extents");
        let [Constant::Type(shape), Constant::Type(element), ..] = view.template_arguments[..]
        else {
            return Err(self.error("a view's template arguments must be its shape and its element"));
        };
        let extents = self.ast[shape]
            .decl
            .iter()
            .flat_map(|it| &self.ast[*it].template_arguments);
        let dims = extents.map(|extent| match extent {
            Constant::Int(extent @ 0..) => Ok(Term::Literal(*extent)),
            _ => dynamic.next().map(term).ok_or_else(refusal),
        });
        let mut types = Vec::new();
        self.flat_types(element, &mut types)?;
        let [Ty::Scalar(element)] = types[..] else {
            return Err(self.error("the element of a view must be a scalar"));
        };
        let is_dense = |it: &Value| {
            it.defining_op()
                .is_some_and(|op| op.is(Kind::EncodingLayoutDense))
        };
        Ok(Ty::Shaped(Shaped {
            kind: ShapedKind::View,
            dims: dims.collect::<Imported<_>>()?,
            element,
            attachment: layout.filter(|it| !is_dense(it)).map(Attachment::Value),
            align: None,
        }))
    }

    /// `None` for an op that needs no more than its record says.
    pub(super) fn memory_operation(
        &mut self,
        kind: Kind,
        (callee, words): (&Decl, &[Constant]),
        operands: &mut VecDeque<Operand>,
    ) -> Imported<Option<Val>> {
        use Kind::*;
        if !matches!(
            kind,
            BufferView
                | BufferDuplicate
                | ViewSubview
                | BufferAlloca
                | BufferAssumeAlignment
                | BufferAssumeMemorySpace
        ) {
            return Ok(None);
        }
        let (mut indices, mut handles, mut pointer) = (Vec::new(), Vec::new(), None);
        for operand in operands.drain(..) {
            match operand {
                Operand::Number(value, number) => {
                    indices.push(self.convert(value, number, Number::INDEX))
                }
                Operand::Handle(value) => handles.push(value),
                Operand::Pointer(address, _) => pointer = Some(address),
            }
        }
        let (mut space, mut align) = ("", 1);
        for word in words {
            match word {
                Constant::Text(word) => space = word.trim_end_matches('_'),
                Constant::Int(number) => align = *number,
                _ => {}
            }
        }
        let result = match (kind, self.shape(callee.ty)?, pointer, &handles[..]) {
            (BufferView, Shape::View(view), Some(address), layout) => {
                let ty = self.view_type(view, &mut indices.into_iter(), layout.first().copied())?;
                let position = self.position(address);
                Val::One(self.start(kind, &position).finish_as(&ty))
            }
            (ViewSubview, Shape::View(view), None, &[source]) => {
                Val::One(self.subview(view, source, indices)?)
            }
            (BufferDuplicate, Shape::Pointer(_), None, &[buffer]) => Val::Address(Address {
                buffer,
                offset: self.index(0),
            }),
            (BufferAlloca, Shape::Pointer(element), None, []) if indices.len() == 1 => {
                let (buffer, offset) = (self.zero_of(&Ty::Buffer), self.index(0));
                let end = self.advanced(
                    Address { buffer, offset },
                    indices[0],
                    self.ast[element].size,
                );
                let bytes = self.cast_index(end.offset, Scalar::Offset);
                let op = self.start(kind, &[bytes]).set(Field::Space, space);
                let buffer = op
                    .set(Field::Align, align.max(self.ast[element].align))
                    .finish_as(&Ty::Buffer);
                Val::Address(Address { buffer, offset })
            }
            (
                BufferAssumeAlignment | BufferAssumeMemorySpace,
                Shape::Pointer(_),
                Some(address),
                [],
            ) => {
                let op = self.start(kind, &[address.buffer]);
                let op = match kind {
                    BufferAssumeAlignment => op.set(Field::MinimumAlignment, align),
                    _ => op.set(Field::Space, space),
                };
                let buffer = op.finish_as(&Ty::Buffer);
                Val::Address(Address { buffer, ..address })
            }
            _ => {
                return Err(self.error(format!(
                    "'{}' does not fit `{}`",
                    callee.name,
                    kind.name()
                )));
            }
        };
        Ok(Some(result))
    }

    /// `indices` are the origin, and then the dynamic extents.
    fn subview(&mut self, view: &Decl, source: Value, mut indices: Vec<Value>) -> Imported<Value> {
        let rank = source.ty().shaped().map_or(0, |it| it.dims.len());
        let extents = indices.split_off(rank.min(indices.len()));
        let mut ty = self.view_type(view, &mut extents.into_iter(), None)?;
        let layout = Ty::Encoding(Some(EncodingRole::Layout));
        let origin = Vec::from_iter(indices.into_iter().map(term));
        let op = self
            .start(Kind::ViewSubview, &[source])
            .terms(Field::Indices, &origin);
        let op = op.results([ty.clone(), layout.clone()]).finish();
        // The window keeps the strides of its source, which the op's second result stands for.
        if let Ty::Shaped(shaped) = &mut ty {
            shaped.attachment = Some(Attachment::Value(op.result(1)));
        }
        op.set_mentions(&[ty, layout], &[]);
        Ok(op.result(0))
    }
}
