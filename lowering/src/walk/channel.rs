//! Writes records for the host, in the layout of [`loom_sanitizer::channel`].

use crate::emit::{AccessOptions, Atomic, Emitter};
use loom_dialects::{
    Scalar, Value,
    words::{IntPredicate::Ule, Ordering, Scope},
};
use loom_sanitizer::channel;

/// `LLVM::AtomicBinOp::add`
const ADD: i64 = 1;

/// Reserves `bytes` of the channel and starts them with `words`, or counts the record as dropped.
pub fn append(e: &Emitter, pointer: Value, bytes: Value, words: &[Value]) {
    let at = |offset: u64| e.offset(pointer, e.i64(offset as i64));
    let (plain, ordering, scope) = (AccessOptions::aligned(8), Ordering::Relaxed, Scope::Device);
    let atomic = AccessOptions {
        atomic: Some(Atomic { ordering, scope }),
        ..plain
    };
    let start = (e.atomic_update(ADD, at(channel::RESERVED), bytes, &atomic)).result(0);
    let capacity = e.load(at(channel::CAPACITY), e.ty(Scalar::I64), &plain);
    let record = e.offset(at(channel::HEADER_BYTES), start);
    let dropped = at(channel::DROPPED);
    let write = |e: &Emitter| {
        for (index, &word) in words.iter().enumerate() {
            e.store(word, e.offset(record, e.i64(8 * index as i64)), &plain);
        }
        Vec::new()
    };
    let count = |e: &Emitter| {
        e.atomic_update(ADD, dropped, e.i64(1), &atomic);
        Vec::new()
    };
    let fits = e.cmpi(Ule, e.addi(start, bytes), capacity);
    e.branch(fits, &[], write, count);
}
