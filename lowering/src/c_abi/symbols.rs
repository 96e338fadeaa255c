//! Declares and defines the symbols of a CPU object.

use crate::{emit::Emitter, foreign};
use loom_dialects::{Attr, Block, Builder, Op, Scalar, Type, Value};

/// The function whose call ends a launch. It takes the message.
pub const FAULT: &str = "loom.fault";

/// The function whose call marks a loop over lanes for the shim.
pub const LANES: &str = "loom.lanes";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    External,
}

impl Linkage {
    fn attr(self, at: Builder) -> (&'static str, Attr) {
        match self {
            Self::Internal => ("linkage", foreign::internal_linkage(at.ctx())),
            Self::External => ("linkage", foreign::external_linkage(at.ctx())),
        }
    }
}

/// An external `llvm.func` with no body.
pub fn declare(at: Builder, name: &str, parameters: &[Type], result: Option<Type>) -> Op {
    let ctx = at.ctx();
    let ty = foreign::type_attr(foreign::function_type(ctx, parameters, result));
    at.foreign(
        "llvm.func",
        &[],
        &[("sym_name", ctx.string(name)), ("function_type", ty)],
        &[],
        1,
    )
}

/// An `llvm.func`, and its entry block.
pub fn define(
    at: Builder,
    name: &str,
    linkage: Linkage,
    parameters: &[Type],
    result: Option<Type>,
) -> (Op, Block) {
    let (function, (key, linkage)) = (declare(at, name, parameters, result), linkage.attr(at));
    function.set_named_attr(key, Some(linkage));
    function.set_named_attr("no_unwind", Some(at.ctx().unit()));
    let entry = function.region(0).add_empty_block();
    for ty in parameters {
        entry.add_argument(*ty, at.loc);
    }
    (function, entry)
}

/// Promises that no other pointer reaches what the function accesses through these parameters.
pub fn mark_noalias(function: Op, is_marked: impl Iterator<Item = bool>) {
    let ctx = function.ctx();
    let noalias = [("llvm.noalias", ctx.unit())];
    let attrs: Vec<_> = is_marked
        .map(|it| ctx.dict(&noalias[..it.into()]))
        .collect();
    function.set_named_attr("arg_attrs", Some(ctx.array(&attrs)));
}

/// A constant global that holds `bytes`.
pub fn define_bytes(at: Builder, name: &str, linkage: Linkage, bytes: &[u8], alignment: u64) -> Op {
    let ctx = at.ctx();
    let attrs = [
        ("sym_name", ctx.string(name)),
        (
            "global_type",
            foreign::type_attr(foreign::array_type(
                ctx.scalar_type(Scalar::I8),
                bytes.len() as u64,
            )),
        ),
        ("value", foreign::byte_string(ctx, bytes)),
        ("alignment", ctx.int(alignment as i64)),
        ("constant", ctx.unit()),
        linkage.attr(at),
    ];
    at.foreign("llvm.mlir.global", &[], &attrs, &[], 1)
}

/// Declares the functions whose calls the shim resolves.
pub fn declare_markers(at: Builder) {
    declare(at, LANES, &[], None);
    declare(at, FAULT, &[foreign::pointer_type(at.ctx(), 0)], None);
}

/// Makes the current function return `message`, with the location of `e` in front. It is kept in a
/// new global called `name`.
pub fn fault(e: &Emitter, name: &str, message: &str) {
    let place = e
        .loc()
        .span()
        .map_or(String::new(), |span| format!("{span}: "));
    let text = format!("{place}{}\0", message.replace('\0', "\\0"));
    let function = e.entry().parent_op().expect("the block is a function's");
    define_bytes(
        Builder::before(function),
        name,
        Linkage::Internal,
        text.as_bytes(),
        1,
    );
    e.call(FAULT, &[e.address_of(name, 0)], &[]);
}

/// The first address from `pointer` on that has an alignment.
pub fn align_up(e: &Emitter, pointer: Value, alignment: u64) -> Value {
    let address = e.value("llvm.ptrtoint", &[pointer], &[], e.ty(Scalar::I64));
    e.offset(
        pointer,
        e.andi(e.subi(e.i64(0), address), e.i64(alignment as i64 - 1)),
    )
}

pub fn is_fault(op: Op) -> bool {
    op.named_attr("callee")
        .and_then(|it| it.symbol())
        .as_deref()
        == Some(FAULT)
}
