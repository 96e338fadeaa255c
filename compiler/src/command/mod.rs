//! Prepared command programs: plain data that a runtime issues.

mod packing;
mod places;
mod record;

pub(crate) use record::{Recorded, bind_values, record};

use crate::ScalarType;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A fixed graph of dispatches. It holds no device code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandProgram {
    /// The root, without `@`.
    pub symbol: String,
    /// The buffers that an issue supplies, in the order of the `launch(...)` list.
    pub bindings: Vec<Binding>,
    /// The named data that the embedding loads into the fixed bindings, in order of first mention.
    pub parameters: Vec<Parameter>,
    /// The size of the one scratch buffer that an issue needs.
    pub transient_bytes: u64,
    /// The alignment of that buffer.
    pub transient_alignment: u64,
    /// The symbols of the distinct kernels, in order of first use.
    pub entries: Vec<String>,
    /// The schedule. The dispatches of a wave have no order among themselves, and all of them
    /// finish before the next wave starts.
    pub waves: Vec<Vec<Dispatch>>,
}

/// A buffer that is supplied from outside a [`CommandProgram`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// The name in the source, without `%`.
    pub name: String,
    /// Whether it holds parameters, and so is the same at every issue.
    pub fixed: bool,
    /// The end of the last view or parameter in it. A kernel that is given the whole buffer may
    /// reach further.
    pub minimum_bytes: u64,
}

/// Named constant data, such as a weight tensor, and its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// The pattern, with each `{}` filled in.
    pub key: String,
    /// An index into [`CommandProgram::bindings`].
    pub binding: usize,
    /// The first byte within the binding.
    pub offset: u64,
    /// The size in bytes.
    pub length: u64,
}

/// A view that a program takes of one of its parameters. It serves the tools, and is not stored.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParameterView {
    /// An index into [`CommandProgram::parameters`].
    pub parameter: usize,
    pub element: loom_core::Scalar,
    pub extents: Vec<u64>,
    /// The extents from the greatest stride to the least, unless the view has gaps or repeats.
    pub axes_in_memory: Option<Vec<u64>>,
    /// What the kernels that are given it take it for.
    pub floats: Option<crate::FloatViews>,
}

impl fmt::Display for ParameterView {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let extents = String::from_iter(self.extents.iter().map(|it| format!("{it}x")));
        write!(f, "view<{extents}{}>", self.element)
    }
}

/// An allocation in a program's transient buffer, or a dense view of one. It serves the tools, and is not
/// stored.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intermediate {
    /// The name in the source, without `%`. It may be empty, and need not be unique.
    pub name: String,
    pub is_allocation: bool,
    /// In the transient buffer.
    pub bytes: std::ops::Range<u64>,
    /// From the first wave that is given it to the last. A view that none is given has its allocation's.
    pub waves: std::ops::RangeInclusive<usize>,
    /// The element and the extents. An allocation has those of the first view that covers it.
    pub layout: Option<(loom_core::Scalar, Vec<u64>)>,
}

/// One start of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dispatch {
    /// An index into [`CommandProgram::entries`].
    pub entry: usize,
    /// How many workgroups run.
    pub workgroups: Workgroups,
    /// `None` if the entry alone decides it.
    pub workgroup_size: Option<[u32; 3]>,
    /// One for each parameter of the kernel's `launch(...)` list.
    pub arguments: Vec<DispatchArgument>,
}

/// The grid of a [`Dispatch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workgroups {
    /// The counts in x, y and z. If one is 0, nothing runs.
    Direct([u32; 3]),
    /// Three `i32` counts, which are read when the dispatch starts.
    Indirect(BufferRange),
}

/// What a [`Dispatch`] passes for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DispatchArgument {
    /// A constant.
    Scalar {
        /// Its type.
        ty: ScalarType,
        /// Its bit pattern, zero-extended.
        bits: u64,
    },
    /// The address of a range's first byte.
    Buffer(BufferRange),
    /// `buffer.null`.
    Null,
}

/// Bytes of a binding or of the transient buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BufferRange {
    /// The buffer.
    pub storage: Storage,
    /// The first byte.
    pub offset: u64,
    /// `None` for the rest of a binding.
    pub length: Option<u64>,
}

/// The buffer that a [`BufferRange`] lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    /// An index into [`CommandProgram::bindings`].
    Binding(usize),
    /// The scratch buffer.
    Transient,
}
