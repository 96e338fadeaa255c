//! What may come at the cursor: ops, names in scope, types, or the words of the op at hand.

use super::{document::Document, hover, sketch::MLIR_PREFIX};
use loom_dialects::{Kind, Scalar, ShapedKind, Trait};
use loom_frontend::Sort;
use loom_tools::Syntax;
use serde_json::{Value, json};
use std::collections::HashSet;

/// The protocol's `CompletionItemKind`.
#[derive(Clone, Copy)]
enum Icon {
    Function = 3,
    Variable = 6,
    Keyword = 14,
    Reference = 18,
    Type = 25,
}

const SIGILS: [char; 4] = ['%', '@', '#', '^'];

fn is_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$-.".contains(character)
}

fn item(label: &str, icon: Icon, detail: &str) -> Value {
    json!({"label": label, "kind": icon as u32, "detail": detail})
}

/// The editor filters the items by what has been typed. Each replaces that whole word, since
/// editors disagree on whether a dot or a sigil is part of one.
pub fn at(document: &Document, offset: usize) -> Value {
    let line = document.text.line_around(offset);
    let typed = &document.text.as_str()[line.start..offset];
    let before = typed.trim_end_matches(is_part);
    let before = before.strip_suffix(SIGILS).unwrap_or(before);
    let word = line.start + before.len()..offset;
    let mut items = match typed[before.len()..].chars().next() {
        _ if is_in_comment_or_string(before) => Vec::new(),
        Some(sigil) if SIGILS.contains(&sigil) => names(document, sigil, offset),
        _ if is_before_op(before) => ops(document, word.start),
        _ if before.contains(':') || before.contains("->") => {
            let mut items = types();
            items.extend(words(document, line.start, word.start));
            items
        }
        _ => words(document, line.start, word.start),
    };
    for item in &mut items {
        item["textEdit"] = document.edit(&word, item["label"].as_str().unwrap_or_default());
    }
    items.into()
}

/// Adds an op's documentation, once the editor shows its item.
pub fn resolve(mut item: Value) -> Value {
    let label = item["label"].as_str().unwrap_or_default();
    if let Some(kind) = Kind::from_name(label.strip_prefix(MLIR_PREFIX).unwrap_or(label)) {
        item["documentation"] = hover::markdown(hover::op(kind));
    }
    item
}

fn is_in_comment_or_string(before: &str) -> bool {
    let (mut characters, mut is_quoted) = (before.chars().peekable(), false);
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => _ = characters.next(),
            '/' if !is_quoted && characters.peek() == Some(&'/') => return true,
            _ => {}
        }
    }
    is_quoted
}

/// Whether the line has nothing so far but the names of results.
fn is_before_op(before: &str) -> bool {
    let before = before.trim_matches([' ', '\t', '\u{feff}']);
    let is_name = |it: &str| {
        it.trim()
            .strip_prefix('%')
            .is_some_and(|it| it.chars().all(is_part))
    };
    before.is_empty() || (before.strip_suffix('=')).is_some_and(|it| it.split(',').all(is_name))
}

/// The ops that define symbols at the top level, and the others in a region. In MLIR's syntax a
/// region may be a module, so all are offered.
fn ops(document: &Document, offset: usize) -> Vec<Value> {
    if document.syntax == Syntax::Mlir {
        let name = |kind: &Kind| format!("{MLIR_PREFIX}{}", kind.name());
        let items = Kind::ALL
            .iter()
            .map(|it| item(&name(it), Icon::Function, it.def().summary));
        return items.collect();
    }
    let mut bodies = document.analysis().outline.bodies.iter();
    let is_nested = bodies.any(|body| (body.start..=body.end).contains(&offset));
    let kinds = Kind::ALL.iter().filter(|kind| {
        kind.has(Trait::Symbol) != is_nested && !loom_frontend::synopsis(**kind).is_empty()
    });
    let items = kinds.map(|kind| kind.def()).flat_map(|def| {
        let names = [&def.name].into_iter().chain(def.aliases);
        names.map(|name| item(name, Icon::Function, def.summary))
    });
    items.collect()
}

/// The nearest first, and none that another hides.
fn names(document: &Document, sigil: char, offset: usize) -> Vec<Value> {
    let mut seen = HashSet::new();
    let visible = document.definitions().rev().filter(|(definition, name)| {
        let (scope, spelling) = (&definition.scope, document.spelling(name));
        spelling.starts_with(sigil)
            && (scope.start + 1..=scope.end).contains(&offset)
            && name.range.end != offset
            && seen.insert(spelling)
    });
    let items = visible.enumerate().map(|(rank, (definition, name))| {
        let (icon, detail) = match name.sort {
            Sort::Value => (Icon::Variable, definition.ty.as_deref()),
            _ => (Icon::Reference, definition.kind.map(Kind::name)),
        };
        let mut item = item(document.spelling(name), icon, detail.unwrap_or_default());
        item["sortText"] = format!("{rank:08}").into();
        item
    });
    items.collect()
}

fn types() -> Vec<Value> {
    let names = (Scalar::ALL.map(Scalar::name).into_iter())
        .chain(ShapedKind::ALL.map(ShapedKind::name))
        .chain(["buffer", "encoding"]);
    names.map(|name| item(name, Icon::Type, "")).collect()
}

/// The cases and the flags of the op that is named on this line.
fn words(document: &Document, line_start: usize, offset: usize) -> Vec<Value> {
    let names = &document.analysis().outline.names;
    let earlier = names[..names.partition_point(|it| it.range.start < offset)]
        .iter()
        .rev();
    let mut on_line = earlier.take_while(|it| it.range.start >= line_start);
    let attributes = on_line.find_map(|name| match name.sort {
        Sort::Op(kind) => Some(kind.def().attributes),
        _ => None,
    });
    let items = attributes
        .into_iter()
        .flatten()
        .flat_map(|def| (def.words.iter()).map(|word| item(word, Icon::Keyword, def.field.name())));
    items.collect()
}
