//! From a specialized module to an artifact.

use crate::{
    Family, KernelInfo, Target,
    foreign::{Llvm, Output},
    guards,
};
use loom_dialects::{Diagnostics, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// What the target's devices load: for AMDGPU, an HSACO, and for a CPU a relocatable object.
    Native,
    Assembly,
    /// Optimized LLVM IR.
    LlvmText,
    LlvmBitcode,
    /// The C declarations of what a CPU object defines and needs.
    Header,
    /// A CPU's object, linked as a shared library.
    Library,
}

impl Format {
    /// What LLVM writes on the way to it.
    pub(crate) fn output(self) -> Output {
        match self {
            Self::Native | Self::Header | Self::Library => Output::Object,
            Self::Assembly => Output::Assembly,
            Self::LlvmText => Output::Text,
            Self::LlvmBitcode => Output::Bitcode,
        }
    }
}

/// The formats of every target.
const LLVM_FORMATS: [(&str, Format); 2] = [
    ("llvmir-text", Format::LlvmText),
    ("llvmir-bitcode", Format::LlvmBitcode),
];

impl Target {
    /// The formats that [`Backend::compile`] takes, by name, with the loadable one first.
    pub fn formats(&self) -> impl Iterator<Item = (&'static str, Format)> + use<> {
        self.generator().formats.iter().copied().chain(LLVM_FORMATS)
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub bytes: Vec<u8>,
    /// In the order of the module.
    pub kernels: Vec<KernelInfo>,
}

/// A stage that has just ended.
pub struct Stage<'a> {
    /// `lower`, `convert`, `translate`, `optimize`, `codegen` or `link-object`.
    pub name: &'static str,
    /// Prints the IR, for a stage that leaves some.
    pub print: Option<&'a mut dyn FnMut() -> String>,
    /// The IR, while it is MLIR.
    pub(crate) module: Option<Op>,
}

pub(crate) type Observer<'a> = &'a mut dyn FnMut(Stage);

/// Code generation for one target. Keep it between compiles: making one takes milliseconds.
pub struct Backend {
    pub(crate) target: Target,
    llvm: Llvm,
}

impl Backend {
    pub fn new(target: &Target) -> Self {
        let family = target.generator();
        Self {
            target: *target,
            llvm: Llvm::new(guards::restrict(family, (family.llvm_target)(target))),
        }
    }

    /// Compiles every `kernel.def` of a specialized module, which stays as it is. A CPU also gets
    /// its host functions.
    pub fn compile(&mut self, module: Op, format: Format) -> Result<Compiled, Diagnostics> {
        self.compile_observed(module, format, &mut |_| {})
    }

    /// [`Backend::compile`], with a call to `observe` after each stage, for timings and traces.
    pub fn compile_observed(
        &mut self,
        module: Op,
        format: Format,
        observe: &mut dyn FnMut(Stage),
    ) -> Result<Compiled, Diagnostics> {
        let compile = self.target.generator().compile;
        compile(&self.target, &mut self.llvm, module, format, observe)
    }
}

pub(crate) fn observe_mlir(observe: Observer, name: &'static str, module: Op) {
    let print = &mut || module.to_string();
    observe(Stage {
        name,
        print: Some(print),
        module: Some(module),
    });
}

pub(crate) fn observe_llvm(observe: Observer, name: &'static str, llvm: &mut Llvm) {
    let print = &mut || {
        let text = llvm.emit(Output::Text).unwrap_or_default();
        String::from_utf8_lossy(&text).into_owned()
    };
    observe(Stage {
        name,
        print: Some(print),
        module: None,
    });
}

pub(crate) fn observe_end(observe: Observer, name: &'static str) {
    observe(Stage {
        name,
        print: None,
        module: None,
    });
}

/// The stages that all targets share, from standard dialects to optimized LLVM IR.
pub(crate) fn optimize(
    family: &Family,
    llvm: &mut Llvm,
    lowered: Op,
    pipeline: &str,
    observe: Observer,
) -> Result<(), Diagnostics> {
    crate::foreign::convert_to_llvm(lowered)?;
    observe_mlir(observe, "convert", lowered);
    llvm.translate(lowered)?;
    observe_llvm(observe, "translate", llvm);
    llvm.optimize(pipeline)?;
    guards::rewrite(family, llvm);
    llvm.mark_unknown_lines();
    observe_llvm(observe, "optimize", llvm);
    Ok(())
}
