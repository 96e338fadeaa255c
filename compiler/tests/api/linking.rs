use crate::{SCALE, assert_fails, compiler_with, module, scale};
use loom_compiler::{link::*, *};

const APP: &str = include_str!("../../../test/lit/link/Inputs/app.loom");
const MID: &str = include_str!("../../../test/lit/link/Inputs/mid.loom");
const LEAF: &str = include_str!("../../../test/lit/link/Inputs/leaf.loom");

fn link(sources: Vec<Source>, root: &[&str], adjust: fn(&mut Options)) -> Result<Linked> {
    let mut options = Options::default();
    options.encoding = Encoding::Text;
    adjust(&mut options);
    (compiler_with(|_| ()).sources(sources)?).link(&Specialization::for_symbols(root), &options)
}

fn text(linked: Result<Linked>) -> String {
    String::from_utf8(linked.unwrap().source().contents().into()).unwrap()
}

#[test]
fn a_partial_link_is_finished_by_a_later_one() {
    let first = vec![Source::loom("app", APP), Source::library("mid", MID)];
    let leaf = Source::library("leaf", LEAF);
    assert_fails(link(first.clone(), &["main"], |_| ()), "'@leaf'");
    let whole = link(
        [&first[..], std::slice::from_ref(&leaf)].concat(),
        &["main"],
        |_| (),
    );
    let partial = link(first, &["main"], |it| {
        (it.allow_unresolved, it.encoding) = (true, Encoding::Bytecode);
    });
    let partial = partial.unwrap().source().clone();

    // Bytecode keeps its places, and the source keeps the texts that they are in.
    let open = link(vec![partial.clone()], &["main"], |_| ());
    assert_fails(
        open,
        "mid:1:1: error: unresolved exact declaration '@leaf'\nfunc.decl @leaf",
    );
    assert_eq!(
        text(link(vec![partial, leaf], &["main"], |_| ())),
        text(whole)
    );
}

#[test]
fn a_merge_copies_the_direct_sources_and_takes_no_roots() {
    let sources = || vec![Source::loom("app", APP), Source::library("mid", MID)];
    assert_eq!(text(link(sources(), &[], |it| it.merge = true)), APP);
    assert_fails(link(sources(), &["main"], |it| it.merge = true), "no roots");
    assert_fails(link(sources(), &[], |_| ()), "the link has no roots");
    let offered = Source::loom("leaf", LEAF).with_role(SourceRole::RootLibrary);
    assert_eq!(text(link(vec![offered], &[], |_| ())), LEAF);
}

#[test]
fn the_plan_and_the_dependencies_name_their_sources() {
    let sources = vec![
        Source::loom("app", APP),
        Source::library("leaf", LEAF),
        Source::loom("mid", MID).with_role(SourceRole::TransitiveLibrary),
    ];
    let linked = link(sources.clone(), &[], |it| it.include_input_exports = true).unwrap();
    let rows = linked.plan().iter();
    let rows = rows.map(|it| (&*it.name, it.symbol.source, it.reason, it.cause));
    let expected = [
        ("main", 0, Reason::Root, None),
        ("step", 2, Reason::Dependency, Some(0)),
        ("leaf", 1, Reason::Dependency, Some(1)),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);

    let all = compiler_with(|_| ()).sources(sources).unwrap();
    assert_eq!(all.symbols().unwrap().len(), 6);
    assert_eq!(all.dependencies().unwrap()[0].supply, Supply::Source(2));
    assert_eq!(
        module(APP).dependencies().unwrap()[0].supply,
        Supply::Missing
    );
}

#[test]
fn a_configuration_is_bound_or_stays_open() {
    let (module, mut options) = (module(SCALE), Options::default());
    let state = |request| {
        let linked = module.link(&request, &options).unwrap();
        linked.config_schema()["configs"][0]["state"].clone()
    };
    let open = Specialization::new("scale");
    assert_eq!([state(scale(64)), state(open.clone())], ["def", "decl"]);
    options.require_resolved_config = true;
    assert_fails(module.link(&open, &options), "unresolved config");
}
