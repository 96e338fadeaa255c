//! What a SPIR-V module and the host that launches it agree on. It is upstream's ABI, and a way to trap.
//!
//! All entries share one block of push constants: the root, and then the scalar arguments.

/// The bytes of the root.
pub const ROOT_BYTES: u32 = 32;

/// A field of the root, in the order of the block's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// The address of a table that has the address of each buffer.
    Table,
    Constants,
    /// The entry of the table at which the kernel's buffers start.
    FirstBinding,
    FirstConstant,
    Flags,
    /// Upstream's hosts leave it 0. See [`HEARS_TRAPS`].
    Reserved,
}

impl Root {
    pub const ALL: [Self; 6] = [
        Self::Table,
        Self::Constants,
        Self::FirstBinding,
        Self::FirstConstant,
        Self::Flags,
        Self::Reserved,
    ];

    pub fn offset(self) -> u32 {
        [0, 8, 16, 20, 24, 28][self as usize]
    }

    pub fn is_address(self) -> bool {
        matches!(self, Self::Table | Self::Constants)
    }
}

/// With this in [`Root::Reserved`], the table has one more entry after the kernel's buffers. It starts as
/// 0, and an invocation that traps stores the position of its trap there, plus 1, as 32 bits.
pub const HEARS_TRAPS: u32 = 0x6d6f_6f6c;

/// The specialization constants 0 to 2 are the size of a workgroup, if the launch decides it.
pub const SIZE_CONSTANTS: [u32; 3] = [0, 1, 2];

/// The keys of what a module says of an entry.
pub const CONSTANT_LENGTH: &str = "constant_length";
pub const BINDINGS: &str = "bindings";
pub const SUBGROUP_SIZE: &str = "subgroup_size";

/// What stands before the value of a key, in the text of an `OpModuleProcessed`.
pub fn note(entry: &str, key: &str) -> String {
    format!("iree.vulkan.bda.v1[{entry}].{key}=")
}

/// The same for the list of parameters.
pub fn parameters_note(entry: &str) -> String {
    format!("iree.vulkan.bda.parameters.v1[{entry}]=")
}

/// A note of our own, for a module that has atomics of 64 bits in workgroup memory. The capability that it
/// declares does not tell them from those in buffers.
pub const SHARED_WIDE_ATOMICS: &str = "loom.needs=shaderSharedInt64Atomics";
