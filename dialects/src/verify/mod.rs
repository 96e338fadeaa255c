//! The verifiers that MLIR calls.

use crate::{Diagnostic, Op};

/// Checks one op, before the ops in its regions.
pub(crate) fn op(op: Op) -> Result<(), Diagnostic> {
    if !op.slots_are_bound() || op.decode_predicates().is_none() {
        return Err(op.error("a type or a predicate mentions a value that is not bound"));
    }
    Ok(())
}

/// Checks the reference in an attribute of `op` against the symbol that it names, if there is one.
pub(crate) fn symbol_use(op: Op, attribute: &str, symbol: Option<Op>) -> Result<(), Diagnostic> {
    let name = op.named_attr(attribute).and_then(|it| it.text());
    match symbol {
        Some(_) => Ok(()),
        None => Err(op.error(format!("undefined symbol `@{}`", name.unwrap_or_default()))),
    }
}

/// Checks some top-level ops of a module that was parsed from Loom text.
pub fn source(module: Op, symbols: &[Op]) -> Vec<Diagnostic> {
    let is_whole = symbols.len() == module.body().ops().count();
    let failure = is_whole.then(|| module.verify().err()).flatten();
    failure.unwrap_or_default().0
}
