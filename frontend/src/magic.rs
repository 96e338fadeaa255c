//! The first bytes of a file, which tell bytecode from text.

pub(crate) const MAGIC: &[u8] = b"ML\xefR";
pub(crate) const UPSTREAM_MAGIC: &[u8] = b"LOOM";

/// Whether the file starts as our bytecode, or upstream's, does.
pub fn is_bytecode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(UPSTREAM_MAGIC)
}
