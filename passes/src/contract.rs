//! What lowering may rely on when it runs as a pass: that the module is exactly as a full
//! specialization for its target left it.
//!
//! A pass that is given a target marks the module with it, since what it settles holds for no other.
//! `loom-specialize` adds a fingerprint of the Loom ops if it has left none of their code undone. If any
//! other pass, or a person, has changed those since, the module is specialized again.

use crate::{Decisions, Profile, mark, specialize::specialize, symbols};
use loom_dialects::{Attr, Diagnostics, Op, Value, ops::marks::SPECIALIZED};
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

/// `is_whole` says that every kernel and function of the module is ready to lower.
pub(crate) fn record(module: Op, profile: &Profile, is_whole: bool) {
    mark::set(module, profile, is_whole.then(|| fingerprint(module)));
}

/// Leaves only the Loom symbols that `roots` need, specialized, and takes the mark away.
pub fn specialize_for_lowering(
    module: Op,
    profile: &Profile,
    roots: &[String],
) -> Result<(), Diagnostics> {
    mark::check(module, profile)?;
    let is_ready = mark::target(module).is_some_and(|it| it == profile.name)
        && mark::part(module, "fingerprint").and_then(Attr::int) == Some(fingerprint(module));
    if !is_ready {
        let profile = Profile {
            retargets: profile.retargets || mark::part(module, "retargeted").is_some(),
            ..profile.clone()
        };
        let mut decisions = Decisions::default();
        let outcome = specialize(module, roots, &profile, &mut decisions);
        (decisions.warnings().iter()).for_each(|it| module.ctx().emit(it));
        outcome?;
    }
    // What only other dialects name has not been specialized.
    symbols::keep_reached(module, &symbols::with_retained(module, roots), |_| true);
    module.set_named_attr(SPECIALIZED, None);
    Ok(())
}
