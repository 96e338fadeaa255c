//! Float arithmetic in every format.
//!
//! A format that machines cannot compute in is widened to `f32`, and the result narrowed. For sums,
//! products, quotients and square roots that is still correctly rounded, since `f32` has more than
//! twice the precision of each of them.

use super::{
    conversion,
    conversion::{wide, working},
    convert, element,
};
use crate::{
    emit::Emitter,
    math::{self, Accuracy, Bits, Real, native_lanes},
    native::Native,
};
use loom_dialects::{
    Field, Flags, Lanewise, Op, Scalar, Value,
    words::{
        ClampMode, FloatPredicate,
        FloatPredicate::{Oeq, Ogt, Olt, One, Uno},
        GeluForm,
        IntPredicate::Slt,
    },
};

pub fn lower(e: &Emitter, op: Op, kind: Lanewise, operands: &[Value]) -> Vec<Value> {
    use Lanewise::*;
    let (format, x) = (element(op.operand(0)), operands[0]);
    let compared = |value| convert(e, value, format, working(format));
    let real = || Real::new(e, convert(e, x, format, wide(format)));
    let narrowed = |real: Real| convert(e, real.value, wide(format), format);
    vec![match kind {
        Cmpf => e.cmpf(FloatPredicate::of(op), compared(x), compared(operands[1])),
        Isnanf | Isinff | Isfinitef => {
            let size = e.absf(compared(x));
            let predicate = match kind {
                Isnanf => Uno,
                Isinff => Oeq,
                _ => One,
            };
            e.cmpf(predicate, size, e.float_like(size, f64::INFINITY))
        }
        Clampf => {
            let step = |kind, a, b| arithmetic(e, kind, format, &[a, b]);
            let replace =
                |predicate, a, b| e.select(e.cmpf(predicate, compared(a), compared(b)), b, a);
            let (low, high) = (operands[1], operands[2]);
            match ClampMode::of(op) {
                ClampMode::Number => step(Minnumf, step(Maxnumf, x, low), high),
                ClampMode::Ieee => step(Minimumf, step(Maximumf, x, low), high),
                ClampMode::Ordered => replace(Ogt, replace(Olt, x, low), high),
            }
        }
        Geluf => {
            let scale = op.literal(Field::Scale).and_then(|it| it.float());
            let form = GeluForm::of(op);
            narrowed(math::gelu(
                real(),
                form,
                scale.unwrap_or(1.0),
                accuracy(e, kind, format),
            ))
        }
        Ldexpf => narrowed(math::ldexp(real(), Bits::new(e, operands[1]))),
        Frexpf => {
            let (fraction, exponent) = math::frexp(real());
            return vec![narrowed(fraction), exponent.value];
        }
        _ => arithmetic(e, kind, format, operands),
    }]
}

/// An op with no attribute, whose operands and result all have the Loom type `format`.
pub fn arithmetic(e: &Emitter, kind: Lanewise, format: Scalar, operands: &[Value]) -> Value {
    use Lanewise::*;
    let widened = |to| {
        operands
            .iter()
            .map(|it| convert(e, *it, format, to))
            .collect::<Vec<_>>()
    };
    let plain = |emit: &dyn Fn(Value, Value) -> Value| {
        let operands = widened(working(format));
        let result = emit(operands[0], operands[operands.len() - 1]);
        conversion::narrow_result(e, result, format)
    };
    let takes_reciprocal = e.flags().only(Flags::ARCP | Flags::AFN) != Flags::NONE;
    match kind {
        Negf | Absf | Copysignf if working(format) != format => on_sign_bit(e, kind, operands),
        Negf => e.negf(operands[0]),
        Absf => e.absf(operands[0]),
        Copysignf => e.copysign(operands[0], operands[1]),
        Addf => plain(&|a, b| e.addf(a, b)),
        Subf => plain(&|a, b| e.subf(a, b)),
        Mulf => plain(&|a, b| e.mulf(a, b)),
        Divf if takes_reciprocal && format != Scalar::F64 => {
            let [a, b] = widened(Scalar::F32)[..] else {
                unreachable!("a quotient has two operands")
            };
            let product = native_lanes(e, Native::Reciprocal, &[b]).map(|it| e.mulf(a, it));
            conversion::narrow_result(e, product.unwrap_or_else(|| e.divf(a, b)), format)
        }
        // LLVM's short `f64` quotient saves little, and is NaN for a zero or infinite divisor.
        Divf => plain(&|a, b| e.with_flags(Flags::NONE).divf(a, b)),
        Minnumf => plain(&|a, b| e.minnumf(a, b)),
        Maxnumf => plain(&|a, b| e.maxnumf(a, b)),
        Minimumf => plain(&|a, b| e.minimumf(a, b)),
        Maximumf => plain(&|a, b| e.maximumf(a, b)),
        Floorf => plain(&|x, _| e.floor(x)),
        Ceilf => plain(&|x, _| e.ceil(x)),
        Truncf => plain(&|x, _| e.trunc(x)),
        Roundevenf => plain(&|x, _| e.roundeven(x)),
        Roundf => plain(&|x, _| round(e, x)),
        Signf => plain(&|x, _| {
            let number = |value| e.float_like(x, value);
            let is = |predicate| e.cmpf(predicate, x, number(0.0));
            e.select(
                is(Ogt),
                number(1.0),
                e.select(is(Olt), number(-1.0), number(0.0)),
            )
        }),
        Fmaf => fma(e, format, operands),
        _ => {
            let reals: Vec<_> = widened(wide(format))
                .into_iter()
                .map(|it| Real::new(e, it))
                .collect();
            let result = math::function(kind, &reals, accuracy(e, kind, format));
            convert(e, result.value, wide(format), format)
        }
    }
}

fn accuracy(e: &Emitter, kind: Lanewise, format: Scalar) -> Accuracy {
    use Lanewise::*;
    // Within the range of an `f16`, the bare instructions have precision to spare for these.
    let has_precision_to_spare = matches!(format, Scalar::F16 | Scalar::F8E4M3 | Scalar::F8E5M2)
        && matches!(
            kind,
            Sqrtf | Rsqrtf | Expf | Exp2f | Logf | Log2f | Log10f | Powf | Logisticf | Siluf
        );
    // `preserve` asks for the signs of zeros, which only the full expansion is sure to give.
    let is_permitted = e.flags().has(Flags::AFN) && !e.flags().has(Flags::PRESERVE);
    match is_permitted || has_precision_to_spare {
        true => Accuracy::Approximate,
        false => Accuracy::Full,
    }
}

fn on_sign_bit(e: &Emitter, kind: Lanewise, operands: &[Value]) -> Value {
    let width = e.element(operands[0]).bits();
    let integer = Scalar::integer(width).expect("a float is as wide as an integer");
    let bits = |index| Bits::new(e, e.reinterpret(operands[index], integer));
    let sign = 1i64 << (width - 1);
    let result = match kind {
        Lanewise::Negf => bits(0) ^ sign,
        Lanewise::Absf => bits(0) & !sign,
        _ => (bits(0) & !sign) | (bits(1) & sign),
    };
    e.bitcast(result.value, operands[0].mlir_type())
}

/// Ties go away from zero. Adding the float just below 1/2 reaches the next whole number from a tie,
/// and from nothing smaller.
fn round(e: &Emitter, x: Value) -> Value {
    let precision = match e.element(x) {
        Scalar::F16 => 11,
        Scalar::F32 => 24,
        _ => 53,
    };
    let e = e.with_flags(Flags::NONE);
    let almost_half = e.float_like(x, 0.5 - 0.5f64.powi(precision + 1));
    e.trunc(e.addf(x, e.copysign(almost_half, x)))
}

fn fma(e: &Emitter, format: Scalar, operands: &[Value]) -> Value {
    let native = || e.machine().native(e, Native::HalfFma, operands);
    match format {
        Scalar::F32 | Scalar::F64 => e.fma(operands[0], operands[1], operands[2]),
        Scalar::F16 if let Some(result) = native() => result,
        _ => fma_by_doubles(e, format, operands),
    }
}

/// For a narrower format. In `f64` the product is exact. A sum that is not is rounded to odd, so that
/// narrowing it cannot meet a tie that the true sum lacks.
pub fn fma_by_doubles(e: &Emitter, format: Scalar, operands: &[Value]) -> Value {
    let [a, b, c] = [0, 1, 2].map(|at| Real::new(e, convert(e, operands[at], format, Scalar::F64)));
    let product = a * b;
    let sum = product + c;
    let part = sum - product;
    let error = (product - (sum - part)) + (c - part);
    let overshoots = (error.bits() ^ sum.bits()).is(Slt, 0);
    let odd = conversion::to_odd(sum, error.is(One, 0.0), overshoots);
    convert(e, odd.value, Scalar::F64, format)
}
