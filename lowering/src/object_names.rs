//! The names that an ELF object cannot give to what a program exports.

use crate::{KernelInfo, walk::Symbols};
use loom_dialects::{Diagnostic, Op};
use rustc_hash::FxHashSet;

/// `symbol` is what `op` is called in the object.
pub fn check_for_linker(op: Op, symbol: &str) -> Result<(), Diagnostic> {
    match symbol {
        "_GLOBAL_OFFSET_TABLE_" => Err(unlinkable(op, symbol, "the linker defines that symbol")),
        _ => Ok(()),
    }
}

/// Only the user's own link can give a symbol a version, so a shared object of ours has none.
pub fn check_unversioned(lowered: Op) -> Result<(), Diagnostic> {
    let mut named = (lowered.body().ops()).filter_map(|op| Some((op, op.symbol_name()?)));
    let cause = "to a linker, `@` starts the version of a symbol";
    match named.find(|it| it.1.contains('@')) {
        Some((op, name)) => Err(unlinkable(op, &name, cause)),
        None => Ok(()),
    }
}

fn unlinkable(op: Op, symbol: &str, cause: &str) -> Diagnostic {
    op.error(format!("{symbol:?} cannot be linked: {cause}"))
}

/// Refuses an export whose name the lowering has also given to a part of a kernel. `derived` are the
/// suffixes of the symbols that the code generator adds for each function.
pub fn check_distinct(
    symbols: &Symbols,
    kernels: &[KernelInfo],
    derived: &[&str],
) -> Result<(), Diagnostic> {
    let lowered = symbols.lowered.block().ops();
    let named = Vec::from_iter(lowered.filter_map(|op| Some((op.symbol_name()?, op))));
    let mut seen = FxHashSet::default();
    let repeated = Vec::from_iter(named.iter().filter(|it| !seen.insert(it.0.as_str())));
    let is_derived = |name: &str| {
        let mut stems = derived.iter().filter_map(|it| name.strip_suffix(it));
        stems.any(|it| seen.contains(it))
    };
    let derivable = named.iter().filter(|it| is_derived(&it.0));
    let Some((name, op)) = repeated.into_iter().chain(derivable).next() else {
        return Ok(());
    };
    let kernel = kernels.iter().find(|it| it.name == name.as_str());
    let op = kernel.map_or(*op, |it| symbols.source[it.symbol.as_str()]);
    Err(made_by_the_compiler(op, name))
}

pub fn made_by_the_compiler(op: Op, name: &str) -> Diagnostic {
    op.error(format!(
        "`{name}` is also the name of a symbol that the compiler makes"
    ))
}
