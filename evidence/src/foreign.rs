//! LLVM's disassembler.
#![allow(unsafe_code)]

use llvm_sys::{disassembler::*, target::LLVM_InitializeAllDisassemblers};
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
