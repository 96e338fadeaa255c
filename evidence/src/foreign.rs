//! LLVM's disassembler, and the locations that tie instructions to source ops.
#![allow(unsafe_code)]

use llvm_sys::{disassembler::*, target::LLVM_InitializeAllDisassemblers};
use loom_dialects::{Ctx, Loc, Op};
use mlir_sys::*;
use std::ffi::{CStr, CString};

pub struct Disassembler(LLVMDisasmContextRef);

impl Disassembler {
    /// LLVM's targets must be initialized, as they are after a compile.
    pub fn for_amdgpu(processor: &str, subgroup_size: u32) -> Option<Self> {
        static INITIALIZED: std::sync::Once = std::sync::Once::new();
        INITIALIZED.call_once(|| unsafe { LLVM_InitializeAllDisassemblers() });
        let processor = CString::new(processor).ok()?;
        let features = CString::new(format!("+wavefrontsize{subgroup_size}")).ok()?;
        let (triple, null) = (c"amdgcn-amd-amdhsa".as_ptr(), std::ptr::null_mut());
        let raw = unsafe {
            LLVMCreateDisasmCPUFeatures(
                triple,
                processor.as_ptr(),
                features.as_ptr(),
                null,
                0,
                None,
                None,
            )
        };
        (!raw.is_null()).then(|| Self(raw))
    }

    /// The text and the size of the first instruction in `bytes`.
    pub fn decode(&mut self, bytes: &[u8]) -> Option<(String, usize)> {
        let mut text = [0u8; 256];
        let (start, capacity) = (text.as_mut_ptr().cast(), text.len());
        let size = unsafe {
            LLVMDisasmInstruction(
                self.0,
                bytes.as_ptr().cast_mut(),
                bytes.len() as u64,
                0,
                start,
                capacity,
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
        (size > 0).then(|| (text.trim().to_owned(), size))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        unsafe { LLVMDisasmDispose(self.0) }
    }
}

fn fused(loc: Loc, metadata: MlirAttribute) -> Loc {
    let fused = unsafe {
        Loc::from_raw(mlirLocationFusedGet(
            loc.ctx().raw(),
            1,
            &loc.raw(),
            metadata,
        ))
    };
    fused.expect("MLIR made the location")
}

/// A location that says the same as `loc`, and is equal to no other copy of it.
pub fn numbered_copy(loc: Loc, number: usize) -> Loc {
    fused(loc, loc.ctx().int(number as i64).raw())
}

/// Makes LLVM keep the lines of the ops in each `llvm.func` of a module.
pub fn keep_lines(ctx: Ctx, functions: impl Iterator<Item = Op>) {
    const LANGUAGE_C: u32 = 2;
    const LINE_TABLES_ONLY: u32 = 2;
    const NO_NAME_TABLE: u32 = 2;
    const OPTIMIZED_DEFINITION: u64 = 8 | 16;
    let (raw, name, empty) = (ctx.raw(), ctx.string("loom").raw(), ctx.string("").raw());
    let absent = MlirAttribute {
        ptr: std::ptr::null(),
    };
    unsafe {
        let identity = || mlirDisctinctAttrCreate(ctx.unit().raw());
        let file = mlirLLVMDIFileAttrGet(raw, name, empty);
        let unit = mlirLLVMDICompileUnitAttrGet(
            raw,
            identity(),
            LANGUAGE_C,
            file,
            name,
            true,
            LINE_TABLES_ONLY,
            NO_NAME_TABLE,
            empty,
        );
        let ty = mlirLLVMDISubroutineTypeAttrGet(raw, 1, 0, std::ptr::null());
        for function in functions {
            let none = std::ptr::null();
            let scope = mlirLLVMDISubprogramAttrGet(
                raw,
                absent,
                false,
                identity(),
                unit,
                file,
                name,
                name,
                file,
                0,
                0,
                OPTIMIZED_DEFINITION,
                ty,
                0,
                none,
                0,
                none,
            );
            function.set_loc(fused(function.loc(), scope));
        }
    }
}
