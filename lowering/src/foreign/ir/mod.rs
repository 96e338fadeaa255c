//! Handles on LLVM IR, for the guards and for our own passes.
//!
//! inkwell gives scalars and vectors different types, and a guard treats them alike. So a [`Value`]
//! here is either, and each method works on every lane.

mod blocks;
mod builder;
mod motion;

pub use motion::{is_plain_access, is_pure, is_speculatable, operands};

use super::shim::*;
use inkwell::{
    attributes::{Attribute, AttributeLoc},
    llvm_sys::{LLVMAtomicOrdering, LLVMCallConv, LLVMTypeKind, core::*, prelude::LLVMValueRef},
    module::Module,
    types::{AsTypeRef, BasicType, BasicTypeEnum, VectorType},
    values::{
        AsValueRef, BasicValue, BasicValueEnum, FunctionValue, InstructionOpcode as Opcode,
        InstructionValue,
    },
};
use std::{ffi::c_void, iter::successors};

pub type Type<'a> = BasicTypeEnum<'a>;

/// A kind of node in the graph from which LLVM selects instructions.
#[derive(Clone, Copy)]
pub enum Node {
    /// A sum or a difference that takes a carry.
    Carry,
    Negation,
    Fma,
    Select,
}

/// A function that has a body.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    module: &'a Module<'a>,
    /// The target machine that will compile it.
    machine: *mut c_void,
    inner: FunctionValue<'a>,
}

impl<'a> Function<'a> {
    pub(super) fn all_in(module: &'a Module<'a>, machine: *mut c_void) -> Vec<Self> {
        let defined = (module.get_functions()).filter(|it| it.count_basic_blocks() > 0);
        defined
            .map(|inner| Self {
                module,
                machine,
                inner,
            })
            .collect()
    }

    /// The results of its instructions, as they are now and in their order.
    pub fn values(self) -> Vec<Value<'a>> {
        (self.inner.get_basic_block_iter())
            .flat_map(|block| block.get_instructions())
            .filter_map(|it| Value::new(it.as_value_ref()))
            .collect()
    }

    /// Builds in front of the instruction that gives `value`, with its source line.
    pub fn before(self, value: Value<'a>) -> Builder<'a> {
        let instruction = value.instruction().expect("an instruction gives the value");
        self.builder(instruction, instruction)
    }

    /// Builds in front of each `fence`.
    pub fn before_fences(self) -> Vec<Builder<'a>> {
        (self.inner.get_basic_block_iter())
            .flat_map(|block| block.get_instructions())
            .filter(|it| it.get_opcode() == Opcode::Fence)
            .map(|fence| self.builder(fence, fence))
            .collect()
    }

    /// Builds after each fence or atomic access that acquires. The name is that of the intrinsic that
    /// is called just before it.
    pub fn after_acquires(self) -> Vec<(Builder<'a>, Option<&'static str>)> {
        use LLVMAtomicOrdering::*;
        let acquires = |instruction: &InstructionValue| {
            let raw = instruction.as_value_ref();
            let orderings = match instruction.get_opcode() {
                Opcode::Fence | Opcode::Load | Opcode::AtomicRMW => {
                    [unsafe { LLVMGetOrdering(raw) }; 2]
                }
                Opcode::AtomicCmpXchg => unsafe {
                    [
                        LLVMGetCmpXchgSuccessOrdering(raw),
                        LLVMGetCmpXchgFailureOrdering(raw),
                    ]
                },
                _ => return false,
            };
            orderings.iter().any(|ordering| {
                matches!(
                    ordering,
                    LLVMAtomicOrderingAcquire
                        | LLVMAtomicOrderingAcquireRelease
                        | LLVMAtomicOrderingSequentiallyConsistent
                )
            })
        };
        (self.inner.get_basic_block_iter())
            .flat_map(|block| block.get_instructions())
            .filter(acquires)
            .map(|acquire| {
                let next = acquire.get_next_instruction();
                let b = self.builder(next.expect("a block ends with a terminator"), acquire);
                (b, acquire.get_previous_instruction().and_then(intrinsic_of))
            })
            .collect()
    }

    pub fn is_amdgpu_kernel(self) -> bool {
        self.inner.get_call_conventions() == LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32
    }

    /// Itself, and each function with a body that it reaches by calls.
    pub fn with_callees(self) -> Vec<Self> {
        let (mut reached, mut next) = (vec![self.inner], 0);
        while let Some(caller) = reached.get(next).copied() {
            next += 1;
            let instructions = caller
                .get_basic_block_iter()
                .flat_map(|it| it.get_instructions());
            for call in instructions.filter(|it| it.get_opcode() == Opcode::Call) {
                let callee = unsafe { LLVMIsAFunction(LLVMGetCalledValue(call.as_value_ref())) };
                let callee = (!callee.is_null()).then(|| unsafe { FunctionValue::new(callee) });
                if let Some(callee) = callee.flatten()
                    && callee.count_basic_blocks() > 0
                    && !reached.contains(&callee)
                {
                    reached.push(callee);
                }
            }
        }
        Vec::from_iter(reached.into_iter().map(|inner| Self { inner, ..self }))
    }

    /// Gives it an attribute that has no value.
    pub fn add_keyword(self, keyword: &str) {
        let attribute = (self.module.get_context()).create_string_attribute(keyword, "");
        self.inner.add_attribute(AttributeLoc::Function, attribute);
    }

    /// Builds at the first place where `value` can be read.
    pub fn after(self, value: Value<'a>) -> Builder<'a> {
        let first = match value.instruction() {
            Some(instruction) => instruction.get_next_instruction(),
            None => (self.inner.get_first_basic_block()).and_then(|it| it.get_first_instruction()),
        };
        let place = successors(first, |it| it.get_next_instruction())
            .find(|it| it.get_opcode() != Opcode::Phi)
            .expect("a block ends with a terminator");
        self.builder(place, value.instruction().unwrap_or(place))
    }

    /// Builds in front of an instruction that may have no result.
    pub fn at(self, place: InstructionValue<'a>) -> Builder<'a> {
        self.builder(place, place)
    }

    /// An `i32` that is zero, though no analysis can tell. It stays in one of AMDGPU's scalar registers.
    pub fn opaque_zero(self) -> Value<'a> {
        const NAME: &str = "opaque_zero";
        let first = (self.inner.get_first_basic_block())
            .and_then(|block| block.get_first_instruction())
            .expect("the function has a body");
        let known = Value::new(first.as_value_ref());
        if let Some(zero) = known.filter(|it| it.0.get_name().to_bytes() == NAME.as_bytes()) {
            return zero;
        }
        let context = self.module.get_context();
        let word = context.i32_type();
        let ty = word.fn_type(&[word.into()], false);
        let register = if self.triple().starts_with("wasm") {
            'r'
        } else {
            's'
        };
        let (text, constraints) = (String::new(), format!("={register},0"));
        let copy = context.create_inline_asm(ty, text, constraints, false, false, None, false);
        let call = (self.builder(first, first).inner)
            .build_indirect_call(ty, copy, &[word.const_zero().into()], NAME)
            .expect(PLACED);
        for keyword in ["memory", "nounwind", "willreturn"] {
            let kind = Attribute::get_named_enum_kind_id(keyword);
            call.add_attribute(
                AttributeLoc::Function,
                context.create_enum_attribute(kind, 0),
            );
        }
        Value::built(call.as_value_ref())
    }

    fn builder(self, place: InstructionValue<'a>, line: InstructionValue<'a>) -> Builder<'a> {
        let inner = self.module.get_context().create_builder();
        inner.position_before(&place);
        if let Some(location) = line.get_debug_location() {
            inner.set_current_debug_location(location);
        }
        let function = self;
        Builder { function, inner }
    }

    pub fn triple(self) -> String {
        let triple = self.module.get_triple();
        triple.as_str().to_string_lossy().into_owned()
    }

    /// Calls `follower` after each call of `callee`. Both intrinsics take and give nothing.
    pub fn follow_calls(self, callee: &str, follower: &str) {
        let Some(callee) = self.module.get_function(callee) else {
            return;
        };
        let is_call = |instruction: &InstructionValue| {
            instruction.get_opcode() == Opcode::Call
                && unsafe { LLVMGetCalledValue(instruction.as_value_ref()) }
                    == callee.as_value_ref()
        };
        let instructions = (self.inner.get_basic_block_iter()).flat_map(|it| it.get_instructions());
        for call in instructions.filter(is_call) {
            let next = (call.get_next_instruction()).expect("a block ends with a terminator");
            self.builder(next, call).perform(follower, &[]);
        }
    }

    /// Switches off the target's own combines of a kind of node, under the function's present features.
    pub fn skip_combines(self, node: Node) {
        let node = match node {
            Node::Carry => LoomNodeCarry,
            Node::Negation => LoomNodeNegation,
            Node::Fma => LoomNodeFma,
            Node::Select => LoomNodeSelect,
        };
        unsafe { loomLlvmSkipCombine(self.machine, self.inner.as_value_ref().cast(), node) }
    }

    pub fn split_logic_of_pairs(self) {
        unsafe { loomLlvmSplitLogicOfPairs(self.machine, self.inner.as_value_ref().cast()) }
    }

    /// Tells the code generator that, for this function, the processor lacks a feature.
    pub fn disable_feature(self, feature: &str) {
        const KEY: &str = "target-features";
        let others = (self.inner).get_string_attribute(AttributeLoc::Function, KEY);
        let others = others.map(|it| it.get_string_value().to_string_lossy().into_owned() + ",");
        let features = format!("{}-{feature}", others.unwrap_or_default());
        let attribute = (self.module.get_context()).create_string_attribute(KEY, &features);
        self.inner.add_attribute(AttributeLoc::Function, attribute);
    }
}

/// A constant, an argument or the result of an instruction. It must not be used once it is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value<'a>(pub BasicValueEnum<'a>);

impl<'a> Value<'a> {
    /// `None` for what is no data, such as a block, or an instruction that has no result.
    fn new(raw: LLVMValueRef) -> Option<Self> {
        use LLVMTypeKind::*;
        let is_data = !matches!(
            unsafe { LLVMGetTypeKind(LLVMTypeOf(raw)) },
            LLVMVoidTypeKind | LLVMLabelTypeKind | LLVMMetadataTypeKind | LLVMTokenTypeKind
        );
        is_data.then(|| Self(unsafe { BasicValueEnum::new(raw) }))
    }

    fn built(raw: LLVMValueRef) -> Self {
        Self::new(raw).expect("the instruction has a result")
    }

    fn raw(self) -> LLVMValueRef {
        self.0.as_value_ref()
    }

    pub fn instruction(self) -> Option<InstructionValue<'a>> {
        self.0.as_instruction_value()
    }

    pub fn opcode(self) -> Option<Opcode> {
        self.instruction().map(InstructionValue::get_opcode)
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// The name of the intrinsic that this calls, with no types in it, as in `llvm.fma`.
    pub fn intrinsic(self) -> Option<&'static str> {
        intrinsic_of(self.instruction()?)
    }

    /// The operands of its instruction, or the arguments of its call.
    pub fn operands(self) -> impl Iterator<Item = Self> {
        let count = self.instruction().map_or(0, |it| it.get_num_operands());
        let count = count - u32::from(self.is(Opcode::Call));
        (0..count).filter_map(move |index| Self::new(unsafe { LLVMGetOperand(self.raw(), index) }))
    }

    pub fn operand(self, index: usize) -> Self {
        (self.operands().nth(index)).expect("the instruction has that operand")
    }

    pub fn set_operand(self, index: usize, value: Self) {
        let instruction = self.instruction().expect("an instruction gives the value");
        instruction.set_operand(index as u32, value.0);
    }

    /// The instructions that read it, once for each use.
    fn readers(self) -> impl Iterator<Item = LLVMValueRef> {
        successors(self.0.get_first_use(), |it| it.get_next_use())
            .map(|it| unsafe { LLVMGetUser(it.as_mut_ptr()) })
    }

    /// The results of the instructions that read it. A store or a branch has none.
    pub fn users(self) -> impl Iterator<Item = Self> {
        self.readers().filter_map(Self::new)
    }

    /// Gives its uses to `other`, and removes its instruction.
    pub fn replace_with(self, other: Self) {
        unsafe { LLVMReplaceAllUsesWith(self.raw(), other.raw()) };
        let instruction = self.instruction().expect("an instruction gives the value");
        instruction.erase_from_basic_block();
    }

    /// Gives its present uses to what `wrap` makes of it.
    pub fn wrap(self, wrap: impl FnOnce(Self) -> Self) {
        let readers: Vec<_> = self.readers().collect();
        let wrapped = wrap(self);
        for reader in readers {
            for index in 0..unsafe { LLVMGetNumOperands(reader) }.cast_unsigned() {
                if unsafe { LLVMGetOperand(reader, index) } == self.raw() {
                    unsafe { LLVMSetOperand(reader, index, wrapped.raw()) };
                }
            }
        }
    }

    pub fn ty(self) -> Type<'a> {
        self.0.get_type()
    }

    /// `None` for a scalar.
    pub fn lanes(self) -> Option<u32> {
        VectorType::try_from(self.ty()).ok().map(|it| it.get_size())
    }

    /// The type of one lane.
    pub fn element(self) -> Type<'a> {
        element_of(self.ty())
    }

    /// The type with its lanes, and `element` in each.
    pub fn ty_with(self, element: impl BasicType<'a>) -> Type<'a> {
        let element = element.as_basic_type_enum();
        self.lanes().map_or(element, |it| vector_of(element, it))
    }

    /// The bits of one lane, if it is an integer.
    pub fn int_width(self) -> Option<u32> {
        match self.element() {
            Type::IntType(ty) => Some(ty.get_bit_width()),
            _ => None,
        }
    }

    /// The bits of one lane, if it is a float.
    pub fn float_width(self) -> Option<u32> {
        use LLVMTypeKind::*;
        match unsafe { LLVMGetTypeKind(self.element().as_type_ref()) } {
            LLVMHalfTypeKind | LLVMBFloatTypeKind => Some(16),
            LLVMFloatTypeKind => Some(32),
            LLVMDoubleTypeKind => Some(64),
            _ => None,
        }
    }

    pub fn is_constant(self) -> bool {
        unsafe { LLVMIsConstant(self.raw()) != 0 }
    }

    /// The lanes of a constant.
    fn constant_lanes(self) -> Option<Vec<Self>> {
        match self.lanes() {
            _ if !self.is_constant() => None,
            None => Some(vec![self]),
            Some(lanes) => (0..lanes)
                .map(|lane| unsafe { LLVMGetAggregateElement(self.raw(), lane) })
                .map(|raw| (!raw.is_null()).then(|| Self::built(raw)))
                .collect(),
        }
    }

    /// The lanes of an integer constant, extended with zeros. `None` if one is poison.
    pub fn ints(self) -> Option<Vec<u64>> {
        let number = |lane: Self| match lane.0 {
            BasicValueEnum::IntValue(int) => int.get_zero_extended_constant(),
            _ => None,
        };
        self.constant_lanes()?.into_iter().map(number).collect()
    }

    /// The integer that is in every lane of a constant.
    pub fn int(self) -> Option<u64> {
        let lanes = self.ints()?;
        lanes.iter().all(|it| *it == lanes[0]).then(|| lanes[0])
    }

    /// The lanes of a float constant. `None` if one is poison.
    pub fn floats(self) -> Option<Vec<f64>> {
        let number = |lane: Self| unsafe {
            let is_number = !LLVMIsAConstantFP(lane.raw()).is_null();
            is_number.then(|| LLVMConstRealGetDouble(lane.raw(), &mut 0))
        };
        self.constant_lanes()?.into_iter().map(number).collect()
    }

    /// A constant of its type, with `number` in every lane.
    pub fn int_like(self, number: i64) -> Self {
        let element = self.element().into_int_type();
        let unused = 64u32.saturating_sub(element.get_bit_width());
        let bits = number.cast_unsigned() << unused >> unused;
        self.splat(element.const_int(bits, unused == 0).into())
    }

    /// A constant of its type, with `number` in every lane.
    pub fn float_like(self, number: f64) -> Self {
        self.splat(self.element().into_float_type().const_float(number).into())
    }

    fn splat(self, lane: BasicValueEnum<'a>) -> Self {
        match self.lanes() {
            Some(lanes) => Self(VectorType::const_vector(&vec![lane; lanes as usize]).into()),
            None => Self(lane),
        }
    }

    /// What LLVM's analysis of IR knows of every lane of an integer.
    pub fn known_bits(self) -> LoomKnownBits {
        assert!(self.int_width().is_some(), "only an integer has known bits");
        unsafe { loomLlvmKnownBits(self.raw().cast()) }
    }
}

/// [`Value::intrinsic`], of an instruction that may have no result.
pub fn intrinsic_of(instruction: InstructionValue) -> Option<&'static str> {
    if instruction.get_opcode() != Opcode::Call {
        return None;
    }
    let id = unsafe { LLVMGetIntrinsicID(LLVMGetCalledValue(instruction.as_value_ref())) };
    if id == 0 {
        return None;
    }
    let mut length = 0;
    let name = unsafe { LLVMIntrinsicGetName(id, &raw mut length) };
    str::from_utf8(unsafe { std::slice::from_raw_parts(name.cast(), length) }).ok()
}

fn element_of(ty: Type) -> Type {
    VectorType::try_from(ty).map_or(ty, |it| it.get_element_type())
}

pub fn vector_of(element: Type, lanes: u32) -> Type {
    unsafe { Type::new(LLVMVectorType(element.as_type_ref(), lanes)) }
}

/// Adds instructions at one place. It folds those that have only constant operands.
pub struct Builder<'a> {
    pub function: Function<'a>,
    inner: inkwell::builder::Builder<'a>,
}

const PLACED: &str = "the builder has a place";
