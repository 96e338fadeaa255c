//! The interface of a compiled kernel.

use crate::{Instrumentation, ScalarType};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// An entry point of an [`Artifact`](crate::Artifact).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The name in the code: the `export("...")` string, or else the symbol.
    pub name: String,
    /// The name in the source, without `@`.
    pub symbol: String,
    /// The parameters of the `launch(...)` list, in order.
    pub arguments: Vec<Argument>,
    /// The size of the block that holds the arguments.
    pub argument_bytes: u32,
    /// The invocations of a workgroup in x, y and z. `None` if the workload decides them.
    pub workgroup_size: Option<[u32; 3]>,
    /// The lanes of a subgroup.
    pub subgroup_size: u32,
    /// The workgroup memory (LDS) that the code uses.
    pub workgroup_storage_bytes: u64,
    /// What a sanitizer needs of the host. If it is set, `arguments` ends with buffers that are not in
    /// the source, and a host that does not provide them must refuse the kernel.
    pub instrumentation: Option<Instrumentation>,
    /// The formats of its records, if it prints. `arguments` then has the buffer `print_channel` right
    /// after those of the source. A host may pass null, with which a GPU prints nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prints: Option<Vec<String>>,
    /// The workgroup counts in x, y and z for which the code is right. It relies on what its launch
    /// region can give, so a host that chooses the counts itself must keep within these.
    pub workgroup_counts: [RangeInclusive<u32>; 3],
    /// The same for the invocations of a workgroup.
    pub workgroup_sizes: [RangeInclusive<u32>; 3],
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) traps: Vec<loom_core::Trap>,
}

/// A parameter of a [`Kernel`], and its place in the argument block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Argument {
    /// The name in the source, without `%`.
    pub name: String,
    /// `None` for a buffer or a view, which is passed as its address.
    pub ty: Option<ScalarType>,
    /// The first byte.
    pub offset: u32,
    /// The size in bytes. That of an `index` depends on the kernel.
    pub size: u32,
    /// Whether an `index` of which 4 bytes are read is taken as unsigned.
    pub unsigned: bool,
    /// Whether the kernel always assumes that an `index` fits in 4 bytes, even if it has 8. A host must
    /// then refuse any other value. Otherwise a kernel that gives it 4 bytes does not read such a value,
    /// and any 4 bytes will do.
    pub bounded: bool,
}
