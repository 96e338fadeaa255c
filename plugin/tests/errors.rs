//! What the crate refuses, and how it says so.

use loom_plugin::{
    Compiler, Error, Specialization,
    ops::{Inlining, Typed, add_argument, cfg, func, index, scalar, set_predicates},
};
use melior::{
    Context,
    ir::{Block, BlockLike, Location, Module, RegionLike, Type, operation::OperationLike},
};

#[test]
fn a_mistake_in_a_source_has_its_place() {
    let context = Context::new();
    let source = b"func.def @f() {\n  func.retur\n}\n";
    let error = loom_plugin::load(&context, "f.loom", source).unwrap_err();
    let first = &error.diagnostics()[0];
    assert_eq!(
        (first.source.as_str(), first.line, first.column),
        ("f.loom", 2, 3)
    );
    assert!(error.to_string().contains("  func.retur\n"));
}

#[test]
fn a_builder_needs_its_dialect() {
    let context = Context::new();
    let at = Location::unknown(&context);
    let module = Module::new(at);
    let built = index::constant(1, Type::index(&context)).build(module.body(), at);
    assert!(matches!(built, Err(Error::Misplaced(_))));
    assert!(module.body().first_operation().is_none());
}

#[test]
fn types_are_bound_in_every_block_and_mistakes_are_named() -> Result<(), Box<dyn std::error::Error>>
{
    let context = Context::new();
    loom_plugin::register(&context);
    let (at, size) = (Location::new(&context, "made", 7, 1), Type::index(&context));
    let view = Type::parse(&context, "!loom.view<?xf32>").unwrap();
    let module = Module::new(at);
    let function = func::def("f").public().build(module.body(), at)?;
    let [entry, later] =
        [(); 2].map(|()| function.region(0).unwrap().append_block(Block::new(&[])));

    let unbound = add_argument(entry, view, at);
    assert!(matches!(
        unbound,
        Err(Error::Slots {
            needed: 1,
            given: 0,
            ..
        })
    ));
    let outside = add_argument(module.body(), size, at);
    assert!(matches!(outside, Err(Error::Misplaced(_))));

    let count = add_argument(entry, size, at)?;
    let rows = add_argument(entry, Typed::new(view, &[count]), at)?;
    add_argument(later, Typed::new(view, &[count]), at)?;
    let jump = cfg::br(&[rows], &[later]).build(entry, at)?;
    assert!(matches!(
        set_predicates(jump, &[]),
        Err(Error::Misplaced(_))
    ));
    let text = {
        func::r#return(&[]).build(later, at)?;
        loom_plugin::to_text(&module)?
    };
    assert_eq!(text.matches("view<[%").count(), 3, "{text}");

    // An op is checked with its module.
    let stray = func::def("g").build(module.body(), at)?;
    let body = stray.region(0)?.append_block(Block::new(&[]));
    let number = add_argument(body, size, at)?;
    scalar::addf(number, number).build(body, at)?;
    func::r#return(&[]).build(body, at)?;
    let compiler = Compiler::for_target(&"cpu".parse()?)?;
    let error = loom_plugin::compile(&module, &compiler, &Specialization::new("f")).unwrap_err();
    assert!(
        matches!(&error, Error::Invalid(all) if all[0].line == 7 && all[0].message.contains("float"))
    );
    Ok(())
}

#[test]
fn a_later_setting_wins_and_an_unfinished_module_is_refused() -> Result<(), Error> {
    let context = Context::new();
    loom_plugin::register(&context);
    let at = Location::unknown(&context);
    let module = Module::new(at);
    let function = func::def("f").inlining(Inlining::Inline);
    let function = function.inlining(Inlining::Noinline);
    let printed = function.build(module.body(), at)?.to_string();
    assert_eq!(printed.matches("inlining").count(), 1, "{printed}");
    assert!(printed.contains("noinline"), "{printed}");
    assert!(loom_plugin::to_text(&module).is_err());
    Ok(())
}
