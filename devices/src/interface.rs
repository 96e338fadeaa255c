//! What a launch file says of a kernel. `loom_compiler::Kernel` writes it, and documents each field.

use loom_core::{Scalar, Trap};
use loom_sanitizer::Instrumentation;
use serde::Deserialize;
use std::ops::RangeInclusive;

#[derive(Clone, Debug, Deserialize)]
pub struct Interface {
    pub name: String,
    pub symbol: String,
    pub arguments: Vec<Slot>,
    pub argument_bytes: u32,
    pub workgroup_size: Option<[u32; 3]>,
    pub subgroup_size: u32,
    pub workgroup_storage_bytes: u64,
    pub instrumentation: Option<Instrumentation>,
    #[serde(default)]
    pub prints: Option<Vec<String>>,
    pub workgroup_counts: [RangeInclusive<u32>; 3],
    pub workgroup_sizes: [RangeInclusive<u32>; 3],
    #[serde(default)]
    pub traps: Vec<Trap>,
}

/// A launch parameter, and its place in the argument segment.
#[derive(Clone, Debug, Deserialize)]
pub struct Slot {
    pub name: String,
    /// `None` for a buffer.
    pub ty: Option<Scalar>,
    pub offset: u32,
    pub size: u32,
    pub unsigned: bool,
    pub bounded: bool,
}

impl Interface {
    /// The parameters that the source has.
    pub fn parameters(&self) -> &[Slot] {
        &self.arguments[..self.arguments.len() - self.added_count()]
    }

    /// What messages call it.
    pub(crate) fn actor(&self) -> String {
        format!("kernel `@{}`", self.symbol)
    }

    fn added_count(&self) -> usize {
        (self.instrumentation.as_ref()).map_or(0, |it| it.argument_count())
            + usize::from(self.prints.is_some())
    }

    /// Whether its arguments can be packed. Only a damaged file says otherwise.
    pub(crate) fn is_sound(&self) -> bool {
        let (segment, count) = (u64::from(self.argument_bytes), self.arguments.len());
        let fits = |it: &Slot| it.size <= 8 && u64::from(it.offset) + u64::from(it.size) <= segment;
        self.arguments.iter().all(fits)
            && segment <= 16 * (count as u64 + 1)
            && self.added_count() <= count
    }
}
