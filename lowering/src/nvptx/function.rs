//! The `.entry` of a kernel: its name, its parameters and its workgroup memory.

use crate::{
    emit::{
        Emitter,
        machine::{AddressSpace, Machine, Signature},
    },
    foreign,
    walk::WORKGROUP_ALIGNMENT,
};
use loom_core::ptx::{dynamic_workgroup_bytes, padded};
use loom_dialects::{Builder, Op, Scalar, Value};
use std::fmt::Write;

/// Words of PTX that look like names.
const RESERVED: [&str; 4] = ["_", "WARP_SZ", "function_name", "inlined_at"];

/// `name`, with `$` and two hexadecimal digits for each byte that PTX does not allow there.
pub(super) fn identifier(name: &str) -> String {
    let is_reserved = RESERVED.contains(&name);
    let mut spelled = String::new();
    for (position, byte) in name.bytes().enumerate() {
        let is_misplaced = position == 0 && (is_reserved || byte.is_ascii_digit());
        match (byte.is_ascii_alphanumeric() || byte == b'_') && !is_misplaced {
            true => spelled.push(byte.into()),
            false => _ = write!(spelled, "${byte:02x}"),
        }
    }
    spelled
}

pub(super) fn workgroup_global(signature: &Signature) -> String {
    format!("{}$workgroup", identifier(&signature.name))
}

/// The parameters lie where [`crate::abi`] puts them.
pub(super) fn define(machine: &dyn Machine, module: Builder) -> Op {
    let (ctx, signature) = (module.ctx(), machine.signature());
    let word = ctx.scalar_type(Scalar::I32);
    let parameters: Vec<_> = (signature.arguments.iter())
        .map(|argument| match (argument.ty, argument.size) {
            (None, _) => foreign::pointer_type(ctx, machine.address_space(AddressSpace::Global)),
            (_, 4) => word,
            _ => foreign::array_type(word, 2),
        })
        .collect();
    // Either one keeps `ptxas` from taking more registers than the workgroup can have.
    let size = match signature.workgroup_size {
        Some([x, y, z]) => ["nvvm.reqntid", &format!("{x},{y},{z}")].map(|it| ctx.string(it)),
        None => ["nvvm.maxntid", "1024"].map(|it| ctx.string(it)),
    };
    let settings = [
        ctx.string("nounwind"),
        ctx.string("convergent"),
        ctx.array(&size),
    ];
    let ty = foreign::function_type(ctx, &parameters, None);
    let attrs = [
        ("sym_name", ctx.string(&identifier(&signature.name))),
        ("function_type", foreign::type_attr(ty)),
        ("CConv", foreign::ptx_kernel_convention(ctx)),
        ("passthrough", ctx.array(&settings)),
    ];
    let function = module.foreign("llvm.func", &[], &attrs, &[], 1);
    let entry = function.region(0).add_empty_block();
    for ty in parameters {
        entry.add_argument(ty, module.loc);
    }
    function
}

pub(super) fn read_argument(e: &Emitter, index: usize) -> Value {
    let parameter = e.entry().argument(index);
    let argument = &e.machine().signature().arguments[index];
    if argument.ty.is_none() || argument.size == 4 {
        return parameter;
    }
    let words = [0, 1].map(|half| e.member(parameter, half, e.ty(Scalar::I32)));
    e.bitcast(e.vector_of(&words), e.ty(Scalar::I64))
}

pub(super) fn define_workgroup_memory(machine: &dyn Machine, kernel: Op, bytes: u64) {
    let ctx = kernel.ctx();
    let (bytes, linkage) = match dynamic_workgroup_bytes(bytes) {
        0 => (padded(bytes), foreign::internal_linkage(ctx)),
        _ => (0, foreign::external_linkage(ctx)),
    };
    let storage = foreign::array_type(ctx.scalar_type(Scalar::I8), bytes);
    let space = machine.address_space(AddressSpace::Workgroup).into();
    let attrs = [
        (
            "sym_name",
            ctx.string(&workgroup_global(machine.signature())),
        ),
        ("global_type", foreign::type_attr(storage)),
        ("linkage", linkage),
        ("addr_space", ctx.scalar_type(Scalar::I32).int_attr(space)),
        ("alignment", ctx.int(WORKGROUP_ALIGNMENT as i64)),
    ];
    Builder::before(kernel).foreign("llvm.mlir.global", &[], &attrs, &[], 1);
}
