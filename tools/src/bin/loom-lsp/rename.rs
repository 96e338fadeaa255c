//! Renaming a value, a symbol, a label or an alias within its document.

use super::{analysis::Analysis, document::Document, text::Text};
use anyhow::{Context, Result, ensure};
use loom_frontend::{Name, Sort};
use serde_json::{Value, json};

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
        "placeholder": document.spelling(name)[1..],
    }))
}

/// `new` may have the sigil or not. It is refused if any name would then mean something else.
pub fn rename(document: &Document, offset: usize, new: &str) -> Result<Value> {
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

    let (text, mut renamed, mut done) = (document.text.as_str(), String::new(), 0);
    for name in document.uses(offset) {
        renamed.extend([&text[done..name.range.start], &new]);
        done = name.range.end;
    }
    renamed += &text[done..];
    ensure!(
        means_the_same(
            document.analysis(),
            &Analysis::of(&Text::new(renamed), document.syntax)
        ),
        "`{new}` is taken: the two would clash, or one would hide the other"
    );
    let edits = document
        .uses(offset)
        .map(|name| document.edit(&name.range, &new));
    Ok(json!({"changes": {&document.uri: Vec::from_iter(edits)}}))
}

/// A name that was undefined may gain a definition, as that is one way to mend it.
fn means_the_same(before: &Analysis, after: &Analysis) -> bool {
    let mut pairs = before.outline.names.iter().zip(&after.outline.names);
    after.error_count <= before.error_count
        && after.unread.len() <= before.unread.len()
        && pairs.all(|(old, new)| old.definition.is_none() || old.definition == new.definition)
}
