//! The types of an array's elements, by the names of NumPy, DLPack and safetensors.

use loom_runtime::Scalar::{self, BF16, F8E4M3, F8E5M2, F16, F32, F64};

#[derive(Clone, Copy)]
pub struct Element {
    /// As safetensors spells it.
    pub name: &'static str,
    pub float: Option<Scalar>,
}

/// NumPy's name, DLPack's code and bits, and the fields of an [`Element`].
type Row = (&'static str, (u8, u8), &'static str, Option<Scalar>);

const ROWS: [Row; 16] = [
    ("bool", (6, 8), "BOOL", None),
    ("int8", (0, 8), "I8", None),
    ("int16", (0, 16), "I16", None),
    ("int32", (0, 32), "I32", None),
    ("int64", (0, 64), "I64", None),
    ("uint8", (1, 8), "U8", None),
    ("uint16", (1, 16), "U16", None),
    ("uint32", (1, 32), "U32", None),
    ("uint64", (1, 64), "U64", None),
    ("float8_e4m3fn", (10, 8), "F8_E4M3", Some(F8E4M3)),
    ("float8_e5m2", (12, 8), "F8_E5M2", Some(F8E5M2)),
    ("float16", (2, 16), "F16", Some(F16)),
    ("bfloat16", (4, 16), "BF16", Some(BF16)),
    ("float32", (2, 32), "F32", Some(F32)),
    ("float64", (2, 64), "F64", Some(F64)),
    ("complex64", (5, 64), "C64", None),
];

impl Element {
    pub fn of_numpy(name: &str) -> Self {
        Self::find(|row| row.0 == name)
    }

    pub fn of_dlpack(code: u8, bits: u8) -> Self {
        Self::find(|row| row.1 == (code, bits))
    }

    fn find(is_wanted: impl Fn(&Row) -> bool) -> Self {
        let row = ROWS.into_iter().find(is_wanted);
        let (name, float) = row.map_or(("OTHER", None), |row| (row.2, row.3));
        Self { name, float }
    }
}
