//! WebAssembly. Its code is the CPU's, with upstream's ABI for functions, and needs no imports.
//!
//! The first 64 KiB of the memory are the caller's, as upstream has it. The module's data, its stack and
//! its heap follow, if it has any.

mod exports;
mod floats;
mod heap;
mod loader;
mod stack;
mod wide;

use crate::{
    Family, Format, KernelInfo, Target, cpu, foreign,
    generator::{Emitted, Generator, Observer, observe_end},
    guards::CodeGenerator,
    llvm_route::{self, Optimizer},
    lowered::ops_where,
    walk::Symbols,
};
use loom_dialects::{Attr, AttrValue, Diagnostic, Diagnostics, Kind, Op, words::Convention};
use loom_processors::cpu::WASM;

/// The attribute of a lowered module that holds its part of the loader.
const BINDINGS: &str = "loom.js_bindings";

const STACK_BYTES: u32 = 1 << 20;

pub(crate) static FAMILY: Family = Family {
    name: "wasm",
    noun: "WebAssembly profile",
    prefix: Some("simd"),
    processors: || vec![&WASM.processor],
    describe: |_| None,
    formats: &[
        ("wasm-binary", Format::Native),
        ("wasm-loader", Format::Header),
        ("wasm-asm", Format::Assembly),
        llvm_route::TEXT,
        llvm_route::BITCODE,
    ],
    code_object_target: |_| None,
    address_spaces: &[],
    capabilities: |_| Vec::new(),
    is_inspectable: false,
    lower,
    new_generator: |_| {
        let target = cpu::isa::llvm_target(&WASM);
        Box::new(Emission(Optimizer::new(CodeGenerator::Cpu, target)))
    },
    target_attribute: |container, target| {
        container.ctx().attr(&AttrValue::Word(target.to_string()))
    },
};

fn is_named_as_helper(function: Op) -> bool {
    let names = [
        function.symbol_name(),
        function.text(loom_dialects::Field::Export),
    ];
    (names.iter().flatten()).any(|it| wide::NAMES.contains(&&**it))
}

/// Refuses what would need the host's help.
fn check_self_contained(module: Op) -> Result<(), Diagnostic> {
    let lack = |op: Op| match (op.kind()?, Convention::find(op)) {
        (Kind::KernelPrint, _) => Some("has no imports, and so cannot print"),
        (Kind::FuncDef, Some(Convention::Initializer | Convention::Deinitializer)) => {
            Some("runs nothing when it is loaded or dropped")
        }
        (Kind::FuncDef, _) if is_named_as_helper(op) => {
            Some("has a function of that name for LLVM")
        }
        (Kind::FuncCall, _) => {
            let callee = module.find_symbol(&op.word(loom_dialects::Field::Callee))?;
            (callee.is(Kind::FuncDecl)).then_some("has no imports, and the callee is only declared")
        }
        (Kind::BufferLength, _) if !op.enclosing_symbol()?.is(Kind::KernelDef) => {
            Some("gives a function its buffers as addresses, without their lengths")
        }
        _ => None,
    };
    match ops_where(module, |op| lack(op).is_some()).first() {
        Some(&op) => Err(op.error(format!(
            "`{}` is not supported: a WebAssembly module {}",
            op.name(),
            lack(op).unwrap_or_default()
        ))),
        None => Ok(()),
    }
}

fn lower(target: &Target, module: Op, symbols: &Symbols) -> Result<Vec<KernelInfo>, Diagnostics> {
    check_self_contained(module)?;
    let (kernels, host) = cpu::lower_code(target, module, symbols)?;
    let lowered = (symbols.lowered.block().parent_op()).expect("the block is a module's");
    let machine = cpu::host_machine(target);
    exports::define(&machine, (module, lowered), &kernels, &host)?;
    floats::expand(&machine, lowered);
    exports::settle_functions(&machine, lowered);
    wide::define(&machine, lowered);
    let bindings = loader::bindings(&kernels, &host);
    lowered.set_named_attr(BINDINGS, Some(module.ctx().string(&bindings)));
    Ok(kernels)
}

struct Emission(Optimizer);

impl Generator for Emission {
    fn generate(
        &mut self,
        lowered: Op,
        format: Format,
        observe: Observer,
    ) -> Result<Emitted, Diagnostics> {
        if format == Format::Header {
            let lacking = || lowered.error(format!("the lowered module has no valid `{BINDINGS}`"));
            let bindings = lowered.named_attr(BINDINGS).and_then(Attr::text);
            return Ok(loader::whole(&bindings.ok_or_else(lacking)?)
                .into_bytes()
                .into());
        }
        (self.0).run(lowered, cpu::pipeline::for_module(lowered), observe)?;
        let mut bytes = self.0.emit(format)?;
        observe_end(observe, "codegen");
        if format == Format::Native {
            bytes = link(&bytes)?;
            observe_end(observe, "link-object");
        }
        Ok(bytes.into())
    }
}

/// A module that needs no stack gets none, so that its memory ends where upstream's does.
fn link(object: &[u8]) -> Result<Vec<u8>, foreign::LlvmError> {
    let memory = format!("--export-memory={}", loom_core::cpu_symbols::MEMORY);
    let with_stack = |bytes: u32| {
        let stack = format!("-zstack-size={bytes}");
        let flags = [
            "--no-entry",
            "--no-stack-first",
            "--global-base=65536",
            &stack,
            &memory,
        ];
        foreign::link_wasm(object, &flags)
    };
    match with_stack(0)? {
        module if !stack::is_used(&module) => Ok(module),
        _ => stack::reset_on_entry(&with_stack(STACK_BYTES)?)
            .map_err(|it| foreign::LlvmError(it.to_string())),
    }
}
