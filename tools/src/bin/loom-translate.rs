//! Translates between Loom and MLIR, and from either to LLVM IR or a code object.

use anyhow::{Result, ensure};
use clap::{ArgGroup, Parser};
use loom_compiler::{Compiler, Format, Source, Specialization, Target};
use loom_dialects::{Context, Diagnostics, Op};
use loom_frontend::Sources;
use loom_tools::messages_of;
use loom_tools::{
    ConfigFlags, CxxFlags, Failure, Input, Message, Syntax, Writing, print_diagnostics,
    write_output,
};
use melior::dialect::DialectRegistry;
use std::{path::PathBuf, process::ExitCode};

/// Translates between Loom and MLIR, and from either to LLVM IR or an HSACO.
#[derive(Parser)]
#[command(name = "loom-translate", version)]
#[command(after_help = "Examples:
  loom-translate --import-loom axpy.loom --output=axpy.mlir
  loom-translate --export-loom axpy.mlir
  loom-translate --import-cxx kernel.cpp
  loom-translate --loom-to-llvmir --target=amdgpu:gfx1151 axpy.loom")]
#[command(group(ArgGroup::new("translation").required(true)))]
#[command(group(ArgGroup::new("compiling").multiple(true).conflicts_with_all(["import_loom", "export_loom", "import_cxx"])))]
struct Flags {
    /// The input; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Loom to MLIR text, with the locations that carry names and comments
    #[arg(long, group = "translation")]
    import_loom: bool,
    /// MLIR, all in Loom's dialects, to canonical Loom
    #[arg(long, group = "translation")]
    export_loom: bool,
    /// C or C++ to canonical Loom
    #[arg(long, group = "translation")]
    import_cxx: bool,
    /// Loom or MLIR to optimized LLVM IR
    #[arg(long, group = "translation", requires = "target")]
    loom_to_llvmir: bool,
    /// Loom or MLIR to an AMDGPU code object
    #[arg(long, group = "translation", requires = "target")]
    loom_to_hsaco: bool,
    /// What to compile for, such as `amdgpu:gfx1151`
    #[arg(long, group = "compiling")]
    target: Option<String>,
    /// A kernel to compile (repeatable) [default: every kernel]
    #[arg(long, value_name = "SYMBOL", group = "compiling")]
    root: Vec<String>,
    #[command(flatten)]
    config: ConfigFlags,
    /// Where the result goes
    #[arg(short, long, default_value = "-")]
    output: String,
    #[command(flatten)]
    cxx: CxxFlags,
}

pub(crate) fn main() -> ExitCode {
    loom_tools::run(|mut flags: Flags| {
        let input = Input::read(&flags.file)?;
        ensure!(
            flags.target.is_some() || flags.config.bindings()?.is_empty(),
            "only a compilation takes configuration"
        );
        flags.cxx.want(&mut flags.root);
        let bytes = if flags.import_cxx {
            flags.cxx.import(input, None, Writing::Text)?
        } else if flags.target.is_some() && flags.cxx.claims(&input) {
            let unit = flags.cxx.unit(input, &[])?;
            compile(&flags, unit.identifier(), unit.contents())?
        } else {
            translate(&flags, &input)?
        };
        write_output(&flags.output, bytes)
    })
}

fn translate(flags: &Flags, input: &Input) -> Result<Vec<u8>> {
    let rendered = |diagnostics: Diagnostics| {
        let mut sources = Sources::default();
        sources.add(&input.name, &input.bytes);
        Failure::quoting(&sources, &diagnostics)
    };
    let syntax = match (flags.import_loom, flags.export_loom) {
        (true, _) => Syntax::Loom,
        (_, true) => Syntax::Mlir,
        _ if Syntax::of(input) == Syntax::Loom => return compile(flags, &input.name, &input.bytes),
        _ => Syntax::Mlir,
    };
    let registry = DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    loom_dialects::register_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    let module = (syntax.load(&context, &input.name, &input.bytes)).map_err(rendered)?;
    let module = Op::of_module(&module);
    if flags.target.is_some() {
        // Host code of other dialects may stand beside the kernels, and is no part of them.
        let foreign = module.body().ops().filter(|op| op.kind().is_none());
        foreign.for_each(Op::discard);
        if let Some(inner) = loom_frontend::foreign_op(module) {
            return Err(rendered(inner.into()).into());
        }
        return compile(flags, &input.name, &loom_frontend::to_bytecode(module));
    }
    Ok(match flags.import_loom {
        true => module.to_text_with_locations(),
        false => {
            let lost = Diagnostics(loom_passes::checks_lost_in_text(module).collect());
            messages_of(&rendered(lost).into())
                .iter()
                .for_each(Message::print);
            loom_frontend::export(module).map_err(rendered)?
        }
    }
    .into_bytes())
}

fn compile(flags: &Flags, name: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    let compiled = |bindings| {
        let compiler =
            Compiler::for_target(&Target::new(flags.target.as_deref().unwrap_or_default())?)?;
        let module = compiler.sources(vec![Source::loom(name, bytes)])?;
        let format = if flags.loom_to_hsaco {
            Format::Hsaco
        } else {
            Format::LlvmText
        };
        let request = Specialization::for_symbols(&flags.root).with_configuration(bindings);
        module.compile(&request.with_format(format))
    };
    let artifact = compiled(flags.config.bindings()?)?;
    print_diagnostics(artifact.diagnostics());
    Ok(artifact.bytes().to_vec())
}
