//! Places in source files.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A range of a source file. Lines and columns count from 1, a column is one code point, and the
/// end is exclusive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

/// A place at which a kernel ends its launch. Code for an AMD GPU then has the position of the trap
/// among the kernel's in the register `m0`, and SPIR-V [stores it](crate::spirv::HEARS_TRAPS).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trap {
    pub message: String,
    pub location: Option<Span>,
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
