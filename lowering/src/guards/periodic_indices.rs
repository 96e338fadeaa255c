//! The loop vectorizer takes `table[i % 4]` for consecutive accesses, behind a run-time check that
//! the index does not wrap. It drops that check if it has one for an index of more bits.

use crate::foreign::ir::{Function, Value};
use inkwell::{basic_block::BasicBlock, values::InstructionOpcode::*};
use rustc_hash::FxHashMap;

/// In each loop, hides the progression of every index but those with the most bits.
pub fn hide_narrower(function: Function) {
    let mut loops = Loops::default();
    let periodic: Vec<_> = (function.values().into_iter())
        .filter_map(|value| Some((value, period_bits(value)?)))
        .collect();
    let mut most_bits = FxHashMap::default();
    for &(value, bits) in &periodic {
        for header in loops.of(value) {
            let most = most_bits.entry(header).or_insert(bits);
            *most = bits.max(*most);
        }
    }
    for (value, bits) in periodic {
        if loops.of(value).iter().any(|it| bits < most_bits[it]) {
            value.wrap(|value| function.after(value).freeze(value));
        }
    }
}

/// If LLVM's analysis sees a narrower integer that is extended, the bits of that integer.
fn period_bits(value: Value) -> Option<u32> {
    let width = value.int_width().filter(|_| value.lanes().is_none())?;
    match value.opcode()? {
        ZExt | SExt if value.operand(0).is(And) && period_bits(value.operand(0)).is_some() => None,
        ZExt | SExt => value.operand(0).int_width(),
        And => {
            let end = value.operand(1).int()?.checked_ilog2()? + 1;
            let start = value.operand(1).int()?.trailing_zeros();
            (end < width).then(|| end - start)
        }
        AShr if value.operand(0).is(Shl) => width.checked_sub(value.operand(1).int()? as u32),
        _ => None,
    }
}

/// For each integer, the blocks whose phis it is computed from. The header of each loop in which it
/// may be a progression is among them.
#[derive(Default)]
struct Loops<'a>(FxHashMap<Value<'a>, Vec<BasicBlock<'a>>>);

impl<'a> Loops<'a> {
    fn of(&mut self, value: Value<'a>) -> Vec<BasicBlock<'a>> {
        // A chain of operands may be too long for recursion.
        let mut pending = vec![value];
        while let Some(&last) = pending.last() {
            let unknown = terms(last).find(|it| !self.0.contains_key(it));
            if let Some(term) = unknown {
                pending.push(term);
                continue;
            }
            let own = last.instruction().filter(|_| last.is(Phi));
            let mut blocks: Vec<_> = own.and_then(|it| it.get_parent()).into_iter().collect();
            for block in terms(last).flat_map(|it| &self.0[&it]) {
                if !blocks.contains(block) {
                    blocks.push(*block);
                }
            }
            self.0.insert(last, blocks);
            pending.pop();
        }
        self.0[&value].clone()
    }
}

/// The operands that LLVM's analysis of progressions follows.
fn terms(value: Value) -> impl Iterator<Item = Value> {
    let is_arithmetic = matches!(
        value.opcode(),
        Some(Add | Sub | Mul | UDiv | Shl | LShr | AShr | And | Or | Xor | Trunc | ZExt | SExt)
    );
    value.operands().filter(move |_| is_arithmetic)
}
