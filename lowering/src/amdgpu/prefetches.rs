//! A loop that loads in one trip what it uses in the next, or after a barrier, does so to hide the
//! load's latency. The scheduler would move such a load to the end of its block, where it costs the
//! fewest registers and hides nothing. This pass puts a scheduling barrier after it.

use super::GLOBAL;
use crate::foreign::ir::{Function, Value, intrinsic_of};
use inkwell::values::{InstructionOpcode::*, InstructionValue};
use rustc_hash::{FxHashMap, FxHashSet};

/// Whether an instruction that `is_early` needs the loaded value to have arrived.
fn is_needed<'a>(load: Value<'a>, is_early: impl Fn(InstructionValue<'a>) -> bool) -> bool {
    let (mut copies, mut seen) = (vec![load], FxHashSet::default());
    while let Some(copy) = copies.pop() {
        for reader in copy.reading_instructions().filter(|it| is_early(*it)) {
            match reader.get_opcode() {
                Phi => {}
                BitCast | ShuffleVector | ExtractElement | InsertElement => {
                    copies.extend(Value::result_of(reader).filter(|it| seen.insert(*it)));
                }
                _ => return true,
            }
        }
    }
    false
}

fn is_compute(value: Value) -> bool {
    value.intrinsic().is_some() || matches!(value.opcode(), Some(FAdd | FSub | FMul | FDiv | FRem))
}

pub fn pin(function: Function) {
    for block in function.blocks_in_loops() {
        let instructions = Vec::from_iter(block.get_instructions());
        let positions = FxHashMap::from_iter(instructions.iter().copied().zip(0..));
        // From the end, so that one barrier serves all the loads of a stretch between two others.
        let (mut end, mut has_work_to_hide_behind) = (instructions.len() - 1, false);
        for (position, &instruction) in instructions.iter().enumerate().rev() {
            if intrinsic_of(instruction) == Some("llvm.amdgcn.s.barrier") {
                (end, has_work_to_hide_behind) = (position, false);
            }
            let Some(value) = Value::result_of(instruction) else {
                continue;
            };
            if is_compute(value) {
                has_work_to_hide_behind = true;
            } else if has_work_to_hide_behind
                && value.is(Load)
                && value.operand(0).address_space() == Some(GLOBAL)
                && !is_needed(value, |it| positions.get(&it).is_some_and(|at| *at < end))
            {
                let b = function.at(instructions[position + 1]);
                b.perform("llvm.amdgcn.sched.barrier", &[b.int(32, 0)]);
                has_work_to_hide_behind = false;
            }
        }
    }
}
