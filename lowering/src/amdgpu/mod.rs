//! AMD GPUs.

mod addresses;
mod batches;
mod borrowed;
mod cache_scopes;
mod code_object;
mod emission;
mod factors;
mod function;
mod inputs;
mod kernel;
mod kin;
mod lanes;
mod low;
mod matrix;
mod native;
mod pipeline;
mod prefetches;
mod private_arrays;

pub(crate) use code_object::DESCRIPTION;
pub(crate) use function::declare_kernel;

use crate::{
    Family, Format, KernelInfo, Target,
    abi::IndexSizes,
    llvm_route, object_names,
    walk::{self, Symbols},
};
use kernel::Kernel;
use loom_dialects::{Attr, Diagnostics, Op};
use loom_processors::amd::{self, Gpu};

/// LLVM's address spaces.
const GLOBAL: u32 = 1;
const WORKGROUP: u32 = 3;
const CONSTANT: u32 = 4;

/// LLVM counts resources in symbols. Those of the module start with this, and those of a function
/// are its name with one of these.
const MODULE_RESOURCES: &str = "amdgpu.max_num_";
const FUNCTION_RESOURCES: [&str; 10] = [
    ".num_vgpr",
    ".num_agpr",
    ".numbered_sgpr",
    ".num_named_barrier",
    ".private_seg_size",
    ".uses_vcc",
    ".uses_flat_scratch",
    ".has_dyn_sized_stack",
    ".has_recursion",
    ".has_indirect_call",
];

pub static FAMILY: Family = Family {
    name: "amdgpu",
    noun: "AMD processor",
    prefix: Some("gfx"),
    processors: || amd::targets().collect(),
    describe: |_| None,
    formats: &[
        ("amdgpu-hsaco", Format::Native),
        ("amdgpu-asm", Format::Assembly),
        llvm_route::TEXT,
        llvm_route::BITCODE,
    ],
    code_object_target: |target| Some(kin::target_name(target.processor.name)),
    address_spaces: &[
        ("generic", 0),
        ("global", GLOBAL),
        ("workgroup", WORKGROUP),
        ("constant", CONSTANT),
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
    lower,
    new_generator: |target| Box::new(emission::Emission::new(target)),
    target_attribute,
};

fn lower(target: &Target, module: Op, symbols: &Symbols) -> Result<Vec<KernelInfo>, Diagnostics> {
    let kernels = walk::lower_kernels(
        module,
        symbols,
        (target.processor, target.arrangement),
        IndexSizes::Same,
        &|signature| Box::new(Kernel::new(*target, signature)),
    )?;
    for kernel in &kernels {
        let op = symbols.source[kernel.symbol.as_str()];
        object_names::check_for_linker(op, &kernel.name)?;
        if kernel.name.starts_with(MODULE_RESOURCES) {
            return Err(object_names::made_by_the_compiler(op, &kernel.name).into());
        }
    }
    object_names::check_distinct(symbols, &kernels, &FUNCTION_RESOURCES)?;
    code_object::attach_descriptions(symbols.lowered.block(), &kernels);
    Ok(kernels)
}

fn target_attribute(container: Op, target: &Target) -> Attr {
    // A kernel's target record may ask for another size than the target's usual one.
    let settings = container
        .body()
        .ops()
        .filter_map(|it| it.named_attr("passthrough"));
    let has_wave64 = settings
        .map(|it| it.to_string())
        .any(|it| it.contains("+wavefrontsize64"));
    let flags = if !has_wave64 {
        ", flags = {no_wave64}"
    } else {
        ""
    };
    let text = format!("#rocdl.target<chip = \"{}\"{flags}>", target.processor.name);
    container
        .ctx()
        .parse_attr(&text)
        .expect("the dialect is registered")
}
