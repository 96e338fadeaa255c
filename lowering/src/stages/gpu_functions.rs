//! An AMD kernel as a `gpu.func`, which is how MLIR's own conversions expect it, and back.

use crate::{amdgpu, foreign};
use loom_dialects::{Builder, Op};

/// The attributes that both forms have: their names on an `llvm.func` and on a `gpu.func`.
const KEPT: [[&str; 2]; 4] = [
    ["sym_name", "sym_name"],
    ["passthrough", "passthrough"],
    ["reqd_work_group_size", "known_block_size"],
    [amdgpu::DESCRIPTION, amdgpu::DESCRIPTION],
];

/// Gives the body and the settings of `old` to `new`, whose form is that of column `form` of [`KEPT`].
fn replace(old: Op, new: Op, form: usize, end: &str) {
    for names in KEPT {
        new.set_named_attr(names[form], old.named_attr(names[1 - form]));
    }
    new.region(0).take_body(old.region(0));
    old.erase();
    let ends = new.region(0).blocks().filter_map(|block| block.last());
    for last in ends.filter(|it| it.mlir_name().ends_with(".return")) {
        Builder::before(last).foreign(end, &[], &[], &[], 0);
        last.erase();
    }
}

fn parameter_types(function: Op) -> Vec<loom_dialects::Type> {
    let arguments = function
        .region(0)
        .entry()
        .into_iter()
        .flat_map(|it| it.arguments());
    arguments.map(|it| it.mlir_type()).collect()
}

pub fn raise_kernels(container: Op) {
    let ctx = container.ctx();
    for old in container
        .body()
        .ops()
        .filter(|op| foreign::is_amdgpu_kernel(*op))
    {
        let ty = foreign::builtin_function_type(ctx, &parameter_types(old));
        let attributes = [
            ("function_type", foreign::type_attr(ty)),
            ("gpu.kernel", ctx.unit()),
        ];
        let new = Builder::before(old).foreign("gpu.func", &[], &attributes, &[], 1);
        replace(old, new, 1, "gpu.return");
    }
}

pub fn restore_kernels(lowered: Op) {
    for old in lowered
        .body()
        .ops()
        .filter(|op| op.mlir_name() == "gpu.func")
    {
        let new = amdgpu::declare_kernel(Builder::before(old), &parameter_types(old));
        replace(old, new, 0, "llvm.return");
    }
}
