//! `loom-convert-kernels` and `loom-lower`.

use super::{LOWERED_FOR, RETARGET, cpu_calls, gpu_functions, launches};
use crate::{Target, amdgpu, backend};
use loom_dialects::{Builder, Diagnostic, Diagnostics, Field, Op, PassOptions, Severity};
use loom_passes::{
    Profile, guests, outline_host_parts,
    roots::{self, RootKind},
    specialize_for_lowering,
};

/// The symbols that the option `root` names, or else those that `loom-compile` would choose.
fn roots_of(module: Op, target: &Target, options: &PassOptions) -> Result<Vec<String>, Diagnostic> {
    let has_code =
        |kind| kind == RootKind::Kernel || kind == RootKind::Function && target.cpu.is_some();
    let named = roots::named(module, options)?;
    for op in named.iter().filter_map(|it| module.find_symbol(it)) {
        if !roots::kind(op).is_some_and(has_code) {
            let name = op.word(Field::SymName);
            return Err(op.error(format!("'@{name}' has no code of its own on {target}")));
        }
    }
    if !named.is_empty() {
        return Ok(named);
    }
    let defaults = module.body().ops().filter(|op| roots::is_default(*op));
    let defaults = defaults.filter_map(|op| Some((roots::kind(op)?, op.symbol_name()?.into())));
    Ok(roots::choose(defaults, has_code))
}

/// Lowering removes all of Loom's symbols, also those that others may still expect.
fn warn_of_losses(module: Op, target: &Target, roots: &[String]) {
    let warn =
        |op: Op, message| (op.ctx()).emit(&op.error(message).with_severity(Severity::Warning));
    for op in module.body().ops().filter(|op| op.is_set(Field::Public)) {
        let name = op.word(Field::SymName);
        let why = match roots::kind(op) {
            _ if roots.iter().any(|it| *it == name) => continue,
            Some(RootKind::Function) if target.cpu.is_some() => "is not among the roots".into(),
            Some(_) => format!("has no code of its own on {target}"),
            None => continue,
        };
        warn(op, format!("'@{name}' {why}, and is removed"));
    }
    for (op, name) in module.foreign_references() {
        if op.kind().is_none()
            && module
                .find_symbol(&name)
                .is_some_and(|it| it.kind().is_some())
        {
            warn(
                op,
                format!("this names '@{name}', which lowering takes out of the module"),
            );
        }
    }
}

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
    let mut roots = roots_of(module, target, options)?;
    if let Some(stray) =
        (module.body().ops()).find(|op| op.kind().is_some_and(|it| !it.is_top_level()))
    {
        let message = format!(
            "`{}` cannot be lowered outside a kernel or a function",
            stray.name()
        );
        return Err(stray.error(message).into());
    }
    let parts = match target.is_for_a_host() {
        true => outline_host_parts(module)?,
        false => Vec::new(),
    };
    roots.extend(parts.iter().map(|it| it.symbol.clone()));
    if let Some((host, stray)) = guests(module).next() {
        let message = format!(
            "`{}` cannot be lowered inside `{}`",
            stray.name(),
            host.name()
        );
        return Err(stray.error(message).into());
    }
    launches::settle_shared_bytes(module);
    warn_of_losses(module, target, &roots);
    specialize_for_lowering(module, &profile, &roots)?;

    let mut container = None;
    if !roots.is_empty() {
        let owner = module.scratch_sibling();
        let lowered = Op::of_module(&owner);
        let kernels = backend::convert(target, module, lowered)?;
        let new = enclose(lowered, module, target);
        launches::redirect(module, new, target, &kernels)?;
        (parts.iter()).try_for_each(|part| cpu_calls::call_part(module, part))?;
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
