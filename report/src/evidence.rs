//! What a compile knows of itself, from which [`Report::of`](crate::Report::of) writes a report.

use crate::model::lanes::{Active, Lanes, Proof};
use loom_decisions::Decided;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How much a compile reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReportMode {
    /// Nothing is collected.
    #[default]
    None,
    /// Totals for each kernel.
    Summary,
    /// Also the rows that trace them to the source, and the bank proofs. It compiles twice.
    Details,
}

#[derive(Default)]
pub struct Compilation {
    pub mode: ReportMode,
    pub target_family: &'static str,
    pub target_key: String,
    /// Every mode of the target that can change the code.
    pub target_config: String,
    pub cu_mode: bool,
    /// A namespace, a key and a value.
    pub capabilities: Vec<(&'static str, &'static str, Value)>,
    pub config: Vec<(String, String)>,
    /// Its format and size. `None` if the compile failed.
    pub artifact: Option<(String, usize)>,
    pub diagnostics: Vec<Value>,
    pub kernels: Vec<Kernel>,
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

pub struct Kernel {
    pub symbol: String,
    pub export: String,
    pub subgroup_size: u32,
    pub workgroup_size: Option<[u32; 3]>,
    /// If the artifact fixes it.
    pub workgroup_count: Option<[u32; 3]>,
    /// `None` unless the target is a GPU.
    pub code: Option<Code>,
    pub ops: Vec<SourceOp>,
}

/// What the code object says of a kernel.
#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// Whether the instructions have their sources and spill marks.
    pub is_traced: bool,
    pub bytes: u64,
    /// With the padding that follows.
    pub storage_bytes: u64,
    /// With the accumulator registers.
    pub vector_registers: Option<u64>,
    pub accumulator_registers: Option<u64>,
    pub scalar_registers: Option<u64>,
    pub vector_spills: Option<u64>,
    pub scalar_spills: Option<u64>,
    pub local_bytes: u64,
    pub private_bytes: u64,
}

pub struct Instruction {
    /// From the start of the kernel.
    pub offset: u64,
    /// As LLVM's disassembler prints it.
    pub text: String,
    /// An index into [`Kernel::ops`].
    pub source: Option<usize>,
    /// It stores or reloads a spilt register.
    pub is_spill: bool,
}

/// An op of the specialized kernel. A summary needs only the first three fields.
#[derive(Default)]
pub struct SourceOp {
    pub name: &'static str,
    pub kind: u32,
    /// The ops of standard dialects that it was lowered to.
    pub emitted: u64,
    pub place: Option<Place>,
    /// The name of its first result, with the `%`.
    pub value: Option<String>,
    pub access: Option<Box<Access>>,
    pub native: Option<Box<Native>>,
}

/// The buffer that an access goes to.
#[derive(Clone, Debug, Default)]
pub struct Root {
    /// No other root of the kernel has it.
    pub name: String,
    pub argument_index: Option<usize>,
    /// Of an allocation.
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Load,
    Store,
    Atomic,
}

impl Direction {
    pub fn name(self) -> &'static str {
        ["load", "store", "atomic"][self as usize]
    }
}

pub struct Access {
    pub root: Option<Root>,
    pub direction: Direction,
    pub is_fragment: bool,
    /// Its buffer is known to overlap no other of which that is known, or is never written.
    pub is_apart: bool,
    pub element_bytes: i64,
    pub vector_lanes: usize,
    pub address: Proof<Address>,
    pub active: Proof<Active>,
    /// The predicates that would let the offset fit 32 bits.
    pub for_narrow_offset: Option<String>,
    /// The predicates that would let neighbouring elements move together.
    pub for_wide_access: Option<String>,
}

/// An address as `rows * pitch + bytes`, so that it can be evaluated for other pitches.
pub struct Address {
    /// In bytes. 0 if the view has no constant row pitch, and then `rows` is 0 too.
    pub pitch: i64,
    pub rows: Lanes,
    pub bytes: Lanes,
    /// The rows and bytes that each element of the value adds.
    pub elements: Vec<[i64; 2]>,
}

/// Which lane holds which element of a matrix.
pub struct Placement {
    pub element_bits: u64,
    /// With the padding.
    pub payload_elements: usize,
    /// For each lane, the row and column of each element that is not padding.
    pub coordinates: Vec<Vec<[i64; 2]>>,
}

pub enum Native {
    Contraction {
        /// m, n and k.
        tile: [i64; 3],
        /// The two factors and the accumulator.
        roles: [Placement; 3],
    },
    Transition {
        /// Of the source and of the destination.
        roles: [&'static str; 2],
        types: [String; 2],
        placements: [Placement; 2],
    },
}

/// A choice of a pass.
pub struct Decision {
    pub function: String,
    pub place: Option<Place>,
    pub what: Decided,
}
