//! The relations of `assume` and `where`.

/// What a predicate says, whichever way it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Ult,
    Ule,
    Ugt,
    Uge,
    /// `low <= a <= high`
    Range,
    MultipleOf,
    PowerOfTwo,
    NotNan,
    NotInf,
    Finite,
}

impl Relation {
    /// Every spelling. The first for a relation is the one that all upstream releases read.
    pub const SPELLINGS: [(&str, Self); 20] = [
        ("eq", Self::Eq),
        ("ne", Self::Ne),
        ("lt", Self::Lt),
        ("le", Self::Le),
        ("gt", Self::Gt),
        ("ge", Self::Ge),
        ("ult", Self::Ult),
        ("ule", Self::Ule),
        ("ugt", Self::Ugt),
        ("uge", Self::Uge),
        ("range", Self::Range),
        ("mul", Self::MultipleOf),
        ("multiple_of", Self::MultipleOf),
        ("pow2", Self::PowerOfTwo),
        ("power_of_two", Self::PowerOfTwo),
        ("min", Self::Ge),
        ("max", Self::Le),
        ("not_nan", Self::NotNan),
        ("not_inf", Self::NotInf),
        ("finite", Self::Finite),
    ];

    pub fn arity(self) -> usize {
        match self {
            Self::PowerOfTwo | Self::NotNan | Self::NotInf | Self::Finite => 1,
            Self::Range => 3,
            _ => 2,
        }
    }
}
