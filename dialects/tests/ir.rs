//! The builder, the accessors and dependent types, through MLIR's text and bytecode.

use loom_dialects::{
    Builder, Ctx, Field, Kind, Literal, Notes, Op, Predicate, Scalar, Term, Ty, Value, new_context,
};

fn view_of(rows: Value) -> Ty {
    let Ty::Shaped(mut view) = Ty::vector(&[0, 64], Scalar::F16) else {
        unreachable!()
    };
    view.kind = loom_dialects::ShapedKind::View;
    view.dims[0] = Term::Value(rows);
    Ty::Shaped(view)
}

/// `@f(%n, %data) where [ge(%n, 1)]` loads `%rows[%n, 3]` from a view of `%n` rows.
fn build_function(module: Op) {
    let ctx = module.ctx();
    let named = |name: &str| {
        let names = vec![name.to_owned()];
        ctx.range_loc("f.loom", (2, 3), (2, 9)).with_notes(&Notes {
            names,
            ..Notes::default()
        })
    };
    let top = Builder::at_end(module.body(), ctx.unknown_loc());
    let function = top.op(Kind::FuncDef).set(Field::SymName, "f").finish();
    let parameters = [(Ty::INDEX, named("n")), (Ty::Buffer, named("data"))];
    let body = function.region(0).add_block(&parameters);
    function.region(1).add_block(&[]);
    let n = body.argument(0);
    let bound = Predicate::new(
        "ge",
        [Term::Value(n), Term::Literal(1)].into_iter().collect(),
    );
    function.set_predicates(&[bound.unwrap()]);

    let b = Builder::at_end(body, named("rows"));
    let origin = b.constant(loom_dialects::Literal::Int(0), &Ty::OFFSET);
    let rows = (b
        .op(Kind::BufferView)
        .value(Field::Buffer, body.argument(1)))
    .value(Field::Offset, origin)
    .finish_as(&view_of(n));
    (b.op(Kind::ViewLoad).value(Field::View, rows))
        .terms(Field::Indices, &[Term::Value(n), Term::Literal(3)])
        .finish_as(&Scalar::F16.into());
    b.op(Kind::FuncReturn).finish();
}

#[test]
fn mentions_and_names_survive_text_and_bytecode() {
    let context = new_context();
    let module = Op::new_module(&context, Ctx::of(&context).unknown_loc());
    let built = Op::of_module(&module);
    build_function(built);
    built.verify().unwrap();

    for stored in [
        built.to_text_with_locations().into_bytes(),
        built.to_bytecode(),
    ] {
        let context = new_context();
        let module = Op::parse_module(&context, &stored, "f.mlir").unwrap();
        let function = Op::of_module(&module).find_symbol("f").unwrap();
        assert_eq!(function.predicates()[0].to_string(), "ge(%n, 1)");
        let n = function.body().argument(0);
        let load = function
            .body()
            .ops()
            .find(|op| op.is(Kind::ViewLoad))
            .unwrap();
        assert_eq!(load.value(Field::View).ty(), view_of(n));
        assert_eq!(
            load.value(Field::View).ty().to_string(),
            "view<[%n]x64xf16>"
        );
        assert_eq!(
            load.terms(Field::Indices)[..],
            [Term::Value(n), Term::Literal(3)]
        );
        assert_eq!(load.error("no").to_string(), "f.loom:2:3: error: no");
    }
}

#[test]
fn a_poisoned_op_cannot_be_used() {
    const NAME: &str = "a_poisoned_op_cannot_be_used";
    if std::env::var_os("LOOM_TEST_USES_ERASED_OP").is_some() {
        let context = new_context();
        let at = Ctx::of(&context).unknown_loc();
        let module = Op::new_module(&context, at);
        let builder = Builder::at_end(Op::of_module(&module).body(), at);
        let constant = |number| builder.constant(Literal::Int(number), &Ty::INDEX);
        let erased = constant(1).defining_op().unwrap();
        erased.erase();
        // Without the poison, this op would take its place.
        constant(2);
        return println!("{}", erased.mlir_name());
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", NAME]);
    again.envs([
        ("LOOM_TEST_USES_ERASED_OP", "1"),
        ("LOOM_POISON_ERASED", "1"),
    ]);
    let status = again.output().unwrap().status;
    assert_eq!(status.code(), None, "a signal must end it");
}

/// A stored launch program names its ops, and is evaluated with no table of them.
#[test]
fn the_name_of_an_op_on_scalars_gives_its_arithmetic() {
    use loom_core::evaluate::Function;
    use loom_dialects::{Dialect, Kind};
    for &kind in (Kind::ALL.iter()).filter(|it| it.dialect() != Dialect::Vector) {
        if let Some(lanewise) = kind.def().lanewise {
            let (name, wanted) = (kind.name(), Function::named(lanewise.name()));
            assert_eq!(Function::of_op(name), wanted, "{name}");
        }
    }
    let bitcast = Function::of_op(Kind::ScalarBitcast.name());
    assert_eq!(bitcast, Some(Function::Bitcast));
}
