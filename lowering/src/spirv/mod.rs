//! Vulkan. The artifact is a SPIR-V module, which the driver compiles when it loads it.
//!
//! The walk leaves a [marker](marker) for each collective. `lockstep` has the whole workgroup reach those
//! that need it, and `collectives` turns them into the device's own, or into exchanges through workgroup
//! memory. `arithmetic` and `memory` expand what SPIR-V lacks. That leaves standard ops and
//! [primitives](primitive), which `writer` translates one by one.

mod arithmetic;
mod collectives;
mod cooperative;
mod interface;
mod kernel;
mod lockstep;
mod marker;
mod memory;
mod plan;
mod primitive;
mod products;
mod scratch;
mod tiles;
mod uniformity;
mod writer;

use crate::{
    Family, Format, KernelInfo, Target,
    abi::IndexSizes,
    generator::{Emitted, Generator, Observer, observe_end},
    lowered::ops_where,
    walk::{self, Symbols},
};
use interface::Interface;
use kernel::Kernel;
use loom_dialects::{AttrValue, Diagnostic, Diagnostics, Op};
use loom_processors::vulkan::{BASE, Facts};
use rspirv::binary::{Assemble, Disassemble};

pub(crate) static FAMILY: Family = Family {
    name: "spirv",
    noun: "SPIR-V environment",
    prefix: Some("vulkan"),
    processors: || vec![&BASE],
    describe: |name| Some(Facts::parse(name)?.map(Facts::processor)),
    formats: &[
        ("spirv-binary", Format::Native),
        ("spirv-asm", Format::Assembly),
    ],
    code_object_target: |_| None,
    address_spaces: &[],
    capabilities: |_| Vec::new(),
    is_inspectable: false,
    lower,
    new_generator: |target| Box::new(Emission(Facts::of(target.processor))),
    target_attribute: |container, target| {
        container.ctx().attr(&AttrValue::Word(target.to_string()))
    },
};

fn lower(target: &Target, module: Op, symbols: &Symbols) -> Result<Vec<KernelInfo>, Diagnostics> {
    let facts = Facts::of(target.processor);
    let mut kernels = walk::lower_kernels(
        module,
        symbols,
        (target.processor, target.arrangement),
        IndexSizes::Word,
        &|signature| Box::new(Kernel::new(facts, signature)),
    )?;
    let lowered = (symbols.lowered.block().parent_op()).expect("the block is a module's");
    refuse_variables(lowered)?;
    for (function, interface) in
        (lowered.body().ops()).filter_map(|it| Some((it, Interface::of(it)?)))
    {
        let kernel = kernels.iter_mut().find(|it| function.is_named(&it.name));
        let kernel = kernel.expect("the function is a kernel's");
        kernel.workgroup_storage_bytes = interface.workgroup_bytes;
        let (name, needed) = (&kernel.name, interface.workgroup_bytes);
        let limit = target.processor.workgroup_bytes;
        if needed > limit {
            let hint = kernel.workgroup_size.map_or(
                "; that is for 1024 invocations, since the launch decides its workgroup size",
                |_| "",
            );
            return Err(function.error(format!(
                "kernel `{name}` needs {needed} bytes of workgroup memory for its matrix products, and the limit on {} is {limit}{hint}",
                target.processor.name
            )).into());
        }
    }
    Ok(kernels)
}

fn refuse_variables(lowered: Op) -> Result<(), Diagnostic> {
    let is_variable = |op: Op| {
        let name = op.named_attr("global_name").and_then(|it| it.symbol());
        let global = name.and_then(|it| lowered.find_symbol(&it));
        global.is_some_and(|it| it.named_attr("constant").is_none())
    };
    let message = "a SPIR-V module has no memory that outlives a launch, so it cannot have a \
        `global.variable`; pass a buffer";
    (ops_where(lowered, is_variable).first()).map_or(Ok(()), |op| Err(op.error(message)))
}

struct Emission(Facts);

impl Generator for Emission {
    fn generate(
        &mut self,
        lowered: Op,
        format: Format,
        observe: Observer,
    ) -> Result<Emitted, Diagnostics> {
        let module = writer::write(lowered, self.0)?;
        let bytes = match format {
            Format::Assembly => (module.disassemble() + "\n").into_bytes(),
            _ => Vec::from_iter(module.assemble().into_iter().flat_map(u32::to_le_bytes)),
        };
        observe_end(observe, "codegen");
        Ok(bytes.into())
    }
}
