//! `.loombc`: MLIR bytecode whose producer string holds a checksum.
//!
//! MLIR writes it, and the stock tools read it, since they ignore the producer. The reader here is
//! our own. MLIR's trusts the counts and indices in a file, and a wrong one corrupts its heap. Ours
//! also pins what version 1 means: whatever a later MLIR does, it must go on reading `tests/v1`.

mod attributes;
mod cursor;
mod ops;
mod tables;

use crate::magic::{MAGIC, UPSTREAM_MAGIC, is_bytecode};
use attributes::Attributes;
use cursor::{Cursor, Read, Unreadable, require};
use loom_dialects::{Context, Ctx, Diagnostic, Diagnostics, Module, Op, ir::capture_diagnostics};
use std::ops::RangeInclusive;
use tables::Tables;

/// Of MLIR's container, which has a version apart from that of Loom's dialects.
const MLIR_VERSIONS: RangeInclusive<u64> = 5..=6;
/// The magic and a one-byte version come before the producer.
const HEADER: usize = MAGIC.len() + 1;

/// Whether the file is bytecode that MLIR's own tools did not write.
pub fn is_loom_bytecode(bytes: &[u8]) -> bool {
    is_bytecode(bytes) && !split(bytes).is_some_and(|parts| parts.1.starts_with(b"MLIR"))
}

/// The header, the producer, and what follows the producer's terminator.
fn split(bytes: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let (header, rest) = bytes.split_at_checked(HEADER)?;
    let end = rest.iter().position(|byte| *byte == 0)?;
    Some((header, &rest[..end], &rest[end + 1..]))
}

fn producer(header: &[u8], sections: &[u8]) -> String {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(header);
    checksum.update(sections);
    format!("loom crc32={:08x}", checksum.finalize())
}

/// The `.loombc` form of a module.
pub fn to_bytecode(module: Op) -> Vec<u8> {
    let plain = module.to_bytecode();
    let (header, _, sections) = split(&plain).expect("MLIR writes a header");
    let producer = producer(header, sections);
    [header, producer.as_bytes(), &[0], sections].concat()
}

/// Reads and verifies `.loombc`, or a Loom module that MLIR's own tools wrote as bytecode.
pub fn load_bytecode<'c>(
    context: &'c Context,
    name: &str,
    bytes: &[u8],
) -> Result<Module<'c>, Diagnostics> {
    crate::check_size(name, bytes)?;
    verified(name, read(context, bytes))
}

/// [`load_bytecode`], for the MLIR tools. A file that holds more than Loom goes to MLIR's reader,
/// and so must be trusted.
pub fn load_any_bytecode<'c>(
    context: &'c Context,
    name: &str,
    bytes: &[u8],
) -> Result<Module<'c>, Diagnostics> {
    match read(context, bytes) {
        Err(Unreadable::Foreign(_)) => {
            Op::parse_module(context, bytes, name).map_err(|failure| invalid(name, failure))
        }
        module => verified(name, module),
    }
}

fn verified<'c>(name: &str, module: Read<Module<'c>>) -> Result<Module<'c>, Diagnostics> {
    let module = module.map_err(|cause| Diagnostic::error(None, format!("{name}: {cause}")))?;
    (Op::of_module(&module).verify()).map_err(|failure| invalid(name, failure))?;
    Ok(module)
}

fn invalid(name: &str, mut failure: Diagnostics) -> Diagnostics {
    let summary = format!("{name}: the bytecode holds no valid module");
    failure.0.insert(0, Diagnostic::error(None, summary));
    failure
}

fn read<'c>(context: &'c Context, bytes: &[u8]) -> Read<Module<'c>> {
    let ctx = Ctx::of(context);
    let tables = Tables::read(sections(bytes)?)?;
    ctx.load_loom_dialects();
    // It holds the stand-ins that a half-read module uses, and so is dropped last.
    let scratch = Op::new_module(context, ctx.unknown_loc());
    let module = Op::new_module(context, ctx.unknown_loc());
    // What MLIR says of a damaged type would not help the user.
    let (outcome, _) = capture_diagnostics(ctx, || {
        let attributes = Attributes::new(ctx, &tables, bytes.len())?;
        let reader = ops::Reader::new(&tables, attributes, Op::of_module(&scratch).body());
        reader.read(Op::of_module(&module))
    });
    outcome.map(|()| module)
}

/// What follows a header that is in order.
fn sections(bytes: &[u8]) -> Read<Cursor<'_>> {
    if bytes.starts_with(UPSTREAM_MAGIC) {
        let cause = "this is upstream Loom's bytecode, which only the release that wrote it can \
                     read; convert it with that release's `loom-format --to=text`";
        return Err(Unreadable::Refused(cause.into()));
    }
    if !bytes.starts_with(MAGIC) {
        return Err(Unreadable::Refused("the file is not Loom bytecode".into()));
    }
    let (header, written, sections) =
        split(bytes).ok_or(Unreadable::Damaged("the header has no end"))?;
    let is_intact = !is_loom_bytecode(bytes) || written == producer(header, sections).as_bytes();
    require(is_intact, "its checksum is wrong")?;
    match Cursor(&header[MAGIC.len()..]).integer()? {
        version if MLIR_VERSIONS.contains(&version) => Ok(Cursor(sections)),
        version => Err(Unreadable::Foreign(format!(
            "version {version} of MLIR's format"
        ))),
    }
}
