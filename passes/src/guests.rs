//! Loom ops that stand inside the ops of other dialects, where few of Loom's passes work.

use crate::host_parts::{is_closed, is_host_function};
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

/// For a pass that works on none of them.
pub(crate) fn warn_of_guests(module: Op) {
    warn(module, guests(module));
}

/// For a pass that works on those of host functions too.
pub(crate) fn warn_of_other_guests(module: Op) {
    let mut others = Vec::new();
    for (host, guest) in guests(module) {
        match is_host_function(host) {
            true => host.walk(&mut |op| {
                let guest = is_closed(op).then(|| first_guest(op)).flatten();
                others.extend(guest.map(|guest| (op, guest)));
            }),
            false => others.push((host, guest)),
        }
    }
    warn(module, others.into_iter());
}

fn warn(module: Op, guests: impl Iterator<Item = (Op, Op)>) {
    for (host, guest) in guests {
        let message = format!(
            "`{}` is left as it is: this pass does not work inside `{}`",
            guest.name(),
            host.name()
        );
        module
            .ctx()
            .emit(&guest.error(message).with_severity(Severity::Warning));
    }
}
