//! Which of LLVM's passes run.

use crate::{Target, foreign::LlvmTarget};

/// Our own two must come last: any later pass would undo them.
pub const OPTIMIZER: &str = "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,\
    simplifycfg,loop-mssa(loop-rotate,licm),early-cse,simplifycfg,adce,loom-keep-zero-signs,loom-localize-addresses)";

const SKIPPED_IN_CODE_GENERATION: &[&str] = &[
    "loop-reduce",
    "separate-const-offset-from-gep",
    "slsr",
    "nary-reassociate",
    "early-cse",
    "licm",
];

pub fn llvm_target(target: &Target) -> LlvmTarget {
    LlvmTarget {
        triple: "amdgcn-amd-amdhsa".into(),
        processor: target.processor.name.into(),
        features: String::new(),
        skipped_passes: SKIPPED_IN_CODE_GENERATION,
    }
}
