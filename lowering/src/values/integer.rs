//! Integer arithmetic.

use super::bytes;
use crate::emit::Emitter;
use loom_dialects::{
    Lanewise, Op, Scalar, Value,
    words::{
        IntPredicate,
        IntPredicate::{Eq, Ne, Sge, Slt, Ult},
    },
};

pub fn lower(e: &Emitter, op: Op, kind: Lanewise, operands: &[Value]) -> Vec<Value> {
    use Lanewise::*;
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let apply = |kind| arithmetic(e, kind, operands);
    match kind {
        Cmpi => vec![e.cmpi(IntPredicate::of(op), a, b)],
        Divremsi => vec![apply(Divsi), apply(Remsi)],
        Divremui => vec![apply(Divui), apply(Remui)],
        Addcarryui => {
            let sum = apply(Addi);
            vec![sum, e.cmpi(Ult, sum, a)]
        }
        Subborrowui => vec![apply(Subi), e.cmpi(Ult, a, b)],
        _ => vec![apply(kind)],
    }
}

/// An op whose operands and one result all have the same type.
pub fn arithmetic(e: &Emitter, kind: Lanewise, operands: &[Value]) -> Value {
    use Lanewise::*;
    if let Some(result) = bytes::arithmetic(e, kind, operands) {
        return result;
    }
    let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
    let number = |value| e.int_like(a, value);
    let one_if = |condition| e.resize(condition, e.element(a), false);
    let is_inexact = |quotient| e.cmpi(Ne, e.muli(quotient, b), a);
    match kind {
        Addi => e.addi(a, b),
        Subi => e.subi(a, b),
        Muli => e.muli(a, b),
        // The flags speak of the whole result, and the product alone may wrap.
        Fmai => {
            let e = e.with_flags(Default::default());
            e.addi(e.muli(a, b), operands[2])
        }
        Andi => e.andi(a, b),
        Ori => e.ori(a, b),
        Xori => e.xori(a, b),
        Shli => e.shli(a, b),
        Shrui => e.shrui(a, b),
        Shrsi => e.shrsi(a, b),
        Rotli => e.intrinsic("llvm.fshl", &[a, a, b], a.mlir_type()),
        Rotri => e.intrinsic("llvm.fshr", &[a, a, b], a.mlir_type()),
        Minsi => e.minsi(a, b),
        Maxsi => e.maxsi(a, b),
        Minui => e.minui(a, b),
        Maxui => e.maxui(a, b),
        Negi => e.subi(number(0), a),
        Absi => e.intrinsic("llvm.abs", &[a, e.bool(false)], a.mlir_type()),
        Signi if e.element(a) == Scalar::I1 => a,
        Signi => e.minsi(e.maxsi(a, number(-1)), number(1)),
        Ctlzi => e.ctlz(a),
        Cttzi => e.cttz(a),
        Ctpopi => e.ctpop(a),
        Divsi => e.divsi(a, b),
        Divui => e.divui(a, b),
        Remui => e.remui(a, b),
        // LLVM leaves MIN rem -1 undefined, and x86 traps on it.
        Remsi => e.remsi(a, e.select(e.cmpi(Eq, b, number(-1)), number(1), b)),
        Ceildivui => {
            let quotient = e.divui(a, b);
            e.addi(quotient, one_if(is_inexact(quotient)))
        }
        Ceildivsi | Floordivsi => {
            let quotient = e.divsi(a, b);
            let side = if kind == Ceildivsi { Sge } else { Slt };
            let moves = e.andi(is_inexact(quotient), e.cmpi(side, e.xori(a, b), number(0)));
            match kind {
                Ceildivsi => e.addi(quotient, one_if(moves)),
                _ => e.subi(quotient, one_if(moves)),
            }
        }
        _ => unreachable!("{kind:?} is not integer arithmetic"),
    }
}
