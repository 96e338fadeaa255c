//! Between melior's references and the compiler's handles. Both stand for the same pointers.
#![allow(unsafe_code)]

use loom_dialects as loom;
use melior::ir::{
    Attribute, AttributeLike, BlockLike, BlockRef, Location, OperationRef, Type, TypeLike, Value,
    ValueLike,
};

const NEVER_NULL: &str = "a reference of melior's is never null";

pub fn attr(it: Attribute) -> loom::Attr {
    unsafe { loom::Attr::from_raw(it.to_raw()) }.expect(NEVER_NULL)
}

pub fn block(it: BlockRef) -> loom::Block {
    unsafe { loom::Block::from_raw(it.to_raw()) }.expect(NEVER_NULL)
}

pub fn loc(it: Location) -> loom::Loc {
    unsafe { loom::Loc::from_raw(it.to_raw()) }.expect(NEVER_NULL)
}

pub fn op(it: OperationRef) -> loom::Op {
    unsafe { loom::Op::from_raw(it.to_raw()) }.expect(NEVER_NULL)
}

pub fn ty(it: Type) -> loom::Type {
    unsafe { loom::Type::from_raw(it.to_raw()) }.expect(NEVER_NULL)
}

pub fn value(it: Value) -> loom::Value {
    unsafe { loom::Value::from_raw(it.to_raw()) }.expect(NEVER_NULL)
}

/// An op of `_owner`, which lives as long as that block does.
pub fn op_in<'c, 'a>(_owner: BlockRef<'c, 'a>, op: loom::Op) -> OperationRef<'c, 'a> {
    unsafe { OperationRef::from_raw(op.raw()) }
}

/// [`op_in`], for a result or an argument.
pub fn value_in<'c, 'a>(_owner: BlockRef<'c, 'a>, value: loom::Value) -> Value<'c, 'a> {
    unsafe { Value::from_raw(value.raw()) }
}
