//! The operations that have one exact result, by the names that the dialects give them.

use crate::Scalar;

/// An enum whose cases are found by their names in lower case.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident: $($case:ident)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($case,)* }

        impl $name {
            pub fn named(name: &str) -> Option<Self> {
                const ALL: &[(&str, $name)] = &[$((stringify!($case), $name::$case),)*];
                ALL.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
            }
        }
    };
}

words! {
    /// A bit cast, or the `lanewise` of an op in ODS.
    Function:
    Addi Subi Muli Fmai Negi Absi Signi Andi Ori Xori Shli Shrsi Shrui Rotli Rotri Minsi Maxsi Minui
    Maxui Ctlzi Cttzi Ctpopi Divsi Remsi Ceildivsi Floordivsi Divui Remui Ceildivui Divremsi
    Divremui Addcarryui Subborrowui Extractu Extracts Extsi Trunci Extui IndexCast Cmpi Sitofp
    Uitofp Addf Subf Mulf Divf Remf Sqrtf Fmaf Negf Absf Copysignf Floorf Ceilf Truncf Roundf
    Roundevenf Minnumf Maxnumf Minimumf Maximumf Extf Fptrunc Cmpf Isnanf Isinff Isfinitef Fptosi
    Fptoui Bitcast
}

words! {
    IntTest: Eq Ne Slt Sle Sgt Sge Ult Ule Ugt Uge
}

words! {
    FloatTest: Oeq One Olt Ole Ogt Oge Ueq Une Ult Ule Ugt Uge Ord Uno
}

impl Function {
    /// That of an op on scalars, such as `index.madd`. Stored launch programs name ops, and a test of
    /// the dialects holds this to ODS.
    pub fn of_op(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("index.") {
            Some("add") => Self::Addi,
            Some("sub") => Self::Subi,
            Some("mul" | "scale") => Self::Muli,
            Some("madd") => Self::Fmai,
            Some("div") => Self::Divui,
            Some("rem") => Self::Remui,
            Some("divrem") => Self::Divremui,
            Some("min") => Self::Minsi,
            Some("max") => Self::Maxsi,
            Some("cmp") => Self::Cmpi,
            Some("cast") => Self::IndexCast,
            _ => Self::named(name.rsplit('.').next()?)?,
        })
    }
}

/// A function at certain types.
#[derive(Clone, Copy, Debug)]
pub struct Exact {
    pub function: Function,
    /// The type of the first operand.
    pub operand: Scalar,
    /// The type of the first result.
    pub result: Scalar,
    /// The predicate of a comparison, in the field that suits the operands.
    pub int_test: Option<IntTest>,
    pub float_test: Option<FloatTest>,
    /// The offset and the width of a bit field.
    pub field: (u32, u32),
    /// Whether a target may take subnormal numbers for zero.
    pub flushes_operands: bool,
    pub flushes_results: bool,
}
