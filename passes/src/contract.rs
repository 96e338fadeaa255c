//! What lowering may rely on when it runs as a pass: that the module is exactly as a full
//! specialization for its target left it.
//!
//! `loom-specialize` marks the module with the target and a fingerprint of its Loom ops. If any other
//! pass, or a person, has changed those since, the module is specialized again.

use crate::{Decisions, Profile, roots::is_visible, specialize::specialize};
use loom_dialects::{Diagnostics, Field, Op, Value, ops::marks::SPECIALIZED};
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

/// It leaves out locations, and is the same after the module is printed and read again.
fn fingerprint(module: Op) -> i64 {
    let mut hasher = FxHasher::default();
    let mut numbers = FxHashMap::<Value, usize>::default();
    let mut number = |value| {
        let next = numbers.len();
        *numbers.entry(value).or_insert(next)
    };
    for symbol in module.body().ops().filter(|op| op.kind().is_some()) {
        symbol.walk(&mut |op| {
            let blocks = || op.regions().flat_map(|it| it.blocks());
            (op.mlir_name(), op.attributes().to_string()).hash(&mut hasher);
            for value in op
                .operands()
                .chain(op.results())
                .chain(blocks().flat_map(|it| it.arguments()))
            {
                (number(value), value.mlir_type().to_string()).hash(&mut hasher);
            }
            blocks().for_each(|block| block.ops().count().hash(&mut hasher));
        });
    }
    hasher.finish() as i64
}

pub(crate) fn mark(module: Op, profile: &Profile) {
    let ctx = module.ctx();
    let mut entries = vec![
        ("fingerprint", ctx.int(fingerprint(module))),
        ("target", ctx.string(&profile.name)),
    ];
    entries.extend(profile.retargets.then(|| ("retargeted", ctx.unit())));
    module.set_named_attr(SPECIALIZED, Some(ctx.dict(&entries)));
}

/// A part of the module's mark.
fn marked(module: Op, key: &str) -> Option<loom_dialects::Attr> {
    let mark = module.named_attr(SPECIALIZED)?;
    let mut entries = mark.entries()?;
    entries.find(|it| it.0 == key).map(|it| it.1)
}

/// Refuses a module whose templates and sizes have been settled for another target.
pub(crate) fn check_target(module: Op, profile: &Profile) -> Result<(), Diagnostics> {
    match marked(module, "target").and_then(|it| it.text()) {
        Some(name) if name != profile.name => {
            let message = format!(
                "the module is specialized for {name}, and not for {}",
                profile.name
            );
            Err(module.error(message).into())
        }
        _ => Ok(()),
    }
}

/// Specializes the symbols that are to become code, unless that is done, and takes the mark away.
pub fn specialize_for_lowering(
    module: Op,
    profile: &Profile,
    has_code: impl Fn(Op) -> bool,
) -> Result<(), Diagnostics> {
    check_target(module, profile)?;
    let recorded = marked(module, "fingerprint").and_then(|it| it.int());
    if recorded.is_none_or(|it| it != fingerprint(module)) {
        let profile = Profile {
            retargets: profile.retargets || marked(module, "retargeted").is_some(),
            ..profile.clone()
        };
        let symbols = module.body().ops();
        let roots = symbols.filter(|op| has_code(*op) && is_visible(*op));
        let roots: Vec<_> = roots.map(|op| op.word(Field::SymName).into()).collect();
        let mut decisions = Decisions::default();
        let outcome = specialize(module, &roots, &profile, &mut decisions);
        (decisions.warnings().iter()).for_each(|it| module.ctx().emit(it));
        outcome?;
    }
    module.set_named_attr(SPECIALIZED, None);
    Ok(())
}
