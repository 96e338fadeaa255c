//! Links a CPU object as a shared library.

use crate::foreign::{LlvmError, link_shared};
use loom_dialects::{Diagnostics, Text};
use object::{LittleEndian, Object, ObjectSymbol, read::elf::ElfFile64};
use std::collections::BTreeSet;

/// The system's library that has a function which LLVM or the host lowering calls.
fn provider(function: &str) -> &'static str {
    match function {
        "malloc" | "memcpy" | "memmove" | "memset" | "memcmp" | "bcmp" => "libc.so.6",
        "printf" | "puts" | "putchar" | "fflush" => "libc.so.6",
        _ if function.starts_with("__") => "libgcc_s.so.1",
        _ => "libm.so.6",
    }
}

pub fn has_line_table(object: &[u8]) -> bool {
    let file = ElfFile64::<LittleEndian>::parse(object);
    file.is_ok_and(|it| it.section_by_name(".debug_line").is_some())
}

/// The library of an object whose imports are not known.
pub fn link_library(object: &[u8]) -> Result<Vec<u8>, Diagnostics> {
    Ok(link(object, &[])?)
}

/// The library names those of the system that it needs, so any process can load it. Only its
/// imports are left to the program.
pub fn link(object: &[u8], imports: &[Text]) -> Result<Vec<u8>, LlvmError> {
    let file = ElfFile64::<LittleEndian>::parse(object).map_err(|it| LlvmError(it.to_string()))?;
    let undefined = file.symbols().filter(ObjectSymbol::is_undefined);
    let needed: BTreeSet<_> = (undefined.filter_map(|it| it.name().ok()))
        .filter(|name| imports.iter().all(|import| import != name))
        .map(provider)
        .collect();
    // lld records only the libraries that it is given, and this machine may have none for the
    // target. Any library with the right name stands in.
    let stand_ins = needed
        .into_iter()
        .map(|name| link_shared(&[object], &["-soname", name]));
    let stand_ins = stand_ins.collect::<Result<Vec<_>, _>>()?;
    let inputs: Vec<_> = [object]
        .into_iter()
        .chain(stand_ins.iter().map(Vec::as_slice))
        .collect();
    link_shared(&inputs, &["-Bsymbolic", "--allow-shlib-undefined"])
}
