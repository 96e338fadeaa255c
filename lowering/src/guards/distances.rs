//! LLVM has one node for the unsigned distance of two integers. If it knows which is the greater, it
//! expands that to `abs (a - b)`, which negates a distance whose top bit is set.

use crate::foreign::ir::{Function, Value};
use inkwell::{
    IntPredicate::{self, *},
    values::InstructionOpcode::*,
};

/// Leaves LLVM only the distances of integers whose order is not known.
pub fn fold_when_ordered(function: Function) {
    for value in function.values() {
        split_by_listed_constant(function, value);
    }
    for value in function.values() {
        let plain = of_select(value).or(of_extremum(value));
        if let Some(plain) = plain.or_else(|| of_abs(function, value)) {
            value.replace_with(plain);
        }
    }
}

/// The code generator may split a vector, and a constant whose lanes differ may then order one lane.
fn split_by_listed_constant<'a>(function: Function<'a>, value: Value<'a>) {
    let has_listed =
        |it: Value| (it.operands()).any(|it| it.ints().is_some() && it.int().is_none());
    let pair = |it: Value<'a>| [it.operand(0), it.operand(1)];
    if let Some(name @ ("llvm.umax" | "llvm.umin" | "llvm.smax" | "llvm.smin")) = value.intrinsic()
    {
        if has_listed(value) && value.users().any(|it| it.is(Sub)) {
            let b = function.before(value);
            value.replace_with(b.map_lanes(&pair(value), |it| b.call(name, &[it[0].ty()], it)));
        }
    } else if let Some((comparison, predicate)) = chooser_of_differences(value)
        && has_listed(comparison)
    {
        let (b, compared) = (function.before(value), pair(comparison));
        let first = [1, 2].map(|arm| usize::from(value.operand(arm).operand(0) != compared[0]));
        value.replace_with(b.map_lanes(&compared, |lane| {
            let [yes, no] = first.map(|at| b.binary(Sub, lane[at], lane[1 - at]));
            b.select(b.icmp(predicate, lane[0], lane[1]), yes, no)
        }));
    }
}

/// Whether known bits show that `a` is never less than `b`, both taken as unsigned.
fn is_at_least(a: Value, b: Value) -> bool {
    (a.int_width().filter(|it| *it <= 64)).is_some_and(|width| {
        let most = !b.known_bits().zeros & (u64::MAX >> (64 - width));
        a.known_bits().ones >= most
    })
}

fn is_natural(value: Value) -> bool {
    Some(value.known_bits().unsigned_width) < value.int_width()
}

/// Whether `a` is the greater, if known bits tell.
fn is_greater(a: Value, b: Value, is_signed: bool) -> Option<bool> {
    let order = (is_at_least(a, b).then_some(true)).or(is_at_least(b, a).then_some(false));
    order.filter(|_| !is_signed || (is_natural(a) && is_natural(b)))
}

/// The comparison of `a > b ? a - b : b - a`, in any order.
fn chooser_of_differences(select: Value) -> Option<(Value, IntPredicate)> {
    let comparison = select.is(Select).then(|| select.operand(0))?;
    let predicate = comparison.instruction()?.get_icmp_predicate()?;
    let [a, b] = [0, 1].map(|index| comparison.operand(index));
    let is_difference =
        |arm: Value| arm.is(Sub) && [(a, b), (b, a)].contains(&(arm.operand(0), arm.operand(1)));
    (!matches!(predicate, EQ | NE) && select.operands().skip(1).all(is_difference))
        .then_some((comparison, predicate))
}

/// For equal operands both arms are zero.
fn of_select(select: Value) -> Option<Value> {
    let (comparison, predicate) = chooser_of_differences(select)?;
    let [a, b] = [0, 1].map(|index| comparison.operand(index));
    let is_greater = is_greater(a, b, matches!(predicate, SGT | SGE | SLT | SLE))?;
    let holds = is_greater == matches!(predicate, UGT | UGE | SGT | SGE);
    Some(select.operand(if holds { 1 } else { 2 }))
}

/// Either half of `max(a, b) - min(a, b)`.
fn of_extremum(extremum: Value) -> Option<Value> {
    let (is_signed, is_maximum) = match extremum.intrinsic()? {
        "llvm.umax" => (false, true),
        "llvm.umin" => (false, false),
        "llvm.smax" => (true, true),
        "llvm.smin" => (true, false),
        _ => return None,
    };
    let is_greater = is_greater(extremum.operand(0), extremum.operand(1), is_signed)?;
    Some(extremum.operand(usize::from(is_greater != is_maximum)))
}

/// `abs (a - b)` of natural numbers, which LLVM may narrow until their top bit can be set.
fn of_abs<'a>(function: Function<'a>, abs: Value<'a>) -> Option<Value<'a>> {
    let is_abs = abs.intrinsic() == Some("llvm.abs");
    let difference = is_abs.then(|| abs.operand(0)).filter(|it| it.is(Sub))?;
    let (a, b) = (difference.operand(0), difference.operand(1));
    Some(match is_greater(a, b, true)? {
        true => difference,
        false => function.before(abs).binary(Sub, b, a),
    })
}
