//! Vectors past Loom's limit. The vectorizer spreads the operands of a reduction over all its loops, and
//! such a vector can be computed one layer at a time.

use super::{
    Raiser,
    emit::{element_of, shape_of, shaped},
};
use loom_dialects::{Field, Kind, Ty, Value, limits};

/// How many ops deep a vector is taken apart.
const DEPTH: usize = 64;

/// The message for a type that is past the limit.
pub fn excess(ty: &Ty) -> Option<String> {
    ty.as_vector().and_then(limits::oversized)
}

impl Raiser<'_> {
    /// The lanes at one position of an axis, which stays as an axis of one element.
    pub(super) fn layer(&self, value: Value, axis: usize, position: i64) -> Value {
        self.layer_within(value, (axis, position), &mut Vec::new(), DEPTH)
    }

    /// `known` has the layers that were made so far, for values with several uses.
    fn layer_within(
        &self,
        value: Value,
        (axis, position): (usize, i64),
        known: &mut Vec<[Value; 2]>,
        depth: usize,
    ) -> Value {
        let (mut shape, element) = (shape_of(&value.ty()), element_of(value));
        if let Some([_, layer]) = known.iter().find(|it| it[0] == value) {
            return *layer;
        }
        if shape.get(axis).is_none_or(|extent| *extent == 1) {
            return value;
        }
        shape[axis] = 1;
        let op = value
            .defining_op()
            .filter(|_| depth > 0 && excess(&value.ty()).is_some());
        let layer = match op.and_then(|op| Some((op, op.kind()?))) {
            Some((op, Kind::VectorBroadcast | Kind::VectorSplat)) => {
                let source = op.operand(0);
                let own = axis.checked_sub(shape.len() - shape_of(&source.ty()).len());
                self.spread(
                    own.map_or(source, |own| self.layer(source, own, position)),
                    &shape,
                )
            }
            Some((op, Kind::VectorTranspose)) => {
                let order = Vec::from_iter(op.ints(Field::Order).into_iter().map(|it| it as usize));
                self.transpose(self.layer(op.operand(0), order[axis], position), &order)
            }
            Some((op, kind))
                if op.result_count() == 1
                    && (op.lanewise().is_some()
                        || [Kind::VectorSelect, Kind::VectorConstant, Kind::ScfSelect]
                            .contains(&kind)) =>
            {
                let operands = op
                    .operands()
                    .map(|it| self.layer_within(it, (axis, position), known, depth - 1));
                self.build(kind, &Vec::from_iter(operands))
                    .attrs_of(op)
                    .finish_as(&shaped(&shape, element))
            }
            _ => {
                let mut origin = vec![0; shape.len()];
                origin[axis] = position;
                self.slice(value, &origin, &shape)
            }
        };
        known.push([value, layer]);
        layer
    }
}
