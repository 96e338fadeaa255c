//! AMD GPUs.

mod code_object;
mod function;
mod kernel;
mod lanes;
mod low;
mod matrix;
mod native;
mod pipeline;
mod processors;
mod spills;

pub(crate) use processors::contract_refusal;

use crate::{
    Compiled, Family, Format, KernelInfo, Target,
    backend::{self, Observer},
    foreign::{self, Llvm},
    walk,
};
use kernel::Kernel;
use loom_dialects::{Diagnostics, Op};
use processors::{GPUS, Gpu};

pub static FAMILY: Family = Family {
    name: "amdgpu",
    noun: "AMD processor",
    prefix: Some("gfx"),
    processors: || GPUS.iter().map(|it| &it.processor).collect(),
    formats: &[
        ("amdgpu-hsaco", Format::Native),
        ("amdgpu-asm", Format::Assembly),
    ],
    code_object_target: |target| Some(format!("amdgcn-amd-amdhsa--{}", target.processor.name)),
    address_spaces: &[
        ("generic", 0),
        ("global", 1),
        ("workgroup", 3),
        ("constant", 4),
        ("private", 5),
    ],
    capabilities: |processor| {
        let has = Gpu::of(processor).arithmetic;
        vec![
            ("bf16_rounding", has.bf16_rounding),
            ("fp8_widening", has.fp8_widening),
        ]
    },
    is_inspectable: true,
    llvm_target: pipeline::llvm_target,
    compile,
};

/// Lowers each kernel of `module` into `lowered`, in standard dialects.
pub fn lower(target: &Target, module: Op, lowered: Op) -> Result<Vec<KernelInfo>, Diagnostics> {
    walk::lower_kernels(
        module,
        &walk::Symbols::new(module, lowered),
        target.processor,
        &|signature| Box::new(Kernel::new(*target, signature)),
    )
}

fn compile(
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
    backend::optimize(&FAMILY, llvm, lowered, pipeline::OPTIMIZER, observe)?;

    let mut bytes = match format {
        Format::Native => spills::best_object(llvm, lowered, &mut kernels)?,
        Format::Assembly => {
            spills::best_object(llvm, lowered, &mut kernels)?;
            spills::reload(llvm, lowered)?;
            llvm.emit(format.output())?
        }
        _ => llvm.emit(format.output())?,
    };
    backend::observe_end(observe, "codegen");
    if format == Format::Native {
        bytes = foreign::link_shared(&[&bytes], &["--no-undefined"])?;
        backend::observe_end(observe, "link-object");
    }
    Ok(Compiled { bytes, kernels })
}
