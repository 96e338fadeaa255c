//! The element types as which a kernel or a command program views a buffer. A buffer has no type, so
//! nothing else notices that it was given the wrong floats.

use crate::Scalar;
use loom_dialects::{Diagnostic, Field, Kind, Op, Severity, Trait, Ty, Value};
use std::collections::HashSet;

/// A warning if `callee` views its launch argument at `position` only as floats, none of them `given`.
/// `modules` have what it reaches, and `name` is what to call the argument.
pub(crate) fn doubt(
    modules: &[Op],
    (callee, position): (&str, usize),
    (name, given): (&str, Scalar),
) -> Option<Diagnostic> {
    let parameters = definitions(modules, callee).into_iter().map(|it| {
        let values = it.int(Field::WorkloadCount).unwrap_or(0) as usize;
        it.body().arguments().nth(values + position)
    });
    let views = views_from(modules, parameters.collect::<Option<_>>()?)?;
    let mut elements = Vec::from_iter(views.iter().filter_map(|it| it.ty().element()));
    if !given.is_float() || elements.iter().any(|it| !it.is_float() || *it == given) {
        return None;
    }
    elements.sort_by_key(|it| it.name());
    elements.dedup();
    let elements = Vec::from_iter(elements.iter().map(|it| it.name())).join(" and ");
    let message = format!(
        "{name} holds {given}, but `@{callee}` views it only as {elements}; nothing converts its elements"
    );
    let warning = views.first()?.loc().error(message);
    Some(warning.with_severity(Severity::Warning))
}

/// What has the name, or provides the family.
fn definitions(modules: &[Op], name: &str) -> Vec<Op> {
    let symbols = modules.iter().flat_map(|it| it.body().ops());
    let defines = |op: &Op| {
        let provides = op.text(Field::Family).is_some_and(|it| it == name);
        !op.has(Trait::Declaration) && (provides || op.is_named(name))
    };
    symbols.filter(defines).collect()
}

fn is_storage(value: &Value) -> bool {
    value.ty() == Ty::Buffer || value.ty().as_view().is_some()
}

/// Each view that may be of these buffers. `None` if their bytes may be reached in another way.
fn views_from(modules: &[Op], mut pending: Vec<Value>) -> Option<Vec<Value>> {
    let (mut views, mut seen) = (Vec::new(), HashSet::new());
    while let Some(value) = pending.pop() {
        if !is_storage(&value) || !seen.insert(value) {
            continue;
        }
        views.extend(value.ty().as_view().map(|_| value));
        for (user, position) in value.uses() {
            pending.extend(successors(modules, user, position)?);
        }
    }
    Some(views)
}

/// The values that an operand may become.
fn successors(modules: &[Op], user: Op, position: usize) -> Option<Vec<Value>> {
    use Kind::*;
    let of = |op: Op| {
        let blocks = op.regions().flat_map(|it| it.blocks());
        Vec::from_iter(op.results().chain(blocks.flat_map(|it| it.arguments())))
    };
    if let Some(callee) = user.text(Field::Callee) {
        let arguments = user.operand_range(Field::Arguments);
        let callees = definitions(modules, &callee);
        (arguments.contains(&position) && !callees.is_empty()).then_some(())?;
        // A command program's specialization values come before its bindings.
        let parameter = |it: &Op| {
            let body = it.block(Field::Body).filter(|it| it.first().is_some())?;
            body.arguments().nth_back(arguments.end - 1 - position)
        };
        return callees.iter().map(parameter).collect();
    }
    match user.kind()? {
        BufferLoadI8U | BufferStoreI8 | BufferCopy | BufferFill | BufferCompare => None,
        _ if user.has(Trait::Renames) => Some(user.results().nth(position).into_iter().collect()),
        _ if user.successors().len() > 0 => {
            Some(user.successors().flat_map(|it| it.arguments()).collect())
        }
        _ if user.has(Trait::Terminator) => {
            user.parent().filter(|it| !it.has(Trait::Symbol)).map(of)
        }
        _ => Some(of(user)),
    }
}
