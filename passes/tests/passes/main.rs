//! The linker, facts and specialization, through their interface.

mod corpus;
mod evaluate;
mod generate;
mod interpret;
mod order;
mod random;
mod soundness;

use loom_dialects::{Context, Module, Op};
use loom_passes::{FragmentSizes, Input, InputRole, Profile};

fn profile() -> Profile {
    Profile {
        name: "amdgpu:gfx1151".into(),
        processor: "gfx1151".into(),
        families: vec!["gfx11-generic".into()],
        known: &[("gfx1151", Some(32)), ("gfx11-generic", None)],
        refused: &[],
        retargets: false,
        subgroup_size: 32,
        subgroup_sizes: vec![32, 64],
        processor_modes: &["wgp"],
        max_workgroup_size: 1024,
        max_workgroup_count: [i32::MAX as u32, 65535, 65535],
        max_grid_size: [u32::MAX; 3],
        fragment_sizes: FragmentSizes(|_| Err("these tests have no matrices".into())),
    }
}

fn load<'c>(context: &'c Context, name: &str, source: impl AsRef<[u8]>) -> Module<'c> {
    let source = source.as_ref();
    loom_frontend::load(context, name, source).unwrap_or_else(|errors| {
        let line = errors.0[0].span.as_ref().map_or(1, |it| it.line as usize);
        let text = String::from_utf8_lossy(source);
        panic!(
            "{errors}\n{}",
            text.lines().nth(line - 1).unwrap_or_default()
        )
    })
}

fn input(module: &Module, role: InputRole) -> Input {
    let (module, name) = (Op::of_module(module), String::new());
    Input { module, name, role }
}
