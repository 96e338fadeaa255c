//! Definitions, references and the list of a document's symbols.

use super::{document::Document, linkage::Entity, workspace::Workspace};
use loom_dialects::{Dialect, Kind, Trait};
use loom_frontend::{Definition, Name, Sort};
use serde_json::{Value, json};

/// Gives `answer` what the name at `offset` means in each file, in its own first.
fn across_files<T>(
    workspace: &Workspace,
    document: &Document,
    offset: usize,
    answer: impl FnOnce(&[Entity]) -> T,
) -> Option<T> {
    let own = Entity::at(document, offset)?;
    if !own.is_linked() {
        return Some(answer(&[own]));
    }
    let found = workspace.search(document, &[&own.spelling()]);
    Some(answer(&own.peers(found.documents())))
}

fn is_declaration(entity: Entity) -> bool {
    (entity.definition().kind).is_some_and(|it| it.has(Trait::Declaration))
}

/// The names that define an entity in its file. Those of a family of templates are its providers.
fn definers(entity: Entity<'_>) -> Vec<&Name> {
    if !is_declaration(entity) {
        return vec![entity.name()];
    }
    let provides = |(definition, name): &(&Definition, &Name)| {
        let head = definition.statement.start..name.range.start;
        entity.definition().kind == Some(Kind::TemplateDecl)
            && name.sort == Sort::Symbol
            && entity.uses().any(|it| head.contains(&it.range.start))
    };
    let providers = entity.document.definitions().filter(provides);
    providers.map(|it| it.1).collect()
}

/// Where the name is defined. A declaration leads on to its definitions, if there are any.
pub fn definition(workspace: &Workspace, document: &Document, offset: usize) -> Option<Value> {
    let own = Entity::at(document, offset)?;
    let here = || json!([document.location(&own.name().range)]);
    if !is_declaration(own) {
        return Some(here());
    }
    across_files(workspace, document, offset, |entities| {
        let places = Vec::from_iter(entities.iter().flat_map(|&entity| {
            (definers(entity).into_iter()).map(move |it| entity.document.location(&it.range))
        }));
        if places.is_empty() {
            here()
        } else {
            places.into()
        }
    })
}

pub fn references(
    workspace: &Workspace,
    document: &Document,
    offset: usize,
    with_definition: bool,
) -> Value {
    let places = |entities: &[Entity]| {
        Vec::from_iter(entities.iter().flat_map(|&entity| {
            let is_wanted = move |it: &&Name| with_definition || it.range != entity.name().range;
            (entity.uses().filter(is_wanted)).map(move |it| entity.document.location(&it.range))
        }))
    };
    across_files(workspace, document, offset, places)
        .unwrap_or_default()
        .into()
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
