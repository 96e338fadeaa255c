//! Writes `view.alloca` as the ops that it is short for, so that later steps know one allocation.

use super::Rewriter;
use loom_dialects::{Field, Kind, Op, Term, Ty};

impl Rewriter<'_, '_> {
    pub(super) fn view_allocation(&mut self, op: Op) {
        let ty = op.result(0).ty().map(|it| self.get(it));
        let view = ty.as_view().expect("the result is a view");
        // Its cells hold their objects alive, which the lowering sees to.
        if view.pointers().is_some() {
            return self.plain(op);
        }
        let element_bytes = i64::from(view.element.bytes());
        let mut count = self.integer(1, &Ty::INDEX, op);
        for dim in &view.dims {
            let extent = match *dim {
                Term::Literal(extent) => self.integer(extent, &Ty::INDEX, op),
                Term::Value(extent) => extent,
            };
            count = self.binary(Kind::IndexMul, count, extent, op);
        }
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
}
