//! A GPU runs only kernels. So a function runs there in a kernel of one invocation, which has the
//! function's parameters, and then a view of one element for each result.

use super::suite::File;
use loom_compiler::Source;
use loom_dialects::{
    Builder, Field, Kind, Notes, Op, Predicate, Scalar, Shaped, ShapedKind, Term, Ty, Value,
};

/// The element that holds a result.
pub(super) fn stored(result: Scalar) -> Scalar {
    match result {
        Scalar::I1 | Scalar::Index | Scalar::Offset => Scalar::I64,
        other => other,
    }
}

pub(super) fn name_for(file: &File, function: &str) -> String {
    let mut name = format!("{function}_on_device");
    while file.symbol(&name).is_some() {
        name.push('_');
    }
    name
}

/// The source of `function` with that kernel at its end, since no other source sees a private function.
pub(super) fn source_with_kernel(file: &File, function: Op, results: &[Scalar]) -> Source {
    let contents = file.source.contents();
    let is_text =
        !loom_frontend::is_bytecode(contents) && loom_cxx::Unit::from_bytes(contents).is_none();
    let scratch = if is_text {
        function.scratch_sibling()
    } else {
        file.module.scratch_copy()
    };
    let module = Op::of_module(&scratch);
    let name = name_for(file, &function.word(Field::SymName));
    let kernel = build(
        Builder::at_end(module.body(), function.loc()),
        &name,
        function,
        results,
    );
    if !is_text {
        return Source::loom(file.source.identifier(), loom_frontend::to_bytecode(module));
    }
    // Text keeps its lines for diagnostics, and each op of the kernel has the function's place.
    let place = (function.loc().span()).map_or(String::new(), |it| {
        format!(
            " loc({}:{}:{})",
            serde_json::json!(it.file),
            it.line,
            it.column
        )
    });
    let mut text = contents.to_vec();
    for line in loom_frontend::print(kernel).lines() {
        let place = if line.ends_with('{') { "" } else { &place };
        text.extend(format!("\n{line}{place}").bytes());
    }
    Source::loom(file.source.identifier(), text)
}

fn build(top: Builder, name: &str, function: Op, results: &[Scalar]) -> Op {
    let (ctx, loc) = (top.ctx(), function.loc().with_notes(&Notes::default()));
    let kernel = (top.with_loc(loc).op(Kind::KernelDef))
        .attr(Field::SymName, ctx.string(name))
        .attr(Field::Target, function.attr(Field::Target))
        .finish();
    let b = Builder::at_end(kernel.region(0).add_empty_block(), loc);
    let ones = [b.index(1); 3];
    (b.op(Kind::KernelLaunchConfig))
        .values(Field::Workgroups, ones)
        .values(Field::WorkgroupSize, ones)
        .finish();

    let body = kernel.region(1).add_empty_block();
    let theirs = Vec::from_iter(function.body().arguments());
    let ours =
        Vec::from_iter((theirs.iter()).map(|it| body.add_argument(it.mlir_type(), it.loc())));
    let own = |value: Value| ours[value.position()];
    let mut types = Vec::from_iter(theirs.iter().map(|it| it.ty().map(own)));
    let cells = Vec::from_iter(results.iter().map(|result| {
        types.push(Ty::Shaped(Shaped {
            kind: ShapedKind::View,
            dims: [Term::Literal(1)].into_iter().collect(),
            element: stored(*result),
            attachment: None,
            align: None,
        }));
        body.add_argument(ctx.ty(&types[types.len() - 1]), loc)
    }));
    let is_on_parameters = |predicate: &&Predicate| {
        (predicate.arguments.iter())
            .all(|term| !matches!(term, Term::Value(value) if !theirs.contains(value)))
    };
    let predicates = function.predicates();
    let required = predicates.iter().filter(is_on_parameters);
    kernel.set_mentions(&types, &Vec::from_iter(required.map(|it| it.map(own))));

    let b = Builder::at_end(body, loc);
    let call = (b.op(Kind::FuncCall))
        .attr(Field::Callee, ctx.symbol(&function.word(Field::SymName)))
        .values(Field::Arguments, ours.iter().copied())
        .results(results.iter().map(|it| Ty::Scalar(*it)))
        .finish();
    for ((result, ty), cell) in call.results().zip(results).zip(cells) {
        let widened = |kind| {
            b.op(kind)
                .value(Field::Source, result)
                .finish_as(&Ty::Scalar(Scalar::I64))
        };
        let value = match ty {
            Scalar::I1 => widened(Kind::ScalarExtui),
            Scalar::Index | Scalar::Offset => widened(Kind::IndexCast),
            _ => result,
        };
        (b.op(Kind::ViewStore))
            .value(Field::Value, value)
            .value(Field::View, cell)
            .terms(Field::Indices, &[Term::Literal(0)])
            .finish();
    }
    b.op(Kind::KernelReturn).finish();
    kernel
}
