//! The optimizer of each family whose code comes from LLVM.

use crate::{
    Format, assembly, foreign,
    foreign::{LineFormat, Llvm, LlvmError, LlvmTarget, Output, ir::Function},
    generator::{Observer, Stage, observe_mlir},
    guards,
    guards::{CodeGenerator, Phase},
    lines::{Request, attach_lines},
};
use loom_dialects::{Diagnostics, Op};

/// The formats that each such family has.
pub const TEXT: (&str, Format) = ("llvmir-text", Format::LlvmText);
pub const BITCODE: (&str, Format) = ("llvmir-bitcode", Format::LlvmBitcode);

/// What happens to a module between its translation and the code generator.
#[derive(Clone, Copy)]
pub struct Pipeline {
    /// Finishes what MLIR cannot say.
    pub complete: fn(&mut Llvm),
    /// Passes in the syntax of `opt`. The guards of a phase run before its passes.
    pub phases: &'static [(Option<Phase>, &'static str)],
    /// These follow LLVM's.
    pub own_passes: &'static [fn(Function)],
}

/// Converts `lowered` to the llvm dialect in place.
pub fn convert(lowered: Op, observe: Observer) -> Result<(), Diagnostics> {
    foreign::convert_to_llvm(lowered)?;
    observe_mlir(observe, "convert", lowered);
    Ok(())
}

pub struct Optimizer {
    generator: CodeGenerator,
    llvm: Llvm,
}

impl Optimizer {
    pub fn new(generator: CodeGenerator, target: LlvmTarget) -> Self {
        let llvm = Llvm::new(guards::restrict(generator, target));
        Self { generator, llvm }
    }

    /// [Converts](convert) `lowered`, gives it the line tables that it asks for, and [loads](Self::load) it.
    pub fn run(
        &mut self,
        lowered: Op,
        pipeline: Pipeline,
        observe: Observer,
    ) -> Result<(), Diagnostics> {
        convert(lowered, observe)?;
        if let Some(request) = Request::of(lowered) {
            attach_lines(lowered, LineFormat::Dwarf, |loc| request.frames(loc));
        }
        self.load(lowered, pipeline, observe)
    }

    /// Translates and optimizes a module in the llvm dialect.
    pub fn load(
        &mut self,
        converted: Op,
        pipeline: Pipeline,
        observe: Observer,
    ) -> Result<(), Diagnostics> {
        self.llvm.translate(converted)?;
        (pipeline.complete)(&mut self.llvm);
        self.observe(observe, "translate");
        for &(phase, passes) in pipeline.phases {
            if let Some(phase) = phase {
                guards::prepare(self.generator, phase, &mut self.llvm);
            }
            self.llvm.optimize(passes)?;
        }
        for pass in pipeline.own_passes {
            self.llvm.for_each_function(pass);
        }
        guards::rewrite(self.generator, &mut self.llvm);
        self.llvm.mark_unknown_lines();
        self.observe(observe, "optimize");
        Ok(())
    }

    /// What LLVM writes on the way to a format. Code generation uses the loaded module up.
    pub fn emit(&mut self, format: Format) -> Result<Vec<u8>, LlvmError> {
        self.llvm.emit(match format {
            Format::Native | Format::Header | Format::Library => Output::Object,
            Format::Assembly => return assembly::emit(&mut self.llvm),
            Format::LlvmText => Output::Text,
            Format::LlvmBitcode => Output::Bitcode,
        })
    }

    fn observe(&mut self, observe: Observer, name: &'static str) {
        let print = &mut || {
            let text = self.llvm.emit(Output::Text).unwrap_or_default();
            String::from_utf8_lossy(&text).into_owned()
        };
        observe(Stage {
            name,
            print: Some(print),
            module: None,
        });
    }
}
