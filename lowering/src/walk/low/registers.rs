//! What an instruction reads or writes.

use crate::emit::Emitter;
use loom_dialects::{Scalar, Ty, Value};

/// Memory that the launch fills, and that only scalar loads at constant offsets may read.
#[derive(Clone, Copy, PartialEq)]
pub enum Segment {
    Arguments,
    Dispatch,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Register {
    /// A vector of `i32`.
    Words(Value),
    /// This lane's bit of a mask, as an `i1`. A mask has two words.
    Flag(Value),
    /// The scalar unit's condition, as an `i1`.
    Condition(Value),
    /// The address of a segment.
    Segment(Segment),
    /// A `storage`, by its offset in its memory.
    Storage(i64),
}

impl Register {
    /// The bits of a number that has a multiple of 32 of them.
    pub fn of(e: &Emitter, number: Value) -> Self {
        let bits = e.lanes(number).unwrap_or(1) * e.element(number).bits() as usize;
        Self::Words(match bits {
            32 => e.splat(e.bitcast(number, e.ty(Scalar::I32)), 1),
            _ => e.bitcast(number, e.vector_ty(bits / 32, Scalar::I32)),
        })
    }

    pub fn words(self, e: &Emitter) -> Option<Value> {
        match self {
            Self::Words(words) => Some(words),
            Self::Flag(flag) => Self::of(e, e.machine().ballot(e, flag)).words(e),
            Self::Condition(_) | Self::Segment(_) | Self::Storage(_) => None,
        }
    }

    /// An `i32` or an `i64`.
    pub fn integer(self, e: &Emitter) -> Option<Value> {
        let register = self.words(e)?;
        match words(e, register) {
            1 => Some(e.extract(register, 0)),
            2 => Some(e.bitcast(register, e.ty(Scalar::I64))),
            _ => None,
        }
    }

    /// An `i32`.
    pub fn word(self, e: &Emitter) -> Option<Value> {
        self.integer(e).filter(|it| e.element(*it) == Scalar::I32)
    }

    /// Whether a type with so many words, or with none stated, can be its type.
    pub fn fits(self, e: &Emitter, count: Option<usize>) -> bool {
        count.is_none_or(|count| match self {
            Self::Words(it) => count == words(e, it),
            Self::Flag(_) => count <= 2,
            Self::Segment(_) => count == 2,
            Self::Condition(_) => count == 1,
            Self::Storage(_) => false,
        })
    }
}

pub fn words(e: &Emitter, register: Value) -> usize {
    e.lanes(register).unwrap_or(1)
}

pub fn zeros(e: &Emitter, count: usize) -> Value {
    e.splat(e.i32(0), count)
}

/// The class and the words of a type such as `reg<amdgpu.vgpr x8>`. `None` for a bare `reg`.
fn class_of_type(spelling: &str) -> Option<(&str, usize)> {
    let class = spelling.strip_prefix("reg<")?.strip_suffix('>')?;
    let (class, count) = class.split_once(" x").unwrap_or((class, "1"));
    Some((class, count.parse().ok()?))
}

pub fn words_of_type(spelling: &str) -> Option<usize> {
    class_of_type(spelling).map(|it| it.1)
}

pub fn declared_words(register: Value) -> Option<usize> {
    match register.ty() {
        Ty::Opaque(spelling) => words_of_type(&spelling),
        _ => None,
    }
}

/// Whether the type names a class, such as `amdgpu.scc`.
pub fn is_declared(register: Value, class: &str) -> bool {
    matches!(register.ty(), Ty::Opaque(it) if class_of_type(&it).is_some_and(|it| it.0 == class))
}
