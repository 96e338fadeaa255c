//! The pass that leaves Loom: its result holds only MLIR's own dialects, so that stock tools can
//! finish the job.

use crate::{Target, amdgpu, foreign};
use loom_dialects::{Builder, Diagnostic, Diagnostics, Field, Kind, Op, Pass, PassOptions};
use loom_passes::{Decisions, Entry};

static LOWER: Pass = Pass {
    name: "loom-lower",
    summary: "Specializes each kernel, and replaces all Loom ops by a gpu.module of standard dialects",
    options: &[("target", "The AMD target, such as gfx1151")],
    run: lower,
};

/// Every pass of this crate.
pub static PASSES: &[&Pass] = &[&LOWER];

/// Makes this crate's passes known to textual pipelines.
pub fn register_passes() {
    PASSES.iter().for_each(|pass| pass.register());
}

fn lower(module: Op, options: &PassOptions) -> Result<(), Diagnostics> {
    let target = options
        .get("target")
        .ok_or_else(|| module.error("`loom-lower` needs a `target`"))?;
    let target =
        Target::parse(target).map_err(|error| Diagnostic::error(None, error.to_string()))?;
    if *target.generator() != amdgpu::FAMILY {
        return Err(module.error("`loom-lower` takes only AMD targets").into());
    }
    let kernels = || module.body().ops().filter(|op| op.is(Kind::KernelDef));
    if kernels().any(|kernel| Entry::of(kernel).is_none()) {
        let roots: Vec<_> = kernels()
            .map(|kernel| kernel.word(Field::SymName).to_owned())
            .collect();
        let mut decisions = Decisions::default();
        loom_passes::specialize(module, &roots, &target.profile(), &mut decisions)?;
        (decisions.warnings().iter()).for_each(|it| module.ctx().emit(it));
    }

    let ctx = module.ctx();
    ctx.load_dialect("gpu");
    let name = [("sym_name", ctx.string("loom_kernels"))];
    let container =
        Builder::at_end(module.body(), module.loc()).foreign("gpu.module", &[], &name, &[], 1);
    let body = container.region(0).add_empty_block();
    amdgpu::lower(&target, module, container)?;
    body.ops()
        .filter(|op| foreign::is_amdgpu_kernel(*op))
        .for_each(to_gpu_function);
    module
        .body()
        .ops()
        .filter(|op| op.kind().is_some())
        .for_each(Op::discard);
    module.set_named_attr("gpu.container_module", Some(ctx.unit()));
    Ok(())
}

/// Replaces a kernel's `llvm.func` by a `gpu.func` with the same body and settings.
fn to_gpu_function(function: Op) {
    let (ctx, entry) = (function.ctx(), function.body());
    let parameters: Vec<_> = entry.arguments().map(|it| it.mlir_type()).collect();
    let mut attrs = vec![
        (
            "function_type",
            foreign::type_attr(foreign::builtin_function_type(ctx, &parameters)),
        ),
        ("gpu.kernel", ctx.unit()),
    ];
    let kept = [
        ("sym_name", "sym_name"),
        ("passthrough", "passthrough"),
        ("reqd_work_group_size", "known_block_size"),
    ];
    attrs.extend(
        kept.iter()
            .filter_map(|(old, new)| Some((*new, function.named_attr(old)?))),
    );
    let end = entry.last().expect("the kernel ends in a return");
    Builder::before(end).foreign("gpu.return", &[], &[], &[], 0);
    end.erase();
    let replacement = Builder::before(function).foreign("gpu.func", &[], &attrs, &[], 1);
    replacement.region(0).take_body(function.region(0));
    function.erase();
}
