//! Loom inside another MLIR stack.
//!
//! As `libloom_plugin.so` this crate is a dialect and pass plugin for the stock `mlir-opt`, and has
//! the C functions of `include/loom/registration.h`. As a Rust library it has [`register`], a typed
//! builder for each op in [`ops`], and [`compile`].

mod error;
mod foreign;
mod handles;
pub mod ops;

pub use error::Error;
pub use loom_compiler::{Artifact, Compiler, Diagnostic, Specialization};

use loom_dialects::{Ctx, Op, Pass, ops::marks::SPECIALIZED};
use loom_frontend::Sources;
use melior::{Context, dialect::DialectRegistry, ir::Module};

/// Makes Loom's dialects available in `context`, and its passes in textual pipelines.
pub fn register(context: &Context) {
    let registry = DialectRegistry::new();
    register_dialects(&registry);
    context.append_dialect_registry(&registry);
    Ctx::of(context).load_loom_dialects();
    register_passes();
}

/// Adds Loom's dialects, and the standard ones that they lower to, to a registry.
pub fn register_dialects(registry: &DialectRegistry) {
    loom_dialects::register_dialects(registry);
}

/// Adds every Loom pass to MLIR's process-wide registry. Calling it again does nothing.
pub fn register_passes() {
    loom_raise::register();
    loom_lowering::register_passes();
}

/// Every Loom pass, in the order in which a kernel meets them.
#[doc(hidden)]
pub fn passes() -> impl Iterator<Item = &'static Pass> {
    ([&loom_raise::RAISE].into_iter().chain(loom_passes::PASSES))
        .chain(loom_lowering::PASSES.iter().copied())
}

/// Reads Loom text or bytecode into a context, which it first [registers](register) Loom with.
///
/// # Errors
/// If the module is not valid.
pub fn load<'c>(context: &'c Context, name: &str, source: &[u8]) -> Result<Module<'c>, Error> {
    register(context);
    loom_frontend::load(context, name, source).map_err(|diagnostics| {
        let mut sources = Sources::default();
        sources.add(name, source);
        Error::invalid(&diagnostics, &sources)
    })
}

/// The canonical Loom text of a module.
///
/// # Errors
/// If the module holds ops of other dialects, or is not valid Loom.
pub fn to_text(module: &Module) -> Result<String, Error> {
    let module = Op::of_module(module);
    (module.verify().and_then(|()| loom_frontend::export(module)))
        .map_err(|it| Error::invalid(&it, &Sources::default()))
}

/// [`load`], with its error as text.
///
/// # Errors
/// The diagnostics, each with its source line, if the module is not valid.
pub fn import<'c>(context: &'c Context, name: &str, source: &[u8]) -> Result<Module<'c>, String> {
    load(context, name, source).map_err(|error| format!("{error}\n"))
}

/// [`to_text`], with its error as text.
///
/// # Errors
/// The diagnostics, if the module holds ops of other dialects or is not valid Loom.
pub fn export(module: &Module) -> Result<String, String> {
    to_text(module).map_err(|error| error.to_string())
}

/// Compiles the Loom symbols of a module, as `loom-compile` would, through the compiler's cache. The
/// module stays as it is, and its top-level ops of other dialects play no part.
///
/// # Errors
/// If the module is not valid, or what `request` names cannot be compiled.
pub fn compile(
    module: &Module,
    compiler: &Compiler,
    request: &Specialization,
) -> Result<Artifact, Error> {
    let original = Op::of_module(module);
    original
        .verify()
        .map_err(|it| Error::invalid(&it, &Sources::default()))?;
    let owner = original.scratch_sibling();
    let copy = Op::of_module(&owner);
    copy.set_named_attr(SPECIALIZED, original.named_attr(SPECIALIZED));
    let builder = loom_dialects::Builder::at_end(copy.body(), original.loc());
    for symbol in original.body().ops().filter(|op| op.kind().is_some()) {
        builder.clone_op(symbol, &mut <_>::default());
    }
    Ok(compiler
        .module(loom_frontend::to_bytecode(copy))
        .compile(request)?)
}
