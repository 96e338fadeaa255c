//! The host's processor, and code that LLVM's ORC loads into this process.

use std::{
    ffi::{CStr, CString, c_char, c_void},
    ptr::{self, NonNull},
    sync::{Mutex, PoisonError},
};

type Handle = *mut c_void;

unsafe extern "C" {
    fn LLVMGetDefaultTargetTriple() -> *mut c_char;
    fn LLVMGetHostCPUName() -> *mut c_char;
    fn LLVMGetHostCPUFeatures() -> *mut c_char;
    fn LLVMDisposeMessage(message: *mut c_char);
    fn LLVMGetErrorMessage(error: Handle) -> *mut c_char;
    fn LLVMDisposeErrorMessage(message: *mut c_char);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(
        data: *const u8,
        length: usize,
        name: *const c_char,
    ) -> Handle;
    fn LLVMOrcCreateLLJIT(jit: *mut Handle, builder: Handle) -> Handle;
    fn LLVMOrcDisposeLLJIT(jit: Handle) -> Handle;
    fn LLVMOrcLLJITGetMainJITDylib(jit: Handle) -> Handle;
    fn LLVMOrcLLJITGetExecutionSession(jit: Handle) -> Handle;
    fn LLVMOrcLLJITAddObjectFile(jit: Handle, library: Handle, object: Handle) -> Handle;
    fn LLVMOrcLLJITLookup(jit: Handle, address: *mut u64, name: *const c_char) -> Handle;
    fn LLVMOrcExecutionSessionSetErrorReporter(
        session: Handle,
        report: unsafe extern "C" fn(Handle, Handle),
        data: Handle,
    );
}

unsafe fn take_text(text: *mut c_char, dispose: unsafe extern "C" fn(*mut c_char)) -> String {
    unsafe {
        let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
        dispose(text);
        copy
    }
}

/// The triple, the processor and the features of this machine.
pub fn host() -> [String; 3] {
    [
        LLVMGetDefaultTargetTriple,
        LLVMGetHostCPUName,
        LLVMGetHostCPUFeatures,
    ]
    .map(|query| unsafe { take_text(query(), LLVMDisposeMessage) })
}

unsafe fn check(error: Handle) -> Result<(), String> {
    match error.is_null() {
        true => Ok(()),
        false => Err(unsafe { take_text(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage) }),
    }
}

/// A relocatable object, linked against the libraries of this process when it is first looked into.
pub struct Jit {
    raw: Handle,
    /// Why linking failed. A lookup says only that it did.
    cause: Box<Mutex<Option<String>>>,
}

// ORC locks its session.
unsafe impl Send for Jit {}
unsafe impl Sync for Jit {}

impl Jit {
    /// LLVM must have been set up, by making an [`super::Llvm`].
    pub fn load(object: &[u8]) -> Result<Self, String> {
        unsafe extern "C" fn report(data: Handle, error: Handle) {
            let (cause, error) = unsafe { (&*data.cast::<Mutex<Option<String>>>(), check(error)) };
            *cause.lock().unwrap_or_else(PoisonError::into_inner) = error.err();
        }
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
                object.as_ptr(),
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

    /// The address of a symbol, which is valid as long as `self`.
    pub fn lookup(&self, name: &str) -> Result<NonNull<u8>, String> {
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
        _ = unsafe { check(LLVMOrcDisposeLLJIT(self.raw)) };
    }
}
