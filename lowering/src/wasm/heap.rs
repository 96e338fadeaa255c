//! The allocator of a module whose functions allocate. It hands out one run of pages from its start, and
//! asks for a longer run when that is used up. So it touches no page that the host has grown for itself.

use crate::{
    c_abi::{ALLOCATOR, symbols, symbols::Linkage},
    emit::{AccessOptions, Emitter, Function, machine::Machine},
};
use loom_dialects::{
    Builder, Op, Scalar, Value,
    words::IntPredicate::{Slt, Ugt, Ule},
};

const STATE: &str = "loom.heap";
const PAGE_BITS: i64 = 16;

/// The state is three `i64`.
#[derive(Clone, Copy)]
enum Field {
    Start,
    Top,
    End,
}

impl Field {
    fn place(self, e: &Emitter) -> Value {
        e.offset(e.address_of(STATE, 0), e.i64(8 * self as i64))
    }

    fn read(self, e: &Emitter) -> Value {
        e.load(self.place(e), e.ty(Scalar::I64), &AccessOptions::aligned(8))
    }

    fn write(self, e: &Emitter, value: Value) {
        e.store(value, self.place(e), &AccessOptions::aligned(8));
    }
}

/// Gives the declaration of the allocator a body.
pub fn define(machine: &dyn Machine, declaration: Op) {
    let (at, ctx) = (Builder::after(declaration), declaration.ctx());
    declaration.discard();
    symbols::define_bytes(at, STATE, Linkage::Internal, &[0; 24], 8)
        .set_named_attr("constant", None);
    let (number, pointer) = (
        ctx.scalar_type(Scalar::I64),
        crate::foreign::pointer_type(ctx, 0),
    );
    let block = symbols::define(at, ALLOCATOR, Linkage::Internal, &[number], Some(pointer)).1;
    let shared = Function::new(machine, block);
    let e = &shared.emitter(Builder::at_end(block, at.loc));
    // No memory has 4 GiB to spare.
    let bytes = e.andi(
        e.addi(e.minui(block.argument(0), e.i64(1 << 32)), e.i64(15)),
        e.i64(-16),
    );
    let lacks = |e: &Emitter| e.cmpi(Ugt, e.addi(Field::Top.read(e), bytes), Field::End.read(e));
    e.when(lacks(e), |e| {
        let last = e.subi(Field::End.read(e), Field::Start.read(e));
        let pages = e.addi(e.shrui(e.addi(bytes, last), e.i64(PAGE_BITS)), e.i64(1));
        let operands = [e.i32(0), e.trunci(pages, Scalar::I32)];
        let first = e.intrinsic("llvm.wasm.memory.grow", &operands, e.ty(Scalar::I32));
        e.when(e.not(e.cmpi(Slt, first, e.i32(0))), |e| {
            let start = e.shli(e.extui(first, Scalar::I64), e.i64(PAGE_BITS));
            Field::Start.write(e, start);
            Field::Top.write(e, start);
            Field::End.write(e, e.addi(start, e.shli(pages, e.i64(PAGE_BITS))));
        });
    });
    let address = e.guarded(e.not(lacks(e)), e.i64(0), |e| {
        let top = Field::Top.read(e);
        Field::Top.write(e, e.addi(top, bytes));
        top
    });
    e.op(
        "llvm.return",
        &[e.value("llvm.inttoptr", &[address], &[], pointer)],
        &[],
        &[],
    );
}

/// For [`release`].
pub fn mark(e: &Emitter) -> Value {
    Field::Top.read(e)
}

/// Frees all that has been allocated since `mark`.
pub fn release(e: &Emitter, mark: Value) {
    let start = Field::Start.read(e);
    Field::Top.write(e, e.select(e.cmpi(Ule, start, mark), mark, start));
}
