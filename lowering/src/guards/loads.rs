//! Transformations that make a load read at another time, or from another place.

use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

/// `instcombine` merges a masked load into a select that has its mask. The merged load is at the
/// select, so it sees the stores in between.
pub fn keep_masked_in_place(function: Function) {
    for load in function.values() {
        if load.intrinsic() == Some("llvm.masked.load") && !load.users().all(|it| it.is(Freeze)) {
            load.wrap(|load| function.after(load).freeze(load));
        }
    }
}

/// `machine-sink` moves a load down past any instruction that does not store, even a fence.
pub fn keep_above_fences(function: Function) {
    for b in function.before_fences() {
        b.pretend_to_store();
    }
}

/// A uniform load goes through AMDGPU's scalar cache if no store may come before it, and an acquire
/// does not clear that cache. The stores that a barrier publishes do come before it.
pub fn keep_from_scalar_cache(function: Function) {
    for (b, previous) in function.after_acquires() {
        if !previous.is_some_and(|name| name.ends_with(".barrier") && !name.contains("sched")) {
            b.pretend_to_store();
        }
    }
}

/// A select between two loads becomes a load from a selected address. If the condition is poison, as
/// it may be in a branch that was not taken, that address may be any.
pub fn freeze_choices(function: Function) {
    for select in function.values().into_iter().filter(|it| it.is(Select)) {
        let condition = select.operand(0);
        if condition.lanes().is_none() && select.operands().skip(1).all(is_loaded) {
            select.set_operand(0, function.before(select).freeze(condition));
        }
    }
}

/// Whether the code generator may get the value with one load.
fn is_loaded(value: Value) -> bool {
    match value.opcode() {
        Some(ZExt | SExt | Trunc | FPExt | BitCast) => is_loaded(value.operand(0)),
        opcode => opcode == Some(Load),
    }
}
