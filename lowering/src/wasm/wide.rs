//! The helpers that LLVM calls for arithmetic on 128 bits, which its optimizer makes of narrower ops.
//! The linker drops those that nothing calls.

use crate::{
    c_abi::{symbols, symbols::Linkage},
    emit::{AccessOptions, Emitter, Function, machine::Machine},
    foreign,
};
use loom_dialects::{Builder, Op, Scalar, Value, words::IntPredicate::Ult};

pub const NAMES: [&str; 4] = ["__multi3", "__ashlti3", "__ashrti3", "__lshrti3"];

/// The low half and the high one.
type Halves = [Value; 2];

fn product(e: &Emitter, a: Halves, b: Halves) -> Halves {
    // With a mask that it could see, the optimizer would make this a call of itself.
    let (cell, options) = (
        e.alloca(8, 8, 0),
        AccessOptions {
            volatile: true,
            ..AccessOptions::aligned(8)
        },
    );
    e.store(e.i64(u32::MAX.into()), cell, &options);
    let mask = e.load(cell, e.ty(Scalar::I64), &options);
    let (low, high) = (|it| e.andi(it, mask), |it| e.shrui(it, e.i64(32)));
    let first = e.addi(
        e.muli(high(a[0]), low(b[0])),
        high(e.muli(low(a[0]), low(b[0]))),
    );
    let second = e.addi(e.muli(low(a[0]), high(b[0])), low(first));
    let carried = e.addi(
        e.muli(high(a[0]), high(b[0])),
        e.addi(high(first), high(second)),
    );
    let across = e.addi(e.muli(a[0], b[1]), e.muli(a[1], b[0]));
    [e.muli(a[0], b[0]), e.addi(carried, across)]
}

/// `name` is that of the helper.
fn shift(e: &Emitter, name: &str, [low, high]: Halves, count: Value) -> Halves {
    let (is_short, one) = (e.cmpi(Ult, count, e.i64(64)), e.i64(1));
    let count = e.andi(count, e.i64(63));
    let rest = e.xori(count, e.i64(63));
    let (short, long) = if name == "__ashlti3" {
        let (moved, crossing) = (e.shli(low, count), e.shrui(e.shrui(low, one), rest));
        (
            [moved, e.ori(e.shli(high, count), crossing)],
            [e.i64(0), moved],
        )
    } else {
        let (moved, fill) = match name {
            "__ashrti3" => (e.shrsi(high, count), e.shrsi(high, e.i64(63))),
            _ => (e.shrui(high, count), e.i64(0)),
        };
        let crossing = e.shli(e.shli(high, one), rest);
        ([e.ori(e.shrui(low, count), crossing), moved], [moved, fill])
    };
    [0, 1].map(|it| e.select(is_short, short[it], long[it]))
}

/// Each takes the halves of its operands and returns those of its result.
pub fn define(machine: &dyn Machine, lowered: Op) {
    let (ctx, at) = (
        lowered.ctx(),
        Builder::at_end(lowered.body(), lowered.loc()),
    );
    let [half, word] = [Scalar::I64, Scalar::I32].map(|it| ctx.scalar_type(it));
    let pair = foreign::struct_type(ctx, &[half, half]);
    for name in NAMES {
        let parameters = match name {
            "__multi3" => &[half; 4][..],
            _ => &[half, half, word],
        };
        let block = symbols::define(at, name, Linkage::External, parameters, Some(pair)).1;
        let shared = Function::new(machine, block);
        let e = &shared.emitter(Builder::at_end(block, at.loc));
        let [low, high] = match Vec::from_iter(block.arguments())[..] {
            [a, b, c, d] => product(e, [a, b], [c, d]),
            [a, b, count] => shift(e, name, [a, b], e.extui(count, Scalar::I64)),
            _ => unreachable!("there are no other signatures"),
        };
        let both = e.with_member(e.with_member(e.poison(pair), 0, low), 1, high);
        e.op("llvm.return", &[both], &[], &[]);
    }
}
