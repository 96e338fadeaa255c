//! The ops by which host code manages a GPU, for kernels that run on the host itself.
//!
//! Each does its work at once, in the host's memory. A token then says nothing, and becomes an `i1`.
//! Neither does a memory space, and the host's lowering takes none but the default.

use super::host_code::{Emitted, HostCode};
use crate::{cpu::SCRATCH_ALIGNMENT, foreign};
use loom_dialects::{Attr, Builder, Op, Scalar, Type, Value};

const TOKEN: &str = "!gpu.async.token";
/// What `gpu-async-region` passes a token in, and what that becomes.
const AWAITED_TOKEN: [&str; 2] = ["!async.value<!gpu.async.token>", "!async.value<i1>"];
/// These functions of MLIR's ROCm runtime give a device's view of registered memory.
const DEVICE_VIEWS: [&str; 2] = [
    "mgpuMemGetDeviceMemRef1dFloat",
    "mgpuMemGetDeviceMemRef1dInt32",
];

/// The ops of a module's host code, which leaves out nested modules.
pub fn host_ops(module: Op) -> Vec<Op> {
    let is_host = |op: &Op| {
        op.kind().is_none()
            && !matches!(
                op.mlir_name(),
                "gpu.module" | "gpu.binary" | "builtin.module"
            )
    };
    let mut ops = Vec::new();
    (module.body().ops().filter(is_host)).for_each(|it| it.walk(&mut |op| ops.push(op)));
    ops
}

/// A `gpu.launch_func` must have had its call put before it.
pub fn run_on_host(module: Op) -> Emitted {
    for op in host_ops(module) {
        if op.mlir_name().starts_with("gpu.") {
            replace(&HostCode::before(op, module), op)?;
        } else if is_device_view(op, module) {
            op.replace_with(&[op.operand(0)]);
        }
    }
    for op in host_ops(module) {
        retype_tokens(op);
        if op.parent() == Some(module) {
            foreign::drop_memory_spaces(op);
        }
    }
    Ok(())
}

fn is_token(value: &Value) -> bool {
    value.mlir_type().to_string() == TOKEN
}

fn is_device_view(op: Op, module: Op) -> bool {
    let is_declared = |it: Op| it.regions().all(|body| body.entry().is_none());
    let types = || op.results().map(Value::mlir_type);
    op.mlir_name() == "func.call"
        && (op.named_attr("callee").and_then(Attr::symbol))
            .filter(|name| DEVICE_VIEWS.contains(&name.as_str()))
            .and_then(|name| module.find_symbol(&name))
            .is_some_and(is_declared)
        && op.operand_count() == 1
        && op.operands().map(Value::mlir_type).eq(types())
}

fn replace(code: &HostCode, op: Op) -> Emitted {
    // The tokens that an op waits for come first.
    let from_end = |position: usize| op.operand(op.operand_count() - position);
    let mut results = Vec::new();
    match op.mlir_name() {
        "gpu.alloc" => results.push(allocate(code, op)),
        "gpu.dealloc" => code.effect("memref.dealloc", &[from_end(1)]),
        "gpu.memcpy" => code.effect("memref.copy", &[from_end(1), from_end(2)]),
        "gpu.memset" => fill(*code, from_end(2), from_end(1)),
        "gpu.launch_func" | "gpu.wait" | "gpu.set_default_device" => {}
        "gpu.host_register" | "gpu.host_unregister" => {}
        name => return Err(op.error(format!("`{name}` has no counterpart on a CPU"))),
    }
    results.extend((op.results().filter(is_token)).map(|_| code.int(Scalar::I1, 0)));
    op.replace_with(&results);
    Ok(())
}

/// It is aligned as a GPU's allocations are.
fn allocate(code: &HostCode, op: Op) -> Value {
    let ctx = code.ctx();
    let sizes = op.named_attr("operandSegmentSizes").and_then(Attr::i32s);
    let sizes = sizes.expect("the op is verified");
    let operands = Vec::from_iter(op.operands().skip(sizes[0] as usize));
    let attrs = [
        ("operandSegmentSizes", ctx.i32s(&sizes[1..])),
        ("alignment", ctx.int(SCRATCH_ALIGNMENT as i64)),
    ];
    code.value("memref.alloc", &operands, &attrs, op.result(0).mlir_type())
}

fn fill(mut code: HostCode, memref: Value, value: Value) {
    let index = code.ty(Scalar::Index);
    let rank = (memref.mlir_type().builtin_shape()).map_or(0, |it| it.extents.len());
    let [zero, one] = [0, 1].map(|it| code.int(Scalar::Index, it));
    let mut operands = vec![value, memref];
    for axis in 0..rank as i64 {
        let axis = code.int(Scalar::Index, axis);
        let extent = code.value("memref.dim", &[memref, axis], &[], index);
        let each = (code.at).foreign("scf.for", &[zero, extent, one], &[], &[], 1);
        let body = each.region(0).add_empty_block();
        operands.push(body.add_argument(index, code.at.loc));
        code.at_end(body).effect("scf.yield", &[]);
        code.at = Builder::at_start(body, code.at.loc);
    }
    code.effect("memref.store", &operands);
}

fn retype_tokens(op: Op) {
    let ctx = op.ctx();
    let retyped = |ty: Type| match ty.to_string() {
        name if name == TOKEN => ctx.scalar_type(Scalar::I1),
        name if name == AWAITED_TOKEN[0] => ctx.parse_type(AWAITED_TOKEN[1]).unwrap_or(ty),
        _ => ty,
    };
    let blocks = op.regions().flat_map(|it| it.blocks());
    for value in op.results().chain(blocks.flat_map(|it| it.arguments())) {
        value.set_mlir_type(retyped(value.mlir_type()));
    }
    let signature = op.named_attr("function_type");
    if let Some(new) = signature.and_then(|it| foreign::map_function_type(it, retyped)) {
        op.set_named_attr("function_type", Some(new));
    }
}
