//! Faults of LLVM's AMDGPU back end in `and`, `or` and `xor`.

use super::hiding::hidden_by;
use crate::foreign::ir::{Function, Value};
use inkwell::values::InstructionOpcode::*;

/// How deep a tree of three inputs can be without repeating itself.
const MOST_STEPS: u32 = 5;

/// On gfx950 and gfx1250 LLVM selects a tree of logic as `v_bitop3`. It computes a wrong truth table
/// when the tree reads one of its own ops twice.
pub fn hide_shared_terms(function: Function) {
    for root in function.values().into_iter().filter(|it| is_logic(*it)) {
        hide_repeats(function, root, &mut Vec::new(), MOST_STEPS);
    }
}

fn is_logic(value: Value) -> bool {
    matches!(value.opcode(), Some(And | Or | Xor)) && value.int_width() > Some(1)
}

fn hide_repeats<'a>(function: Function<'a>, op: Value<'a>, seen: &mut Vec<Value<'a>>, steps: u32) {
    for (index, operand) in op.operands().enumerate() {
        let mut term = operand;
        while matches!(term.opcode(), Some(BitCast | Trunc | ZExt | Freeze)) {
            term = term.operand(0);
        }
        if !is_logic(term) || steps == 0 {
            continue;
        }
        if seen.contains(&term) {
            // An exclusive or would become a part of the tree.
            op.set_operand(index, hidden_by(&function.before(op), Add, operand));
        } else {
            seen.push(term);
            hide_repeats(function, term, seen, steps - 1);
        }
    }
}
