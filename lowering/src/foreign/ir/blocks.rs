//! Blocks, addresses and source lines, and what LLVM's analyses know of a whole function.

use super::{Function, Value};
use crate::foreign::shim::*;
use inkwell::{
    basic_block::BasicBlock,
    llvm_sys::{LLVMOpcode, LLVMTypeKind, core::*, debuginfo::*},
    values::{AsValueRef, BasicValueEnum, InstructionOpcode as Opcode, InstructionValue},
};
use rustc_hash::FxHashSet;
use std::{ffi::c_void, ptr};

/// What an analysis of the shim visits.
fn visited(analysis: impl FnOnce(LoomVisitor, *mut c_void)) -> Vec<*mut c_void> {
    unsafe extern "C" fn push(found: *mut c_void, data: *mut c_void) {
        unsafe { (*data.cast::<Vec<*mut c_void>>()).push(found) }
    }
    let mut all = Vec::new();
    analysis(Some(push), (&raw mut all).cast());
    all
}

impl<'a> Function<'a> {
    pub fn blocks(self) -> Vec<BasicBlock<'a>> {
        self.inner.get_basic_blocks()
    }

    pub fn blocks_in_loops(self) -> Vec<BasicBlock<'a>> {
        let function = self.inner.as_value_ref().cast();
        let blocks =
            visited(|visit, data| unsafe { loomLlvmVisitLoopBlocks(function, visit, data) });
        (blocks
            .into_iter()
            .filter_map(|raw| unsafe { BasicBlock::new(raw.cast()) }))
        .collect()
    }

    /// Those that may differ between the lanes of a wave.
    pub fn divergent_values(self) -> FxHashSet<Value<'a>> {
        let function = self.inner.as_value_ref().cast();
        let values = visited(|visit, data| unsafe {
            loomLlvmVisitDivergentValues(self.machine, function, visit, data)
        });
        values
            .into_iter()
            .filter_map(|raw| Value::new(raw.cast()))
            .collect()
    }

    /// Gives the line 0 to each instruction that has none, if the function has a line table.
    pub fn mark_unknown_lines(self) {
        let Some(scope) = self.inner.get_subprogram() else {
            return;
        };
        let context = self.module.get_context().raw();
        let unknown = unsafe {
            LLVMDIBuilderCreateDebugLocation(context, 0, 0, scope.as_mut_ptr(), ptr::null_mut())
        };
        let instructions = self
            .inner
            .get_basic_block_iter()
            .flat_map(|it| it.get_instructions());
        for instruction in instructions.filter(|it| it.get_debug_location().is_none()) {
            unsafe { LLVMInstructionSetDebugLoc(instruction.as_value_ref(), unknown) }
        }
    }
}

impl<'a> Value<'a> {
    /// `None` if the instruction has no result.
    pub fn result_of(instruction: InstructionValue<'a>) -> Option<Self> {
        Self::new(instruction.as_value_ref())
    }

    /// `None` if there is no such operand, or it is no data.
    pub fn operand_of(instruction: InstructionValue<'a>, index: u32) -> Option<Self> {
        instruction.get_operand(index)?.value().map(Self)
    }

    /// [`Value::users`], with those that have no result.
    pub fn reading_instructions(self) -> impl Iterator<Item = InstructionValue<'a>> {
        self.readers()
            .map(|raw| unsafe { InstructionValue::new(raw) })
    }

    /// `None` unless it is a pointer.
    pub fn address_space(self) -> Option<u32> {
        let is_pointer = self.0.is_pointer_value();
        is_pointer.then(|| unsafe { LLVMGetPointerAddressSpace(LLVMTypeOf(self.raw())) })
    }

    /// A pointer and a number of bytes, if it is their sum. It may be a constant.
    pub fn pointer_and_offset(self) -> Option<[Self; 2]> {
        let raw = self.raw();
        unsafe {
            let is_constant_sum = !LLVMIsAConstantExpr(raw).is_null()
                && LLVMGetConstOpcode(raw) == LLVMOpcode::LLVMGetElementPtr;
            let is_in_bytes = (is_constant_sum || self.is(Opcode::GetElementPtr))
                && LLVMGetGEPSourceElementType(raw)
                    == LLVMInt8TypeInContext(LLVMGetTypeContext(LLVMTypeOf(raw)));
            is_in_bytes.then(|| [0, 1].map(|index| Self::built(LLVMGetOperand(raw, index))))
        }
    }

    /// The length of the array of bytes that an `alloca` gives.
    pub fn allocated_bytes(self) -> Option<u64> {
        self.is(Opcode::Alloca).then_some(())?;
        unsafe {
            let ty = LLVMGetAllocatedType(self.raw());
            let is_array = LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMArrayTypeKind;
            let byte = LLVMInt8TypeInContext(LLVMGetTypeContext(ty));
            (is_array && LLVMGetElementType(ty) == byte).then(|| LLVMGetArrayLength2(ty))
        }
    }

    /// A scalar integer constant, extended with its sign.
    pub fn signed_int(self) -> Option<i64> {
        match self.0 {
            BasicValueEnum::IntValue(int) => int.get_sign_extended_constant(),
            _ => None,
        }
    }
}
