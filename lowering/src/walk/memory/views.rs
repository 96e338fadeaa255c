//! Views and layouts.

use super::{Buffer, View};
use crate::{
    emit::Emitter,
    walk::{
        Lowered, Outcome, Walk,
        index::{Interval, Linear},
    },
};
use loom_dialects::{Attachment, AttrValue, Field, Kind, Op, Term, Value};

const NATURAL: Interval = Interval::new(0, i64::MAX as i128);

/// The strides that an encoding attribute gives. `None` is dense.
pub(in crate::walk) fn static_strides(
    op: Op,
    encoding: &AttrValue,
) -> Outcome<Option<Vec<Linear>>> {
    if let Some(layout) = encoding.get("layout") {
        return static_strides(op, layout);
    }
    match encoding.get("strides") {
        Some(AttrValue::Array(strides)) => {
            let strides = strides
                .iter()
                .map(|it| it.int().map(Linear::from))
                .collect::<Option<_>>();
            strides
                .map(Some)
                .ok_or_else(|| op.error(format!("the strides of `{encoding}` are not integers")))
        }
        _ => Ok(None),
    }
}

impl Walk<'_> {
    fn natural(&self, term: Term, op: Op) -> Linear {
        self.term(term, op).bounded(NATURAL, 1)
    }

    /// The view that the type of `value` describes, from the first byte of `buffer`.
    pub(in crate::walk) fn view_of_type(
        &mut self,
        e: &Emitter,
        buffer: Buffer,
        value: Value,
        op: Op,
    ) -> Outcome<View> {
        let ty = value.ty();
        let shaped = ty.as_view().expect("the value is a view");
        let extents: Vec<_> = shaped
            .dims
            .iter()
            .map(|dim| self.natural(*dim, op))
            .collect();
        let strides = match shaped.attachment {
            Some(Attachment::Static(encoding)) => static_strides(op, &encoding.decode())?,
            Some(Attachment::Value(layout)) => match self.values.get(&layout) {
                Some(Lowered::Strides(strides)) => Some(strides.clone()),
                _ => None,
            },
            None => None,
        };
        let strides = (strides.filter(|it| !(it.is_empty() && is_filler(value))))
            .unwrap_or_else(|| self.dense_strides(e, &extents));
        if strides.len() != extents.len() {
            return Err(op.error(format!(
                "the layout of `{ty}` has {} strides",
                strides.len()
            )));
        }
        Ok(View {
            buffer,
            element: shaped.element,
            extents,
            strides,
            is_as_typed: true,
            alignment: shaped.align.unwrap_or(shaped.element.bytes().into()),
        })
    }

    pub(in crate::walk) fn dense_strides(
        &mut self,
        e: &Emitter,
        extents: &[Linear],
    ) -> Vec<Linear> {
        let mut strides = vec![Linear::from(1); extents.len()];
        for axis in (1..extents.len()).rev() {
            strides[axis - 1] = self.integers.product(e, &strides[axis], &extents[axis]);
        }
        strides
    }

    pub(super) fn subview(&mut self, e: &Emitter, op: Op) -> Outcome {
        let source = self.view(op.value(Field::View));
        let origin = self.subscripts(op);
        let skipped = self
            .position(e, &source, &origin, false)
            .times(source.element.bytes().into());
        if let Some(layout) = op.results().nth(1) {
            self.bind(layout, Lowered::Strides(source.strides.clone()));
        }
        let view = self.view_of_type(e, source.buffer.advanced(&skipped), op.result(0), op)?;
        let outline = |value: Value| {
            value
                .ty()
                .as_view()
                .map(|it| (it.dims.get(1..).map(<[_]>::to_vec), it.attachment))
        };
        let is_as_typed = view.strides == source.strides
            || source.is_as_typed && outline(op.result(0)) == outline(op.value(Field::View));
        let view = View {
            strides: source.strides,
            is_as_typed,
            ..view
        };
        self.bind(op.result(0), Lowered::View(view.into()));
        Ok(())
    }

    /// The ops that give a view or an encoding.
    pub(super) fn describe(&mut self, e: &Emitter, op: Op, kind: Kind) -> Outcome {
        let result = op.result(0);
        let lowered = match kind {
            Kind::BufferView => {
                let start = self.natural(Term::Value(op.value(Field::Offset)), op);
                let buffer = self.buffer(op.value(Field::Buffer)).advanced(&start);
                Lowered::View(self.view_of_type(e, buffer, result, op)?.into())
            }
            Kind::ViewRefine | Kind::ViewBitcast => {
                let source = self.view(op.value(Field::Source));
                let mut view = self.view_of_type(e, source.buffer, result, op)?;
                if !source.is_as_typed && view.strides != source.strides {
                    if view.element.bytes() != source.element.bytes()
                        || view.strides.len() != source.strides.len()
                    {
                        return Err(op.error("the type of a subview must name its layout before its elements change size"));
                    }
                    (view.strides, view.is_as_typed) = (source.strides, false);
                }
                Lowered::View(view.into())
            }
            Kind::EncodingLayoutStrided => Lowered::Strides(
                op.terms(Field::Strides)
                    .iter()
                    .map(|it| self.natural(*it, op))
                    .collect(),
            ),
            Kind::EncodingDefine => match op.named_operands().iter().find(|it| it.0 == "layout") {
                Some((_, layout)) => self.lowered(*layout).clone(),
                None => {
                    let spec = op
                        .attr(Field::Spec)
                        .expect("the op has an encoding")
                        .decode();
                    static_strides(op, &spec)?.map_or(Lowered::Nothing, Lowered::Strides)
                }
            },
            _ => Lowered::Nothing,
        };
        self.bind(result, lowered);
        Ok(())
    }
}

/// A view of no buffer fills a place that nothing reads, and its layout has no strides.
fn is_filler(view: Value) -> bool {
    view.defining_op().is_some_and(|op| match op.kind() {
        Some(Kind::BufferNull) => true,
        Some(Kind::BufferView | Kind::ViewRefine) => is_filler(op.operand(0)),
        _ => false,
    })
}
