//! Faults of LLVM's AMDGPU back end in float comparisons, minima and maxima.

use super::hiding::{hidden_by, hide_operand};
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
            // Two operands that are hidden alike, here or by another guard, would be one again.
            let (index, b) = (index.unwrap_or(0), function.before(value));
            let sum = (alike.iter()).fold(value.operand(index), |sum, _| hidden_by(&b, Add, sum));
            value.set_operand(index, sum);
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
