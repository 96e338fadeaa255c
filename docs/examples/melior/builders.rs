//! Builds a kernel op by op in a melior module, and compiles it.
//!
//! `cargo run --release -p loom-plugin --example builders`

use loom_plugin::{
    Compiler, Specialization,
    ops::{
        Axis, Flag, Predicate, Typed, add_argument, buffer, index, kernel, scalar, set_predicates,
        view,
    },
};
use melior::{
    Context,
    ir::{Block, Location, Module, RegionLike, Type, operation::OperationLike},
};
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::new();
    loom_plugin::register(&context);
    let ty = |text| Type::parse(&context, text).ok_or("no such type");
    let (size, f32, at) = (ty("index")?, ty("f32")?, Location::unknown(&context));
    let module = Module::new(at);
    let double = kernel::def("double").build(module.body(), at)?;

    // The launch region asks for one workgroup for each element.
    let workload = double.region(0)?.append_block(Block::new(&[]));
    let groups = add_argument(workload, size, at)?;
    let one = index::constant(1, size).build(workload, at)?;
    kernel::launch_config(&[groups, one, one], &[one, one, one], &[]).build(workload, at)?;

    let body = double.region(1)?.append_block(Block::new(&[]));
    let count = add_argument(body, size, at)?;
    let data = add_argument(body, ty("!loom.buffer")?, at)?;
    set_predicates(double, &[Predicate::Range(count, 1.into(), 4096.into())])?;
    let start = index::constant(0, ty("!loom.offset")?).build(body, at)?;
    let elements = Typed::new(ty("!loom.view<?xf32>")?, &[count]);
    let all = buffer::view(data, start, elements).build(body, at)?;
    let own = kernel::workgroup_id(Axis::X, size).build(body, at)?;
    let x = view::load(all, &[own.into()], f32).build(body, at)?;
    let sum = scalar::addf(x, x).flags(&[Flag::Nnan]).build(body, at)?;
    view::store(sum, all, &[own.into()]).build(body, at)?;
    kernel::r#return().build(body, at)?;

    let text = loom_plugin::to_text(&module)?;
    println!("{text}");
    assert!(text.contains("scalar.addf<nnan>") && text.contains("-> view<[%"));

    let compiler = Compiler::for_target(&"amdgpu:gfx1151".parse()?)?;
    let artifact = loom_plugin::compile(&module, &compiler, &Specialization::new("double"))?;
    let launch = artifact.launch_program("double")?.evaluate(&[300])?;
    assert_eq!(launch.workgroup_count, [300, 1, 1]);
    Ok(())
}
