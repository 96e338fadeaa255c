//! Evaluates ops on constants.

use crate::{Field, Literal, Op, Trait};

/// The value of the op's one result, given the constants among its operands. For a vector, a
/// literal is that of every lane.
pub fn fold(op: Op, _operands: &[Option<Literal>]) -> Option<Literal> {
    op.has(Trait::ConstantLike)
        .then(|| op.literal(Field::Value))?
}
