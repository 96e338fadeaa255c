//! Evaluates ops on constants, exactly as they run: at each type's width and with its rounding.
//!
//! There is no answer where the language leaves the result undefined, and none where it is the
//! target's choice: transcendental functions, the bits of a NaN, and flushed subnormals.

mod bits;
mod float;
mod integer;

pub use bits::{signed, unsigned, wrap};
pub use float::round;

use crate::{
    Field, Flags, Kind, Lanewise, Literal, Op, Scalar, Trait,
    words::{ClampMode, FloatPredicate, GeluForm, IntPredicate, Word},
};

/// The word that picks one form of a lane-wise op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Integers(IntPredicate),
    Floats(FloatPredicate),
    Clamp(ClampMode),
    Gelu(GeluForm),
}

impl Variant {
    /// `None` if the op has no such form.
    pub fn named(lanewise: Lanewise, word: &str) -> Option<Self> {
        match lanewise {
            Lanewise::Cmpi => Word::named(word).map(Self::Integers),
            Lanewise::Cmpf => Word::named(word).map(Self::Floats),
            Lanewise::Clampf => Word::named(word).map(Self::Clamp),
            Lanewise::Geluf => Word::named(word).map(Self::Gelu),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Integers(word) => word.name(),
            Self::Floats(word) => word.name(),
            Self::Clamp(word) => word.name(),
            Self::Gelu(word) => word.name(),
        }
    }
}

/// What an op does to each lane, as plain data that outlives the IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// `None` is a bit cast.
    pub lanewise: Option<Lanewise>,
    /// The element type of the first operand.
    pub operand: Scalar,
    /// The element type of the first result.
    pub result: Scalar,
    pub variant: Option<Variant>,
    /// The offset and the width of a bit field.
    pub field: (u32, u32),
    pub flags: Flags,
}

impl Operation {
    /// `None` unless the op is lane-wise or is `scalar.bitcast`.
    pub fn of(op: Op) -> Option<Self> {
        let lanewise = op.lanewise();
        if lanewise.is_none() && !op.is(Kind::ScalarBitcast) {
            return None;
        }
        let element = |value: crate::Value| {
            let scalar = value.mlir_type().scalar();
            scalar.or_else(|| value.ty().element())
        };
        let operand = element(op.operand(0))?;
        let mut operation = Self {
            lanewise,
            operand,
            result: match op.has(Trait::SameOperandsAndResultType) {
                true => operand,
                false => element(op.result(0))?,
            },
            variant: None,
            field: (0, 0),
            flags: Flags::NONE,
        };
        for def in op.kind()?.def().attributes {
            let number = || u32::try_from(op.int(def.field)?).ok();
            match def.field {
                Field::Flags => operation.flags = op.flags(),
                Field::Offset => operation.field.0 = number()?,
                Field::Width => operation.field.1 = number()?,
                Field::Predicate | Field::Mode => {
                    operation.variant = Some(Variant::named(lanewise?, &op.text(def.field)?)?);
                }
                _ => {}
            }
        }
        Some(operation)
    }

    /// The predicate of a comparison of integers.
    pub fn comparison(&self) -> Option<IntPredicate> {
        match self.variant? {
            Variant::Integers(predicate) => Some(predicate),
            _ => None,
        }
    }

    /// The first result.
    pub fn apply(&self, operands: &[Literal]) -> Option<Literal> {
        Some(self.apply_all(operands)?.0)
    }

    /// The first result, and the second of an op that has two.
    pub fn apply_all(&self, operands: &[Literal]) -> Option<(Literal, Option<Literal>)> {
        match self.operand.is_float() {
            true => Some((float::apply(self, operands)?, None)),
            false => integer::apply(self, operands),
        }
    }
}

/// The literal of an integer of this type, wrapped to its width.
pub fn integer_literal(value: i64, scalar: Scalar) -> Literal {
    match scalar {
        Scalar::I1 => Literal::Bool(value & 1 != 0),
        _ => Literal::Int(wrap(value, scalar)),
    }
}

/// The results of `buffer.pack`: the total, and then each offset. `None` on overflow.
pub fn pack(sizes: &[i64], alignments: &[i64]) -> Option<Vec<i64>> {
    let align = |position: i64, alignment: i64| {
        let aligned = (position as u64).checked_next_multiple_of(alignment as u64)?;
        i64::try_from(aligned).ok()
    };
    let mut results = vec![0];
    let mut end = 0;
    for (size, alignment) in sizes.iter().zip(alignments) {
        let start = align(end, *alignment)?;
        results.push(start);
        end = start.checked_add(*size)?;
    }
    results[0] = align(end, alignments.iter().copied().max().unwrap_or(1))?;
    Some(results)
}

/// The value of the op's one result, given the constants among its operands. For a vector, a
/// literal is that of every lane.
pub fn fold(op: Op, operands: &[Option<Literal>]) -> Option<Literal> {
    if op.has(Trait::ConstantLike) {
        return op.literal(Field::Value);
    }
    if op.result_count() != 1 {
        return None;
    }
    let operands = operands.iter().take(op.declared_operand_count()).copied();
    let result = Operation::of(op)?.apply(&operands.collect::<Option<Vec<_>>>()?)?;
    // An offset may wrap, and its literals may not be negative.
    let is_offset = op.result(0).ty().element() == Some(Scalar::Offset);
    (!is_offset || result.int()? >= 0).then_some(result)
}
