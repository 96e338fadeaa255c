//! The limits on a program's size, which `docs/limits.md` states.
//!
//! Each keeps a mistake, such as a generator that runs away, from taking all of the machine's time,
//! memory or stack. A limit may rise in a later release. It may not fall, since stored bytecode must
//! go on opening.

use crate::Shaped;
use loom_core::limit;
pub use loom_core::{Limit, launch::LAUNCH_STEPS};

pub const SOURCE_SIZE: Limit = limit("source size", 256 << 20, "bytes");
/// Every walk over the IR recurses.
pub const REGION_NESTING: Limit = limit("region nesting", 300, "levels");
/// The same, once calls are inlined and jumps and early exits have become regions.
pub const SPECIALIZED_NESTING: Limit = limit("inlined nesting", 1024, "levels");
/// Turning jumps into regions recurses along each path.
pub const BLOCKS: Limit = limit("blocks", 16_384, "blocks");
pub const ATTRIBUTE_NESTING: Limit = limit("attribute nesting", 64, "levels");
/// LLVM's time grows with the square of a vector's length.
pub const VECTOR_ELEMENTS: Limit = limit("vector elements", 2048, "elements");
pub const UNROLL_COPIES: Limit = limit("unrolling", 65_536, "copies");
pub const PIPELINE_DEPTH: Limit = limit("pipeline depth", 65_535, "iterations");
/// The ops that one walk over an entry visits, with those that it folds away.
pub const SPECIALIZED_SIZE: Limit = limit("unrolled and inlined size", 1_000_000, "ops");
pub const INLINE_DEPTH: Limit = limit("call and template nesting", 256, "levels");
/// It ends recursion, and keeps a launch program within the nesting that `serde_json` reads back.
pub const LAUNCH_NESTING: Limit = limit("launch nesting", 16, "levels");

/// The tensors of one check may take the `bytes` that the machine lets the process have.
pub const fn check_memory(bytes: u64) -> Limit {
    limit("check memory", bytes, "bytes")
}

/// The message for a vector whose constant extents exceed [`VECTOR_ELEMENTS`]. An extent of 0 counts
/// as 1, since code still walks over the others.
pub fn oversized(vector: &Shaped) -> Option<String> {
    let extents = vector.dims.iter().filter_map(|dim| dim.constant());
    let count = extents.fold(1, |count: u64, it| count.saturating_mul(it.max(1) as u64));
    (count > VECTOR_ELEMENTS.most)
        .then(|| VECTOR_ELEMENTS.exceeded(format!("a vector has {count} elements")))
}
