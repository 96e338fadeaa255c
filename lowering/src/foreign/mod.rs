//! This crate's calls into MLIR's C API and its own shim.
#![allow(unsafe_code)]

mod debug;
pub mod ir;
mod llvm;
mod standard;

pub use debug::{DebugUnit, LineFormat};
pub use llvm::{
    Llvm, LlvmError, LlvmTarget, Output, host, initialize_llvm, link_shared, link_wasm,
};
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
