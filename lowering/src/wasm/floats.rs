//! Expands the float ops that LLVM would leave to a library. WebAssembly has no fused multiply-add, no
//! `f16`, and no extrema that pass over a NaN.

use crate::{
    c_abi::symbols::{self, Linkage},
    emit::{Emitter, Function, machine::Machine},
    foreign,
    lowered::{intrinsic_name, ops_where},
    math::{Bits, Real},
    soft, values,
    walk::combine_numbers,
};
use loom_dialects::{Builder, Lanewise, Literal, Op, Scalar, Type, Value};

/// The fused multiply-add of `f64`, which is too long to repeat.
const FMA: &str = "loom.fma";

fn is_half(ty: Type) -> bool {
    foreign::split_vector(ty).1.scalar() == Some(Scalar::F16)
}

pub fn expand(machine: &dyn Machine, lowered: Op) {
    for function in lowered
        .body()
        .ops()
        .filter(|op| op.mlir_name() == "llvm.func")
    {
        soft::rewrite(machine, function, |e, op| {
            on_halves(e, op).or_else(|| on_wider(e, op))
        });
        hold_halves_as_bits(function);
    }
    let callee = Some(lowered.ctx().symbol(FMA));
    if !ops_where(lowered, |op| op.named_attr("callee") == callee).is_empty() {
        define_fma(machine, Builder::at_end(lowered.body(), lowered.loc()));
    }
}

fn define_fma(machine: &dyn Machine, at: Builder) {
    let double = at.ctx().scalar_type(Scalar::F64);
    let (function, block) = symbols::define(at, FMA, Linkage::Internal, &[double; 3], Some(double));
    function.set_named_attr("no_inline", Some(at.ctx().unit()));
    let shared = Function::new(machine, block);
    let e = shared.emitter(Builder::at_end(block, at.loc));
    let [x, y, z] = [0, 1, 2].map(|it| Real::new(&e, block.argument(it)));
    e.op("llvm.return", &[soft::fma(x, y, z).value], &[], &[]);
}

fn on_wider(e: &Emitter, op: Op) -> Option<Value> {
    let (operands, intrinsic) = (Vec::from_iter(op.operands()), intrinsic_name(op));
    Some(match intrinsic.as_deref().unwrap_or(op.mlir_name()) {
        "math.fma" | "llvm.fma" if e.element(operands[0]) == Scalar::F32 => {
            values::fma_by_doubles(e, Scalar::F32, &operands)
        }
        "math.fma" | "llvm.fma" => e.map_lanes(&operands, |lane| {
            e.call(FMA, lane, &[e.ty(Scalar::F64)]).result(0)
        }),
        "arith.minnumf" => soft::extreme_number(e, false, [operands[0], operands[1]]),
        "arith.maxnumf" => soft::extreme_number(e, true, [operands[0], operands[1]]),
        // With one thread, nothing comes between the load and the store.
        "llvm.atomicrmw" => {
            let kind = match op.named_attr("bin_op")?.int()? {
                13 => Lanewise::Maxnumf,
                14 => Lanewise::Minnumf,
                _ => return None,
            };
            let options =
                crate::emit::AccessOptions::aligned(e.element(operands[1]).bytes().into());
            let old = e.load(operands[0], operands[1].mlir_type(), &options);
            e.store(
                combine_numbers(e, kind, old, operands[1]),
                operands[0],
                &options,
            );
            old
        }
        _ => return None,
    })
}

/// `f32` has more than twice the precision, so rounding its result again is rounding once.
fn on_halves(e: &Emitter, op: Op) -> Option<Value> {
    let (name, result) = (op.mlir_name(), op.result(0).mlir_type());
    let computes = matches!(name.split_once('.')?.0, "arith" | "math")
        && !matches!(name, "arith.constant" | "arith.select" | "arith.bitcast");
    (computes && (is_half(result) || op.operands().any(|it| is_half(it.mlir_type()))))
        .then_some(())?;
    let bits = |half| Bits::new(e, e.reinterpret(half, Scalar::I16));
    let narrowed = |single| e.bitcast(soft::narrow_half(Real::new(e, single)).value, result);
    let widened = op.operands().map(|it| match is_half(it.mlir_type()) {
        true => soft::widen_half(bits(it)).value,
        false => it,
    });
    Some(match name {
        "arith.negf" => e.bitcast((bits(op.operand(0)) ^ 0x8000).value, result),
        "math.absf" => e.bitcast((bits(op.operand(0)) & 0x7fff).value, result),
        "math.copysign" => soft::copysign(e, op.operand(0), op.operand(1)),
        "arith.truncf" => narrowed(op.operand(0)),
        "arith.extf" => e.extf(
            soft::widen_half(bits(op.operand(0))).value,
            e.element(op.result(0)),
        ),
        _ => {
            let operands = Vec::from_iter(widened);
            let predicate = Vec::from_iter(op.named_attr("predicate").map(|it| ("predicate", it)));
            match is_half(result) {
                true => {
                    narrowed(e.value(name, &operands, &[], e.ty_like(op.result(0), Scalar::F32)))
                }
                false => e.value(name, &operands, &predicate, result),
            }
        }
    })
}

/// Nothing computes with an `f16` any more, and LLVM would still convert those that are only moved.
fn hold_halves_as_bits(function: Op) {
    let short = function.ctx().scalar_type(Scalar::I16);
    let as_bits = |ty: Type| {
        foreign::split_vector(ty)
            .0
            .map_or(short, |it| foreign::vector_type(it, short))
    };
    function.walk(&mut |op| {
        let blocks = op.regions().flat_map(|it| it.blocks());
        let values = op.results().chain(blocks.flat_map(|it| it.arguments()));
        for value in values.filter(|it| is_half(it.mlir_type())) {
            let ty = as_bits(value.mlir_type());
            value.set_mlir_type(ty);
            let Some(old) = op
                .named_attr("value")
                .filter(|_| op.mlir_name() == "arith.constant")
            else {
                continue;
            };
            let literals = old
                .dense_literals()
                .unwrap_or_else(|| Vec::from_iter(old.literal()));
            let halves = literals
                .into_iter()
                .filter_map(Literal::float)
                .map(half::f16::from_f64);
            let bits =
                Vec::from_iter(halves.map(|it| short.int_attr(it.to_bits().cast_signed().into())));
            op.set_named_attr(
                "value",
                Some(if ty == short {
                    bits[0]
                } else {
                    foreign::dense(ty, &bits)
                }),
            );
        }
    });
}
