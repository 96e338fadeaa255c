//! From a specialized module to an artifact, in two stages that are passes too: [`convert`] lowers it
//! to standard dialects, and a [`Generator`] makes bytes of those.

use crate::{
    KernelInfo, Target,
    generator::{Emitted, Format, Generator, Stage, observe_mlir},
    walk::Symbols,
};
use loom_dialects::{Diagnostics, Op};

impl Target {
    /// The formats that [`Backend::compile`] takes, by name, with the loadable one first.
    pub fn formats(&self) -> impl Iterator<Item = (&'static str, Format)> + use<> {
        self.generator().formats.iter().copied()
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub bytes: Vec<u8>,
    /// In the order of the module.
    pub kernels: Vec<KernelInfo>,
}

/// Lowers every `kernel.def` of a specialized module into `lowered`, in standard dialects. A CPU also
/// gets its host functions. `module` stays as it is.
pub(crate) fn convert(
    target: &Target,
    module: Op,
    lowered: Op,
) -> Result<Vec<KernelInfo>, Diagnostics> {
    (target.generator().lower)(target, module, &Symbols::new(module, lowered))
}

/// Code generation for one target. Keep it between compiles: making one takes milliseconds.
pub struct Backend {
    target: Target,
    generator: Box<dyn Generator>,
}

impl Backend {
    pub fn new(target: &Target) -> Self {
        Self {
            target: *target,
            generator: (target.generator().new_generator)(target),
        }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Compiles a specialized module, which stays as it is.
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
        let ctx = module.ctx();
        let owner = ctx.scratch_module(ctx.unknown_loc());
        let lowered = Op::of_module(&owner);
        let mut kernels = convert(&self.target, module, lowered)?;
        observe_mlir(observe, "lower", lowered);
        let Emitted { bytes, resources } = self.generator.generate(lowered, format, observe)?;
        for (kernel, resources) in kernels.iter_mut().zip(resources) {
            kernel.resources = Some(resources);
        }
        Ok(Compiled { bytes, kernels })
    }

    /// The second stage alone.
    pub(crate) fn generate(&mut self, lowered: Op, format: Format) -> Result<Vec<u8>, Diagnostics> {
        Ok(self.generator.generate(lowered, format, &mut |_| {})?.bytes)
    }
}
