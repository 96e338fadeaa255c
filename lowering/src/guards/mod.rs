//! Guards against the faults of LLVM 22.1. The manual lists them in `docs/llvm-faults.md`.
//!
//! A guard is aimed at the faulty transformation, in whatever form that is met. It expands the op
//! itself, hides the pattern, or switches the transformation off.

mod bit_counts;
mod conversions;
mod distances;
mod division;
mod dot_products;
mod extrema;
mod frames;
mod hiding;
mod lane_moves;
mod lane_orders;
mod loads;
mod logic;
mod narrow_atomics;
mod negations;
mod periodic_indices;
mod products;
mod scaled_sums;
mod selections;
mod sign_fill;
mod top_shifts;
mod traps;
mod uniformity;
mod wasm_vectors;
mod whole_waves;
mod x86_vectors;
mod zero_signs;

use crate::foreign::{
    Llvm, LlvmTarget,
    ir::{Function, Node},
};
use CodeGenerator::*;

/// One of LLVM's back ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CodeGenerator {
    Amdgpu,
    Nvptx,
    /// Any of those for CPUs.
    Cpu,
}

/// A part of the CPU's optimizer. The GPUs run neither `instcombine` nor the vectorizers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Simplify,
    Vectorize,
    CleanUp,
}

/// How a guard keeps LLVM from its fault.
enum Remedy {
    /// Changes each function before these phases of the optimizer.
    Prepare(&'static [Phase], fn(Function)),
    /// Changes each function after the optimizer, which would undo the change.
    Rewrite(fn(Function)),
    /// Leaves out a pass of the code generator, by the name that `llc` gives it.
    SkipPass(&'static str),
    /// Hides a pattern from such a pass, by passes of ours that run around it or in its place.
    ShieldFromPass(&'static str),
    /// Switches off what the target does to a kind of node before it selects instructions.
    SkipCombines(Node),
}

struct Guard {
    /// The name of its test in `test/programs/cases/llvm/` or `test/lit/llvm/`, and of its row in the manual.
    #[expect(dead_code, reason = "a test reads it from this file")]
    name: &'static str,
    /// The issues and pull requests of llvm-project that describe the fault.
    #[expect(dead_code, reason = "a test reads it from this file")]
    issues: &'static [u32],
    generators: &'static [CodeGenerator],
    remedy: Remedy,
}

const AMDGPU: &[CodeGenerator] = &[Amdgpu];
const CPU: &[CodeGenerator] = &[Cpu];
const NVPTX: &[CodeGenerator] = &[Nvptx];
const ALL: &[CodeGenerator] = &[Amdgpu, Cpu, Nvptx];
const AROUND_VECTORIZING: &[Phase] = &[Phase::Simplify, Phase::CleanUp];

/// Rewrites run in this order.
static GUARDS: &[Guard] = &[
    // Copies between scalar registers and halves of vector registers lose values, or crash.
    Guard {
        name: "register-halves",
        issues: &[161290, 211848, 218371],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(|function| function.disable_feature("real-true16")),
    },
    Guard {
        name: "narrow-division",
        issues: &[196418, 201186, 202753, 203436, 204469, 209711, 210348],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(division::keep_from_narrowing),
    },
    Guard {
        name: "product-of-24-bits",
        issues: &[198729],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(products::keep_masks),
    },
    Guard {
        name: "byte-dot-product",
        issues: &[198412, 216015, 220169],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(dot_products::keep_from_matching_bytes),
    },
    Guard {
        name: "permuted-sign-fill",
        issues: &[198708],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(sign_fill::hide_from_permutes),
    },
    Guard {
        name: "or-with-all-ones",
        issues: &[189655, 189677],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("si-fold-operands"),
    },
    Guard {
        name: "shared-logic",
        issues: &[198373, 198419, 198556],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(logic::hide_shared_terms),
    },
    // A selection reads such an op as a float's sign modifier, through a node that is never selected.
    Guard {
        name: "selected-sign-of-pair",
        issues: &[140694],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(|function| function.split_logic_of_pairs()),
    },
    Guard {
        name: "carry-of-inactive-lanes",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("finalize-isel"),
    },
    // `(x + y) + carry` becomes one addition, whose carry out is also set when `x + y` wraps.
    Guard {
        name: "carry-out",
        issues: &[204362],
        generators: AMDGPU,
        remedy: Remedy::SkipCombines(Node::Carry),
    },
    Guard {
        name: "scaled-sums",
        issues: &[198508],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(scaled_sums::break_groups),
    },
    // `x == 0 ? -1 : ctlz(x)` becomes one instruction, which counts in 32 bits also when `x` has fewer.
    Guard {
        name: "leading-zeros-of-short-value",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::SkipCombines(Node::Select),
    },
    // The pass joins a branch to the code after it, and copies are then forwarded to lanes that
    // did not take the branch.
    Guard {
        name: "copy-across-join",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::SkipPass("tailduplication"),
    },
    Guard {
        name: "distance-of-ordered-lanes",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(lane_orders::hide_listed_constants),
    },
    Guard {
        name: "value-of-default-arm",
        issues: &[183792],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("structurizecfg"),
    },
    Guard {
        name: "masked-workitem-id",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(uniformity::hide_masked_ids),
    },
    // To save a constant, `x != k ? y : k` becomes `x != k ? y : x`, so a NaN takes the place of `k`.
    Guard {
        name: "select-of-compared-constant",
        issues: &[213029],
        generators: AMDGPU,
        remedy: Remedy::SkipCombines(Node::Select),
    },
    // This precedes the guards that hide the operands which it compares.
    Guard {
        name: "median-of-nan",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(extrema::hide_medians),
    },
    Guard {
        name: "clamped-magnitude",
        issues: &[224517],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(extrema::hide_common_operands),
    },
    Guard {
        name: "fraction-of-infinity",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(extrema::hide_fraction_limits),
    },
    // A negation moves into a median, into a sum that others read, or into one lane of a vector.
    Guard {
        name: "folded-negation",
        issues: &[203827, 217573],
        generators: AMDGPU,
        remedy: Remedy::SkipCombines(Node::Negation),
    },
    // Two products of halves become `v_dot2`, whichever lanes run-time indices choose.
    Guard {
        name: "half-dot-product",
        issues: &[205101, 217646],
        generators: AMDGPU,
        remedy: Remedy::SkipCombines(Node::Fma),
    },
    // The pass takes a vote from within a loop to be uniform after lanes have left at different trips.
    Guard {
        name: "vote-after-loop",
        issues: &[220009],
        generators: AMDGPU,
        remedy: Remedy::SkipPass("amdgpu-uniform-intrinsic-combine"),
    },
    Guard {
        name: "trap-at-block-end",
        issues: &[174774, 208912],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(traps::keep_from_ending_blocks),
    },
    Guard {
        name: "difference-from-zero",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(zero_signs::keep_in_differences),
    },
    // The pass extends a 16-bit shift's sign to 32 bits, and composes two selections wrongly.
    Guard {
        name: "sub-word-operands",
        issues: &[198491, 218512],
        generators: AMDGPU,
        remedy: Remedy::SkipPass("si-peephole-sdwa"),
    },
    Guard {
        name: "narrowed-product",
        issues: &[214544],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(zero_signs::keep_in_narrowed_products),
    },
    Guard {
        name: "paired-negative-zero",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(zero_signs::keep_in_pairs),
    },
    // This follows the guards that look for negations.
    Guard {
        name: "negated-pair",
        issues: &[195585],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(negations::split_into_lanes),
    },
    // The pass sums the operands of a wave's float atomics first, which rounds differently.
    Guard {
        name: "merged-atomics",
        issues: &[223608],
        generators: AMDGPU,
        remedy: Remedy::SkipPass("amdgpu-atomic-optimizer"),
    },
    Guard {
        name: "swapped-lane-move",
        issues: &[216835, 218393],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(lane_moves::keep_from_folding),
    },
    Guard {
        name: "sunk-exchange-of-halves",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::SkipPass("machine-sink"),
    },
    Guard {
        name: "narrow-atomic-of-zero",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(narrow_atomics::hide_constants),
    },
    Guard {
        name: "vote-in-whole-wave",
        issues: &[],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(whole_waves::copy_votes),
    },
    Guard {
        name: "widened-top-shift",
        issues: &[200924],
        generators: NVPTX,
        remedy: Remedy::Rewrite(top_shifts::drop_signed_flag),
    },
    Guard {
        name: "count-of-64-bits",
        issues: &[],
        generators: NVPTX,
        remedy: Remedy::Rewrite(bit_counts::count_by_halves),
    },
    // The pass moves a constant out of a sum that is truncated and then extended.
    Guard {
        name: "wrapped-index",
        issues: &[221381],
        generators: NVPTX,
        remedy: Remedy::SkipPass("separate-const-offset-from-gep"),
    },
    Guard {
        name: "load-before-fence",
        issues: &[164194, 181708],
        generators: &[Cpu, Nvptx],
        remedy: Remedy::Rewrite(loads::keep_above_fences),
    },
    Guard {
        name: "choice-of-loads",
        issues: &[208611, 208683],
        generators: ALL,
        remedy: Remedy::Rewrite(loads::freeze_choices),
    },
    Guard {
        name: "ordered-distance",
        issues: &[],
        generators: ALL,
        remedy: Remedy::Rewrite(distances::fold_when_ordered),
    },
    Guard {
        name: "selected-zero",
        issues: &[93414],
        generators: ALL,
        remedy: Remedy::Rewrite(selections::invert_strict_comparisons),
    },
    Guard {
        name: "converted-selected-zero",
        issues: &[157254],
        generators: CPU,
        remedy: Remedy::Prepare(AROUND_VECTORIZING, selections::hide_compared_zeros),
    },
    Guard {
        name: "compared-signaling-nan",
        issues: &[176624, 223089],
        generators: CPU,
        remedy: Remedy::Rewrite(selections::quiet_compared_nans),
    },
    Guard {
        name: "propagated-signaling-nan",
        issues: &[],
        generators: CPU,
        remedy: Remedy::Rewrite(selections::propagate_every_nan),
    },
    Guard {
        name: "masked-load-after-store",
        issues: &[215453],
        generators: CPU,
        remedy: Remedy::Prepare(AROUND_VECTORIZING, loads::keep_masked_in_place),
    },
    Guard {
        name: "unsigned-conversion-of-negative",
        issues: &[],
        generators: CPU,
        remedy: Remedy::Prepare(&[Phase::CleanUp], conversions::hide_signs),
    },
    Guard {
        name: "periodic-index",
        issues: &[191498, 215690],
        generators: CPU,
        remedy: Remedy::Prepare(&[Phase::Vectorize], periodic_indices::hide_narrower),
    },
    Guard {
        name: "high-half-of-short-product",
        issues: &[218844, 219996],
        generators: CPU,
        remedy: Remedy::Rewrite(x86_vectors::narrow_short_products),
    },
    Guard {
        name: "dropped-poison-lane",
        issues: &[],
        generators: CPU,
        remedy: Remedy::Rewrite(x86_vectors::freeze_dropped_lanes),
    },
    Guard {
        name: "masked-bit-blend",
        issues: &[157929, 209782],
        generators: CPU,
        remedy: Remedy::Rewrite(x86_vectors::keep_masks_from_bit_blends),
    },
    // The pass removes an instruction whose mask is still read. It only shortens encodings.
    Guard {
        name: "compressed-mask",
        issues: &[198197, 198220],
        generators: CPU,
        remedy: Remedy::SkipPass("x86-compress-evex"),
    },
    Guard {
        name: "select-beside-branch",
        issues: &[215745, 215829],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("si-pre-emit-peephole"),
    },
    Guard {
        name: "far-branch",
        issues: &[175644],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("branch-relaxation"),
    },
    Guard {
        name: "scalar-copy-after-loop",
        issues: &[203256],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("si-fold-operands"),
    },
    Guard {
        name: "wait-in-loop",
        issues: &[220357],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("si-insert-waitcnts"),
    },
    Guard {
        name: "first-access-in-clause",
        issues: &[208467, 216897],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("si-insert-waitcnts"),
    },
    Guard {
        name: "wait-after-write-back",
        issues: &[178316],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("si-insert-waitcnts"),
    },
    Guard {
        name: "pair-of-like-registers",
        issues: &[220348],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("gcn-create-vopd"),
    },
    Guard {
        name: "pair-with-last-register",
        issues: &[224741],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("gcn-create-vopd"),
    },
    Guard {
        name: "sum-of-mixed-products",
        issues: &[218363],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("post-RA-hazard-rec"),
    },
    Guard {
        name: "registers-of-running-product",
        issues: &[183573, 186269, 203145, 222932],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("post-RA-hazard-rec"),
    },
    Guard {
        name: "spill-before-join",
        issues: &[222368, 223508],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("si-lower-sgpr-spills"),
    },
    Guard {
        name: "spill-of-spilled-scalars",
        issues: &[176538, 177270, 186348],
        generators: AMDGPU,
        remedy: Remedy::ShieldFromPass("greedy"),
    },
    Guard {
        name: "scalar-load-after-acquire",
        issues: &[219991],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(loads::keep_from_scalar_cache),
    },
    Guard {
        name: "choice-of-private-arrays",
        issues: &[193498, 223789],
        generators: AMDGPU,
        remedy: Remedy::Rewrite(frames::compute_addresses_early),
    },
    Guard {
        name: "bits-of-long-mask",
        issues: &[],
        generators: CPU,
        remedy: Remedy::Rewrite(wasm_vectors::sum_weights),
    },
    Guard {
        name: "shift-of-narrowed-lanes",
        issues: &[],
        generators: CPU,
        remedy: Remedy::Rewrite(wasm_vectors::widen_right_shifts),
    },
    Guard {
        name: "choice-among-zeros",
        issues: &[],
        generators: CPU,
        remedy: Remedy::Rewrite(wasm_vectors::keep_choice_among_equals),
    },
    // The pass hoists two branches' like instructions as one, and may keep the one that reads nothing.
    Guard {
        name: "hoisted-undefined-operand",
        issues: &[204549, 205135],
        generators: &[Amdgpu, Cpu],
        remedy: Remedy::SkipPass("branch-folder"),
    },
];

fn remedies(generator: CodeGenerator) -> impl Iterator<Item = &'static Remedy> {
    let guards = GUARDS
        .iter()
        .filter(move |it| it.generators.contains(&generator));
    guards.map(|it| &it.remedy)
}

/// Takes the faulty passes out of a code generator.
pub fn restrict(generator: CodeGenerator, mut target: LlvmTarget) -> LlvmTarget {
    let is_x86 = target.triple.starts_with("x86");
    for remedy in remedies(generator) {
        match remedy {
            Remedy::SkipPass(pass) if pass.starts_with("x86-") && !is_x86 => {}
            Remedy::SkipPass(pass) => target.skipped_passes.push(pass),
            Remedy::ShieldFromPass(pass) => target.shielded_passes.push(pass),
            Remedy::Prepare(..) | Remedy::Rewrite(_) | Remedy::SkipCombines(_) => {}
        }
    }
    target
}

/// Makes the module that `llvm` holds safe for a phase of the optimizer.
pub fn prepare(generator: CodeGenerator, phase: Phase, llvm: &mut Llvm) {
    llvm.for_each_function(|function| {
        for remedy in remedies(generator) {
            if let Remedy::Prepare(phases, prepare) = remedy
                && phases.contains(&phase)
            {
                prepare(function);
            }
        }
    });
}

/// Makes the optimized module that `llvm` holds safe for a code generator.
pub fn rewrite(generator: CodeGenerator, llvm: &mut Llvm) {
    llvm.for_each_function(|function| {
        for remedy in remedies(generator) {
            if let Remedy::Rewrite(rewrite) = remedy {
                rewrite(function);
            }
        }
        // These come last, since they hold for the features that a rewrite may change.
        for remedy in remedies(generator) {
            if let Remedy::SkipCombines(node) = remedy {
                function.skip_combines(*node);
            }
        }
    });
}
