//! What the passes know about the target.

use loom_dialects::words::{MatrixElement, Role};
use std::hash::{Hash, Hasher};

/// What `vector.fragment.size` asks of a processor.
#[derive(Clone, Copy, Debug)]
pub struct FragmentQuery<'a> {
    pub processor: &'a str,
    /// The processor of a retargeted entry's own record.
    pub written_for: Option<&'a str>,
    pub subgroup_size: u32,
    pub role: Role,
    pub element: MatrixElement,
    pub shape: [i64; 2],
}

/// Gives the size, or says why there is none. A query names its processor, so all profiles have the
/// same function, and it takes no part in comparing them.
#[derive(Clone, Copy, Debug)]
pub struct FragmentSizes(pub fn(FragmentQuery) -> Result<i64, String>);

impl PartialEq for FragmentSizes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for FragmentSizes {}

impl Hash for FragmentSizes {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// The target that entries are specialized for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Profile {
    /// The whole target, as users spell it.
    pub name: String,
    pub processor: String,
    /// The other names that the processor satisfies, such as `gfx11-generic`.
    pub families: Vec<String>,
    /// All processors and families that the compiler has, each with its usual subgroup size.
    pub known: &'static [(&'static str, Option<u32>)],
    /// The names of those that exist, and that the compiler has no code for.
    pub refused: &'static [&'static str],
    /// Whether code that is written for another of them is compiled for this one all the same.
    pub retargets: bool,
    /// The subgroup size of an entry whose target record sets none.
    pub subgroup_size: u32,
    /// The subgroup sizes that a target record may set.
    pub subgroup_sizes: Vec<u32>,
    /// The `processor_mode`s that a target record may ask for, apart from `default`.
    pub processor_modes: &'static [&'static str],
    /// The most invocations in one workgroup.
    pub max_workgroup_size: u32,
    /// The most workgroups along each axis.
    pub max_workgroup_count: [u32; 3],
    /// The most invocations along each axis.
    pub max_grid_size: [u32; 3],
    pub fragment_sizes: FragmentSizes,
}

impl Profile {
    /// Whether code written for a processor or a family may be compiled for this one.
    pub fn satisfies(&self, name: &str) -> bool {
        self.processor == name || self.families.iter().any(|family| family == name)
    }

    /// The same, or else whether the caller has asked to retarget such code.
    pub fn accepts(&self, name: &str) -> bool {
        self.satisfies(name) || (self.retargets && self.knows(name))
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        self.known.iter().any(|it| it.0 == name)
    }
}
