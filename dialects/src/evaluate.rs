//! Evaluates ops on constants, with the arithmetic of [`loom_core::evaluate`].

pub use loom_core::evaluate::{integer_literal, pack, round, signed, unsigned, wrap};

use crate::{
    Field, Flags, Kind, Lanewise, Literal, Op, Scalar, Trait,
    words::{ClampMode, FloatPredicate, GeluForm, IntPredicate, Word},
};
use loom_core::evaluate::{Exact, FloatTest, Function, IntTest};
use std::sync::LazyLock;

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
        static FUNCTIONS: LazyLock<Vec<Option<Function>>> = LazyLock::new(|| {
            Vec::from_iter(Lanewise::ALL.iter().map(|it| Function::named(it.name())))
        });
        let function = (self.lanewise).map_or(Some(Function::Bitcast), |it| FUNCTIONS[it as usize]);
        let word = self.variant.map(Variant::name);
        let exact = Exact {
            function: function?,
            operand: self.operand,
            result: self.result,
            int_test: word.and_then(IntTest::named),
            float_test: word.and_then(FloatTest::named),
            field: self.field,
            flushes_operands: self.flags.has(Flags::DAZ),
            flushes_results: self.flags.has(Flags::FTZ),
        };
        exact.apply(operands)
    }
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
