//! `loom-convert-kernels` and `loom-lower`.

use super::{LOWERED_FOR, RETARGET, gpu_functions, launches};
use crate::{Target, amdgpu, backend};
use loom_dialects::{Builder, Diagnostics, Field, Kind, Op, PassOptions, Severity};
use loom_passes::{Profile, guests, specialize_for_lowering};

/// Returns the new `gpu.module`, unless there is nothing to put in one.
pub fn convert_kernels(
    module: Op,
    target: &Target,
    options: &PassOptions,
) -> Result<Option<Op>, Diagnostics> {
    let ctx = module.ctx();
    let profile = Profile {
        retargets: options.flag(RETARGET.0)?,
        ..target.profile()
    };
    let has_code = |op: Op| op.is(Kind::KernelDef) || op.is(Kind::FuncDef) && target.cpu.is_some();
    for op in module.body().ops() {
        let is_entry = op.is(Kind::FuncDef) || op.is(Kind::CommandProgramDef);
        if is_entry && op.is_set(Field::Public) && !has_code(op) {
            let name = op.word(Field::SymName);
            let warning = op.error(format!(
                "'@{name}' has no code of its own on {target}, and is removed"
            ));
            ctx.emit(&warning.with_severity(Severity::Warning));
        }
    }
    if let Some((host, stray)) = guests(module).next() {
        let message = format!(
            "`{}` cannot be lowered inside `{}`",
            stray.name(),
            host.name()
        );
        return Err(stray.error(message).into());
    }
    specialize_for_lowering(module, &profile, has_code)?;

    let mut container = None;
    if module.body().ops().any(has_code) {
        let owner = module.scratch_sibling();
        let lowered = Op::of_module(&owner);
        let kernels = backend::convert(target, module, lowered)?;
        let new = enclose(lowered, module, target);
        launches::redirect(module, new, target, &kernels);
        container = Some(new);
    } else {
        let warning = module.error("the module has no kernel to lower");
        ctx.emit(&warning.with_severity(Severity::Warning));
    }
    let loom_ops = module.body().ops().filter(|op| op.kind().is_some());
    loom_ops.for_each(Op::discard);
    Ok(container)
}

/// Moves the ops and the attributes of `lowered` into a new `gpu.module` at the end of `module`.
fn enclose(lowered: Op, module: Op, target: &Target) -> Op {
    let ctx = module.ctx();
    ctx.load_dialect("gpu");
    let mut names = std::iter::once("loom_kernels".to_owned())
        .chain((1..).map(|it| format!("loom_kernels_{it}")));
    let name = names.find(|it| module.find_symbol(it).is_none());
    let mut attributes = vec![
        ("sym_name", ctx.string(&name.expect("some name is free"))),
        (LOWERED_FOR, ctx.string(&target.to_string())),
    ];
    let own = lowered.attributes();
    attributes.extend(own.entries().into_iter().flatten());
    let builder = Builder::at_end(module.body(), module.loc());
    let container = builder.foreign("gpu.module", &[], &attributes, &[], 1);
    let body = container.region(0).add_empty_block();
    lowered.body().ops().for_each(|op| op.move_to(body, None));
    module.set_named_attr("gpu.container_module", Some(ctx.unit()));
    container
}

pub fn lower(module: Op, target: &Target, options: &PassOptions) -> Result<(), Diagnostics> {
    if *target.generator() != amdgpu::FAMILY {
        let message = "`loom-lower` takes only AMD targets; `loom-convert-kernels` takes all";
        return Err(module.error(message).into());
    }
    let container = convert_kernels(module, target, options)?;
    container.into_iter().for_each(gpu_functions::raise_kernels);
    Ok(())
}
