//! Contexts, modules and the diagnostics that MLIR raises.

use super::{Attr, Context, Ctx, Loc, Module, Op, Type, printed, shim, string_ref, written};
use crate::{Diagnostic, Diagnostics, Kind, Severity};
use mlir_sys::*;
use std::{
    ffi::c_void,
    mem::ManuallyDrop,
    thread::{self, ThreadId},
};

/// A context together with the modules that live in it.
pub struct Modules {
    /// They never leave, and are dropped before the context.
    modules: Vec<Module<'static>>,
    context: Context,
}

impl Modules {
    pub fn new(context: Context) -> Self {
        let modules = Vec::new();
        Self { modules, context }
    }

    /// Keeps the module that `make` makes in the context, and returns its op.
    pub fn add<E>(
        &mut self,
        make: impl FnOnce(&Context) -> Result<Module<'_>, E>,
    ) -> Result<Op, E> {
        let made = ManuallyDrop::new(make(&self.context)?);
        self.modules
            .push(unsafe { Module::from_raw(made.to_raw()) });
        Ok(Op::of_module(&made))
    }
}

impl Ctx {
    pub fn of(context: &Context) -> Self {
        Self(context.to_raw())
    }

    /// Loads the dialects that [`crate::register_dialects`] registered. Making a Loom op needs them.
    pub fn load_loom_dialects(self) {
        unsafe { shim::loomLoadDialects(self.0) }
    }

    /// Whether the op's dialect is loaded.
    pub fn knows(self, kind: Kind) -> bool {
        let name = format!("loom_{}", kind.name());
        unsafe { mlirContextIsRegisteredOperation(self.0, string_ref(&name)) }
    }

    /// Loads a registered dialect.
    pub fn load_dialect(self, name: &str) {
        unsafe { mlirContextGetOrLoadDialect(self.0, string_ref(name)) };
    }

    /// A new, empty module for one function's own use, since it borrows this handle.
    pub fn scratch_module(&self, loc: Loc) -> Module<'_> {
        unsafe { Module::from_raw(mlirModuleCreateEmpty(loc.0)) }
    }

    /// Reads a type in MLIR's syntax. It reports a failure to the context's handlers.
    pub fn parse_type(self, text: &str) -> Option<Type> {
        unsafe { Type::from_raw(mlirTypeParseGet(self.0, string_ref(text))) }
    }

    /// [`Ctx::parse_type`], for an attribute.
    pub fn parse_attr(self, text: &str) -> Option<Attr> {
        unsafe { Attr::from_raw(mlirAttributeParseGet(self.0, string_ref(text))) }
    }

    /// Reports a diagnostic to the context's handlers.
    pub fn emit(self, diagnostic: &Diagnostic) {
        // MLIR's handlers quote a source line for a point, and not for a range.
        let point = |span: &crate::Span| self.point_loc(&span.file, (span.line, span.column)).0;
        let notes = (diagnostic.notes.iter()).map(|note| (note.span.as_ref(), &note.message));
        let messages: Vec<_> = std::iter::once((diagnostic.span.as_deref(), &diagnostic.message))
            .chain(notes)
            .map(|(span, message)| shim::LoomMessage {
                location: span.map_or(self.unknown_loc().0, point),
                message: string_ref(message),
            })
            .collect();
        let severity = match diagnostic.severity {
            Severity::Error => MlirDiagnosticSeverity_MlirDiagnosticError,
            Severity::Warning => MlirDiagnosticSeverity_MlirDiagnosticWarning,
            Severity::Remark => MlirDiagnosticSeverity_MlirDiagnosticRemark,
        };
        unsafe { shim::loomEmit(severity as i32, messages.as_ptr(), messages.len() as isize) }
    }
}

/// Runs `work`, and returns the diagnostics that MLIR raised meanwhile instead of printing them.
pub fn capture_diagnostics<T>(ctx: Ctx, work: impl FnOnce() -> T) -> (T, Vec<Diagnostic>) {
    struct Captured {
        thread: ThreadId,
        diagnostics: Vec<Diagnostic>,
    }

    unsafe extern "C" fn record(raw: MlirDiagnostic, data: *mut c_void) -> MlirLogicalResult {
        unsafe {
            // The handlers of a context serve all its threads.
            let captured = data.cast::<Captured>();
            if (*captured).thread != thread::current().id() {
                return MlirLogicalResult { value: 0 };
            }
            let loc = |raw| Loc(mlirDiagnosticGetLocation(raw));
            let message = |raw| printed(|sink, data| mlirDiagnosticPrint(raw, sink, data));
            let mut diagnostic = loc(raw).error(message(raw));
            let severity = mlirDiagnosticGetSeverity(raw);
            if severity == MlirDiagnosticSeverity_MlirDiagnosticWarning {
                diagnostic.severity = Severity::Warning;
            } else if severity != MlirDiagnosticSeverity_MlirDiagnosticError {
                diagnostic.severity = Severity::Remark;
            }
            for index in 0..mlirDiagnosticGetNumNotes(raw) {
                let note = mlirDiagnosticGetNote(raw, index);
                let text = message(note);
                // The source line says more than the op in MLIR's generic syntax.
                if !text.starts_with("see current operation") {
                    diagnostic = diagnostic.with_note(loc(note).span(), text);
                }
            }
            (*captured).diagnostics.push(diagnostic);
        }
        MlirLogicalResult { value: 1 }
    }

    /// Detaches the handler even if `work` panics.
    struct Attached(Ctx, MlirDiagnosticHandlerID);
    impl Drop for Attached {
        fn drop(&mut self) {
            unsafe { mlirContextDetachDiagnosticHandler(self.0.0, self.1) }
        }
    }

    let mut captured = Captured {
        thread: thread::current().id(),
        diagnostics: Vec::new(),
    };
    let data = (&raw mut captured).cast();
    let id = unsafe { mlirContextAttachDiagnosticHandler(ctx.0, Some(record), data, None) };
    let attached = Attached(ctx, id);
    let result = work();
    drop(attached);
    (result, captured.diagnostics)
}

impl Op {
    /// The `builtin.module` that `module` owns.
    pub fn of_module(module: &Module) -> Self {
        Self(unsafe { mlirModuleGetOperation(module.to_raw()) })
    }

    /// A new, empty module. `loc` must be of that context.
    pub fn new_module(context: &Context, loc: Loc) -> Module<'_> {
        assert!(
            loc.ctx() == Ctx::of(context),
            "the location is of another context"
        );
        unsafe { Module::from_raw(mlirModuleCreateEmpty(loc.0)) }
    }

    /// [`Ctx::scratch_module`], at this op's location.
    pub fn scratch_sibling(&self) -> Module<'_> {
        unsafe { Module::from_raw(mlirModuleCreateEmpty(self.loc().0)) }
    }

    /// A deep copy of this op, which is a `builtin.module`, for one function's own use.
    pub fn scratch_copy(&self) -> Module<'_> {
        unsafe { Module::from_raw(mlirModuleFromOperation(mlirOperationClone(self.0))) }
    }

    /// Reads and verifies MLIR text or bytecode. `name` is the file that locations in text get.
    /// Top-level ops that are not one module are put in one.
    pub fn parse_module<'c>(
        context: &'c Context,
        source: &[u8],
        name: &str,
    ) -> Result<Module<'c>, Diagnostics> {
        let ctx = Ctx::of(context);
        // MLIR's lexer needs a terminator after the text.
        let terminated = [source, b"\0"].concat();
        let source = string_ref(&terminated[..source.len()]);
        let (parsed, diagnostics) = capture_diagnostics(ctx, || unsafe {
            shim::loomModuleParse(ctx.0, source, string_ref(name))
        });
        unsafe { Module::from_option_raw(parsed) }.ok_or(Diagnostics(diagnostics))
    }

    /// Runs MLIR's verifier, and so Loom's, on the op and all that it holds.
    pub fn verify(self) -> Result<(), Diagnostics> {
        match capture_diagnostics(self.ctx(), || unsafe { mlirOperationVerify(self.0) }) {
            (true, _) => Ok(()),
            (false, diagnostics) => Err(Diagnostics(diagnostics)),
        }
    }

    pub fn to_bytecode(self) -> Vec<u8> {
        written(|sink, data| unsafe { mlirOperationWriteBytecode(self.0, sink, data) })
    }

    /// MLIR text with locations, which carry the names and comments.
    pub fn to_text_with_locations(self) -> String {
        unsafe {
            let flags = mlirOpPrintingFlagsCreate();
            mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
            let text = printed(|sink, data| mlirOperationPrintWithFlags(self.0, flags, sink, data));
            mlirOpPrintingFlagsDestroy(flags);
            text
        }
    }
}
