//! Guards against the faults of LLVM 22.1. The manual lists them in `docs/llvm-faults.md`.
//!
//! A guard is aimed at the faulty transformation, in whatever form that is met. It expands the op
//! itself, hides the pattern, or switches the transformation off.

mod zero_signs;

use crate::{
    Family, amdgpu,
    foreign::{Llvm, LlvmTarget, ir::Function},
};

/// How a guard keeps LLVM from its fault.
enum Remedy {
    /// Changes each function after the optimizer, which would undo the change.
    Rewrite(fn(Function)),
    /// Leaves out a pass of the code generator, by the name that `llc` gives it.
    SkipPass(&'static str),
}

struct Guard {
    /// The name of its test in `test/cases/llvm/` or `test/lit/llvm/`, and of its row in the manual.
    #[expect(dead_code, reason = "a test reads it from this file")]
    name: &'static str,
    /// The issues and pull requests of llvm-project that describe the fault.
    #[expect(dead_code, reason = "a test reads it from this file")]
    issues: &'static [u32],
    families: &'static [&'static Family],
    remedy: Remedy,
}

const AMDGPU: &[&Family] = &[&amdgpu::FAMILY];

/// Rewrites run in this order.
static GUARDS: &[Guard] = &[
    Guard {
        name: "narrowed-product",
        issues: &[],
        families: AMDGPU,
        remedy: Remedy::Rewrite(zero_signs::keep_in_narrowed_products),
    },
    // The pass sums the operands of a wave's float atomics first, which rounds differently.
    Guard {
        name: "merged-atomics",
        issues: &[],
        families: AMDGPU,
        remedy: Remedy::SkipPass("amdgpu-atomic-optimizer"),
    },
];

fn remedies(family: &Family) -> impl Iterator<Item = &'static Remedy> {
    let guards = GUARDS
        .iter()
        .filter(move |it| it.families.contains(&family));
    guards.map(|it| &it.remedy)
}

/// Takes the faulty passes out of a family's code generator.
pub fn restrict(family: &Family, mut target: LlvmTarget) -> LlvmTarget {
    for remedy in remedies(family) {
        if let Remedy::SkipPass(pass) = remedy {
            target.skipped_passes.push(pass);
        }
    }
    target
}

/// Makes the optimized module that `llvm` holds safe for a family's code generator.
pub fn rewrite(family: &Family, llvm: &mut Llvm) {
    llvm.for_each_function(|function| {
        for remedy in remedies(family) {
            if let Remedy::Rewrite(rewrite) = remedy {
                rewrite(function);
            }
        }
    });
}
