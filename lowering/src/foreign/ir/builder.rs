//! Adds instructions to a function.

use super::{Builder, PLACED, Type, Value, vector_of};
use inkwell::{
    FloatPredicate, IntPredicate,
    attributes::{Attribute, AttributeLoc},
    intrinsics::Intrinsic,
    llvm_sys::core::*,
    types::BasicType,
    values::{
        AsValueRef, BasicMetadataValueEnum, FunctionValue, InstructionOpcode as Opcode, IntValue,
    },
};

impl<'a> Builder<'a> {
    pub fn int_type(&self, width: u32) -> Type<'a> {
        unsafe {
            Type::new(LLVMIntTypeInContext(
                self.function.module.get_context().raw(),
                width,
            ))
        }
    }

    pub fn f32_type(&self) -> Type<'a> {
        self.function.module.get_context().f32_type().into()
    }

    pub fn binary(&self, opcode: Opcode, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        Value((self.inner.build_binop(opcode, left.0, right.0, "")).expect(PLACED))
    }

    /// Of a scalar float.
    pub fn negate(&self, value: Value<'a>) -> Value<'a> {
        let negated = self.inner.build_float_neg(value.0.into_float_value(), "");
        Value(negated.expect(PLACED).into())
    }

    /// A cast to the type that the value has already adds nothing.
    pub fn cast(&self, opcode: Opcode, value: Value<'a>, ty: Type<'a>) -> Value<'a> {
        Value((self.inner.build_cast(opcode, value.0, ty, "")).expect(PLACED))
    }

    /// Truncates each lane of an integer, or extends it with `extension`.
    pub fn resize(&self, extension: Opcode, value: Value<'a>, width: u32) -> Value<'a> {
        let narrows = value.int_width() > Some(width);
        let opcode = if narrows { Opcode::Trunc } else { extension };
        self.cast(opcode, value, value.ty_with(self.int_type(width)))
    }

    pub fn icmp(&self, predicate: IntPredicate, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        let (builder, name) = (self.inner.as_mut_ptr(), c"".as_ptr());
        Value::built(unsafe {
            LLVMBuildICmp(builder, predicate.into(), left.raw(), right.raw(), name)
        })
    }

    pub fn fcmp(&self, predicate: FloatPredicate, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        let (builder, name) = (self.inner.as_mut_ptr(), c"".as_ptr());
        Value::built(unsafe {
            LLVMBuildFCmp(builder, predicate.into(), left.raw(), right.raw(), name)
        })
    }

    pub fn select(&self, condition: Value<'a>, yes: Value<'a>, no: Value<'a>) -> Value<'a> {
        let (builder, name) = (self.inner.as_mut_ptr(), c"".as_ptr());
        Value::built(unsafe {
            LLVMBuildSelect(builder, condition.raw(), yes.raw(), no.raw(), name)
        })
    }

    /// Adds no machine code, but the code generator must take it for a store to any address.
    pub fn pretend_to_store(&self) {
        let context = self.function.module.get_context();
        let ty = context.void_type().fn_type(&[], false);
        let (text, constraints) = (String::new(), "~{memory}".into());
        let empty = context.create_inline_asm(ty, text, constraints, true, false, None, false);
        (self.inner.build_indirect_call(ty, empty, &[], "")).expect(PLACED);
    }

    /// The same word in one of AMDGPU's vector registers. It adds no machine code, but no pass can
    /// tell where the result comes from.
    pub fn opaque_in_lanes(&self, word: Value<'a>) -> Value<'a> {
        self.opaque(word, "=v,0")
    }

    /// The same for a uniform word, in a scalar register.
    pub fn opaque_in_wave(&self, word: Value<'a>) -> Value<'a> {
        self.opaque(word, "=s,0")
    }

    fn opaque(&self, word: Value<'a>, constraints: &str) -> Value<'a> {
        let context = self.function.module.get_context();
        let ty = word.ty().fn_type(&[word.ty().into()], false);
        let (text, constraints) = (String::new(), constraints.into());
        let copy = context.create_inline_asm(ty, text, constraints, false, false, None, false);
        let call = (self.inner).build_indirect_call(ty, copy, &[word.0.into()], "");
        let call = call.expect(PLACED);
        for keyword in ["memory", "nounwind", "willreturn"] {
            let kind = Attribute::get_named_enum_kind_id(keyword);
            let attribute = context.create_enum_attribute(kind, 0);
            call.add_attribute(AttributeLoc::Function, attribute);
        }
        Value::built(call.as_value_ref())
    }

    pub fn freeze(&self, value: Value<'a>) -> Value<'a> {
        Value::built(unsafe { LLVMBuildFreeze(self.inner.as_mut_ptr(), value.raw(), c"".as_ptr()) })
    }

    /// A second instruction like the one that gives `value`.
    pub fn copy(&self, value: Value<'a>) -> Value<'a> {
        let instruction = value.instruction().expect("an instruction gives the value");
        let copy = instruction.explicit_clone();
        self.inner.insert_instruction(&copy, None);
        Value::built(copy.as_value_ref())
    }

    pub(super) fn declare(&self, intrinsic: &str, overloads: &[Type<'a>]) -> FunctionValue<'a> {
        Intrinsic::find(intrinsic)
            .and_then(|it| it.get_declaration(self.function.module, overloads))
            .expect("LLVM has the intrinsic")
    }

    /// Calls an intrinsic that has a result. `overloads` are the types that its full name lists.
    pub fn call(&self, name: &str, overloads: &[Type<'a>], arguments: &[Value<'a>]) -> Value<'a> {
        let callee = self.declare(name, overloads);
        let arguments: Vec<BasicMetadataValueEnum> =
            arguments.iter().map(|it| it.0.into()).collect();
        let call = self.inner.build_call(callee, &arguments, "").expect(PLACED);
        Value::built(call.as_value_ref())
    }

    /// Applies `scalar` to each lane of `operands`, which have the same number of lanes.
    pub fn map_lanes(
        &self,
        operands: &[Value<'a>],
        mut scalar: impl FnMut(&[Value<'a>]) -> Value<'a>,
    ) -> Value<'a> {
        let Some(lanes) = operands[0].lanes() else {
            return scalar(operands);
        };
        let results = (0..lanes).map(|lane| {
            let extract = |operand: &Value<'a>| {
                let (vector, index) = (operand.0.into_vector_value(), self.lane_index(lane));
                Value((self.inner.build_extract_element(vector, index, "")).expect(PLACED))
            };
            scalar(&operands.iter().map(extract).collect::<Vec<_>>())
        });
        self.vector(&results.collect::<Vec<_>>())
    }

    /// There must be at least one lane.
    pub fn vector(&self, lanes: &[Value<'a>]) -> Value<'a> {
        let ty = vector_of(lanes[0].ty(), lanes.len() as u32).into_vector_type();
        let vector = (0..)
            .zip(lanes)
            .fold(ty.get_poison(), |vector, (lane, value)| {
                let index = self.lane_index(lane);
                (self.inner.build_insert_element(vector, value.0, index, "")).expect(PLACED)
            });
        Value(vector.into())
    }

    fn lane_index(&self, lane: u32) -> IntValue<'a> {
        (self.function.module.get_context().i32_type()).const_int(lane.into(), false)
    }

    /// `pointer` plus a number of bytes, which are extended with zeros.
    pub fn offset(&self, pointer: Value<'a>, bytes: Value<'a>) -> Value<'a> {
        let (pointer, byte) = (pointer.0.into_pointer_value(), self.int_type(8));
        let bytes = self.resize(Opcode::ZExt, bytes, 64).0.into_int_value();
        Value(
            unsafe { self.inner.build_gep(byte, pointer, &[bytes], "") }
                .expect(PLACED)
                .into(),
        )
    }

    /// A private array.
    pub fn array(&self, element: Type<'a>, count: u32, alignment: u32) -> Value<'a> {
        let array = Value(
            self.inner
                .build_alloca(element.array_type(count), "")
                .expect(PLACED)
                .into(),
        );
        unsafe { LLVMSetAlignment(array.raw(), alignment) };
        array
    }

    /// The address of an element of an array.
    pub fn element_at(&self, array: Value<'a>, element: Type<'a>, index: Value<'a>) -> Value<'a> {
        let (array, index) = (array.0.into_pointer_value(), index.0.into_int_value());
        Value(
            unsafe { self.inner.build_gep(element, array, &[index], "") }
                .expect(PLACED)
                .into(),
        )
    }

    /// Calls an intrinsic that has no result and no overloads.
    pub fn perform(&self, name: &str, arguments: &[Value<'a>]) {
        let arguments = Vec::from_iter(arguments.iter().map(|it| it.0.into()));
        (self
            .inner
            .build_call(self.declare(name, &[]), &arguments, ""))
        .expect(PLACED);
    }

    pub fn int(&self, width: u32, number: i64) -> Value<'a> {
        Value(self.int_type(width).const_zero()).int_like(number)
    }
}
