//! From a module that passes or other tools have made to Loom text that is known to be valid.

use crate::{Sources, load_text, print};
use loom_dialects::{Diagnostic, Diagnostics, Op, new_context};

/// An error on the first op in the module that belongs to another dialect.
pub fn foreign_op(module: Op) -> Option<Diagnostic> {
    let mut found = None;
    module.walk(&mut |op| {
        if op != module && op.kind().is_none() {
            found.get_or_insert(op);
        }
    });
    found.map(|op| op.error(format!("`{}` is not a Loom op", op.name())))
}

/// The canonical text of a verified module. MLIR's verifier is laxer than the source language, so
/// the text is read back before it is trusted.
pub fn export(module: Op) -> Result<String, Diagnostics> {
    const NAME: &str = "<exported>";
    if let Some(error) = foreign_op(module) {
        return Err(error.into());
    }
    let text = print(module);
    let Err(failure) = load_text(&new_context(), NAME, text.as_bytes()).map(drop) else {
        return Ok(text);
    };
    let mut sources = Sources::default();
    sources.add(NAME, text.as_bytes());
    let restate = |error: Diagnostic| {
        let line = error.span.and_then(|span| sources.line(NAME, span.line));
        let message = format!("the module is not valid Loom: {}", error.message);
        let restated = Diagnostic::error(None, message);
        line.into_iter().fold(restated, |it, line| {
            it.with_note(None, format!("in `{}`", line.trim()))
        })
    };
    Err(Diagnostics(failure.0.into_iter().map(restate).collect()))
}
