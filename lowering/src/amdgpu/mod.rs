//! AMD GPUs.

mod code_object;
mod function;
mod kernel;
mod lanes;
mod low;
mod matrix;
mod native;
mod pipeline;

pub use pipeline::llvm_target;

use crate::{
    Compiled, Format, KernelInfo, Target,
    backend::{self, Observer},
    foreign::{self, Llvm, Output},
    walk,
};
use kernel::Kernel;
use loom_dialects::{Diagnostic, Diagnostics, Op};

/// Lowers each kernel of `module` into `lowered`, in standard dialects.
pub fn lower(target: &Target, module: Op, lowered: Op) -> Result<Vec<KernelInfo>, Diagnostics> {
    walk::lower_kernels(
        module,
        &walk::Symbols::new(module, lowered),
        target.processor,
        &|signature| Box::new(Kernel::new(*target, signature)),
    )
}

pub fn compile(
    target: &Target,
    llvm: &mut Llvm,
    module: Op,
    format: Format,
    observe: Observer,
) -> Result<Compiled, Diagnostics> {
    let owner = Op::new_module(module.ctx().unknown_loc());
    let lowered = Op::of_module(&owner);
    let mut kernels = lower(target, module, lowered)?;
    backend::observe_mlir(observe, "lower", lowered);
    backend::optimize(llvm, lowered, pipeline::OPTIMIZER, observe)?;

    let mut bytes = llvm.emit(match format {
        Format::Native => Output::Object,
        Format::Assembly => Output::Assembly,
        Format::LlvmText => Output::Text,
        Format::LlvmBitcode => Output::Bitcode,
        Format::Header => {
            return Err(Diagnostic::error(None, "only a CPU target has a C header").into());
        }
    })?;
    backend::observe_end(observe, "codegen");
    if format == Format::Native {
        code_object::describe_kernels(&mut bytes, &mut kernels)?;
        bytes = foreign::link_shared(&bytes)?;
        backend::observe_end(observe, "link-object");
    }
    Ok(Compiled { bytes, kernels })
}
