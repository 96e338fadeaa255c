//! Writes `view.alloca` as the ops that it is short for, so that later steps know one allocation.

use super::Rewriter;
use loom_dialects::{Attachment, AttrValue, Field, Kind, Op, Shaped, Term, Trait, Ty, Value};

impl Rewriter<'_, '_> {
    pub(super) fn view_allocation(&mut self, op: Op) {
        let ty = op.result(0).ty().map(|it| self.get(it));
        let view = ty.as_view().expect("the result is a view");
        // Its cells hold their objects alive, which the lowering sees to.
        if view.pointers().is_some() {
            return self.plain(op);
        }
        let element_bytes = i64::from(view.element.bytes());
        let Some(count) = self.elements_reached(view, op) else {
            return self.plain(op);
        };
        let stride = self.integer(element_bytes, &Ty::OFFSET, op);
        let scale = self.unnamed_builder(op).op(Kind::IndexScale);
        let scale = scale.value(Field::Lhs, count).value(Field::Rhs, stride);
        let bytes = self.settle(scale.result(&Ty::OFFSET).finish())[0];

        let of_type = view.align.map_or(1, u64::cast_signed).max(element_bytes);
        let alignment = of_type.max(op.int(Field::Align).unwrap_or(1));
        let allocation = (self.builder(op).op(Kind::BufferAlloca))
            .value(Field::Bytes, bytes)
            .values(Field::Pool, self.get_all(op.values(Field::Pool)))
            .attr(Field::Space, op.attr(Field::Space))
            .set(Field::Align, alignment);
        let storage = self.settle(allocation.result(&Ty::Buffer).finish())[0];
        let start = self.integer(0, &Ty::OFFSET, op);
        let window = self.builder(op).op(Kind::BufferView);
        let window = window
            .value(Field::Buffer, storage)
            .value(Field::Offset, start);
        let window = window.result(&ty).finish();
        super::make_types_static(window);
        let results = self.settle(window);
        self.map_all(op.results(), &results);
    }

    /// How many elements lie between the first and the last of a view, with both. `None` if its
    /// strides are not known.
    fn elements_reached(&mut self, view: &Shaped, op: Op) -> Option<Value> {
        let strides = match view.encoding() {
            Some(layout) => self.strides_of(layout)?,
            None => Vec::new(),
        };
        let mut number = |term| match term {
            Term::Literal(literal) => self.integer(literal, &Ty::INDEX, op),
            Term::Value(value) => value,
        };
        let one = number(Term::Literal(1));
        let extents = Vec::from_iter(view.dims.iter().map(|it| number(*it)));
        let strides = Vec::from_iter(strides.into_iter().map(number));
        let mut apply = |kind, lhs, rhs| self.binary(kind, lhs, rhs, op);
        if strides.is_empty() {
            let product = |count, extent| apply(Kind::IndexMul, count, extent);
            return Some(extents.into_iter().fold(one, product));
        }
        let reach = |count, (extent, stride)| {
            let extent = apply(Kind::IndexMax, extent, one);
            let last = apply(Kind::IndexSub, extent, one);
            let distance = apply(Kind::IndexMul, last, stride);
            apply(Kind::IndexAdd, count, distance)
        };
        Some(extents.into_iter().zip(strides).fold(one, reach))
    }

    /// A dense layout has none.
    fn strides_of(&self, layout: Attachment) -> Option<Vec<Term>> {
        let spec = match layout {
            Attachment::Static(spec) => spec,
            Attachment::Value(value) => match (self.facts.encoding(value), value.defining_op()) {
                (Some(spec), _) => spec,
                (_, Some(op)) if op.is(Kind::EncodingLayoutStrided) => {
                    return Some(op.terms(Field::Strides).to_vec());
                }
                (_, Some(op)) if op.has(Trait::Renames) => {
                    return self.strides_of(Attachment::Value(op.operand(value.position())));
                }
                _ => return None,
            },
        };
        match spec.decode().get("strides") {
            Some(AttrValue::Array(strides)) => {
                (strides.iter().map(|it| it.int().map(Term::Literal))).collect()
            }
            _ => Some(Vec::new()),
        }
    }
}
