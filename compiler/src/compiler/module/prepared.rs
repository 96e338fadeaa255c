//! A command program together with the sources of its kernels.

use super::Module;
use crate::{
    Artifact, CommandProgram, Diagnostic, Error, Intermediate, ParameterView, Result, Source,
    Specialization, workspace::Preparation,
};

/// The result of [`Module::prepare`].
///
/// ```
/// use loom_compiler::{Compiler, Source, Specialization, Target, Workgroups};
///
/// let compiler = Compiler::for_target(&Target::new("gfx1151")?)?;
/// let module = compiler.sources(vec![
///     Source::loom("program.loom", include_str!("../../../../docs/examples/command/program.loom")),
///     Source::library("kernel.loom", include_str!("../../../../docs/examples/command/kernel.loom")),
///     Source::library("double.loom", include_str!("../../../../docs/examples/command/double.loom")),
/// ])?;
/// let prepared = module.prepare(&Specialization::new("double_once"), &[])?;
///
/// let dispatch = &prepared.program().waves[0][0];
/// assert_eq!(dispatch.workgroups, Workgroups::Direct([16, 1, 1]));
/// let artifact = prepared.compile_kernels().remove(dispatch.entry)?;
/// assert_eq!(artifact.symbol(), "double_all");
/// # Ok::<(), loom_compiler::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PreparedProgram {
    program: CommandProgram,
    views: Vec<ParameterView>,
    intermediates: Vec<Intermediate>,
    /// For each entry that has a body.
    kernels: Vec<Option<(Module, Specialization)>>,
    diagnostics: Vec<Diagnostic>,
    module: Module,
}

impl PreparedProgram {
    pub(super) fn new(module: &Module, request: &Specialization, made: Preparation) -> Self {
        let kernels = (made.program.entries.iter().zip(made.kernels))
            .map(|(symbol, bytecode)| {
                let source = Source::loom(format!("{symbol}.loombc"), bytecode?);
                let source = source.made_from(module.sources());
                Some((
                    Module::new(module.compiler(), vec![source]),
                    request.for_bound_kernel(symbol),
                ))
            })
            .collect();
        Self {
            program: made.program,
            views: made.views,
            intermediates: made.intermediates,
            kernels,
            diagnostics: made.diagnostics,
            module: module.clone(),
        }
    }

    /// The schedule and its buffers.
    pub fn program(&self) -> &CommandProgram {
        &self.program
    }

    #[doc(hidden)]
    pub fn parameter_views(&self) -> &[ParameterView] {
        &self.views
    }

    #[doc(hidden)]
    pub fn intermediates(&self) -> &[Intermediate] {
        &self.intermediates
    }

    /// The notes of the preparation. Each kernel's are on its artifact.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The bytecode of one of [`CommandProgram::entries`], which compiles alone and needs no
    /// configuration. `None` for a `kernel.entry.decl`, whose code comes from elsewhere.
    pub fn kernel_source(&self, entry: usize) -> Option<&Source> {
        let (module, _) = self.kernels.get(entry)?.as_ref()?;
        module.sources().first()
    }

    /// The code of each of [`CommandProgram::entries`], compiled as one batch. A kernel's cache key
    /// covers only what the kernel reaches, so programs that share it share its artifact.
    pub fn compile_kernels(&self) -> Vec<Result<Artifact>> {
        let defined = self.kernels.iter().flatten();
        let requests: Vec<_> = defined.map(|(module, request)| (module, request)).collect();
        let mut artifacts = self.module.compiler().compile_all(&requests).into_iter();
        (self.program.entries.iter().zip(&self.kernels))
            .map(|(symbol, kernel)| {
                let artifact = kernel.as_ref().and_then(|_| artifacts.next());
                artifact.unwrap_or_else(|| {
                    let message = format!("the entry '@{symbol}' is declared, and has no body");
                    Err(Error::Unsupported(message))
                })
            })
            .collect()
    }
}
