//! `loom-to-binary`.

use super::{
    LOWERED_FOR, TARGET, convert::convert_kernels, device_ops, gpu_functions, parse_target,
    required_target,
};
use crate::{
    Backend, Format, Target,
    foreign::{self, ObjectKind},
};
use loom_dialects::{Builder, Diagnostic, Diagnostics, Mapping, Op, PassOptions};
use loom_passes::guests;
use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

pub fn to_binary(module: Op, options: &PassOptions) -> Result<(), Diagnostics> {
    if module.body().ops().any(|op| op.kind().is_some()) || guests(module).next().is_some() {
        convert_kernels(module, &required_target(module, options)?, options)?;
    }
    let asked = options
        .get(TARGET.0)?
        .map(|it| parse_target(module, it))
        .transpose()?;
    let lowered_for = |op: Op| Some((op, op.named_attr(LOWERED_FOR)?.text()?));
    let containers = module
        .body()
        .ops()
        .filter(|op| op.mlir_name() == "gpu.module");
    let containers: Vec<_> = containers.filter_map(lowered_for).collect();
    if containers.is_empty() {
        return Err(module
            .error("the module has no kernel of Loom's to compile")
            .into());
    }
    let output = options.get("output")?;
    if let (Some(_), [_, (second, _), ..]) = (output, &containers[..]) {
        let message = "the option `output` names one file, and this is a second module to compile";
        return Err(second.error(message).into());
    }
    for (container, name) in containers {
        let target = parse_target(container, &name)?;
        if let Some(asked) = asked.filter(|it| *it != target) {
            let message = format!("this module was lowered for {target}, and not for {asked}");
            return Err(container.error(message).into());
        }
        let format = format_of(container, &target, options.get("format")?)?;
        let bytes = generate(container, &target, format)?;
        if let Some(path) = output {
            write(Path::new(path), &bytes).map_err(|error| {
                Diagnostic::error(None, format!("cannot write {path}: {error}"))
            })?;
            if !is_launched(module, container) {
                container.discard();
                continue;
            }
        }
        let kind = match format {
            Format::Native | Format::Library => ObjectKind::Binary,
            Format::Assembly | Format::Header => ObjectKind::Assembly,
            Format::LlvmText | Format::LlvmBitcode => ObjectKind::Offload,
        };
        let machine = (target.generator().target_attribute)(container, &target);
        foreign::replace_by_binary(container, machine, kind, &bytes);
    }
    Ok(())
}

fn is_launched(module: Op, container: Op) -> bool {
    let callees = device_ops::host_ops(module).into_iter();
    let mut callees = callees.filter_map(|op| foreign::nested_symbol(op.named_attr("kernel")?));
    callees.any(|[outer, _]| container.is_named(&outer))
}

/// A file is replaced whole or not at all.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let new = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    fs::write(&new, bytes)?;
    new.persist(&path).map(drop).map_err(|it| it.error)
}

fn format_of(at: Op, target: &Target, name: Option<&str>) -> Result<Format, Diagnostic> {
    let found = target
        .formats()
        .find(|it| name.is_none_or(|name| it.0 == name));
    found.map(|it| it.1).ok_or_else(|| {
        let known = Vec::from_iter(target.formats().map(|it| it.0)).join(", ");
        at.error(format!(
            "{target} has no format `{}`; it has {known}",
            name.unwrap_or_default()
        ))
    })
}

/// It works on a copy, so that a failure leaves the input as it was.
fn generate(container: Op, target: &Target, format: Format) -> Result<Vec<u8>, Diagnostics> {
    let ctx = container.ctx();
    let owner = ctx.scratch_module(ctx.unknown_loc());
    let lowered = Op::of_module(&owner);
    let attributes = container.attributes();
    let attributes = attributes.entries().into_iter().flatten();
    for (name, value) in attributes.filter(|it| it.0.starts_with("loom.")) {
        lowered.set_named_attr(name, Some(value));
    }
    let (builder, mut mapping) = (
        Builder::at_end(lowered.body(), container.loc()),
        Mapping::default(),
    );
    container
        .body()
        .ops()
        .for_each(|op| _ = builder.clone_op(op, &mut mapping));
    gpu_functions::restore_kernels(lowered);
    Backend::new(target).generate(lowered, format)
}
