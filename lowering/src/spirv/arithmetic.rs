//! Expands the arithmetic that SPIR-V lacks, or that Vulkan does not define as Loom does.

use crate::{
    emit::Emitter,
    foreign,
    lowered::{defined_by, fast_flags, integer_constant, intrinsic_name},
    math::Real,
    soft, values,
};
use loom_dialects::{
    Flags, Op, Scalar, Value,
    words::IntPredicate::{Eq, Ne, Slt},
};
use loom_processors::vulkan::{Fact, Facts};

fn is_boolean(value: Value) -> bool {
    foreign::split_vector(value.mlir_type()).1.scalar() == Some(Scalar::I1)
}

/// The value that takes the place of an op, unless the writer can take it.
pub fn expand(e: &Emitter, op: Op, facts: Facts) -> Option<Value> {
    let operands = Vec::from_iter(op.operands());
    let (&a, &b) = (operands.first()?, operands.last()?);
    let flags = fast_flags(op);
    // `f32` has more than twice the precision of `f16`, so rounding twice is rounding once.
    let exactly = |compute: &dyn Fn([Real; 2]) -> Value| {
        let wide = if e.element(a) == Scalar::F64 {
            Scalar::F64
        } else {
            Scalar::F32
        };
        let reals = [a, b].map(|it| Real::new(e, e.extf(it, wide)));
        e.truncf(compute(reals), e.element(a))
    };
    Some(match op.mlir_name() {
        "arith.divf" if flags.only(Flags::ARCP | Flags::AFN) == Flags::NONE => {
            exactly(&|[x, y]| soft::divide(x, y).value)
        }
        // Loom's bound for `afn` is tighter than Vulkan's, so only an expansion's own estimate is spared.
        "math.sqrt" if !flags.has(Flags::REASSOC | Flags::AFN) => {
            exactly(&|[x, _]| soft::sqrt(x).value)
        }
        "math.fma" if !flags.has(Flags::REASSOC) && !facts.has(Fact::Fma(e.element(a).bits())) => {
            if e.element(a) == Scalar::F32 && facts.has(Fact::Doubles) {
                return Some(values::fma_by_doubles(e, Scalar::F32, &operands));
            }
            let [x, y, z] = [0, 1, 2].map(|it| Real::new(e, operands[it]));
            soft::fma(x, y, z).value
        }
        name @ ("math.trunc" | "math.roundeven" | "math.floor" | "math.ceil")
            if e.element(a) == Scalar::F64 =>
        {
            round_double(e, name, a)
        }
        "arith.minimumf" => soft::extreme(e, false, [a, b]),
        "arith.maximumf" => soft::extreme(e, true, [a, b]),
        "math.copysign" => soft::copysign(e, a, b),
        "llvm.call_intrinsic" => intrinsic(e, &intrinsic_name(op)?, &operands)?,
        "arith.muli" if e.element(a) == Scalar::I64 => short_product(e, [a, b])?,
        "arith.cmpi" if e.element(a) == Scalar::I64 => narrow_comparison(e, op)?,
        _ if is_boolean(a) || is_boolean(op.result(0)) => on_booleans(e, op)?,
        // Vulkan leaves the remainder of a negative number undefined.
        "arith.remsi" => e.subi(a, e.muli(e.divsi(a, b), b)),
        name @ ("math.ctlz" | "math.cttz" | "math.ctpop") => count_bits(e, name, a)?,
        _ => return None,
    })
}

/// Where Mesa expands these itself, it loses the sign of zero and regroups the sums.
fn round_double(e: &Emitter, name: &str, x: Value) -> Value {
    let bits = e.reinterpret(x, Scalar::I64);
    let (int, float) = (|it| e.int_like(bits, it), |it| e.float_like(x, it));
    let exponent = e.subi(e.andi(e.shrui(bits, int(52)), int(0x7ff)), int(1023));
    let fraction = e.shrui(int((1 << 52) - 1), e.minui(exponent, int(52)));
    let fraction = e.select(e.cmpi(Slt, exponent, int(0)), int(i64::MAX), fraction);
    let whole = e.bitcast(e.xori(bits, e.andi(bits, fraction)), x.mlir_type());
    let is_whole = e.cmpi(Eq, e.andi(bits, fraction), int(0));
    let is_negative = e.cmpi(Slt, bits, int(0));
    let rounded = match name {
        "math.floor" => e.select(is_negative, e.subf(whole, float(1.0)), whole),
        "math.ceil" => e.select(is_negative, whole, e.addf(whole, float(1.0))),
        "math.roundeven" => {
            let large = float((1u64 << 52) as f64);
            e.subf(e.addf(soft::copysign(e, x, large), large), large)
        }
        _ => return whole,
    };
    soft::copysign(e, e.select(is_whole, x, rounded), x)
}

/// Multiplies two widened `i16` in a word. In 64 bits, lavapipe's LLVM loses the sign.
fn short_product(e: &Emitter, factors: [Value; 2]) -> Option<Value> {
    let is_extension = |value: Value| {
        defined_by(value, "arith.extsi").is_some_and(|it| e.element(it.operand(0)).bits() <= 16)
    };
    let is_short = |value: Value| {
        let literals = defined_by(value, "arith.constant")
            .and_then(|it| it.named_attr("value")?.dense_literals());
        let fits = |it: Option<i64>| it.is_some_and(|it| i16::try_from(it).is_ok());
        is_extension(value)
            || fits(integer_constant(value))
            || literals.is_some_and(|all| all.iter().all(|it| fits(it.int())))
    };
    (factors.into_iter().all(is_short) && factors.into_iter().any(is_extension)).then(|| {
        let [a, b] = factors.map(|it| e.trunci(it, Scalar::I32));
        e.extsi(e.muli(a, b), Scalar::I64)
    })
}

/// Compares a widened word with a constant as a word. Mesa 22 does that itself, and gets it wrong.
fn narrow_comparison(e: &Emitter, op: Op) -> Option<Value> {
    let narrow = |value: Value| match integer_constant(value) {
        Some(number) => i32::try_from(number).is_ok().then(|| e.i32(number)),
        None => (defined_by(value, "arith.extsi").map(|it| it.operand(0)))
            .filter(|it| it.ty().scalar() == Some(Scalar::I32)),
    };
    let operands = [narrow(op.operand(0))?, narrow(op.operand(1))?];
    let predicate = [("predicate", op.named_attr("predicate")?)];
    Some(e.value("arith.cmpi", &operands, &predicate, e.ty(Scalar::I1)))
}

fn intrinsic(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let a = operands[0];
    Some(match name {
        "llvm.expect" => a,
        "llvm.abs" => e.maxsi(a, e.subi(e.int_like(a, 0), a)),
        "llvm.fshl" | "llvm.fshr" if is_boolean(a) => operands[usize::from(name == "llvm.fshr")],
        "llvm.fshl" | "llvm.fshr" => {
            let (last, one) = (
                e.int_like(a, (e.element(a).bits() - 1).into()),
                e.int_like(a, 1),
            );
            let count = e.andi(operands[2], last);
            let rest = e.xori(count, last);
            match name {
                "llvm.fshl" => e.ori(e.shli(a, count), e.shrui(e.shrui(operands[1], one), rest)),
                _ => e.ori(e.shli(e.shli(a, one), rest), e.shrui(operands[1], count)),
            }
        }
        "llvm.ptrmask" => {
            let bits = e.value("llvm.ptrtoint", &[a], &[], operands[1].mlir_type());
            e.offset(a, e.subi(e.andi(bits, operands[1]), bits))
        }
        _ => return None,
    })
}

/// SPIR-V has only logic on booleans. The rest is done in words.
fn on_booleans(e: &Emitter, op: Op) -> Option<Value> {
    let (name, result) = (op.mlir_name(), op.result(0));
    let is_signed = match name.split_once('.')? {
        ("arith", "andi" | "ori" | "xori" | "select" | "cmpf" | "extui" | "extsi" | "trunci") => {
            return None;
        }
        ("arith", "cmpi") if !is_boolean(op.operand(0)) => return None,
        // The least `i1` is -1 as a signed number, and each order is kept.
        ("arith", "cmpi" | "shrsi" | "divsi" | "remsi" | "minsi" | "maxsi" | "sitofp") => true,
        ("math", "ctlz" | "cttz") => return Some(e.not(op.operand(0))),
        ("arith" | "math", _) => false,
        _ => return None,
    };
    let widened = op.operands().map(|it| match is_boolean(it) {
        true => e.resize(it, Scalar::I32, is_signed),
        false => it,
    });
    let operands = Vec::from_iter(widened);
    let predicate = Vec::from_iter(op.named_attr("predicate").map(|it| ("predicate", it)));
    Some(match is_boolean(result) && predicate.is_empty() {
        true => e.trunci(
            e.value(name, &operands, &[], e.ty_like(result, Scalar::I32)),
            Scalar::I1,
        ),
        false => e.value(name, &operands, &predicate, result.mlir_type()),
    })
}

/// Vulkan counts the bits only of words.
fn count_bits(e: &Emitter, name: &str, value: Value) -> Option<Value> {
    let element = e.element(value);
    let low = || e.resize(value, Scalar::I32, false);
    let word = |number: i64| {
        e.constant(
            e.ty_like(value, Scalar::I32),
            loom_dialects::Literal::Int(number),
        )
    };
    let count = match (name, element.bits()) {
        (_, 32) => return None,
        (_, 64) => {
            let (low, high) = (
                low(),
                e.trunci(e.shrui(value, e.int_like(value, 32)), Scalar::I32),
            );
            let after = |count| e.addi(count, word(32));
            match name {
                "math.ctlz" => {
                    e.select(e.cmpi(Ne, high, word(0)), e.ctlz(high), after(e.ctlz(low)))
                }
                "math.cttz" => e.select(e.cmpi(Eq, low, word(0)), after(e.cttz(high)), e.cttz(low)),
                _ => e.addi(e.ctpop(low), e.ctpop(high)),
            }
        }
        ("math.ctlz", bits) => e.subi(e.ctlz(low()), word((32 - bits).into())),
        ("math.cttz", bits) => e.cttz(e.ori(low(), word(1 << bits))),
        _ => e.ctpop(low()),
    };
    Some(e.resize(count, element, false))
}
