//! C and C++ translation units as Loom modules.
//!
//! A [`CxxSource`] holds a unit with all its headers. Clang parses it, a shim hands the resolved
//! syntax tree over as tables, and `import/` builds Loom ops from those.
//!
//! The rest of the compiler passes a source around as a name and bytes. So a unit has a form as
//! bytes too, which [`load`] and [`add_texts`] tell from Loom's text and bytecode.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

mod ast;
mod clang;
mod import;
mod includes;
mod machine;
mod parse;
mod source;

pub use includes::{collect_headers, has_includes};
pub use machine::Machine;
pub use source::{CxxFpModel, CxxSource, CxxStandard, Unit, has_our_layout, normalize, symbol_of};

use loom_dialects::{Context, Diagnostics, Module};
use loom_frontend::Sources;

/// Reads and verifies a module: Loom text, bytecode, or the bytes of a [`Unit`].
pub fn load<'c>(
    context: &'c Context,
    name: &str,
    bytes: &[u8],
    machine: Machine,
) -> Result<Module<'c>, Diagnostics> {
    match Unit::from_bytes(bytes) {
        Some(unit) => import::module(context, &unit, &parse::parse(&unit, machine)?, machine),
        None => loom_frontend::load(context, name, bytes),
    }
}

/// Remembers the texts that the diagnostics of what was given to [`load`] may quote.
pub fn add_texts(sources: &mut Sources, name: &str, bytes: &[u8]) {
    let Some(unit) = Unit::from_bytes(bytes) else {
        return sources.add(name, bytes);
    };
    for file in parse::files(&unit) {
        sources.add(&file.name, file.text.as_bytes());
    }
}
