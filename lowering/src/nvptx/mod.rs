//! NVIDIA GPUs. The artifact is PTX, which the driver turns into machine code when it loads it.

mod atomics;
mod function;
mod kernel;
mod lanes;
mod listing;
mod matrix;
mod members;
mod native;

pub use loom_core::ptx::dynamic_workgroup_bytes;

use crate::{
    Family, Format, KernelInfo, Target,
    abi::IndexSizes,
    foreign::LlvmTarget,
    generator::{Emitted, Generator, Observer, observe_end},
    guards::CodeGenerator,
    lines::Request,
    llvm_route,
    llvm_route::{Optimizer, Pipeline},
    walk,
    walk::Symbols,
};
use kernel::Kernel;
use loom_dialects::{Attr, Diagnostics, Op};
use loom_processors::nvidia::{GPUS, Gpu};

const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// The largest workgroup size in z.
const MOST_DEPTH: u32 = 64;

/// Specialization has inlined, unrolled and folded, and `ptxas` optimizes once more.
const OPTIMIZER: &str = "function(sroa,early-cse<memssa>,simplifycfg,\
    loop-mssa(loop-rotate,licm),instsimplify,early-cse,simplifycfg,adce)";

/// Of a warp.
const LANES: i64 = 32;

pub static FAMILY: Family = Family {
    name: "nvptx",
    noun: "NVIDIA processor",
    prefix: Some("sm_"),
    processors: || GPUS.iter().map(|it| &it.processor).collect(),
    describe: |_| None,
    // The assembly is what is loaded.
    formats: &[
        ("nvptx-ptx", Format::Assembly),
        llvm_route::TEXT,
        llvm_route::BITCODE,
    ],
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
    lower,
    new_generator: |target| Box::new(Emission::new(target)),
    target_attribute,
};

fn features(target: &Target) -> String {
    format!("+ptx{}", Gpu::of(target.processor).ptx_version)
}

fn target_attribute(container: Op, target: &Target) -> Attr {
    let (chip, features) = (target.processor.name, features(target));
    let text = format!("#nvvm.target<chip = \"{chip}\", features = \"{features}\">");
    container
        .ctx()
        .parse_attr(&text)
        .expect("the dialect is registered")
}

fn lower(target: &Target, module: Op, symbols: &Symbols) -> Result<Vec<KernelInfo>, Diagnostics> {
    let mut kernels = walk::lower_kernels(
        module,
        symbols,
        (target.processor, target.arrangement),
        IndexSizes::Own,
        &|signature| Box::new(Kernel::new(signature)),
    )?;
    for kernel in &mut kernels {
        let depth = kernel.workgroup_size.map_or(1, |size| size[2]);
        if depth > MOST_DEPTH {
            let message =
                format!("the workgroup size in z is {depth}, and the target allows {MOST_DEPTH}");
            return Err(symbols.source[kernel.symbol.as_str()].error(message).into());
        }
        kernel.name = function::identifier(&kernel.name);
    }
    Ok(kernels)
}

struct Emission(Optimizer);

impl Emission {
    fn new(target: &Target) -> Self {
        let llvm_target = LlvmTarget {
            triple: TRIPLE.into(),
            processor: target.processor.name.into(),
            features: features(target),
            skipped_passes: Vec::new(),
            shielded_passes: Vec::new(),
        };
        Self(Optimizer::new(CodeGenerator::Nvptx, llvm_target))
    }
}

impl Generator for Emission {
    fn generate(
        &mut self,
        lowered: Op,
        format: Format,
        observe: Observer,
    ) -> Result<Emitted, Diagnostics> {
        let pipeline = Pipeline {
            complete: |_| {},
            phases: &[(None, OPTIMIZER)],
            own_passes: &[],
        };
        let bytes = match Request::of(lowered).filter(|_| format == Format::Assembly) {
            Some(request) => {
                llvm_route::convert(lowered, observe)?;
                let places = listing::Places::attach(lowered, &request);
                self.0.load(lowered, pipeline, observe)?;
                places
                    .resolve(&String::from_utf8_lossy(&self.0.emit(format)?))
                    .into_bytes()
            }
            None => {
                self.0.run(lowered, pipeline, observe)?;
                self.0.emit(format)?
            }
        };
        observe_end(observe, "codegen");
        Ok(bytes.into())
    }
}
