//! What a pass needs to move instructions.

use super::{Function, PLACED, Value, intrinsic_of};
use inkwell::{
    attributes::{Attribute, AttributeLoc},
    basic_block::BasicBlock,
    llvm_sys::{LLVMAtomicOrdering, core::*},
    values::{AsValueRef, InstructionOpcode::*, InstructionValue, PhiValue},
};
use rustc_hash::FxHashMap;

/// Of a load or a store: it is neither volatile nor atomic.
pub fn is_plain_access(access: InstructionValue) -> bool {
    let raw = access.as_value_ref();
    unsafe {
        LLVMGetVolatile(raw) == 0
            && LLVMGetOrdering(raw) == LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }
}

/// The number in an attribute of the intrinsic that is called, if it has that attribute.
fn callee_attribute(call: InstructionValue, name: &str) -> Option<u64> {
    intrinsic_of(call)?;
    let kind = Attribute::get_named_enum_kind_id(name);
    unsafe {
        let callee = LLVMGetCalledValue(call.as_value_ref());
        let attribute = LLVMGetEnumAttributeAtIndex(callee, u32::MAX, kind);
        (!attribute.is_null()).then(|| LLVMGetEnumAttributeValue(attribute))
    }
}

/// Whether it only computes a value, and may run where it is not needed, on any operands.
pub fn is_speculatable(instruction: InstructionValue) -> bool {
    match instruction.get_opcode() {
        Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | FAdd | FSub | FMul | FNeg | ICmp
        | FCmp | Select | Trunc | ZExt | SExt | FPTrunc | FPExt | FPToUI | FPToSI | UIToFP
        | SIToFP | BitCast | Freeze | GetElementPtr | ExtractElement | InsertElement
        | ShuffleVector | ExtractValue => true,
        Call => {
            callee_attribute(instruction, "memory") == Some(0)
                && callee_attribute(instruction, "speculatable").is_some()
                && callee_attribute(instruction, "convergent").is_none()
        }
        _ => false,
    }
}

/// Whether it only computes a value, so that it may move to a later place that the same lanes reach.
/// What runs in a whole wave may not.
pub fn is_pure(instruction: InstructionValue) -> bool {
    const IN_WHOLE_WAVE: [&str; 2] = ["llvm.amdgcn.set.inactive", "llvm.amdgcn.strict.wwm"];
    match instruction.get_opcode() {
        UDiv | SDiv | URem | SRem | FDiv | FRem => true,
        Call if intrinsic_of(instruction) == Some("llvm.assume") => true,
        Call => {
            callee_attribute(instruction, "memory") == Some(0)
                && intrinsic_of(instruction).is_some_and(|it| !IN_WHOLE_WAVE.contains(&it))
        }
        _ => is_speculatable(instruction),
    }
}

impl<'a> Function<'a> {
    pub fn has_setting(self, key: &str) -> bool {
        (self.inner.get_string_attribute(AttributeLoc::Function, key)).is_some()
    }

    /// Those of each block. A branch has the one for a true condition first.
    pub fn successors(self) -> FxHashMap<BasicBlock<'a>, Vec<BasicBlock<'a>>> {
        let successors = |block: BasicBlock<'a>| unsafe {
            let end = LLVMGetBasicBlockTerminator(block.as_mut_ptr());
            let all = (0..LLVMGetNumSuccessors(end)).map(|it| LLVMGetSuccessor(end, it));
            (block, all.filter_map(|it| BasicBlock::new(it)).collect())
        };
        self.blocks().into_iter().map(successors).collect()
    }

    /// It keeps its source line.
    pub fn move_before(self, instruction: InstructionValue<'a>, place: InstructionValue<'a>) {
        let builder = self.builder(place, instruction);
        instruction.remove_from_basic_block();
        builder.inner.insert_instruction(&instruction, None);
    }

    pub fn phi(self, block: BasicBlock<'a>, ways: [(Value<'a>, BasicBlock<'a>); 2]) -> Value<'a> {
        let first = (block.get_first_instruction()).expect("a block ends with a terminator");
        let phi = self
            .at(first)
            .inner
            .build_phi(ways[0].0.ty(), "")
            .expect(PLACED);
        (ways.iter()).for_each(|(value, from)| phi.add_incoming(&[(&value.0, *from)]));
        Value(phi.as_basic_value())
    }
}

impl<'a> Value<'a> {
    /// What this phi takes from one of the blocks before its own.
    pub fn incoming_from(self, block: BasicBlock<'a>) -> Self {
        let phi = unsafe { PhiValue::new(self.raw()) };
        let way = phi.get_incomings().find(|it| it.1 == block);
        Self(way.expect("the block leads to the phi").0)
    }
}
