//! MLIR's own rewrites, types and attributes, over its C API and the shim.
#![allow(unsafe_code)]

use crate::{Raised, unsupported};
use loom_dialects::{
    Attr, Mapping, Op, Scalar, Text, Ty, Type, Value,
    ir::capture_diagnostics,
    limits::VECTOR_ELEMENTS,
    words::{Role, Space},
};
use mlir_sys::*;
use rustc_hash::FxHashSet;
use std::{ffi::c_void, mem::MaybeUninit};

mod shim {
    #![allow(non_camel_case_types, non_snake_case)]
    use mlir_sys::*;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

/// What stands for an operand in a list of literals.
pub const DYNAMIC: i64 = i64::MIN;
/// `arith::AtomicRMWKind::assign`
const ASSIGN: i64 = 3;

/// # Safety
/// The handle is valid.
pub unsafe extern "C" fn insert_dialects(registry: MlirDialectRegistry) {
    unsafe {
        loom_dialects::insert_dialects(registry);
        shim::loomRaiseInsertDialects(registry);
    }
}

/// A copy of a `gpu.module`, whose functions are reduced when they are first asked for.
pub struct Reduced {
    container: Op,
    done: FxHashSet<Op>,
}

impl Reduced {
    pub fn of(container: Op) -> Self {
        Self {
            container: Mapping::default().clone_op(container),
            done: FxHashSet::default(),
        }
    }

    pub fn symbol(&self, name: &str) -> Option<Op> {
        self.container.find_symbol(name)
    }

    /// `None` unless the module has the function's body.
    pub fn function(&mut self, name: &str) -> Raised<Option<Op>> {
        let has_body = |op: &Op| {
            ["gpu.func", "func.func"].contains(&op.name()) && op.region(0).entry().is_some()
        };
        let function = self.symbol(name).filter(has_body);
        if let Some(function) = function.filter(|it| self.done.insert(*it)) {
            let mut assigning = None;
            function.walk(&mut |op| {
                let assigns =
                    op.name() == "affine.parallel" && integers(op, "reductions").contains(&ASSIGN);
                assigning = assigning.or(assigns.then_some(op));
            });
            // MLIR's lowering aborts on it.
            assigning.map_or(Ok(()), |op| {
                Err(unsupported(op, " that reduces with `assign`"))
            })?;
            let reduce =
                || unsafe { shim::loomRaiseReduce(function.raw(), VECTOR_ELEMENTS.most as i64) };
            let (is_reduced, causes) = capture_diagnostics(function.ctx(), reduce);
            if !is_reduced {
                let cause = causes.into_iter().next();
                return Err(cause.unwrap_or_else(|| unsupported(function, "")));
            }
        }
        Ok(function)
    }
}

impl Drop for Reduced {
    fn drop(&mut self) {
        self.container.discard();
    }
}

/// The case of one of MLIR's enums: the last word of `#gpu<dim x>` or `#vector.kind<add>`.
pub fn case_of(attribute: Attr) -> String {
    let printed = attribute.to_string();
    let last = printed.trim_end_matches('>').rsplit(['<', ' ']).next();
    last.unwrap_or_default().to_owned()
}

pub fn enum_case(op: Op, attribute: &str) -> Option<String> {
    op.named_attr(attribute).map(case_of)
}

pub fn integer(op: Op, attribute: &str) -> Option<i64> {
    op.named_attr(attribute)?.int()
}

/// A unit or a boolean attribute.
pub fn flag(op: Op, attribute: &str) -> Option<bool> {
    (op.named_attr(attribute)).map(|it| it.int() != Some(0))
}

/// A dense or a plain array of integers.
pub fn integers_of(attribute: Attr) -> Vec<i64> {
    let words = || Some(attribute.i32s()?.into_iter().map(i64::from).collect());
    let plain = || attribute.elements()?.map(Attr::int).collect();
    let dense = attribute.i64s().map(|it| it.to_vec());
    dense.or_else(words).or_else(plain).unwrap_or_default()
}

pub fn integers(op: Op, attribute: &str) -> Vec<i64> {
    op.named_attr(attribute).map_or(Vec::new(), integers_of)
}

/// The operands of an op that has several groups of them.
pub fn segments(op: Op) -> Vec<Vec<Value>> {
    let mut operands = op.operands();
    let sizes = integers(op, "operandSegmentSizes").into_iter();
    (sizes.map(|size| operands.by_ref().take(size as usize).collect())).collect()
}

/// For each result of an affine map, the dimension that it is. `None` stands for any other expression.
pub fn map_results(attribute: Attr) -> Vec<Option<usize>> {
    unsafe {
        assert!(mlirAttributeIsAAffineMap(attribute.raw()));
        let map = mlirAffineMapAttrGetValue(attribute.raw());
        let results =
            (0..mlirAffineMapGetNumResults(map)).map(|at| mlirAffineMapGetResult(map, at));
        let dimension = |result| {
            mlirAffineExprIsADim(result).then(|| mlirAffineDimExprGetPosition(result) as usize)
        };
        results.map(dimension).collect()
    }
}

/// The type that an attribute holds.
pub fn type_attribute(op: Op, attribute: &str) -> Option<Type> {
    let raw = op.named_attr(attribute)?.raw();
    unsafe { Type::from_raw(mlirAttributeIsAType(raw).then(|| mlirTypeAttrGetValue(raw))?) }
}

/// The module and the function that a `gpu.launch_func` names.
pub fn launched(launch: Op) -> Option<[Text; 2]> {
    let raw = launch.named_attr("kernel")?.raw();
    unsafe {
        mlirAttributeIsASymbolRef(raw).then_some(())?;
        let flat = |name| Attr::from_raw(mlirFlatSymbolRefAttrGet(launch.ctx().raw(), name));
        Some([
            flat(mlirSymbolRefAttrGetRootReference(raw))?.symbol()?,
            flat(mlirSymbolRefAttrGetLeafReference(raw))?.symbol()?,
        ])
    }
}

/// Makes a `gpu.launch_func` name another function of the same module.
pub fn relaunch(launch: Op, function: &str) {
    let (ctx, old) = (launch.ctx(), launch.named_attr("kernel"));
    let new = old.and_then(|old| unsafe {
        let (root, leaf) = (
            mlirSymbolRefAttrGetRootReference(old.raw()),
            ctx.symbol(function),
        );
        Attr::from_raw(mlirSymbolRefAttrGet(ctx.raw(), root, 1, &leaf.raw()))
    });
    launch.set_named_attr("kernel", new);
}

/// A `!gpu.mma_matrix`.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub shape: [i64; 2],
    pub element: Scalar,
    pub is_unsigned: bool,
    pub role: Role,
}

impl Matrix {
    pub fn of(ty: Type) -> Option<Self> {
        let mut parts = MaybeUninit::uninit();
        let parts = unsafe {
            shim::loomRaiseMatrixType(ty.raw(), parts.as_mut_ptr()).then(|| parts.assume_init())?
        };
        Some(Self {
            shape: [parts.rows, parts.columns],
            element: unsafe { Type::from_raw(parts.element) }?.scalar()?,
            is_unsigned: parts.isUnsigned,
            role: match parts.operand.to_ne_bytes() {
                [b'A'] => Role::Lhs,
                [b'B'] => Role::Rhs,
                _ => Role::Init,
            },
        })
    }
}

/// A float, or the elements of a dense attribute, as they lie in memory.
pub fn bytes(attribute: Attr) -> Option<Vec<u8>> {
    unsafe extern "C" fn append(piece: MlirStringRef, bytes: *mut c_void) {
        if piece.length > 0 {
            let piece = unsafe { std::slice::from_raw_parts(piece.data.cast(), piece.length) };
            unsafe { (*bytes.cast::<Vec<u8>>()).extend_from_slice(piece) }
        }
    }
    let mut bytes = Vec::<u8>::new();
    unsafe { shim::loomRaiseBytes(attribute.raw(), Some(append), (&raw mut bytes).cast()) }
        .then_some(bytes)
}

/// Whether the type is `f8E8M0FNU`, for which Loom has only the byte.
pub fn is_exponent(ty: Type) -> bool {
    unsafe { mlirTypeIsAFloat8E8M0FNU(ty.raw()) }
}

pub fn is_memref(ty: Type) -> bool {
    unsafe { mlirTypeIsAMemRef(ty.raw()) || mlirTypeIsAUnrankedMemRef(ty.raw()) }
}

/// Loom's form of a scalar or a vector. A vector with no axes has one element, and a matrix is whole.
pub fn loom_type(ty: Type) -> Option<Ty> {
    let scalar = |ty: Type| ty.scalar().or(is_exponent(ty).then_some(Scalar::I8));
    if let Some(matrix) = Matrix::of(ty) {
        return Some(Ty::vector(&matrix.shape, matrix.element));
    }
    let Some(shape) = ty.builtin_shape() else {
        return scalar(ty).map(Ty::from);
    };
    shape.layout.is_none().then_some(())?;
    let extents: Vec<i64> = shape.extents.into_iter().collect::<Option<_>>()?;
    let extents = if extents.is_empty() {
        &[1]
    } else {
        &extents[..]
    };
    Some(Ty::vector(extents, scalar(shape.element)?))
}

/// Whether a memref's memory space has this name or this number.
pub fn is_space(space: Option<Attr>, name: &str, number: i64) -> bool {
    space.is_some_and(|it| it.int() == Some(number) || case_of(it).eq_ignore_ascii_case(name))
}

/// A memory space that no host can reach.
pub fn local_space(space: Option<Attr>) -> Option<Space> {
    let known = [
        (Space::Workgroup, "workgroup", 3),
        (Space::Private, "private", 5),
    ];
    known
        .into_iter()
        .find(|it| is_space(space, it.1, it.2))
        .map(|it| it.0)
}
