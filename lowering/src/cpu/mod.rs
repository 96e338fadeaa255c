//! CPUs: kernels wave by wave, and host functions.
//!
//! The artifact is a relocatable object. A C program links it, or its shared library, and [`Library`] loads it into this
//! process.

pub(crate) mod convention;
mod header;
mod host;
mod isa;
mod kernel;
mod launch;
mod library;
mod matrix;
mod pipeline;
mod shared;
mod symbols;
mod wave;

pub(crate) use convention::{Passed, Prototype};
pub use isa::{Isa, host_description};
pub use library::{Fault, Function, Grid, Kernel, Library, LoadError, Scratch, Storage};

use crate::{
    Compiled, Family, Format, Target,
    backend::{self, Observer},
    foreign::{self, Llvm},
    walk::{self, Symbols},
};
use loom_dialects::{Diagnostics, Flags, Op};
use pipeline::Pipeline;

pub(crate) static FAMILY: Family = Family {
    name: "cpu",
    noun: "CPU",
    prefix: None,
    processors: || isa::PORTABLE.iter().map(|it| &it.processor).collect(),
    formats: &[
        ("host-object", Format::Native),
        ("host-library", Format::Library),
        ("host-header", Format::Header),
        ("host-asm", Format::Assembly),
    ],
    code_object_target: |_| None,
    address_spaces: &[],
    capabilities: |_| Vec::new(),
    is_inspectable: false,
    llvm_target: |target| isa_of(target).llvm_target(),
    compile,
};

fn isa_of(target: &Target) -> &'static Isa {
    target.cpu.expect("the target is a CPU")
}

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

fn compile(
    target: &Target,
    llvm: &mut Llvm,
    module: Op,
    format: Format,
    observe: Observer,
) -> Result<Compiled, Diagnostics> {
    let isa = isa_of(target);
    let owner = Op::new_module(module.ctx().unknown_loc());
    let lowered = Op::of_module(&owner);
    let symbols = Symbols::new(module, lowered);
    symbols::declare_markers(symbols.lowered);
    let kernels = walk::lower_kernels(module, &symbols, target.processor, &|signature| {
        Box::new(kernel::Kernel::new(isa, signature))
    })?;
    let host = host::lower(target, isa, module, &symbols)?;
    forgo_fast_math(lowered);
    backend::observe_mlir(observe, "lower", lowered);
    if format == Format::Header {
        let header = header::Header {
            kernels: &kernels,
            host: &host,
        };
        let bytes = header.to_string().into();
        return Ok(Compiled { bytes, kernels });
    }

    let pipeline = Pipeline::of(lowered);
    foreign::convert_to_llvm(lowered)?;
    backend::observe_mlir(observe, "convert", lowered);
    llvm.translate(lowered)?;
    llvm.resolve_cpu_markers(wave::LANES, wave::FAULT);
    backend::observe_llvm(observe, "translate", llvm);
    pipeline.run(llvm)?;
    backend::observe_llvm(observe, "optimize", llvm);
    let mut bytes = llvm.emit(format.output())?;
    backend::observe_end(observe, "codegen");
    if format == Format::Library {
        bytes = shared::link(&bytes, &host)?;
        backend::observe_end(observe, "link-object");
    }
    Ok(Compiled { bytes, kernels })
}
