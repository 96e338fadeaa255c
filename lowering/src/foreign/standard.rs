//! Types and attributes of the standard dialects.

use super::{shim::*, string_ref};
use loom_dialects::{Attr, Ctx, Diagnostics, Flags, Op, Text, Type, ir::capture_diagnostics};
use mlir_sys::*;

fn ty(raw: MlirType) -> Type {
    unsafe { Type::from_raw(raw) }.expect("MLIR made the type")
}

fn attr(raw: MlirAttribute) -> Attr {
    unsafe { Attr::from_raw(raw) }.expect("MLIR made the attribute")
}

pub fn vector_type(lanes: usize, element: Type) -> Type {
    ty(unsafe { mlirVectorTypeGet(1, &(lanes as i64), element.raw()) })
}

/// The lanes and the element of a rank-1 vector. Any other type is its own element.
pub fn split_vector(whole: Type) -> (Option<usize>, Type) {
    unsafe {
        if !mlirTypeIsAVector(whole.raw()) {
            return (None, whole);
        }
        let lanes = mlirShapedTypeGetDimSize(whole.raw(), 0) as usize;
        (Some(lanes), ty(mlirShapedTypeGetElementType(whole.raw())))
    }
}

pub fn pointer_type(ctx: Ctx, address_space: u32) -> Type {
    ty(unsafe { mlirLLVMPointerTypeGet(ctx.raw(), address_space) })
}

pub fn array_type(element: Type, length: u64) -> Type {
    let length = u32::try_from(length).expect("the caller bounds the size");
    ty(unsafe { mlirLLVMArrayTypeGet(element.raw(), length) })
}

pub fn struct_type(ctx: Ctx, members: &[Type]) -> Type {
    let (count, members) = (members.len() as isize, members.as_ptr().cast());
    ty(unsafe { mlirLLVMStructTypeLiteralGet(ctx.raw(), count, members, false) })
}

/// The type of an `llvm.func`.
pub fn function_type(ctx: Ctx, parameters: &[Type], result: Option<Type>) -> Type {
    unsafe {
        let result = result.map_or_else(|| mlirLLVMVoidTypeGet(ctx.raw()), Type::raw);
        let (count, parameters) = (parameters.len() as isize, parameters.as_ptr().cast());
        ty(mlirLLVMFunctionTypeGet(result, count, parameters, false))
    }
}

pub fn variadic_function_type(parameters: &[Type], result: Type) -> Type {
    let (count, parameters) = (parameters.len() as isize, parameters.as_ptr().cast());
    ty(unsafe { mlirLLVMFunctionTypeGet(result.raw(), count, parameters, true) })
}

/// The attribute of a builtin function type with each of its types mapped. `None` for another attribute.
pub fn map_function_type(signature: Attr, map: impl Fn(Type) -> Type) -> Option<Attr> {
    unsafe {
        let old =
            mlirAttributeIsAType(signature.raw()).then(|| mlirTypeAttrGetValue(signature.raw()));
        let old = old.filter(|it| mlirTypeIsAFunction(*it))?;
        let (taken, given) = (
            mlirFunctionTypeGetNumInputs(old),
            mlirFunctionTypeGetNumResults(old),
        );
        let inputs =
            Vec::from_iter((0..taken).map(|it| map(ty(mlirFunctionTypeGetInput(old, it)))));
        let results =
            Vec::from_iter((0..given).map(|it| map(ty(mlirFunctionTypeGetResult(old, it)))));
        let (inputs, results) = (inputs.as_ptr().cast(), results.as_ptr().cast());
        let new = mlirFunctionTypeGet(mlirTypeGetContext(old), taken, inputs, given, results);
        Some(type_attr(ty(new)))
    }
}

pub fn type_attr(of: Type) -> Attr {
    attr(unsafe { mlirTypeAttrGet(of.raw()) })
}

/// A vector constant, from one attribute for each lane or one for all.
pub fn dense(vector: Type, lanes: &[Attr]) -> Attr {
    let (count, lanes) = (lanes.len() as isize, lanes.as_ptr().cast());
    attr(unsafe { mlirDenseElementsAttrGet(vector.raw(), count, lanes) })
}

/// A string of any bytes.
pub fn byte_string(ctx: Ctx, bytes: &[u8]) -> Attr {
    attr(unsafe { mlirStringAttrGet(ctx.raw(), string_ref(bytes)) })
}

/// What [`byte_string`] was given.
pub fn string_bytes(string: Attr) -> Option<Vec<u8>> {
    unsafe {
        let text =
            mlirAttributeIsAString(string.raw()).then(|| mlirStringAttrGetValue(string.raw()));
        let text = text.filter(|it| it.length > 0)?;
        Some(std::slice::from_raw_parts(text.data.cast(), text.length).to_vec())
    }
}

/// The number whose bit `i` says whether `order[i]` is set.
fn bits(flags: Flags, order: &[Flags]) -> u32 {
    (order.iter().rev()).fold(0, |bits, flag| bits << 1 | u32::from(flags.has(*flag)))
}

pub fn fast_math(ctx: Ctx, flags: Flags) -> Attr {
    use Flags as F;
    let order = [
        F::REASSOC,
        F::NNAN,
        F::NINF,
        F::NSZ,
        F::ARCP,
        F::CONTRACT,
        F::AFN,
    ];
    attr(unsafe { loomArithFastMath(ctx.raw(), bits(flags, &order)) })
}

pub fn llvm_fast_math(ctx: Ctx, flags: Flags) -> Attr {
    use Flags as F;
    let order = [
        F::NNAN,
        F::NINF,
        F::NSZ,
        F::ARCP,
        F::CONTRACT,
        F::AFN,
        F::REASSOC,
    ];
    attr(unsafe { loomLlvmFastMath(ctx.raw(), bits(flags, &order)) })
}

pub fn overflow(ctx: Ctx, flags: Flags) -> Attr {
    attr(unsafe { loomArithOverflow(ctx.raw(), bits(flags, &[Flags::NSW, Flags::NUW])) })
}

/// The `i32` values from `low` up to, and without, `high`.
pub fn range(ctx: Ctx, low: i64, high: i64) -> Attr {
    attr(unsafe { loomLlvmRange(ctx.raw(), 32, low, high) })
}

pub fn memory_model_tag(ctx: Ctx, prefix: &str, suffix: &str) -> Attr {
    attr(unsafe { loomLlvmMemoryModelTag(ctx.raw(), string_ref(prefix), string_ref(suffix)) })
}

/// Fresh scopes, in a domain of their own.
pub fn alias_scopes(ctx: Ctx, count: usize) -> Vec<Attr> {
    let mut scopes = vec![ctx.unit().raw(); count];
    unsafe { loomLlvmAliasScopes(ctx.raw(), scopes.as_mut_ptr(), count as isize) };
    scopes.into_iter().map(attr).collect()
}

/// The `loop_annotation` that keeps a loop rolled. The C API has no constructor for it.
pub fn no_unrolling(ctx: Ctx) -> Attr {
    let text = "#llvm.loop_annotation<unroll = <disable = true>>";
    attr(unsafe { mlirAttributeParseGet(ctx.raw(), string_ref(text)) })
}

pub fn internal_linkage(ctx: Ctx) -> Attr {
    attr(unsafe { mlirLLVMLinkageAttrGet(ctx.raw(), MlirLLVMLinkage_MlirLLVMLinkageInternal) })
}

pub fn weak_linkage(ctx: Ctx) -> Attr {
    attr(unsafe { mlirLLVMLinkageAttrGet(ctx.raw(), MlirLLVMLinkage_MlirLLVMLinkageWeak) })
}

pub fn external_linkage(ctx: Ctx) -> Attr {
    attr(unsafe { mlirLLVMLinkageAttrGet(ctx.raw(), MlirLLVMLinkage_MlirLLVMLinkageExternal) })
}

pub fn amdgpu_kernel_convention(ctx: Ctx) -> Attr {
    attr(unsafe { mlirLLVMCConvAttrGet(ctx.raw(), MlirLLVMCConv_MlirLLVMCConvAMDGPU_KERNEL) })
}

pub fn ptx_kernel_convention(ctx: Ctx) -> Attr {
    attr(unsafe { mlirLLVMCConvAttrGet(ctx.raw(), MlirLLVMCConv_MlirLLVMCConvPTX_Kernel) })
}

/// Converts all arith, math, vector, scf and cf ops of a module to the llvm dialect.
pub fn convert_to_llvm(module: Op) -> Result<(), Diagnostics> {
    match capture_diagnostics(module.ctx(), || unsafe { loomConvertToLlvm(module.raw()) }) {
        (true, _) => Ok(()),
        (false, diagnostics) => Err(Diagnostics(diagnostics)),
    }
}

pub fn is_amdgpu_kernel(function: Op) -> bool {
    function.named_attr("CConv") == Some(amdgpu_kernel_convention(function.ctx()))
}

/// The type of a `gpu.func` that returns nothing.
pub fn builtin_function_type(ctx: Ctx, parameters: &[Type]) -> Type {
    let (count, parameters) = (parameters.len() as isize, parameters.as_ptr().cast());
    ty(unsafe { mlirFunctionTypeGet(ctx.raw(), count, parameters, 0, std::ptr::null()) })
}

/// The memref of rank 0 that `memref.extract_strided_metadata` gives for this one.
pub fn base_memref_type(memref: Type) -> Type {
    let (memref, no_extents) = (memref.raw(), std::ptr::null());
    ty(unsafe {
        let element = mlirShapedTypeGetElementType(memref);
        mlirMemRefTypeContiguousGet(element, 0, no_extents, mlirMemRefTypeGetMemorySpace(memref))
    })
}

/// Puts every memref that the op or one inside it mentions in the default memory space.
pub fn drop_memory_spaces(op: Op) {
    unsafe { loomDropMemorySpaces(op.raw()) }
}

/// The two names of `@outer::@inner`.
pub fn nested_symbol(reference: Attr) -> Option<[Text; 2]> {
    let raw = reference.raw();
    let is_pair = unsafe {
        mlirAttributeIsASymbolRef(raw) && mlirSymbolRefAttrGetNumNestedReferences(raw) == 1
    };
    let flat = |name| {
        attr(unsafe { mlirFlatSymbolRefAttrGet(mlirAttributeGetContext(raw), name) }).symbol()
    };
    is_pair.then_some(())?;
    let names = unsafe {
        [
            mlirSymbolRefAttrGetRootReference(raw),
            mlirSymbolRefAttrGetLeafReference(raw),
        ]
    };
    Some([flat(names[0])?, flat(names[1])?])
}

pub fn nested_symbol_attr(ctx: Ctx, [outer, inner]: [&str; 2]) -> Attr {
    attr(unsafe { mlirSymbolRefAttrGet(ctx.raw(), string_ref(outer), 1, &ctx.symbol(inner).raw()) })
}

/// What a `#gpu.object` says of its bytes.
#[derive(Clone, Copy)]
pub enum ObjectKind {
    Binary,
    Assembly,
    Offload,
}

/// Replaces a `gpu.module` by a `gpu.binary` of the same name, with one object.
pub fn replace_by_binary(container: Op, target: Attr, kind: ObjectKind, bytes: &[u8]) {
    assert_eq!(container.mlir_name(), "gpu.module");
    let kind = match kind {
        ObjectKind::Binary => LoomObjectBinary,
        ObjectKind::Assembly => LoomObjectAssembly,
        ObjectKind::Offload => LoomObjectOffload,
    };
    unsafe { loomReplaceByBinary(container.raw(), target.raw(), kind, string_ref(bytes)) }
}

/// What the passes of this crate need of a context.
///
/// # Safety
/// The handle is valid.
pub unsafe extern "C" fn insert_dialects(registry: MlirDialectRegistry) {
    unsafe {
        loom_dialects::insert_dialects(registry);
        loomPrepareForLowering(registry);
    }
}

/// `None` for a type that is no pointer.
pub fn address_space_of(pointer: Type) -> Option<u32> {
    let raw = pointer.raw();
    unsafe { mlirTypeIsALLVMPointerType(raw).then(|| mlirLLVMPointerTypeGetAddressSpace(raw)) }
}

/// The type that a type attribute holds.
pub fn type_of_attr(held: Attr) -> Option<Type> {
    unsafe { mlirAttributeIsAType(held.raw()).then(|| ty(mlirTypeAttrGetValue(held.raw()))) }
}

/// The length of an `llvm.array` of bytes.
pub fn byte_array_length(array: Type) -> Option<usize> {
    let text = array.to_string();
    text.strip_prefix("!llvm.array<")?
        .strip_suffix(" x i8>")?
        .parse()
        .ok()
}
