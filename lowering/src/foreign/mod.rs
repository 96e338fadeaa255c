//! This crate's calls into MLIR's C API and its own shim.
#![allow(unsafe_code)]

mod inspect;
pub mod ir;
mod jit;
mod llvm;
mod standard;

pub use inspect::{Disassembler, keep_lines, numbered_copy};
pub use jit::{Jit, host};
pub use llvm::{Llvm, LlvmError, LlvmTarget, Output, link_shared};
pub use standard::*;

use mlir_sys::MlirStringRef;

mod shim {
    #![allow(
        dead_code,
        non_upper_case_globals,
        non_camel_case_types,
        non_snake_case
    )]
    use mlir_sys::*;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

fn string_ref(text: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    let text = text.as_ref();
    MlirStringRef {
        data: text.as_ptr().cast(),
        length: text.len(),
    }
}
