//! Which of LLVM's passes run.

use super::{addresses, batches, cache_scopes, factors, inputs, kin, prefetches, private_arrays};
use crate::{
    Target,
    foreign::{Llvm, LlvmTarget},
    llvm_route::Pipeline,
};
use loom_processors::amd::Gpu;

/// Specialization has inlined, unrolled and folded, and the walk has put each address in its best
/// form. `instcombine` would undo some of that: without it the code is shorter too.
const OPTIMIZER: &str = "function(sroa,early-cse<memssa>,simplifycfg,\
    loop-mssa(loop-rotate,licm),early-cse,simplifycfg,adce)";

#[rustfmt::skip]
const SKIPPED_IN_CODE_GENERATION: &[&str] = &[
    // These take addresses apart, or move their parts away from the access.
    "loop-reduce", "canon-freeze", "separate-const-offset-from-gep", "slsr", "nary-reassociate",
    "early-cse", "licm", "consthoist",
    // These move loads and matrix chains down to their uses, which costs overlap and causes spills. So
    // does `machine-sink`, which a guard skips.
    "sink", "postra-machine-sink",
    // This lets the scheduler give up waves, which the source has been tiled to keep.
    "amdgpu-perf-hint",
    // These look for what our code never holds.
    "amdgpu-printf-runtime-binding", "amdgpu-lower-ctor-dtor", "amdgpu-image-intrinsic-opt",
    "amdgpu-always-inline", "always-inline", "amdgpu-export-kernel-runtime-handles",
    "amdgpu-lower-exec-sync", "amdgpu-sw-lower-lds", "amdgpu-lower-module-lds",
    "amdgpu-preload-kernel-arguments", "amdgpu-lower-buffer-fat-pointers", "mergeicmps",
    "expand-memcmp", "replace-with-veclib", "partially-inline-libcalls", "post-inline-ee-instrument",
    "scalarize-masked-mem-intrin", "expand-reductions", "lowerinvoke", "fix-irreducible",
    "objc-arc-contract", "callbrprepare", "safe-stack", "stack-coloring", "amdgpu-nsa-reassign",
    "removeredundantdebugvalues", "fixup-statepoint-caller-saved", "fentry-insert",
    "xray-instrumentation", "remove-loads-into-fake-uses", "livedebugvalues", "machine-sanmd",
    "stack-frame-layout", "shrink-wrap",
];

/// No pass after this one looks at bundles, so here the shim gives each instruction its own line.
const LATE_PASS: &str = "amdgpu-preload-kern-arg-prolog";

/// These take far more than linear time on very long blocks, or on hundreds of spilled values.
const SLOW_ON_LARGE_CODE: &[&str] = &[
    "si-fold-operands",
    "machine-cse",
    "machine-scheduler",
    "peephole-opt",
    "greedy",
    "stack-slot-coloring",
    "postmisched",
];

pub fn pipeline(target: &Target) -> Pipeline {
    Pipeline {
        // The oldest version that has the processor: ROCm loads version 6 only from 6.3 on.
        complete: match target.processor.is_generic() {
            true => set_code_object_version::<600>,
            false => set_code_object_version::<500>,
        },
        phases: &[(None, OPTIMIZER)],
        own_passes: &[
            batches::form,
            prefetches::pin,
            factors::lead,
            private_arrays::widen,
            addresses::localize,
            inputs::renounce_unread,
        ],
    }
}

fn set_code_object_version<const VERSION: u32>(llvm: &mut Llvm) {
    llvm.set_module_flag("amdhsa_code_object_version", VERSION);
}

pub fn llvm_target(target: &Target) -> LlvmTarget {
    let gpu = Gpu::of(target.processor);
    let mut skipped_passes = SKIPPED_IN_CODE_GENERATION.to_vec();
    skipped_passes.extend(gpu.lacks_two_addresses.then_some(kin::JOINING_PASS));
    let mut shielded_passes = [SLOW_ON_LARGE_CODE, &[LATE_PASS]].concat();
    shielded_passes.extend(gpu.has_cache_scopes.then_some(cache_scopes::NEXT_PASS));
    LlvmTarget {
        triple: "amdgcn-amd-amdhsa".into(),
        processor: gpu.llvm_name().into(),
        features: String::new(),
        skipped_passes,
        shielded_passes,
    }
}
