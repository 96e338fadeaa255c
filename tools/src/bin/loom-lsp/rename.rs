//! Renaming a value, a label or an alias within its document, and a symbol in every file that has it.

use super::{
    analysis::Analysis,
    document::Document,
    linkage::Entity,
    text::Text,
    workspace::{Found, Workspace},
};
use anyhow::{Context, Result, bail, ensure};
use loom_frontend::{Name, Sort};
use loom_tools::Syntax;
use serde_json::{Map, Value, json};

fn renamable(document: &Document, offset: usize) -> Result<&Name> {
    let name = document.analysis().outline.name_at(offset);
    let name = name.filter(|it| !matches!(it.sort, Sort::Op(_)));
    let name = name.context("only a %value, @symbol, ^label or #alias can be renamed")?;
    let mut unread = document.analysis().unread.iter();
    ensure!(
        !unread.any(|it| it.contains(&name.range.start)),
        "this module does not parse, so not all uses of a name are known"
    );
    let spelling = document.spelling(name);
    ensure!(
        name.definition.is_some(),
        "`{spelling}` is not defined in this file"
    );
    Ok(name)
}

/// What the editor offers to change: the name without its sigil.
pub fn prepare(document: &Document, offset: usize) -> Result<Value> {
    let name = renamable(document, offset)?;
    Ok(json!({
        "range": document.text.range(&(name.range.start + 1..name.range.end)),
        "placeholder": document.spelling(name)[1..].trim_matches('"'),
    }))
}

/// `new` may have the sigil or not. It is refused if any name would then mean something else.
pub fn rename(
    workspace: &Workspace,
    document: &Document,
    offset: usize,
    new: &str,
) -> Result<Value> {
    let name = renamable(document, offset)?;
    let sigil = &document.spelling(name)[..1];
    let new = [sigil, new.strip_prefix(sigil).unwrap_or(new)].concat();
    let (marks, list) = match name.sort {
        Sort::Symbol => ("_$-.", "`_`, `$`, `-` and `.`"),
        _ => ("_$-", "`_`, `$` and `-`"),
    };
    let is_part = |it: char| it.is_ascii_alphanumeric() || marks.contains(it);
    ensure!(
        new.len() > 1 && new[1..].chars().all(is_part),
        "`{new}` is not a name, which is made of ASCII letters, digits, {list}"
    );

    let own = Entity::at(document, offset).expect("a name that can be renamed is defined");
    let found = match own.is_linked() {
        true => workspace.search(document, &[&own.spelling(), &new]),
        false => Found::default(),
    };
    if let Some(failure) = found.failures.first() {
        bail!("{failure}, so not all uses of the symbol are known");
    }
    let entities = own.peers(found.documents());
    let (mut changes, mut renamed) = (Map::new(), Vec::new());
    for entity in &entities {
        let file = entity.document;
        if !changes.contains_key(&file.uri) {
            let in_file = entities.iter().filter(|it| it.document.uri == file.uri);
            let mut names = Vec::from_iter(in_file.flat_map(|it| it.uses()));
            names.sort_by_key(|it| it.range.start);
            let place = match file.uri == document.uri {
                true => String::new(),
                false => format!(" in {}", file.uri),
            };
            let new = spelled_in(file, &new);
            renamed.push(rewritten(file, &names, &new, &place)?);
            let edits = names.iter().map(|name| file.edit(&name.range, &new));
            changes.insert(file.uri.clone(), edits.collect());
        }
    }

    let untouched = found
        .documents()
        .filter(|it| !changes.contains_key(&it.uri));
    let files = Vec::from_iter(renamed.iter().chain(untouched));
    if let Some(rival) = rival(&entities, &files) {
        bail!(
            "`{new}` is taken in {}: a link would confuse the two",
            rival.uri
        );
    }
    Ok(json!({"changes": changes}))
}

/// MLIR needs quotes around some of Loom's symbols.
fn spelled_in(document: &Document, name: &str) -> String {
    let is_bare = |it: &str| {
        it.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_') && !it.contains('-')
    };
    match name.strip_prefix('@') {
        Some(symbol) if document.syntax == Syntax::Mlir && !is_bare(symbol) => {
            format!("@\"{symbol}\"")
        }
        _ => name.into(),
    }
}

/// A file with another definition that the renamed `entities` would meet, now that the files are
/// as in `after`. A declaration may gain its first definition, as that is one way to mend a link.
fn rival<'a>(entities: &[Entity], after: &[&'a Document]) -> Option<&'a Document> {
    if entities.iter().all(|it| it.is_placeholder()) {
        return None;
    }
    // A declaration meets all that the definitions meet, and also what would take their place.
    let old = entities
        .iter()
        .find(|it| it.is_placeholder())
        .unwrap_or(&entities[0]);
    let document = after.iter().find(|it| it.uri == old.document.uri)?;
    let peers = Entity {
        document,
        position: old.position,
    }
    .peers(after.iter().copied());
    let mut others = peers
        .into_iter()
        .filter(|it| entities.iter().all(|old| old != it));
    Some(others.find(|it| !it.is_placeholder())?.document)
}

/// The document with `new` for each of `names`, which are in order. `place` names it in a refusal.
fn rewritten(document: &Document, names: &[&Name], new: &str, place: &str) -> Result<Document> {
    let (text, mut renamed, mut done) = (document.text.as_str(), String::new(), 0);
    let unread = &document.analysis().unread;
    for name in names {
        ensure!(
            !unread.iter().any(|it| it.contains(&name.range.start)),
            "a module{place} does not parse, so not all uses of a name are known"
        );
        renamed.extend([&text[done..name.range.start], new]);
        done = name.range.end;
    }
    renamed += &text[done..];
    let renamed = Document::new(
        document.uri.clone(),
        None,
        document.syntax,
        Text::new(renamed),
    );
    ensure!(
        means_the_same(document.analysis(), renamed.analysis()),
        "`{new}` is taken{place}: the two would clash, or one would hide the other"
    );
    Ok(renamed)
}

/// A name that was undefined may gain a definition, as that is one way to mend it.
fn means_the_same(before: &Analysis, after: &Analysis) -> bool {
    let mut pairs = before.outline.names.iter().zip(&after.outline.names);
    after.error_count <= before.error_count
        && after.unread.len() <= before.unread.len()
        && pairs.all(|(old, new)| old.definition.is_none() || old.definition == new.definition)
}
