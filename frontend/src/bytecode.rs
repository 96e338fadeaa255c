//! `.loombc`: MLIR bytecode whose producer string holds a checksum.
//!
//! MLIR's reader trusts parts of its input, and ignores the producer. So the checksum keeps a
//! damaged file away from it, and the stock tools still read the file.

use loom_dialects::{Context, Diagnostic, Diagnostics, Module, Op};

const MAGIC: &[u8] = b"ML\xefR";
const UPSTREAM_MAGIC: &[u8] = b"LOOM";
/// The magic and a one-byte version come before the producer.
const HEADER: usize = MAGIC.len() + 1;

/// Whether the file starts as our bytecode, or upstream's, does.
pub fn is_bytecode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(UPSTREAM_MAGIC)
}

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

/// Reads and verifies `.loombc`, or bytecode that MLIR's own tools wrote.
pub fn load_bytecode<'c>(
    context: &'c Context,
    name: &str,
    bytes: &[u8],
) -> Result<Module<'c>, Diagnostics> {
    let refusal = |cause: &str| Diagnostic::error(None, format!("{name}: {cause}"));
    if bytes.starts_with(UPSTREAM_MAGIC) {
        let cause = "this is upstream Loom's bytecode, which only the release that wrote it can \
                     read; convert it with that release's `loom-format --to=text`";
        return Err(refusal(cause).into());
    }
    if !bytes.starts_with(MAGIC) {
        return Err(refusal("the file is not Loom bytecode").into());
    }
    let is_intact = split(bytes).is_some_and(|(header, written, sections)| {
        !is_loom_bytecode(bytes) || written == producer(header, sections).as_bytes()
    });
    if !is_intact {
        return Err(refusal("the bytecode is truncated or damaged").into());
    }
    Op::parse_module(context, bytes, name).map_err(|mut failure| {
        failure.0.insert(0, refusal("the bytecode cannot be read"));
        failure
    })
}
