//! From a lowered module to an object, a shared library or their header.

use super::{header, host::Interface, isa, pipeline, shared};
use crate::{
    Format, KernelInfo,
    generator::{Emitted, Generator, Observer, observe_end},
    guards::CodeGenerator,
    llvm_route::Optimizer,
    object_names,
};
use loom_dialects::{Attr, Diagnostics, Op};
use loom_processors::cpu::Isa;

/// The attribute of a lowered module that holds its part of the C header.
const DECLARATIONS: &str = "loom.c_declarations";
/// The one that names the functions which the program must define.
const IMPORTS: &str = "loom.imports";

pub fn attach_interface(lowered: Op, kernels: &[KernelInfo], host: &Interface) {
    let ctx = lowered.ctx();
    let declarations = header::Declarations { kernels, host }.to_string();
    lowered.set_named_attr(DECLARATIONS, Some(ctx.string(&declarations)));
    let imports: Vec<_> = host.imports.iter().map(|it| ctx.string(&it.name)).collect();
    lowered.set_named_attr(IMPORTS, Some(ctx.array(&imports)));
}

pub struct Emission(Optimizer);

impl Emission {
    pub fn new(isa: &Isa) -> Self {
        Self(Optimizer::new(CodeGenerator::Cpu, isa::llvm_target(isa)))
    }
}

impl Generator for Emission {
    fn generate(
        &mut self,
        lowered: Op,
        format: Format,
        observe: Observer,
    ) -> Result<Emitted, Diagnostics> {
        let lacks = |name| lowered.error(format!("the lowered module has no valid `{name}`"));
        if format == Format::Header {
            let declarations = lowered.named_attr(DECLARATIONS).and_then(Attr::text);
            let header = header::whole(&declarations.ok_or_else(|| lacks(DECLARATIONS))?);
            return Ok(header.into_bytes().into());
        }
        if format == Format::Library {
            object_names::check_unversioned(lowered)?;
        }
        self.0
            .run(lowered, pipeline::for_module(lowered), observe)?;
        let mut bytes = self.0.emit(format)?;
        observe_end(observe, "codegen");
        if format == Format::Library {
            let imports = lowered.named_attr(IMPORTS).and_then(Attr::elements);
            let imports = imports.and_then(|it| it.map(Attr::text).collect::<Option<Vec<_>>>());
            bytes = shared::link(&bytes, &imports.ok_or_else(|| lacks(IMPORTS))?)?;
            observe_end(observe, "link-object");
        }
        Ok(bytes.into())
    }
}
