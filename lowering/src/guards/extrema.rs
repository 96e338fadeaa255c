//! Faults of LLVM's AMDGPU back end in float comparisons, minima and maxima.

use super::hiding::hide_operand;
use crate::foreign::ir::{Function, Value};
use inkwell::{
    FloatPredicate::{self, *},
    values::InstructionOpcode::*,
};
use rustc_hash::FxHashMap;

fn predicate(value: Value) -> Option<FloatPredicate> {
    value.instruction()?.get_fcmp_predicate()
}

fn is_extremum(value: Value) -> bool {
    let name = value.intrinsic().unwrap_or_default();
    name.starts_with("llvm.min") || name.starts_with("llvm.max")
}

/// To save a constant, LLVM turns `x != k ? y : k` into `x != k ? y : x`. It does so for the
/// comparison that is false for a NaN, which then takes the place of `k`. It also makes that
/// comparison of two others, such as `x < k || x > k`.
pub fn hide_compared_constants(function: Function) {
    let compared: Vec<_> = (function.values().into_iter())
        .filter_map(|value| Some((value, ComparedConstant::of(value)?)))
        .collect();
    for (comparison, constant) in &compared {
        let is_partner = |(other, its): &(Value, ComparedConstant)| {
            other != comparison && its.subject == constant.subject && its.lanes == constant.lanes
        };
        let is_logic = |user: Value| user.int_width() == Some(1);
        if matches!(predicate(*comparison), Some(ONE | UEQ))
            || (comparison.users().any(is_logic) && compared.iter().any(is_partner))
        {
            hide_operand(function, *comparison, constant.index);
        }
    }
}

/// The operands of a comparison with a constant that LLVM may try to save, less their signs.
struct ComparedConstant<'a> {
    index: usize,
    lanes: Vec<f64>,
    subject: Value<'a>,
}

impl<'a> ComparedConstant<'a> {
    fn of(comparison: Value<'a>) -> Option<Self> {
        let index =
            (comparison.operands().position(Value::is_constant)).filter(|_| comparison.is(FCmp))?;
        let lanes = comparison.operand(index).floats()?;
        let mut subject = comparison.operand(1 - index);
        while subject.is(FNeg) {
            subject = subject.operand(0);
        }
        let is_ordinary = |lane: &f64| lane.is_finite() && *lane != 0.0;
        lanes.iter().any(is_ordinary).then(|| Self {
            index,
            lanes: lanes.into_iter().map(f64::abs).collect(),
            subject,
        })
    }
}

/// A clamp to 0..1 is written `v_max x, x` with a flag. LLVM takes a clamped `max(x, -x)` for one too,
/// and so any maximum of one register and a form of it that an instruction can read for free.
pub fn hide_common_operands(function: Function) {
    for value in function.values() {
        let orders = !matches!(
            predicate(value),
            None | Some(OEQ | ONE | UEQ | UNE | ORD | UNO)
        );
        if !(is_extremum(value) || orders) || value.operand(0) == value.operand(1) {
            continue;
        }
        let [left, right] = [0, 1].map(|index| registers(value.operand(index), MOST_STEPS));
        if left.iter().any(|register| right.contains(register)) {
            hide_operand(function, value, 1);
        }
    }
}

/// LLVM selects `min(max(a, b), max(min(a, b), c))` and its like as `v_med3`, which treats a NaN
/// otherwise. Each such form has two extrema of the same operands, and one is read by a third.
pub fn hide_medians(function: Function) {
    let mut by_operands = FxHashMap::<_, Vec<Value>>::default();
    let is_nested = |value: &Value| {
        (value.users()).any(|user| is_extremum(user) || user.is(FNeg) || user.is(ExtractElement))
    };
    for value in function.values().into_iter().filter(|it| is_extremum(*it)) {
        let [left, right] = [0, 1].map(|index| registers(value.operand(index), MOST_STEPS));
        let swapped = (right.clone(), left.clone());
        let key = if by_operands.contains_key(&swapped) {
            swapped
        } else {
            (left, right)
        };
        let alike = by_operands.entry(key).or_default();
        if is_nested(&value) && alike.iter().any(is_nested) {
            let index = value.operands().position(Value::is_constant);
            hide_operand(function, value, index.unwrap_or(0));
        }
        alike.push(value);
    }
}

/// LLVM selects `min(x - floor(x), 0.99999994)` as `v_fract`, which gives a NaN for an infinity.
pub fn hide_fraction_limits(function: Function) {
    let is_fraction =
        |value: Value| value.is(FSub) && value.operand(1).intrinsic() == Some("llvm.floor");
    for value in function.values() {
        if is_extremum(value)
            && value.operands().any(is_fraction)
            && let Some(index) = value.operands().position(Value::is_constant)
        {
            hide_operand(function, value, index);
        }
    }
}

const MOST_STEPS: u32 = 8;

/// What `value` is made of by changing signs, and by moving the halves of a pair.
fn registers(value: Value, steps: u32) -> Vec<Value> {
    let is_unit = |operand: Value| {
        let lanes = operand.floats();
        lanes.is_some_and(|lanes| lanes.iter().all(|lane| lane.abs() == 1.0))
    };
    let is_zero = |operand: Value| {
        let lanes = operand.floats();
        lanes.is_some_and(|lanes| lanes.iter().all(|lane| *lane == 0.0))
    };
    let is_half = value.float_width() == Some(16);
    let sources = match (value.opcode(), value.intrinsic()) {
        _ if value.is_constant() => return Vec::new(),
        _ if steps == 0 => 0,
        (Some(FNeg | BitCast | Freeze | FPExt), _) | (_, Some("llvm.fabs" | "llvm.copysign")) => 1,
        (Some(And | Or | Xor), _) if value.operands().any(Value::is_constant) => 2,
        (Some(FMul | FDiv), _) if value.operands().any(is_unit) => 2,
        (Some(FAdd | FSub), _) if value.operands().any(is_zero) => 2,
        (Some(ShuffleVector), _) if is_half => 2,
        (Some(InsertElement), _) if is_half => {
            let lane = registers(value.operand(1), steps - 1).into_iter();
            let whole = lane.map(|it| {
                if it.is(ExtractElement) {
                    it.operand(0)
                } else {
                    it
                }
            });
            return whole
                .chain(registers(value.operand(0), steps - 1))
                .collect();
        }
        _ => 0,
    };
    match sources {
        0 => vec![value],
        _ => (value.operands().take(sources))
            .flat_map(|source| registers(source, steps - 1))
            .collect(),
    }
}
