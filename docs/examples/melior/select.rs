//! Selects a template provider in a melior context of our own, and compiles a module of that context.
//!
//! `cargo run --release -p loom-plugin --example select`

use loom_plugin::{Compiler, Specialization};
use melior::{Context, pass::PassManager, utility::parse_pass_pipeline};
use std::error::Error;

const SOURCE: &str = "
template.decl @lanes() -> (i32)

template.def<@lanes> requires [#target.subgroup.size<64>] priority(1) @wide() -> (i32) {
  %wide = scalar.constant 64 : i32
  template.return %wide : i32
}

template.def<@lanes> @narrow() -> (i32) {
  %narrow = scalar.constant 32 : i32
  template.return %narrow : i32
}

func.def public @ask() -> (i32) {
  %lanes = template.apply<@lanes>() : () -> (i32)
  func.return %lanes : i32
}
";

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::new();
    loom_plugin::register(&context);

    for (target, lanes) in [("gfx1151", 32), ("gfx942", 64)] {
        let mut module = loom_plugin::import(&context, "lanes.loom", SOURCE.as_bytes())?;
        let passes = PassManager::new(&context);
        let pipeline =
            format!("builtin.module(loom-select-templates{{target={target}}},loom-prune)");
        parse_pass_pipeline(passes.as_operation_pass_manager(), &pipeline)?;
        passes.run(&mut module)?;

        let text = loom_plugin::export(&module)?;
        println!("// {target}\n{text}");
        assert!(text.contains(&format!("scalar.constant {lanes}")) && !text.contains("template."));
    }

    let module = loom_plugin::import(&context, "axpy.loom", include_bytes!("../axpy.loom"))?;
    let compiler = Compiler::for_target(&"amdgpu:gfx1151".parse()?)?;
    let artifact = loom_plugin::compile(&module, &compiler, &Specialization::new("axpy"))?;
    assert!(artifact.bytes().starts_with(b"\x7fELF"));
    assert_eq!(
        artifact
            .launch_program("axpy")?
            .evaluate(&[1000])?
            .workgroup_count,
        [4, 1, 1]
    );
    Ok(())
}
