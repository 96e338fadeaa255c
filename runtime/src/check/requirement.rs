//! `check.requires` and `check.skip_if`.

use super::Skip;
use crate::{Result, error::refuse};
use loom_dialects::{Attr, AttrValue, Field, Kind, Op};
use loom_lowering::Target;

const TARGET_PROVIDER: &str = "hal.amdgpu.target";

pub(super) fn is_requirement(op: Op) -> bool {
    op.is(Kind::CheckRequires) || op.is(Kind::CheckSkipIf)
}

/// The names of `{target = "..."}` or of `{targets = ["...", ...]}`.
fn target_names(options: &AttrValue) -> Option<Vec<&str>> {
    let AttrValue::Dict(entries) = options else {
        return None;
    };
    match entries.as_slice() {
        [(key, name)] if key == "target" => Some(vec![name.text()?]),
        [(key, AttrValue::Array(names))] if key == "targets" && !names.is_empty() => {
            names.iter().map(AttrValue::text).collect()
        }
        _ => None,
    }
}

/// Whether `op` skips its test on a device that is, or imitates, `gpu`.
pub(super) fn judge(op: Op, gpu: &Target) -> Result<Option<Skip>> {
    let provider = op.word(Field::Provider);
    let skip = |code: &str, message: String| Skip {
        provider: provider.clone().into(),
        op: op.name().trim_start_matches("check.").into(),
        code: code.into(),
        display_message: op.text(Field::Reason).map_or(message, String::from),
    };
    if provider != TARGET_PROVIDER {
        let message = format!("the requirement provider `{provider}` is unknown");
        return Ok(Some(skip("provider_not_registered", message)));
    }
    let options = op.attr(Field::Options).map(Attr::decode);
    let Some(names) = options.as_ref().and_then(target_names) else {
        refuse!("`{provider}` takes either `target = \"NAME\"` or `targets = [\"NAME\", ...]`");
    };
    let (own, wanted) = (gpu.processor.name, names.join(" or "));
    let holds = names.iter().any(|name| gpu.profile().satisfies(name));
    Ok(match (op.is(Kind::CheckRequires), holds) {
        (true, false) => Some(skip(
            "requirement_not_satisfied",
            format!("it needs {wanted}, not {own}"),
        )),
        (false, true) => Some(skip(
            "skip_predicate_matched",
            format!("it is not for {wanted}"),
        )),
        _ => None,
    })
}
