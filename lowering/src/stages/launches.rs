//! Points the `gpu.launch_func`s of a kernel that `loom-raise` took at the code that Loom made of it.

use crate::{KernelInfo, Target, foreign, nvptx};
use loom_dialects::{Builder, Op, Scalar, Severity, Type, Value, ops::marks};

/// Which group of the operands of a `gpu.launch_func` holds the kernel's arguments, from the end.
const ARGUMENTS_FROM_END: usize = 2;
const SEGMENTS: &str = "operandSegmentSizes";

/// The `gpu.func` that a launch names.
fn callee(module: Op, launch: Op) -> Option<Op> {
    let [container, function] = foreign::nested_symbol(launch.named_attr("kernel")?)?;
    module.find_symbol(&container)?.find_symbol(&function)
}

/// Why `gpu.launch_func` cannot start a kernel.
fn obstacle(target: &Target, kernel: &KernelInfo) -> Option<&'static str> {
    let is_dynamic = nvptx::dynamic_workgroup_bytes(kernel.workgroup_storage_bytes) > 0;
    match () {
        _ if target.cpu.is_some() => Some("code for a CPU is called, and not launched"),
        _ if kernel.instrumentation.is_some() => {
            Some("an instrumented kernel needs a sanitizer's memory")
        }
        _ if is_dynamic && *target.generator() == nvptx::FAMILY => {
            Some("it needs dynamic shared memory")
        }
        _ => None,
    }
}

/// `container` holds the lowered `kernels`. An original that nothing launches any more is removed.
pub fn redirect(module: Op, container: Op, target: &Target, kernels: &[KernelInfo]) {
    let mut launches = Vec::new();
    module.walk(&mut |op| launches.extend((op.mlir_name() == "gpu.launch_func").then_some(op)));
    let raised = |function: Op| {
        let symbol = function.named_attr(marks::RAISED)?.text()?;
        kernels.iter().find(|it| it.symbol == symbol)
    };
    let mut still_launched = Vec::new();
    for launch in launches {
        let Some((original, kernel)) =
            callee(module, launch).and_then(|it| Some((it, raised(it)?)))
        else {
            continue;
        };
        match obstacle(target, kernel) {
            None => point_at(launch, container, kernel),
            Some(why) => {
                let warning = launch.error(format!(
                    "this still launches the original kernel, and not Loom's: {why}"
                ));
                module.ctx().emit(&warning.with_severity(Severity::Warning));
                still_launched.push(original);
            }
        }
    }
    for outer in module
        .body()
        .ops()
        .filter(|op| op.mlir_name() == "gpu.module")
    {
        let is_replaced = |op: &Op| raised(*op).is_some() && !still_launched.contains(op);
        let replaced: Vec<_> = outer.body().ops().filter(is_replaced).collect();
        replaced.iter().for_each(|op| op.erase());
        // Loom's symbols in it served only those kernels.
        if !replaced.is_empty() && outer.body().ops().all(|op| op.kind().is_some()) {
            outer.discard();
        }
    }
}

fn point_at(launch: Op, container: Op, kernel: &KernelInfo) {
    let (ctx, b) = (launch.ctx(), Builder::before(launch));
    let function = container
        .find_symbol(&kernel.name)
        .expect("the kernel was lowered");
    function.set_named_attr("gpu.kernel", Some(ctx.unit()));
    let mut sizes =
        (launch.named_attr(SEGMENTS).and_then(|it| it.i32s())).expect("the launch is verified");
    let group = sizes.len() - ARGUMENTS_FROM_END;
    let start = sizes[..group].iter().sum::<i32>() as usize;
    let old = start..start + sizes[group] as usize;

    let mut operands: Vec<Value> = launch.operands().collect();
    let parts = operands[old.clone()]
        .iter()
        .flat_map(|it| parts_of(&b, *it));
    let parameters = function
        .region(0)
        .entry()
        .into_iter()
        .flat_map(|it| it.arguments());
    let arguments: Vec<_> = (parts.zip(parameters).zip(&kernel.arguments))
        .map(|((part, parameter), slot)| match slot.ty {
            None => cast(
                &b,
                "llvm.inttoptr",
                as_bits(&b, part, Scalar::I64),
                parameter.mlir_type(),
            ),
            Some(_) if slot.size == 4 => as_bits(&b, part, Scalar::I32),
            Some(_) => as_words(&b, as_bits(&b, part, Scalar::I64), parameter.mlir_type()),
        })
        .collect();
    sizes[group] = arguments.len() as i32;
    operands.splice(old, arguments);
    launch.set_operands(&operands);
    launch.set_named_attr(SEGMENTS, Some(ctx.i32s(&sizes)));
    let name = container.symbol_name().unwrap_or_default();
    launch.set_named_attr(
        "kernel",
        Some(foreign::nested_symbol_attr(ctx, [&name, &kernel.name])),
    );
}

/// The parameters that `loom-raise` gives for an argument. Those of a memref are its address, and then
/// each extent, offset and stride that is dynamic.
fn parts_of(b: &Builder, argument: Value) -> Vec<Value> {
    let shape = argument.mlir_type().builtin_shape();
    let Some((extents, layout)) = shape.and_then(|it| Some((it.extents, it.layout?))) else {
        return vec![argument];
    };
    let (index, rank) = (b.ctx().scalar_type(Scalar::Index), extents.len());
    let address = cast(
        b,
        "memref.extract_aligned_pointer_as_index",
        argument,
        index,
    );
    let strides = layout
        .strides
        .iter()
        .zip(2 + rank..)
        .filter(|_| !layout.is_identity);
    let known = extents
        .iter()
        .zip(2..)
        .chain([(&layout.offset, 1)])
        .chain(strides);
    let dynamic: Vec<usize> = known.filter(|it| it.0.is_none()).map(|it| it.1).collect();
    let mut parts = vec![address];
    if !dynamic.is_empty() {
        let mut types = vec![index; 2 + 2 * rank];
        types[0] = foreign::base_memref_type(argument.mlir_type());
        let metadata = b.foreign(
            "memref.extract_strided_metadata",
            &[argument],
            &[],
            &types,
            0,
        );
        parts.extend(dynamic.into_iter().map(|it| metadata.result(it)));
    }
    parts
}

fn cast(b: &Builder, name: &str, value: Value, ty: Type) -> Value {
    b.foreign(name, &[value], &[], &[ty], 0).result(0)
}

/// A scalar in the low bits of an integer.
fn as_bits(b: &Builder, value: Value, integer: Scalar) -> Value {
    let ty = |scalar| b.ctx().scalar_type(scalar);
    match value.mlir_type().scalar() {
        Some(own) if own == integer => value,
        Some(own) if own.is_float() => {
            let bits = Scalar::integer(own.bits()).expect("every width has an integer type");
            as_bits(b, cast(b, "arith.bitcast", value, ty(bits)), integer)
        }
        Some(own) if own.is_integer() => cast(b, "arith.extui", value, ty(integer)),
        _ => cast(b, "arith.index_cast", value, ty(integer)),
    }
}

/// An `i64` as the array of two words that the ABI has for it.
fn as_words(b: &Builder, bits: Value, array: Type) -> Value {
    let (ctx, word) = (b.ctx(), b.ctx().scalar_type(Scalar::I32));
    let shift = b.foreign(
        "arith.constant",
        &[],
        &[("value", ctx.int(32))],
        &[bits.mlir_type()],
        0,
    );
    let high = b.foreign(
        "arith.shrui",
        &[bits, shift.result(0)],
        &[],
        &[bits.mlir_type()],
        0,
    );
    let empty = b
        .foreign("llvm.mlir.poison", &[], &[], &[array], 0)
        .result(0);
    [bits, high.result(0)]
        .into_iter()
        .zip(0..)
        .fold(empty, |all, (half, position)| {
            let operands = [all, cast(b, "arith.trunci", half, word)];
            let at = [("position", ctx.i64s(&[position]))];
            b.foreign("llvm.insertvalue", &operands, &at, &[array], 0)
                .result(0)
        })
}
