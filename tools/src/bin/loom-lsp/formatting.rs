//! Formatting: the canonical text of a valid document, and indentation for any other.

use super::{document::Document, text::FILE};
use loom_dialects::{Op, new_context};
use loom_tools::Syntax;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use std::time::{Duration, Instant};

fn formatted(text: &str) -> Option<String> {
    let context = new_context();
    let Ok(module) = loom_frontend::load_text(&context, FILE, text.as_bytes()) else {
        return loom_frontend::indent(text);
    };
    let canonical = loom_frontend::print(Op::of_module(&module));
    // How lines end is for the editor to choose.
    Some(match text.contains("\r\n") {
        true => canonical.replace('\n', "\r\n"),
        false => canonical,
    })
}

/// Edits of only the lines that change, so that the cursor and marks on the others stay.
pub fn edits(document: &Document) -> Value {
    let text = document.text.as_str();
    // MLIR's printer would lose the names and the comments.
    let is_loom = document.syntax == Syntax::Loom;
    let Some(formatted) = is_loom.then(|| formatted(text)).flatten() else {
        return Value::Null;
    };
    let [old, new] = [text, &formatted].map(|it| Vec::from_iter(it.split_inclusive('\n')));
    let mut starts = vec![0];
    old.iter()
        .for_each(|line| starts.push(starts[starts.len() - 1] + line.len()));
    // Past the deadline the edits are still right, and only larger than they need be.
    let deadline = Instant::now() + Duration::from_secs(1);
    let steps = capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(deadline));
    let (mut edits, mut line) = (Vec::new(), 0);
    for step in steps {
        let end = line + step.old_range().len();
        if step.tag() != DiffTag::Equal {
            edits.push(document.edit(
                &(starts[line]..starts[end]),
                &new[step.new_range()].concat(),
            ));
        }
        line = end;
    }
    edits.into()
}
