//! Version 1 of `.loombc` must open in every later release.
//!
//! No `.loombc` in `v1/` is ever written again, and no line leaves `v1/ops.txt`. A new op comes with
//! a new pair of files, and with the lines that the last test asks for.

use loom_dialects::{Kind, Op, new_context};
use loom_frontend::{load_bytecode, load_text, print};
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/v1");

fn fixtures() -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(FOLDER).unwrap().map(|it| it.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "loombc"))
}

#[test]
fn each_fixture_opens_as_the_text_beside_it() {
    let context = new_context();
    for path in fixtures() {
        let name = path.display().to_string();
        let stored = load_bytecode(&context, &name, &fs::read(&path).unwrap());
        let stored = stored.unwrap_or_else(|errors| panic!("{errors}"));
        let text = fs::read_to_string(path.with_extension("loom")).unwrap();
        assert_eq!(print(Op::of_module(&stored)), text, "{name}");
        // The same text could hide a change in how the ops hold it.
        let parsed = load_text(&context, &name, text.as_bytes()).unwrap();
        let [stored, parsed] = [&stored, &parsed].map(|it| Op::of_module(it).to_string());
        assert_eq!(stored, parsed, "{name}");
    }
}

#[test]
fn every_op_is_in_a_fixture() {
    let context = new_context();
    let mut missing: BTreeSet<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
    for path in fixtures() {
        let module = load_bytecode(&context, "v1", &fs::read(path).unwrap()).unwrap();
        Op::of_module(&module).walk(&mut |op| _ = missing.remove(op.name()));
    }
    assert!(missing.is_empty(), "no fixture in {FOLDER} has {missing:?}");
}

/// What a stored op relies on, as lines. The first has all that cannot be added to: operands and
/// regions go by position, and an old file lacks a new required attribute.
fn layout(kind: Kind) -> Vec<String> {
    let (name, def) = (kind.name(), kind.def());
    let groups = |groups: &[loom_dialects::ops::Group]| {
        Vec::from_iter(
            groups
                .iter()
                .map(|it| format!("{}:{:?}", it.field.name(), it.arity)),
        )
    };
    let required = def.attributes.iter().filter(|it| !it.optional);
    let parts = [
        groups(def.operands),
        groups(def.results),
        def.regions.iter().map(|it| it.name().into()).collect(),
        required.map(|it| it.field.name().into()).collect(),
    ];
    let attributes = def.attributes.iter().map(|it| {
        let line = format!(
            "{name} {}:{:?} {}",
            it.field.name(),
            it.shape,
            it.words.join(" ")
        );
        line.trim_end().to_owned()
    });
    let first = format!("{name} ({})", parts.map(|it| it.join(",")).join(";"));
    [first].into_iter().chain(attributes).collect()
}

/// Each line as a key, and as the key with each of the words that follow it.
fn facts<'a>(lines: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let mut facts = BTreeSet::new();
    for line in lines {
        let mut words = line.split(' ');
        let key = Vec::from_iter(words.by_ref().take(2)).join(" ");
        facts.extend(
            words
                .map(|word| format!("{key} {word}"))
                .chain([key.clone()]),
        );
    }
    facts
}

/// The fixtures have every op, but not each of its attributes with each of its words.
#[test]
fn ops_keep_their_layouts_attributes_and_words() {
    let path = Path::new(FOLDER).join("ops.txt");
    let frozen = facts(fs::read_to_string(&path).unwrap().lines());
    let lines: Vec<_> = Kind::ALL.iter().flat_map(|kind| layout(*kind)).collect();
    let current = facts(lines.iter().map(String::as_str));
    let lost = Vec::from_iter(frozen.difference(&current));
    assert!(lost.is_empty(), "stored bytecode relies on {lost:#?}");
    let is_new = |line: &&str| !facts([*line].into_iter()).is_subset(&frozen);
    let new = Vec::from_iter(lines.iter().map(String::as_str).filter(is_new));
    assert!(
        new.is_empty(),
        "add these lines to {}:\n{}\n",
        path.display(),
        new.join("\n")
    );
}
