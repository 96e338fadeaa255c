//! The ops' syntax in MLIR text: their [spelling](crate::spelling) in Loom text, on MLIR's tokens.
//!
//! MLIR's parser owns names, blocks and regions, and makes an op only after its regions, so the
//! frontend's parser cannot serve here. An op that its spelling cannot hold exactly is printed in
//! MLIR's generic form.

mod draft;
mod parse;
mod print;
mod tokens;

pub use parse::parse;
pub use print::print;
