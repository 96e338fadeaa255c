//! Code that LLVM's ORC loads into this process. This is the crate's one foreign interface.
#![allow(unsafe_code)]

use llvm_sys::{
    core::LLVMCreateMemoryBufferWithMemoryRangeCopy,
    error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage},
    orc2::{LLVMOrcExecutionSessionSetErrorReporter, lljit::*},
};
use loom_core::cpu_symbols;
use loom_devices::Symbols;
use std::{
    ffi::{CStr, CString, c_void},
    ptr::{self, NonNull},
    sync::{Mutex, PoisonError},
};

unsafe fn check(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let copy = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(copy)
    }
}

/// A relocatable object, linked against the libraries of this process when it is first looked into.
struct Jit {
    raw: LLVMOrcLLJITRef,
    /// Why linking failed. A lookup says only that it did.
    cause: Box<Mutex<Option<String>>>,
}

// ORC locks its session.
unsafe impl Send for Jit {}
unsafe impl Sync for Jit {}

pub(crate) fn load(object: &[u8]) -> Result<Box<dyn Symbols>, String> {
    let jit = Jit::load(object)?;
    jit.signal(cpu_symbols::INITIALIZE);
    Ok(Box::new(jit))
}

impl Jit {
    fn load(object: &[u8]) -> Result<Self, String> {
        extern "C" fn report(data: *mut c_void, error: LLVMErrorRef) {
            let (cause, error) = unsafe { (&*data.cast::<Mutex<Option<String>>>(), check(error)) };
            *cause.lock().unwrap_or_else(PoisonError::into_inner) = error.err();
        }
        loom_lowering::initialize_llvm();
        unsafe {
            let mut raw = ptr::null_mut();
            check(LLVMOrcCreateLLJIT(&mut raw, ptr::null_mut()))?;
            let jit = Self {
                raw,
                cause: Box::default(),
            };
            let cause = ptr::from_ref(&*jit.cause).cast_mut().cast();
            LLVMOrcExecutionSessionSetErrorReporter(
                LLVMOrcLLJITGetExecutionSession(raw),
                report,
                cause,
            );
            let object = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                object.as_ptr().cast(),
                object.len(),
                c"loom".as_ptr(),
            );
            check(LLVMOrcLLJITAddObjectFile(
                raw,
                LLVMOrcLLJITGetMainJITDylib(raw),
                object,
            ))?;
            Ok(jit)
        }
    }

    /// Runs the handlers of an event, if the object has any. ORC does not read their sections.
    fn signal(&self, event: &str) {
        if let Ok(handler) = self.lookup(event) {
            unsafe { handler.cast::<unsafe extern "C" fn()>().read()() }
        }
    }
}

impl Symbols for Jit {
    fn lookup(&self, name: &str) -> Result<NonNull<u8>, String> {
        let (name, mut address) = (CString::new(name).map_err(|error| error.to_string())?, 0);
        let found = unsafe { check(LLVMOrcLLJITLookup(self.raw, &mut address, name.as_ptr())) };
        let cause = self.cause.lock().unwrap_or_else(PoisonError::into_inner);
        found.map_err(|error| cause.clone().unwrap_or(error))?;
        NonNull::new(ptr::with_exposed_provenance_mut(address as usize))
            .ok_or_else(|| "its address is null".into())
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        self.signal(cpu_symbols::FINALIZE);
        _ = unsafe { check(LLVMOrcDisposeLLJIT(self.raw)) };
    }
}
