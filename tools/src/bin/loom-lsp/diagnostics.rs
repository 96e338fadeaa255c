//! The errors of the parser and the verifier, in the protocol's form.

use super::{
    document::Document,
    mlir,
    text::{Bytes, FILE},
};
use loom_dialects::{Diagnostic, Severity, Span, new_context};
use loom_tools::Syntax;
use serde_json::{Value, json};

pub fn of(document: &Document) -> Vec<Value> {
    let errors = match document.syntax {
        Syntax::Loom => {
            let (context, source) = (new_context(), document.text.source());
            let loaded = loom_frontend::load_text(&context, FILE, source.as_bytes());
            loaded.err().unwrap_or_default().0
        }
        Syntax::Mlir => mlir::read(&document.text, |_, _| {}).errors,
    };
    errors.iter().map(|it| convert(document, it)).collect()
}

/// What has no place in the document is put at its start, and says where it belongs.
fn placed(document: &Document, span: Option<&Span>, message: &str) -> (Bytes, String) {
    match span {
        Some(span) if span.file == FILE => (document.text.bytes_of(span), message.to_owned()),
        Some(span) => (0..0, format!("{span}: {message}")),
        None => (0..0, message.to_owned()),
    }
}

pub fn convert(document: &Document, diagnostic: &Diagnostic) -> Value {
    let (bytes, mut message) = placed(document, diagnostic.span.as_deref(), &diagnostic.message);
    let mut related = Vec::new();
    for note in &diagnostic.notes {
        let (bytes, text) = placed(document, note.span.as_ref(), &note.message);
        match bytes.is_empty() {
            true => message += &format!("\nnote: {text}"),
            false => related.push(json!({"location": document.location(&bytes), "message": text})),
        }
    }
    let severity = match diagnostic.severity {
        Severity::Error => 1,
        Severity::Warning => 2,
        Severity::Remark => 3,
    };
    json!({
        "range": document.text.range(&bytes),
        "severity": severity,
        "source": "loom",
        "message": message,
        "relatedInformation": related,
    })
}
