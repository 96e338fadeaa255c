//! The attribute that says for which target a module's templates and sizes have been settled.

use crate::Profile;
use loom_dialects::{Attr, Diagnostic, Op, Text, ops::marks::SPECIALIZED};

/// A part of the module's mark.
pub(crate) fn part(module: Op, key: &str) -> Option<Attr> {
    let mark = module.named_attr(SPECIALIZED)?;
    let mut entries = mark.entries()?;
    entries.find(|it| it.0 == key).map(|it| it.1)
}

pub(crate) fn target(module: Op) -> Option<Text> {
    part(module, "target")?.text()
}

pub(crate) fn set(module: Op, profile: &Profile, fingerprint: Option<i64>) {
    let ctx = module.ctx();
    let mut entries = Vec::from_iter(fingerprint.map(|it| ("fingerprint", ctx.int(it))));
    entries.push(("processor", ctx.string(&profile.processor)));
    entries.push(("subgroup_size", ctx.int(profile.subgroup_size.into())));
    entries.extend(profile.retargets.then(|| ("retargeted", ctx.unit())));
    entries.push(("target", ctx.string(&profile.name)));
    module.set_named_attr(SPECIALIZED, Some(ctx.dict(&entries)));
}

/// Refuses a module that is settled for a target on which code has another meaning. What suits a family
/// suits its members, and what suits a GPU suits a CPU that imitates it.
pub(crate) fn check(module: Op, profile: &Profile) -> Result<(), Diagnostic> {
    let processor = part(module, "processor").and_then(Attr::text);
    let is_alike = processor.is_some_and(|it| profile.satisfies(&it))
        && part(module, "subgroup_size").and_then(Attr::int) == Some(profile.subgroup_size.into());
    match target(module) {
        Some(name) if name != profile.name && !is_alike => Err(module.error(format!(
            "the module is specialized for {name}, and not for {}",
            profile.name
        ))),
        _ => Ok(()),
    }
}

/// Gives `output`, which holds symbols of `input`, the target that `input` is settled for.
pub(crate) fn inherit(output: Op, input: Op) -> Result<(), Diagnostic> {
    match (target(output), target(input)) {
        (Some(first), Some(second)) if first != second => Err(input.error(format!(
            "the module is specialized for {second}, and another input for {first}"
        ))),
        (None, Some(_)) => {
            output.set_named_attr(SPECIALIZED, input.named_attr(SPECIALIZED));
            Ok(())
        }
        _ => Ok(()),
    }
}
