//! The llvm dialect's attributes of debug information.

use loom_dialects::{Attr, Ctx};
use mlir_sys::*;
use std::ptr;

/// How lines are written. The numbers are those of LLVM's `DebugEmissionKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineFormat {
    Dwarf = 2,
    /// Only `.file` and `.loc`. With more, `ptxas` would not optimize.
    Directives = 3,
}

/// A compile unit. It names no folder, so the code does not depend on where it is compiled.
pub struct DebugUnit {
    ctx: Ctx,
    raw: MlirAttribute,
}

fn file(ctx: Ctx, name: &str) -> MlirAttribute {
    unsafe { mlirLLVMDIFileAttrGet(ctx.raw(), ctx.string(name).raw(), ctx.string("").raw()) }
}

fn identity(ctx: Ctx) -> MlirAttribute {
    unsafe { mlirDisctinctAttrCreate(ctx.unit().raw()) }
}

fn made(raw: MlirAttribute) -> Attr {
    unsafe { Attr::from_raw(raw) }.expect("MLIR made the attribute")
}

impl DebugUnit {
    pub fn new(ctx: Ctx, main_file: &str, format: LineFormat) -> Self {
        const LANGUAGE_C: u32 = 2;
        const NO_NAME_TABLE: u32 = 2;
        let raw = unsafe {
            mlirLLVMDICompileUnitAttrGet(
                ctx.raw(),
                identity(ctx),
                LANGUAGE_C,
                file(ctx, main_file),
                ctx.string("loom").raw(),
                true,
                format as u32,
                NO_NAME_TABLE,
                ctx.string("").raw(),
            )
        };
        Self { ctx, raw }
    }

    /// The scope of a function, which starts at a line of a file.
    pub fn function(&self, name: &str, (path, line): (&str, u32)) -> Attr {
        const OPTIMIZED_DEFINITION: u64 = 8 | 16;
        let (ctx, absent) = (self.ctx, MlirAttribute { ptr: ptr::null() });
        let (name, file) = (ctx.string(name).raw(), file(ctx, path));
        made(unsafe {
            mlirLLVMDISubprogramAttrGet(
                ctx.raw(),
                absent,
                false,
                identity(ctx),
                self.raw,
                file,
                name,
                name,
                file,
                line,
                line,
                OPTIMIZED_DEFINITION,
                mlirLLVMDISubroutineTypeAttrGet(ctx.raw(), 1, 0, ptr::null()),
                0,
                ptr::null(),
                0,
                ptr::null(),
            )
        })
    }

    /// The part of a function's scope whose lines are those of this file.
    pub fn in_file(&self, scope: Attr, path: &str) -> Attr {
        let ctx = self.ctx;
        made(unsafe {
            mlirLLVMDILexicalBlockFileAttrGet(ctx.raw(), scope.raw(), file(ctx, path), 0)
        })
    }
}
