//! The words of ODS enums, as Rust enums. The IR stores them as strings.

use crate::{AttrValue, Field, Lanewise, Op};
use std::fmt;

/// One of the enums of this module.
pub trait Word: Copy + PartialEq + fmt::Display {
    fn named(name: &str) -> Option<Self>;

    /// `None` if the op lacks the attribute, or has one of another enum under that name.
    fn at(op: Op, field: Field) -> Option<Self> {
        Self::named(op.attr(field)?.as_str()?)
    }
}

macro_rules! word {
    ($name:ident, $field:expr) => {
        impl $name {
            /// That of an op that may have one.
            pub fn find(op: Op) -> Option<Self> {
                Self::at(op, $field)
            }

            /// That of an op that must have one.
            pub fn of(op: Op) -> Self {
                Self::find(op).unwrap_or_else(|| op.lacks($field))
            }
        }

        impl Word for $name {
            fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| it.name() == name)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl From<$name> for AttrValue {
            fn from(word: $name) -> Self {
                word.name().into()
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/words.rs"));

impl Axis {
    /// 0 to 2.
    pub fn index(self) -> usize {
        self as usize
    }
}

impl Space {
    /// Whether this is device memory that the whole grid sees.
    pub fn is_global(self) -> bool {
        matches!(self, Self::Global | Self::Constant)
    }
}

impl Role {
    pub fn is_accumulator(self) -> bool {
        matches!(self, Self::Init | Self::Result)
    }
}

fn lanewise_named(name: &str) -> Option<Lanewise> {
    Lanewise::ALL.iter().copied().find(|it| it.name() == name)
}

impl Combiner {
    /// The op that joins two values.
    pub fn lanewise(self) -> Lanewise {
        lanewise_named(self.name()).expect("each combiner is a lane-wise op")
    }

    pub fn is_float(self) -> bool {
        use Combiner::*;
        match self {
            Addf | Mulf | Minimumf | Maximumf | Minnumf | Maxnumf => true,
            Addi | Muli | Andi | Ori | Xori | Minsi | Maxsi | Minui | Maxui => false,
        }
    }
}

impl AtomicKind {
    /// The op that joins the old value with the new one. `None` for an exchange.
    pub fn lanewise(self) -> Option<Lanewise> {
        lanewise_named(self.name())
    }

    pub fn is_float(self) -> bool {
        use AtomicKind::*;
        match self {
            Xchgf | Addf | Minimumf | Maximumf | Minnumf | Maxnumf => true,
            Xchgi | Addi | Subi | Andi | Ori | Xori | Minsi | Maxsi | Minui | Maxui => false,
        }
    }
}

impl IntPredicate {
    /// The comparison that holds exactly when this one does not.
    pub fn negated(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult][self as usize]
    }

    /// The same comparison with its operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }

    /// The same order, of operands that are read as unsigned.
    pub fn unsigned(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Ult, Ule, Ugt, Uge][self as usize]
    }
}
