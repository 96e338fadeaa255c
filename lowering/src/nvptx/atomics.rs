//! LLVM 22 turns `atomicrmw` into a bare `atom`, which is relaxed and has the scope of the device,
//! whatever the ordering and the scope were. It keeps both for loads, stores and `cmpxchg`.

use crate::emit::Emitter;
use loom_dialects::{
    Builder, Op, Scalar,
    words::{Ordering, Scope},
};

/// Whether `atom` can do an update. Its `f32` sum flushes subnormals.
pub fn is_direct(element: Scalar, scope: Scope, keeps_subnormals: bool) -> bool {
    scope < Scope::System && !(keeps_subnormals && element == Scalar::F32)
}

/// Gives an update the ordering that its `atom` will lack.
pub fn surround_with_fences(e: &Emitter, update: Op, ordering: Ordering, scope: Scope) {
    use Ordering::*;
    let before = e.at(Builder::before(update));
    match ordering {
        Release | AcqRel => _ = before.fence(Release, scope),
        SeqCst => _ = before.fence(SeqCst, scope),
        Relaxed | Acquire => {}
    }
    if matches!(ordering, Acquire | AcqRel | SeqCst) {
        e.fence(Acquire, scope);
    }
}
