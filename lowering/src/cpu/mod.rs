//! CPUs: kernels wave by wave, and host functions.
//!
//! The artifact is a relocatable object. A C program links it, or its shared library, and the
//! runtime loads it into its own process.

mod c_names;
mod emission;
mod header;
mod host;
pub(crate) mod isa;
mod kernel;
mod matrix;
pub(crate) mod pipeline;
mod shared;
mod wave;

pub(crate) use host::{Interface, machine as host_machine};
pub use isa::{host_description, runs_here};
pub(crate) use kernel::MAX_WORKGROUP_SIZE;
pub use kernel::SCRATCH_ALIGNMENT;
pub use shared::{has_line_table, link_library};

use crate::{
    Family, Format, KernelInfo, Target,
    abi::IndexSizes,
    c_abi::{names, symbols},
    foreign, llvm_route, object_names,
    walk::{self, Symbols},
};
use loom_dialects::{AttrValue, Diagnostics, Flags, Op};

pub(crate) static FAMILY: Family = Family {
    name: "cpu",
    noun: "CPU",
    prefix: None,
    processors: || {
        loom_processors::cpu::PORTABLE
            .iter()
            .map(|it| &it.processor)
            .collect()
    },
    describe: |_| None,
    formats: &[
        ("host-object", Format::Native),
        ("host-library", Format::Library),
        ("host-header", Format::Header),
        ("host-asm", Format::Assembly),
        llvm_route::TEXT,
        llvm_route::BITCODE,
    ],
    code_object_target: |_| None,
    address_spaces: &[],
    capabilities: |_| Vec::new(),
    is_inspectable: false,
    lower,
    new_generator: |target| Box::new(emission::Emission::new(isa::of(target))),
    target_attribute: |container, target| {
        container.ctx().attr(&AttrValue::Word(target.to_string()))
    },
};

/// LLVM uses these permissions differently in each context, and real checks expect two kernels that
/// inline the same arithmetic to give the same bits.
fn forgo_fast_math(module: Op) {
    let ctx = module.ctx();
    let strict = [
        ("fastmath", foreign::fast_math(ctx, Flags::NONE)),
        ("fastmathFlags", foreign::llvm_fast_math(ctx, Flags::NONE)),
    ];
    module.walk(&mut |op| {
        for (name, none) in strict {
            if op.named_attr(name).is_some_and(|flags| flags != none) {
                op.set_named_attr(name, Some(none));
            }
        }
    });
}

fn lower(target: &Target, module: Op, symbols: &Symbols) -> Result<Vec<KernelInfo>, Diagnostics> {
    let (kernels, host) = lower_code(target, module, symbols)?;
    let lowered = (symbols.lowered.block().parent_op()).expect("the block is a module's");
    emission::attach_interface(lowered, &kernels, &host);
    Ok(kernels)
}

/// Lowers the kernels and the host functions, with the ABI of C.
pub(crate) fn lower_code(
    target: &Target,
    module: Op,
    symbols: &Symbols,
) -> Result<(Vec<KernelInfo>, Interface), Diagnostics> {
    let isa = isa::of(target);
    symbols::declare_markers(symbols.lowered);
    let mut kernels = walk::lower_kernels(
        module,
        symbols,
        (target.processor, <_>::default()),
        IndexSizes::Own,
        &|signature| Box::new(kernel::Kernel::new(isa, signature)),
    )?;
    for kernel in &kernels {
        let op = symbols.source[kernel.symbol.as_str()];
        object_names::check_for_linker(op, &names::kernel(&kernel.name))?;
    }
    let host = host::lower(target, module, symbols)?;
    object_names::check_distinct(symbols, &kernels, &[])?;
    let lowered = (symbols.lowered.block().parent_op()).expect("the block is a module's");
    for info in &mut kernels {
        info.scratch_bytes = kernel::scratch_bytes(lowered, &info.name);
    }
    forgo_fast_math(lowered);
    Ok((kernels, host))
}
