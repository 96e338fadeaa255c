//! A second attempt at a kernel that spills.
//!
//! LLVM's usual schedulers keep close to the written order, so a kernel that loads many fragments
//! before it uses any can run out of registers. Another scheduler seeks the fewest registers, and
//! hides less latency. That is a loss for most kernels, but a smaller one than a spill.

use super::{code_object::describe_kernels, function::set_scheduler, pipeline::OPTIMIZER};
use crate::{
    KernelInfo,
    foreign::{Llvm, Output},
    guards,
};
use loom_dialects::{Diagnostics, Op};

/// No order saves a kernel that spills more, and the attempt would take long.
const MOST_SPILLS: u64 = 1024;

fn spills(kernel: &KernelInfo) -> u64 {
    kernel.resources.map_or(0, |it| it.vector_spills)
}

/// Gives `llvm` the module again, since code generation uses it up.
pub fn reload(llvm: &mut Llvm, converted: Op) -> Result<(), Diagnostics> {
    llvm.translate(converted)?;
    llvm.optimize(OPTIMIZER)?;
    guards::rewrite(&super::FAMILY, llvm);
    llvm.mark_unknown_lines();
    Ok(())
}

fn generate(llvm: &mut Llvm, kernels: &mut [KernelInfo]) -> Result<Vec<u8>, Diagnostics> {
    let mut object = llvm.emit(Output::Object)?;
    describe_kernels(&mut object, kernels)?;
    Ok(object)
}

/// The relocatable object of `converted`, which `llvm` holds in optimized form. Each function of
/// `converted` is left with the scheduler that its code came from.
pub fn best_object(
    llvm: &mut Llvm,
    converted: Op,
    kernels: &mut [KernelInfo],
) -> Result<Vec<u8>, Diagnostics> {
    let first = generate(llvm, kernels)?;
    // Instrumented code is not for speed, and is slow enough to compile once.
    let hopeful: Vec<&str> = (kernels.iter())
        .filter(|it| it.sanitizer.is_none() && (1..=MOST_SPILLS).contains(&spills(it)))
        .map(|it| it.name.as_str())
        .collect();
    let is_hopeful = |function: &Op| {
        let name = function.named_attr("sym_name").and_then(|it| it.text());
        name.is_some_and(|name| hopeful.contains(&name))
    };
    let retried: Vec<_> = (converted.body().ops().filter(is_hopeful))
        .map(|function| (function, set_scheduler(function, "iterative-minreg")))
        .collect();
    if retried.is_empty() {
        return Ok(first);
    }

    let mut others = kernels.to_vec();
    reload(llvm, converted)?;
    let second = generate(llvm, &mut others)?;
    let total = |kernels: &[KernelInfo]| kernels.iter().map(spills).sum::<u64>();
    if total(&others) < total(kernels) {
        kernels.clone_from_slice(&others);
        return Ok(second);
    }
    for (function, scheduler) in retried {
        set_scheduler(function, scheduler);
    }
    Ok(first)
}
