//! A family's optimizer and emission, which make bytes of a lowered module.

use crate::Resources;
use loom_dialects::{Diagnostics, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// What the target's devices load: an HSACO, a SPIR-V or WebAssembly module, or a CPU's relocatable object.
    Native,
    Assembly,
    /// Optimized LLVM IR.
    LlvmText,
    LlvmBitcode,
    /// What a program needs to call the code: the C declarations of what a CPU object defines and
    /// needs, or the JavaScript that loads a WebAssembly module.
    Header,
    /// A CPU's object, linked as a shared library.
    Library,
}

/// A stage that has just ended.
pub struct Stage<'a> {
    /// `lower`, `convert`, `translate`, `optimize`, `codegen` or `link-object`.
    pub name: &'static str,
    /// Prints the IR, for a stage that leaves some.
    pub print: Option<&'a mut dyn FnMut() -> String>,
    /// The IR, while it is MLIR.
    pub module: Option<Op>,
}

pub(crate) type Observer<'a> = &'a mut dyn FnMut(Stage);

pub(crate) struct Emitted {
    pub bytes: Vec<u8>,
    /// Those of each kernel in turn, if the format has machine code for a GPU.
    pub resources: Vec<Resources>,
}

impl From<Vec<u8>> for Emitted {
    fn from(bytes: Vec<u8>) -> Self {
        let resources = Vec::new();
        Self { bytes, resources }
    }
}

/// A family's optimizer and emission. It knows only what rides on the lowered module, and may change
/// that module.
pub(crate) trait Generator: Send {
    fn generate(
        &mut self,
        lowered: Op,
        format: Format,
        observe: Observer,
    ) -> Result<Emitted, Diagnostics>;
}

pub(crate) fn observe_mlir(observe: Observer, name: &'static str, module: Op) {
    let print = &mut || module.to_string();
    observe(Stage {
        name,
        print: Some(print),
        module: Some(module),
    });
}

pub(crate) fn observe_end(observe: Observer, name: &'static str) {
    observe(Stage {
        name,
        print: None,
        module: None,
    });
}
