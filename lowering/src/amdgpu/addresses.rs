//! Instruction selection sees one block at a time. It uses the form "scalar base + 32-bit lane offset +
//! immediate" only if that whole sum stands in the block of the access, but hoisting and CSE move parts
//! of it away, which leaves a 64-bit vector add and two registers for each address. This pass runs last,
//! and writes the sum out again next to each access.

use super::{CONSTANT, GLOBAL};
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;
use rustc_hash::{FxHashMap, FxHashSet};

struct Address<'a> {
    base: Value<'a>,
    /// The offsets that all lanes share, the last first.
    shared: Vec<Value<'a>>,
    /// The narrow value that the one offset which differs between lanes is extended from.
    own: Option<Value<'a>>,
    constant: i64,
}

fn unextended(offset: Value) -> Option<Value> {
    offset.is(ZExt).then(|| offset.operand(0))
}

impl<'a> Address<'a> {
    fn of(pointer: Value<'a>, divergent: &FxHashSet<Value<'a>>) -> Option<Self> {
        let mut address = Self {
            base: pointer,
            shared: Vec::new(),
            own: None,
            constant: 0,
        };
        while let Some([inner, offset]) = address.base.pointer_and_offset() {
            if let Some(constant) = offset.signed_int() {
                address.constant = address.constant.wrapping_add(constant);
            } else if !divergent.contains(&offset) {
                address.shared.push(offset);
            } else {
                let is_first_word =
                    |it: &Value| it.int_width() <= Some(32) && address.own.is_none();
                address.own = Some(unextended(offset).filter(is_first_word)?);
            }
            address.base = inner;
        }
        (address.base != pointer && !divergent.contains(&address.base)).then_some(address)
    }
}

pub fn localize(function: Function) {
    let divergent = function.divergent_values();
    let mut replaced = Vec::new();
    for block in function.blocks() {
        let mut sums = FxHashMap::default();
        for access in block.get_instructions() {
            let index = match access.get_opcode() {
                Load | AtomicRMW | AtomicCmpXchg => 0,
                Store => 1,
                _ => continue,
            };
            let pointer = Value::operand_of(access, index).expect("an access has a pointer");
            let is_global = matches!(pointer.address_space(), Some(GLOBAL | CONSTANT));
            let Some(address) = is_global
                .then(|| Address::of(pointer, &divergent))
                .flatten()
            else {
                continue;
            };
            let b = function.at(access);
            let shared = address
                .shared
                .iter()
                .rev()
                .map(|it| unextended(*it).unwrap_or(*it));
            let constant = (address.constant != 0).then(|| b.int(64, address.constant));
            let sum =
                (shared.chain(address.own).chain(constant)).fold(address.base, |sum, offset| {
                    *sums
                        .entry((sum, offset))
                        .or_insert_with(|| b.offset(sum, offset))
                });
            access.set_operand(index, sum.0);
            replaced.push(pointer);
        }
    }
    erase_unread(replaced);
}

/// Erases the sums that nothing reads any more, and the sums and extensions that only they read.
fn erase_unread(mut pending: Vec<Value>) {
    let mut erased = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !erased.contains(&value)
            && (value.is(GetElementPtr) || value.is(ZExt))
            && value.reading_instructions().next().is_none()
            && let Some(instruction) = value.instruction()
        {
            pending.extend(value.operands());
            erased.insert(value);
            instruction.erase_from_basic_block();
        }
    }
}
