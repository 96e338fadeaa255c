//! What the reference and the language server say of an op, in Markdown.

use loom_dialects::{
    Kind, Trait,
    ops::{AttrShape, Constraint, Group},
};

/// What its operands and results must be, and the words that its attributes take.
pub fn parts(kind: Kind) -> Vec<String> {
    let def = kind.def();
    let groups: Vec<&Group> = def.operands.iter().chain(def.results).collect();
    let constrained = groups.chunk_by(|a, b| a.constraint == b.constraint);
    let values = constrained
        .filter(|it| it[0].constraint != Constraint::Any)
        .map(|alike| {
            let names = Vec::from_iter(alike.iter().map(|it| it.field.name()));
            format!("{}: {}", names.join(", "), alike[0].constraint.summary())
        });
    let words = def
        .attributes
        .iter()
        .filter(|it| matches!(it.shape, AttrShape::Enum | AttrShape::Flags));
    let words = words.map(|it| format!("{}: `{}`", it.field.name(), it.words.join(" ")));
    values.chain(words).collect()
}

pub fn effects(kind: Kind) -> String {
    let sole = [
        (Trait::Symbol, "symbol"),
        (Trait::Terminator, "terminator"),
        (Trait::Pure, "pure"),
        (Trait::NoMemoryEffect, "none; stays under its guard"),
        (Trait::RecursiveMemoryEffects, "those of its regions"),
    ];
    let joint = [
        (Trait::Reads, "reads"),
        (Trait::Writes, "writes"),
        (Trait::Allocates, "allocates"),
        (Trait::Convergent, "convergent"),
    ];
    let held = |(wanted, word): (Trait, &'static str)| kind.has(wanted).then_some(word);
    match sole.into_iter().find_map(held) {
        Some(word) => word.to_owned(),
        None if !kind.has_known_effects() => "any".to_owned(),
        None => Vec::from_iter(joint.into_iter().filter_map(held)).join(", "),
    }
}
