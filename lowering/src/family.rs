//! What a target family provides, and the choice of one of its processors.

use crate::{Format, KernelInfo, arrangement::Arrangement, generator::Generator, walk::Symbols};
use loom_dialects::{Attr, Diagnostics, Op};
use loom_processors::{Processor, cpu::Isa};
use std::{
    fmt,
    hash::{Hash, Hasher},
};

/// One folder of this crate, which has a row in the table of `targets`.
pub struct Family {
    /// As in `amdgpu:gfx1151`.
    pub name: &'static str,
    /// What a message calls one of its processors.
    pub(crate) noun: &'static str,
    /// What the names of its processors start with, if they may be given without the family.
    pub(crate) prefix: Option<&'static str>,
    pub(crate) processors: fn() -> Vec<&'static Processor>,
    /// Reads the name of a processor that no table lists.
    pub(crate) describe: fn(&str) -> Option<Described<'_>>,
    /// By the names that users give them, the loadable one first.
    pub formats: &'static [(&'static str, Format)],
    /// What the target's own tools call its code.
    pub code_object_target: fn(&Target) -> Option<String>,
    /// LLVM's numbers, for the manifest.
    pub address_spaces: &'static [(&'static str, u32)],
    /// What a compile report says of a processor, beside what [`Processor`] does.
    pub capabilities: fn(&Processor) -> Vec<(&'static str, bool)>,
    /// Its native format is a code object that a compile report can disassemble.
    pub is_inspectable: bool,
    /// Its part of the lowering: it takes a specialized module to standard dialects, and leaves on
    /// them all that its generator needs to know.
    pub(crate) lower: Lower,
    /// Its optimizer and its emission.
    pub(crate) new_generator: fn(&Target) -> Box<dyn Generator>,
    /// How a `gpu.binary` names the target.
    pub(crate) target_attribute: fn(Op, &Target) -> Attr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The CPU that runs the code. If `processor` is a GPU, the CPU imitates it, with its facts, its
    /// subgroup sizes, its lane layouts and its limits.
    pub cpu: Option<&'static Isa>,
    /// That of `processor`.
    pub family: &'static Family,
    pub processor: &'static Processor,
    /// For a kernel whose source does not say.
    pub subgroup_size: u32,
    /// A workgroup stays on one compute unit, and not on a pair of them.
    pub cu_mode: bool,
    /// The host promises that no atomic below the system's scope updates fine-grained memory.
    pub is_coarse_grained: bool,
    /// LLVM's scheduler, in place of the one that suits the kernel.
    pub scheduler: Option<&'static str>,
    /// The waves on a SIMD that LLVM aims for, in place of as many as it can get.
    pub occupancy: Option<u64>,
    /// For code that a GPU runs. A CPU that imitates one has all as it is written.
    pub arrangement: Arrangement,
}

/// An error has the word of the name that means nothing.
type Described<'a> = Result<&'static Processor, &'a str>;

type Lower = fn(&Target, Op, &Symbols) -> Result<Vec<KernelInfo>, Diagnostics>;

impl Family {
    pub(crate) fn processor(&self, name: &str) -> Option<&'static Processor> {
        (self.processors)().into_iter().find(|it| it.name == name)
    }

    /// Whether a name with no family before it is meant as one of its processors.
    pub(crate) fn claims(&self, name: &str) -> bool {
        self.prefix.is_some_and(|prefix| name.starts_with(prefix))
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Family {}

impl Hash for Family {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}
