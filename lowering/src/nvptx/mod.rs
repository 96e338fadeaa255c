//! NVIDIA GPUs. The artifact is PTX, which the driver turns into machine code when it loads it.

mod atomics;
mod function;
mod kernel;
mod lanes;
mod matrix;
mod members;
mod native;
mod processors;

pub use function::dynamic_workgroup_bytes;
pub use processors::for_capability;

use crate::{
    Compiled, Family, Format, Target,
    backend::{self, Observer},
    foreign::{Llvm, LlvmTarget},
    walk::{self, Symbols},
};
use kernel::Kernel;
use loom_dialects::{Diagnostics, Op};
use processors::{GPUS, Gpu};

const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// The largest workgroup size in z.
const MOST_DEPTH: u32 = 64;

/// Specialization has inlined, unrolled and folded, and `ptxas` optimizes once more.
const OPTIMIZER: &str = "function(sroa,early-cse<memssa>,simplifycfg,\
    loop-mssa(loop-rotate,licm),instsimplify,early-cse,simplifycfg,adce)";

pub(crate) static FAMILY: Family = Family {
    name: "nvptx",
    noun: "NVIDIA processor",
    prefix: Some("sm_"),
    processors: || GPUS.iter().map(|it| &it.processor).collect(),
    // The assembly is what is loaded.
    formats: &[("nvptx-ptx", Format::Assembly)],
    code_object_target: |target| Some(format!("{TRIPLE}--{}", target.processor.name)),
    address_spaces: &[
        ("generic", 0),
        ("global", 1),
        ("workgroup", 3),
        ("constant", 1),
        ("private", 0),
    ],
    capabilities: |_| Vec::new(),
    is_inspectable: false,
    llvm_target: |target| LlvmTarget {
        triple: TRIPLE.into(),
        processor: target.processor.name.into(),
        features: format!("+ptx{}", Gpu::of(target.processor).ptx_version),
        skipped_passes: Vec::new(),
        shielded_passes: Vec::new(),
    },
    compile,
};

fn compile(
    target: &Target,
    llvm: &mut Llvm,
    module: Op,
    format: Format,
    observe: Observer,
) -> Result<Compiled, Diagnostics> {
    let owner = Op::new_module(module.ctx().unknown_loc());
    let lowered = Op::of_module(&owner);
    let symbols = Symbols::new(module, lowered);
    let mut kernels = walk::lower_kernels(module, &symbols, target.processor, &|signature| {
        Box::new(Kernel::new(signature))
    })?;
    for kernel in &mut kernels {
        let depth = kernel.workgroup_size.map_or(1, |size| size[2]);
        if depth > MOST_DEPTH {
            let message =
                format!("the workgroup size in z is {depth}, and the target allows {MOST_DEPTH}");
            return Err(symbols.source[kernel.symbol.as_str()].error(message).into());
        }
        kernel.name = function::identifier(&kernel.name);
    }
    backend::observe_mlir(observe, "lower", lowered);
    backend::optimize(&FAMILY, llvm, lowered, OPTIMIZER, observe)?;
    let bytes = llvm.emit(format.output())?;
    backend::observe_end(observe, "codegen");
    Ok(Compiled { bytes, kernels })
}
