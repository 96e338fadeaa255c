//! The symbols that can be compiled, and those that are when nothing is named.

use crate::symbols::is_retained;
use loom_dialects::{Diagnostic, Field, Kind, Op, PassOptions};

/// The kinds of symbol that a request can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RootKind {
    /// A `kernel.def`, for `Module::compile`.
    Kernel,
    /// A `command.program.def`, for `Module::prepare`.
    CommandProgram,
    /// A `func.def`, for `Module::compile` with the `cpu` target.
    Function,
}

/// Each kind before those that it may launch or call.
pub const PRECEDENCE: [RootKind; 3] = [
    RootKind::CommandProgram,
    RootKind::Kernel,
    RootKind::Function,
];

pub fn kind(op: Op) -> Option<RootKind> {
    match op.kind()? {
        Kind::KernelDef => Some(RootKind::Kernel),
        Kind::CommandProgramDef => Some(RootKind::CommandProgram),
        Kind::FuncDef => Some(RootKind::Function),
        _ => None,
    }
}

pub(crate) fn is_entry(op: Op) -> bool {
    kind(op).is_some()
}

/// Whether its module offers it as a product: a kernel, or a `public` or `retain` entry.
pub fn is_default(op: Op) -> bool {
    let is_marked = || op.is_set(Field::Public) || op.is_set(Field::Retain);
    kind(op).is_some_and(|kind| kind == RootKind::Kernel || is_marked())
}

/// Whether a pass keeps it: a default root, or a symbol that the linker would have added to those.
pub(crate) fn is_visible(op: Op) -> bool {
    is_default(op) || is_retained(op)
}

/// One product has roots of one kind. Of the default roots, this gives all of the first kind in
/// [`PRECEDENCE`] that is wanted and has any.
pub fn choose<T>(
    defaults: impl Iterator<Item = (RootKind, T)>,
    is_wanted: impl Fn(RootKind) -> bool,
) -> Vec<T> {
    let wanted = Vec::from_iter(defaults.filter(|(kind, _)| is_wanted(*kind)));
    let has_any = |first: &RootKind| wanted.iter().any(|(kind, _)| kind == first);
    let first = PRECEDENCE.into_iter().find(has_any);
    let chosen = wanted.into_iter().filter(|(kind, _)| Some(*kind) == first);
    chosen.map(|(_, root)| root).collect()
}

/// The symbols that a pass's option `root` names, each of which must be one of Loom's.
pub fn named(module: Op, options: &PassOptions) -> Result<Vec<String>, Diagnostic> {
    let find = |name: &str| {
        let name = name.trim_start_matches('@');
        match module.find_symbol(name) {
            Some(op) if op.kind().is_some() => Ok(name.to_owned()),
            Some(op) => Err(op.error(format!("root symbol '@{name}' is not one of Loom's"))),
            None => {
                let message = format!("root symbol '@{name}' was not found");
                Err(Diagnostic::error(None, message))
            }
        }
    };
    options.all("root").map(find).collect()
}
