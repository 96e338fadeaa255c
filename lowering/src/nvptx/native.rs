//! The instructions that shorten arithmetic. PTX promises one unit in the last place only for the
//! reciprocal, so the other functions keep their portable expansions.

use crate::{emit::Emitter, native::Native};
use loom_dialects::{Scalar, Value};

pub fn native(e: &Emitter, what: Native, operands: &[Value]) -> Option<Value> {
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    let call = |name: &str, operands: &[Value]| {
        e.intrinsic(&format!("llvm.nvvm.{name}"), operands, last.mlir_type())
    };
    Some(match what {
        Native::Reciprocal => call("rcp.approx.ftz.f", operands),
        Native::HalfFma => e.fma(first, operands[1], last),
        Native::NarrowToBf16 => e.map_lanes(operands, |lane| {
            let narrowed = e.value("arith.truncf", lane, &[], e.bfloat_like(lane[0]));
            e.reinterpret(narrowed, Scalar::I16)
        }),
        Native::DotFields { bits: 8, signed } => {
            let [a, b] = signed.map(|it| if it { 's' } else { 'u' });
            call(&format!("idp4a.{a}.{b}"), operands)
        }
        Native::PermuteBytes => {
            // `prmt` takes the less significant word first, and a selector in each of four nibbles.
            let pairs = e.ori(last, e.shrui(last, e.i32(4)));
            let high = e.andi(e.shrui(pairs, e.i32(8)), e.i32(0xff00));
            call(
                "prmt",
                &[operands[1], first, e.ori(e.andi(pairs, e.i32(0xff)), high)],
            )
        }
        _ => return None,
    })
}
