//! What is said of the name under the cursor, in Markdown.

use super::document::Document;
use loom_dialects::Kind;
use loom_frontend::{Definition, Name, Sort};
use loom_tools::op_reference;
use serde_json::{Value, json};

/// The most of a generated line that is quoted.
const QUOTED_CHARACTERS: usize = 400;

pub fn at(document: &Document, offset: usize) -> Option<Value> {
    let name = document.analysis().outline.name_at(offset)?;
    let text = match name.sort {
        Sort::Op(kind) => op(kind),
        _ => defined(document, name, name.definition?),
    };
    Some(json!({"contents": markdown(text), "range": document.text.range(&name.range)}))
}

/// The protocol's `MarkupContent`.
pub fn markdown(text: String) -> Value {
    json!({"kind": "markdown", "value": text})
}

fn code(text: &str) -> String {
    format!("```loom\n{text}\n```")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items.into_iter().map(|it| format!("- {it}"))).join("\n")
}

fn paragraphs(all: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(all.into_iter().filter(|it| !it.is_empty())).join("\n\n")
}

/// The op's entry in the reference.
pub fn op(kind: Kind) -> String {
    let effects = format!("effects: {}", op_reference::effects(kind));
    paragraphs([
        code(&loom_frontend::synopsis(kind).join("\n")),
        format!("{}.", kind.def().summary),
        list(op_reference::parts(kind).into_iter().chain([effects])),
    ])
}

fn defined(document: &Document, name: &Name, position: usize) -> String {
    let analysis = document.analysis();
    let definition = &analysis.outline.definitions[position];
    let mut facts = Vec::new();
    if let Some(known) = analysis.facts.get(&position) {
        let here = known
            .narrowed
            .iter()
            .find(|it| it.0.contains(&name.range.start));
        facts.extend(here.map(|it| format!("here: {}", it.1)));
        facts.extend_from_slice(&known.phrases);
    }
    let title = match &definition.ty {
        Some(ty) => format!("{}: {ty}", document.spelling(name)),
        None => defining_line(document, definition),
    };
    // The comments before an op speak of its results and its symbol, and not of its parameters.
    let own = analysis.outline.name_of(definition).range.start;
    let lead = &document.text.as_str()[definition.statement.start..own];
    let comments = match name.sort != Sort::Value || !lead.contains('.') {
        true => comments_before(document, definition.statement.start),
        false => String::new(),
    };
    paragraphs([code(&title), list(facts), comments])
}

fn defining_line(document: &Document, definition: &Definition) -> String {
    let name = document.analysis().outline.name_of(definition);
    let line = &document.text.as_str()[document.text.line_around(name.range.start)];
    let line = line.trim().trim_end_matches(['{', ' ']);
    line.chars().take(QUOTED_CHARACTERS).collect()
}

fn comments_before(document: &Document, offset: usize) -> String {
    let before = &document.text.as_str()[..document.text.line_around(offset).start];
    let comments = before
        .lines()
        .rev()
        .map_while(|line| line.trim().strip_prefix("//"));
    let mut lines = Vec::from_iter(comments.map(str::trim));
    lines.reverse();
    lines.join("\n").replace('<', "\\<").replace('*', "\\*")
}
