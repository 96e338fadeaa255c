//! The entry points of the shared library.
#![allow(unsafe_code)]

use mlir_sys::MlirDialectRegistry;
use std::ffi::c_char;

/// `mlir::DialectPluginLibraryInfo` and `mlir::PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo<Callback> {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: Callback,
}

fn info<Callback>(register: Callback) -> PluginInfo<Callback> {
    PluginInfo {
        api_version: 1,
        name: c"Loom".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register,
    }
}

/// The handle is one pointer, so this is also the callback that takes a `DialectRegistry *`.
#[unsafe(export_name = "loomRegisterAllDialects")]
unsafe extern "C" fn register_dialects(registry: MlirDialectRegistry) {
    unsafe { loom_dialects::insert_dialects(registry) }
}

#[unsafe(export_name = "loomRegisterAllPasses")]
extern "C" fn register_passes() {
    crate::register_passes();
}

#[unsafe(export_name = "mlirGetDialectPluginInfo")]
extern "C" fn dialect_plugin() -> PluginInfo<unsafe extern "C" fn(MlirDialectRegistry)> {
    info(register_dialects)
}

#[unsafe(export_name = "mlirGetPassPluginInfo")]
extern "C" fn pass_plugin() -> PluginInfo<extern "C" fn()> {
    info(register_passes)
}
