//! LLVM takes a select between the operands of its own float comparison for a minimum or a maximum.
//! But a select tells -0 from +0 by their places, and takes a signaling NaN for any other NaN.

use crate::foreign::ir::{Function, Value};
use inkwell::{
    FloatPredicate::{self, *},
    values::InstructionOpcode::*,
};

fn predicate(value: Value) -> Option<FloatPredicate> {
    value.instruction()?.get_fcmp_predicate()
}

fn is_ordering(value: Value) -> bool {
    predicate(value).is_some_and(|it| matches!(it, OLT | OLE | OGT | OGE | ULT | ULE | UGT | UGE))
}

fn has_zero(value: Value) -> bool {
    value.float_width().is_some() && value.floats().is_some_and(|lanes| lanes.contains(&0.0))
}

fn may_be_zero(value: Value) -> bool {
    value.floats().is_none_or(|lanes| lanes.contains(&0.0))
}

/// The comparison of a select that chooses between that comparison's operands.
fn own_comparison(select: Value) -> Option<Value> {
    let comparison =
        (select.is(Select).then(|| select.operand(0))).filter(|it| is_ordering(*it))?;
    let is_compared = |arm| (comparison.operands()).any(|it| it == arm || has_zero(arm));
    (select.operands().skip(1).all(is_compared)).then_some(comparison)
}

/// Instruction selection overlooks zeros only under `<` and `>`. The opposite comparison, with the
/// arms exchanged, costs the same.
pub fn invert_strict_comparisons(function: Function) {
    for select in function.values() {
        let Some(comparison) = own_comparison(select) else {
            continue;
        };
        let opposite = match predicate(comparison) {
            _ if !comparison.operands().all(may_be_zero) => continue,
            Some(OLT) => UGE,
            Some(OGT) => ULE,
            Some(ULT) => OGE,
            Some(UGT) => OLE,
            _ => continue,
        };
        let b = function.before(select);
        let fails = b.fcmp(opposite, comparison.operand(0), comparison.operand(1));
        select.replace_with(b.select(fails, select.operand(2), select.operand(1)));
    }
}

/// `instcombine` moves a conversion out of such a select, and may then choose the other zero. It
/// needs to know that one operand is no NaN, which without flags it knows only of a constant.
pub fn hide_compared_zeros(function: Function) {
    for comparison in function.values().into_iter().filter(|it| is_ordering(*it)) {
        for (index, operand) in comparison.operands().enumerate() {
            if has_zero(operand) {
                // At the function's start, the fence keeps no loop from being vectorized.
                let (b, ty) = (function.after(operand), operand.ty());
                comparison.set_operand(index, b.call("llvm.arithmetic.fence", &[ty], &[operand]));
            }
        }
    }
}

/// AArch64's `fminnm` and `fmaxnm` give a NaN for a signaling NaN. LLVM makes them of `minnum` and
/// `maxnum`, of a select, and of two comparisons with one limit.
pub fn quiet_compared_nans(function: Function) {
    if !function.triple().starts_with("aarch64") {
        return;
    }
    let may_merge = |user: Value| own_comparison(user).is_some() || user.int_width() == Some(1);
    for value in function.values() {
        let is_extremum = matches!(value.intrinsic(), Some("llvm.minnum" | "llvm.maxnum"));
        if is_extremum || (is_ordering(value) && value.users().any(may_merge)) {
            quiet_operands(function, value);
        }
    }
}

/// With AVX-512, `minimum` and `maximum` of scalars test an operand for a quiet NaN only. A vector's
/// lane may end as such a scalar.
pub fn propagate_every_nan(function: Function) {
    if !function.triple().starts_with("x86") {
        return;
    }
    for extremum in function.values() {
        if matches!(extremum.intrinsic(), Some("llvm.minimum" | "llvm.maximum")) {
            extremum.wrap(|extremum| {
                let b = function.after(extremum);
                let has_nan = b.fcmp(UNO, extremum.operand(0), extremum.operand(1));
                b.select(has_nan, extremum.float_like(f64::NAN), extremum)
            });
        }
    }
}

fn quiet_operands<'a>(function: Function<'a>, user: Value<'a>) {
    let b = function.before(user);
    for (index, operand) in user.operands().enumerate() {
        if !operand.is_constant() {
            let canonical = |it: &[Value<'a>]| b.call("llvm.canonicalize", &[it[0].ty()], it);
            // LLVM cannot select it for a vector of one lane.
            let quiet = match operand.lanes() {
                Some(1) => b.map_lanes(&[operand], canonical),
                _ => canonical(&[operand]),
            };
            user.set_operand(index, quiet);
        }
    }
}
