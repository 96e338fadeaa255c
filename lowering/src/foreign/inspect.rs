//! LLVM's disassembler, and the locations that tie instructions to source ops.

use loom_dialects::{Ctx, Loc, Op};
use mlir_sys::*;
use std::ffi::{CStr, CString, c_char, c_int, c_void};

/// Any object of LLVM's C API.
type Handle = *mut c_void;

unsafe extern "C" {
    fn LLVMInitializeAMDGPUDisassembler();
    fn LLVMCreateDisasmCPUFeatures(
        triple: *const c_char,
        processor: *const c_char,
        features: *const c_char,
        data: *mut c_void,
        tag_type: c_int,
        get_op_info: *const c_void,
        look_up_symbol: *const c_void,
    ) -> *mut c_void;
    fn LLVMDisasmInstruction(
        context: *mut c_void,
        bytes: *const u8,
        length: u64,
        address: u64,
        text: *mut c_char,
        capacity: usize,
    ) -> usize;
    fn LLVMDisasmDispose(context: *mut c_void);

    fn LLVMGetModuleContext(module: Handle) -> Handle;
    fn LLVMGetFirstFunction(module: Handle) -> Handle;
    fn LLVMGetNextFunction(function: Handle) -> Handle;
    fn LLVMGetFirstBasicBlock(function: Handle) -> Handle;
    fn LLVMGetNextBasicBlock(block: Handle) -> Handle;
    fn LLVMGetFirstInstruction(block: Handle) -> Handle;
    fn LLVMGetNextInstruction(instruction: Handle) -> Handle;
    fn LLVMGetSubprogram(function: Handle) -> Handle;
    fn LLVMInstructionGetDebugLoc(instruction: Handle) -> Handle;
    fn LLVMInstructionSetDebugLoc(instruction: Handle, location: Handle);
    fn LLVMDIBuilderCreateDebugLocation(
        context: Handle,
        line: u32,
        column: u32,
        scope: Handle,
        inlined_at: Handle,
    ) -> Handle;
}

pub struct Disassembler(*mut c_void);

impl Disassembler {
    /// LLVM's targets must be initialized, as they are once there is a [`super::Llvm`].
    pub fn for_amdgpu(processor: &str, subgroup_size: u32) -> Option<Self> {
        static INITIALIZED: std::sync::Once = std::sync::Once::new();
        INITIALIZED.call_once(|| unsafe { LLVMInitializeAMDGPUDisassembler() });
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
                null,
                null,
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
                bytes.as_ptr(),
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

/// Gives the line 0 to each instruction that has none, in the functions that have a line table.
///
/// # Safety
/// `module` is an `LLVMModuleRef`.
pub(super) unsafe fn mark_unknown_lines(module: Handle) {
    let list = |first: Handle, next: unsafe extern "C" fn(Handle) -> Handle| {
        let some = |handle: Handle| (!handle.is_null()).then_some(handle);
        std::iter::successors(some(first), move |it| some(unsafe { next(*it) }))
    };
    unsafe {
        for function in list(LLVMGetFirstFunction(module), LLVMGetNextFunction) {
            let scope = LLVMGetSubprogram(function);
            if scope.is_null() {
                continue;
            }
            let unknown = LLVMDIBuilderCreateDebugLocation(
                LLVMGetModuleContext(module),
                0,
                0,
                scope,
                std::ptr::null_mut(),
            );
            list(LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock)
                .flat_map(|block| list(LLVMGetFirstInstruction(block), LLVMGetNextInstruction))
                .filter(|it| LLVMInstructionGetDebugLoc(*it).is_null())
                .for_each(|it| LLVMInstructionSetDebugLoc(it, unknown));
        }
    }
}
