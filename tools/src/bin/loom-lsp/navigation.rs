//! Definitions, references and the list of a document's symbols.

use super::document::Document;
use loom_dialects::{Dialect, Kind, Trait};
use loom_frontend::{Definition, Name, Sort};
use serde_json::{Value, json};

fn is_declaration(definition: &Definition) -> bool {
    definition.kind.is_some_and(|it| it.has(Trait::Declaration))
}

/// Where the name is defined. A declaration leads on to the definitions in the `open` documents.
pub fn definition<'a>(
    document: &Document,
    offset: usize,
    open: impl Iterator<Item = &'a Document>,
) -> Option<Value> {
    let outline = &document.analysis().outline;
    let definition = &outline.definitions[outline.name_at(offset)?.definition?];
    let name = outline.name_of(definition);
    let mut places = Vec::new();
    if name.sort == Sort::Symbol && is_declaration(definition) {
        let spelling = document.spelling(name);
        for other in open.filter(|it| it.text.as_str().contains(spelling)) {
            let found = other.definitions().filter(|(definition, name)| {
                other.spelling(name) == spelling && !is_declaration(definition)
            });
            places.extend(found.map(|(_, name)| other.location(&name.range)));
        }
    }
    if places.is_empty() {
        places.push(document.location(&name.range));
    }
    Some(places.into())
}

pub fn references(document: &Document, offset: usize, with_definition: bool) -> Value {
    let outline = &document.analysis().outline;
    let is_definition = |name: &Name| {
        (name.definition)
            .is_some_and(|it| outline.name_of(&outline.definitions[it]).range == name.range)
    };
    let names = document
        .uses(offset)
        .filter(|it| with_definition || !is_definition(it));
    names.map(|name| document.location(&name.range)).collect()
}

pub fn highlights(document: &Document, offset: usize) -> Value {
    let highlight = |name: &Name| json!({"range": document.text.range(&name.range)});
    document.uses(offset).map(highlight).collect()
}

pub fn symbols(document: &Document) -> Value {
    const FUNCTION: u32 = 12;
    const CONSTANT: u32 = 14;
    let symbols = document
        .definitions()
        .filter(|it| it.1.sort == Sort::Symbol);
    let mut symbols = Vec::from_iter(symbols);
    symbols.sort_by_key(|it| it.1.range.start);
    let symbol = |(definition, name): (&Definition, &Name)| {
        use Dialect::*;
        let is_data = matches!(
            definition.kind.map(Kind::dialect),
            Some(Amdgpu | Config | Global | Target)
        );
        json!({
            "name": document.spelling(name),
            "detail": definition.kind.map_or("", Kind::name),
            "kind": if is_data { CONSTANT } else { FUNCTION },
            "range": document.text.range(&definition.statement),
            "selectionRange": document.text.range(&name.range),
        })
    };
    symbols.into_iter().map(symbol).collect()
}
