//! Loom text and bytecode, to and from the dialects.
//!
//! One table, the `spelling` of each op in ODS, drives both the parser and the printer.

mod bytecode;
mod export;
mod extras;
mod indent;
mod lexer;
mod magic;
mod outline;
mod parse;
mod print;
mod schema;
mod sources;
mod suggest;
mod synopsis;

pub use bytecode::{is_loom_bytecode, load_any_bytecode, load_bytecode, to_bytecode};
pub use export::{export, foreign_op};
pub use indent::indent;
pub use magic::is_bytecode;
pub use outline::{Definition, Name, Outline, Reading, Sort, read_outline};
pub use parse::parse_attribute;
pub use print::{print, print_attribute};
pub use schema::{config_schema, unresolved_configs};
pub use sources::{Sources, check_size, decode, lfs_pointer_refusal};
pub use suggest::did_you_mean;
pub use synopsis::synopsis;

use loom_dialects::{Context, Diagnostics, Module, spelling};

/// Reads and verifies a module, as bytecode if it starts like bytecode and otherwise as text.
/// `name` is the file that diagnostics and locations speak of.
pub fn load<'c>(context: &'c Context, name: &str, bytes: &[u8]) -> Result<Module<'c>, Diagnostics> {
    match is_bytecode(bytes) {
        true => load_bytecode(context, name, bytes),
        false => load_text(context, name, bytes),
    }
}

/// Parses and verifies Loom text, in UTF-8 or, with a byte-order mark, UTF-16.
pub fn load_text<'c>(
    context: &'c Context,
    name: &str,
    bytes: &[u8],
) -> Result<Module<'c>, Diagnostics> {
    parse::module(context, name, &decode(name, bytes)?)
}
