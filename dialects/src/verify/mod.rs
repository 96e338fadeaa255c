//! The verifiers that MLIR calls.

use crate::{Diagnostic, Op};

/// Checks one op, before the ops in its regions.
pub fn op(op: Op) -> Result<(), Diagnostic> {
    if !op.slots_are_bound() || op.decode_predicates().is_none() {
        return Err(op.error("a type or a predicate mentions a value that is not bound"));
    }
    Ok(())
}

/// Checks the reference in an attribute of `op` against the symbol that it names, if there is one.
pub fn symbol_use(op: Op, attribute: &str, symbol: Option<Op>) -> Result<(), Diagnostic> {
    let name = op.named_attr(attribute).and_then(|it| it.text());
    match symbol {
        Some(_) => Ok(()),
        None => Err(op.error(format!("undefined symbol `@{}`", name.unwrap_or_default()))),
    }
}
