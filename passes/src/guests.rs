//! Loom ops that stand inside the ops of other dialects, where Loom's passes do not work.

use loom_dialects::{Op, Severity, Trait, ops::marks::RAISED};

/// The first such op in `host`. Those of a kernel that has been raised have their copies elsewhere.
fn first_guest(host: Op) -> Option<Op> {
    let is_raised = |op: Op| op.named_attr(RAISED).is_some();
    let inner = || {
        host.regions()
            .flat_map(|it| it.blocks())
            .flat_map(|it| it.ops())
    };
    let has_raised = inner().any(is_raised);
    let mut remaining =
        inner().filter(|op| !(is_raised(*op) || has_raised && op.has(Trait::Symbol)));
    remaining.find_map(|op| op.kind().map(|_| op).or_else(|| first_guest(op)))
}

/// Each op of another dialect in `module` that holds Loom ops, and the first of them.
pub fn guests(module: Op) -> impl Iterator<Item = (Op, Op)> {
    let hosts = module.body().ops().filter(|op| op.kind().is_none());
    hosts.filter_map(|host| Some((host, first_guest(host)?)))
}

pub(crate) fn warn_of_guests(module: Op) {
    for (host, guest) in guests(module) {
        let message = format!(
            "`{}` is left as it is: Loom's passes do not work inside `{}`",
            guest.name(),
            host.name()
        );
        module
            .ctx()
            .emit(&guest.error(message).with_severity(Severity::Warning));
    }
}
