//! The instructions that shorten arithmetic.

use crate::{emit::Emitter, native::Native};
use loom_dialects::{Scalar, Value};
use loom_processors::amd::Gpu;

pub(super) fn native(
    processor: &Gpu,
    e: &Emitter,
    what: Native,
    operands: &[Value],
) -> Option<Value> {
    let has = processor.arithmetic;
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    let call = |name: &str, operands: &[Value], ty| {
        Some(e.intrinsic(&format!("llvm.amdgcn.{name}"), operands, ty))
    };
    let like_first = |name| call(name, operands, first.mlir_type());
    let unclamped = |name| {
        call(
            name,
            &[operands, &[e.bool(false)]].concat(),
            last.mlir_type(),
        )
    };
    let byte_name = |format| {
        if format == Scalar::F8E4M3 {
            "fp8"
        } else {
            "bf8"
        }
    };
    match what {
        Native::Reciprocal => like_first("rcp"),
        Native::Sqrt => like_first("sqrt"),
        Native::Rsqrt => like_first("rsq"),
        Native::Exp2 => like_first("exp2"),
        Native::Log2 => like_first("log"),
        Native::SinTurns => like_first("sin"),
        Native::CosTurns => like_first("cos"),
        Native::Ldexp => Some(e.intrinsic("llvm.ldexp", operands, first.mlir_type())),
        Native::Fraction => like_first("frexp.mant"),
        Native::Exponent => call("frexp.exp", operands, e.ty(Scalar::I32)),
        Native::SumOfSubnormals => None,
        Native::HalfFma => Some(e.fma(first, operands[1], last)),
        Native::NarrowToBf16 => has.bf16_rounding.then(|| {
            let narrow = |it: &[Value]| {
                let narrowed = e.value("arith.truncf", it, &[], e.bfloat_like(it[0]));
                e.reinterpret(narrowed, Scalar::I16)
            };
            match e.lanes(first).is_some_and(usize::is_power_of_two) {
                true => narrow(operands),
                false => e.map_lanes(operands, narrow),
            }
        }),
        Native::WidenByte { format, byte } if has.fp8_widening => {
            let name = format!("cvt.f32.{}", byte_name(format));
            call(&name, &[first, e.i32(byte as i64)], e.ty(Scalar::F32))
        }
        Native::Dot2 => match e.element(first) {
            Scalar::F16 if has.f16_dot => unclamped("fdot2"),
            Scalar::I16 if has.bf16_dot => {
                let [a, b] = [first, operands[1]].map(|it| e.bitcast(it, e.bfloat_like(it)));
                call(
                    "fdot2.f32.bf16",
                    &[a, b, last, e.bool(false)],
                    last.mlir_type(),
                )
            }
            _ => None,
        },
        Native::DotFields { bits, signed } => {
            let fields = 32 / bits;
            match signed {
                [false, false] => unclamped(&format!("udot{fields}")),
                [a, b] if has.mixed_sign_dot => {
                    let operands = [
                        e.bool(a),
                        first,
                        e.bool(b),
                        operands[1],
                        last,
                        e.bool(false),
                    ];
                    call(&format!("sudot{fields}"), &operands, last.mlir_type())
                }
                [true, true] => unclamped(&format!("sdot{fields}")),
                _ => None,
            }
        }
        Native::DotBytes { formats } if has.fp8_dot => {
            let [a, b] = formats.map(byte_name);
            call(&format!("dot4.f32.{a}.{b}"), operands, last.mlir_type())
        }
        Native::PermuteBytes => like_first("perm"),
        Native::WidenByte { .. } | Native::DotBytes { .. } => None,
    }
}
