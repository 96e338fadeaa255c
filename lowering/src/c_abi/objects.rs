//! The count of references that starts each object of a host: `loom_object` in `cpu/abi.h`.

use super::is_null;
use crate::emit::{AccessOptions, Atomic, Emitter};
use loom_dialects::{
    Value,
    words::{IntPredicate::Eq, Ordering, Scope},
};

/// LLVM's number for `atomicrmw add`.
const ADD: i64 = 1;
/// Where the function that destroys the object lies in it.
const DESTROY: i64 = 8;

/// Returns the count as it was.
fn add_to_count(e: &Emitter, object: Value, change: i64, ordering: Ordering) -> Value {
    let scope = Scope::System;
    let options = AccessOptions {
        atomic: Some(Atomic { ordering, scope }),
        ..AccessOptions::aligned(8)
    };
    let update = e.atomic_update(ADD, object, e.i64(change), &options);
    update.result(0)
}

pub fn retain(e: &Emitter, object: Value) {
    e.when(e.not(is_null(e, object)), |e| {
        add_to_count(e, object, 1, Ordering::Relaxed);
    });
}

pub fn release(e: &Emitter, object: Value) {
    e.when(e.not(is_null(e, object)), |e| {
        let count = add_to_count(e, object, -1, Ordering::AcqRel);
        e.when(e.cmpi(Eq, count, e.i64(1)), |e| {
            let place = e.offset(object, e.i64(DESTROY));
            let destroy = e.load(place, e.pointer_ty(0), &AccessOptions::aligned(8));
            let attrs = [
                ("op_bundle_sizes", e.ctx().i32s(&[])),
                ("operandSegmentSizes", e.ctx().i32s(&[2, 0])),
            ];
            e.op("llvm.call", &[destroy, object], &attrs, &[]);
        });
    });
}
