//! Which of LLVM's passes run. They are those of `-O2`, in three phases with guards between them.

use crate::{c_abi::symbols, guards::Phase, llvm_route::Pipeline};
use loom_dialects::Op;

/// LLVM's loop passes take time with the square of the loops in a function. Only a collective that is
/// unrolled many times gives more than this.
const MOST_OPTIMIZED_LOOPS: usize = 500;

type Phases = &'static [(Option<Phase>, &'static str)];

const QUICK: Phases = &[(
    Some(Phase::Simplify),
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg)",
)];

const FULL: Phases = &[
    // This is `-O2` up to the vectorizers.
    (Some(Phase::Simplify), "thinlto-pre-link<O2>"),
    (
        Some(Phase::Vectorize),
        "rpo-function-attrs,require<globals-aa>,\
        function(drop-unnecessary-assumes,float2int,vectorizer-start-callbacks<O2>,\
        loop(loop-rotate,loop-deletion),inject-tli-mappings,loop-vectorize,\
        drop-unnecessary-assumes,infer-alignment,loop-load-elim)",
    ),
    (
        Some(Phase::CleanUp),
        "require<globals-aa>,function(instcombine<no-verify-fixpoint>,\
        simplifycfg<forward-switch-cond;switch-range-to-icmp;switch-to-arithmetic;\
        switch-to-lookup;no-keep-loops;hoist-common-insts;sink-common-insts>,\
        slp-vectorizer,vector-combine,instcombine<no-verify-fixpoint>,loop-unroll<O2>,\
        sroa<preserve-cfg>,infer-alignment,instcombine<no-verify-fixpoint>,loop-mssa(licm),\
        alignment-from-assumptions,instsimplify,div-rem-pairs,tailcallelim,\
        simplifycfg<switch-range-to-icmp;switch-to-arithmetic;\
        hoist-loads-stores-with-cond-faulting;speculate-unpredictables>),\
        globaldce,constmerge,rel-lookup-table-converter",
    ),
];

/// For a module in the standard dialects.
pub fn for_module(module: Op) -> Pipeline {
    let has_too_many_loops = |function: Op| {
        let mut loops = 0;
        function.walk(&mut |op| loops += usize::from(op.mlir_name() == "scf.for"));
        loops > MOST_OPTIMIZED_LOOPS
    };
    Pipeline {
        complete: |llvm| llvm.resolve_cpu_markers(symbols::LANES, symbols::FAULT),
        own_passes: &[],
        phases: match module.body().ops().any(has_too_many_loops) {
            true => QUICK,
            false => FULL,
        },
    }
}
